// Primary vertices. Each peak along the beam line takes the tracks that it explains best, and is
// fitted in three dimensions with weights that turn outliers off: the adaptive fit of
// R. Frühwirth, W. Waltenberger and P. Vanlaer, J. Phys. G 34 (2007) N343.
#include "algorithms/vertex/meeting.hpp"
#include "algorithms/vertex/peaks.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {
namespace {

/// Tracks are sorted into this many bins an event, over so many widths of the beam spot.
constexpr int z_bins = 256;
constexpr float binned_sigmas = 3;
/// A track whose d0 has a larger χ² is not from the beam line.
constexpr float max_d0_chi2 = 16;
/// The beam is taken to be this wide, as a share of `d0_sigma`.
constexpr float beam_share = 0.25F;
/// The beam does not constrain the fit, which thus measures where it is. This only bounds it, in
/// cm.
constexpr float widest_vertex = 3;
/// The cut on χ² is this many times wider in the first step, and halves down to its setting.
constexpr int first_temperature = 4;

struct KeyByZ {
  static constexpr char const* label = "sagitta::pixel::key_by_z";
  ConstView<FittedTrack> tracks;
  BeamSpot beam;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    auto const& t = tracks[i].perigee;
    float const place = (t.p[par_z] - beam.z) / (binned_sigmas * beam.sigma_z + 0.1F);
    int const bin = truncate(clamp((place + 1) * (0.5F * z_bins), 0.F, z_bins - 1.F));
    keys[i] = {key_in_group(tracks[i].event * z_bins + bin, t.p[par_z]), bits_of(t.p[par_sin]), i};
  }
};

struct MakePoints {
  static constexpr char const* label = "sagitta::pixel::make_points";
  View<FittedTrack> tracks;
  ConstView<Keyed> order;
  float beam_width2;
  View<Point> points;
  View<Line> lines;  ///< Each from the beam line at its own z.

  SAGITTA_INLINE void operator()(int i) const {
    constexpr float student_peak = 0.3676F;
    FittedTrack& track = tracks[order[i].item];
    auto const& t = track.perigee;
    track.vertex = -1;
    bool const prompt = (track.flags & (track_flag::fit_failed | track_flag::cosmic)) == 0 &&
                        t.var(par_z) > 0 && t.var(par_y) > 0 &&
                        square(t.cov(par_z, par_y)) < t.var(par_z) * t.var(par_y) &&
                        square(t.p[par_y]) < max_d0_chi2 * (t.var(par_y) + beam_width2);
    float const weight = prompt ? 1 / t.var(par_z) : 0;
    points[i] = {t.p[par_z], weight, student_peak * sqrt(weight), track.event};
    lines[i] = line_of(t, t.p[par_z]);
  }
};

struct Vertex {
  Vector place;
  Array<float, 6> covariance;
  int tracks;
};

struct FitVertices {
  static constexpr char const* label = "sagitta::pixel::fit_vertices";
  Points points;
  ConstView<Line> lines;
  ConstView<Peak> peaks;
  Model model;
  View<int> peak_of;  ///< By point; it comes in as −1.
  View<Vertex> vertices;
  View<int> is_kept;

  [[nodiscard]] SAGITTA_INLINE Peak beside(int k, int step) const {
    constexpr float far = 1e6F;
    int const j = k + step;
    return j >= 0 && j < size_of(peaks) && peaks[j].event == peaks[k].event
               ? peaks[j]
               : Peak{to_float(step) * far, 0, 0, 0, false};
  }

  /// Whether of two neighbouring peaks the lower is the likelier for a point between them.
  template <class T>
  SAGITTA_INLINE static MaskOf<T> goes_down(PointOf<T> const& point, Peak const& low,
                                            Peak const& high) {
    return low.tracks * point.density(low.z) > high.tracks * point.density(high.z);
  }

  /// The tracks of the points `point_in(lane)`, which are at `own_z`, seen from the beam line at
  /// `z` and then `shift` from there.
  template <class PointIn>
  [[nodiscard]] SAGITTA_INLINE LineOf<Real> seen(PointIn const& point_in, Real own_z, float z,
                                                 Vector const& shift) const {
    auto const first = Fours<Real>::load([&](int l) { return &lines[point_in(l)].heading.cos; });
    auto const second = Fours<Real>::load([&](int l) { return &lines[point_in(l)].up; });
    Real const rise = z - own_z;
    return LineOf<Real>{
        {first[0], first[1]}, first[2], first[3], second[0], {second[1], second[2], second[3]}}
        .from({model.beam.slope_x * rise + shift[0], model.beam.slope_y * rise + shift[1],
               rise + shift[2]});
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int k) const {
    Peak const& peak = peaks[k];
    Peak const below = beside(k, -1);
    Peak const above = beside(k, 1);
    Range const near = points.between(peak.event, below.z, above.z);
    auto const is_own = [&]<class T>(PointOf<T> const& point) {
      MaskOf<T> const is_below = point.z < T(peak.z);
      return point.weight > T(0.F) && ((is_below && !goes_down(point, below, peak)) ||
                                       (!is_below && goes_down(point, peak, above)));
    };
    Range own = near;
    for (; own.size() > 0 && !is_own(points.at[own.begin]); ++own.begin) {
    }
    for (; own.size() > 0 && !is_own(points.at[own.end - 1]); --own.end) {
    }

    Meeting found{};
    for (int temperature = first_temperature; temperature > 0; temperature /= 2) {
      float const per_chi2 = 1 / (model.cuts.vertex_chi2 * to_float(temperature));
      Normal normal(widest_vertex);
      auto const terms_of = [&](auto const& point_in) {
        auto const point = points.in_lanes(point_in);
        auto const line = seen(point_in, point.z, peak.z, found.shift);
        auto terms = Normal::terms_of(
            line, 1.F / (1.F + square(square(min(line.chi2() * per_chi2, Real(1e4F))))));
        Mask const counts = is_own(point);
        SAGITTA_UNROLL
        for (Real& term : terms.values) {
          term = select(counts, term, Real(0.F));
        }
        return terms;
      };
      crew.in_order(own, terms_of, [&](Normal::Terms const& terms) { normal.add(terms); });
      Vector const before = found.shift;
      found = normal.solve();
      found.shift = {before[0] + found.shift[0], before[1] + found.shift[1],
                     before[2] + found.shift[2]};
    }

    int tracks = 0;
    crew.share({0, (own.size() + lanes - 1) / lanes}, [&](int pack) {
      int const first = own.begin + pack * lanes;
      auto const point_in = [&](int l) { return min(first + l, own.end - 1); };
      auto const point = points.in_lanes(point_in);
      Mask const fits =
          seen(point_in, point.z, peak.z, found.shift).chi2() < Real(model.cuts.vertex_chi2);
      for (unsigned left =
               lane_bits(fits && is_own(point) && Lanes<Real>::index() < own.end - first);
           left != 0; ++tracks) {
        peak_of[first + pop_lane<Real>(left)] = k;
      }
    });
    tracks = crew.sum(tracks);
    Direction<float> const beam = model.beam.at(peak.z);
    vertices[k] = {{beam.cos + found.shift[0], beam.sin + found.shift[1], peak.z + found.shift[2]},
                   found.covariance,
                   tracks};
    is_kept[k] = tracks >= model.cuts.vertex_min_tracks && found.covariance[5] > 0 ? 1 : 0;
  }
};

struct CountVertices {
  static constexpr char const* label = "sagitta::pixel::count_vertices";
  ConstView<Peak> peaks;
  ConstView<int> numbers;
  View<int> offsets;

  SAGITTA_INLINE void operator()(int event) const {
    offsets[event] = numbers[partition_point({0, size_of(peaks)},
                                             [&](int k) { return peaks[k].event < event; })];
  }
};

struct WriteVertices {
  static constexpr char const* label = "sagitta::pixel::write_vertices";
  ConstView<Peak> peaks;
  ConstView<Vertex> vertices;
  ConstView<int> numbers;
  View<int> rows;
  VertexColumns<View> out;

  /// The fit may move a vertex past its neighbours. This counts the rows that it goes up.
  [[nodiscard]] SAGITTA_INLINE int passed(int k) const {
    int count = 0;
    for (int step = -1; step <= 1; step += 2) {
      int const stop = step > 0 ? size_of(peaks) : -1;
      for (int j = k + step; j != stop && peaks[j].event == peaks[k].event; j += step) {
        bool const is_beyond = to_float(step) * (vertices[k].place[2] - vertices[j].place[2]) > 0;
        count += numbers[j + 1] > numbers[j] && is_beyond ? step : 0;
      }
    }
    return count;
  }

  SAGITTA_INLINE void operator()(int k) const {
    rows[k] = -1;
    if (numbers[k] == numbers[k + 1]) {
      return;
    }
    Vertex const& vertex = vertices[k];
    int const row = rows[k] = numbers[k] + passed(k);
    out.x[row] = vertex.place[0];
    out.y[row] = vertex.place[1];
    out.z[row] = vertex.place[2];
    out.z_error[row] = sqrt(vertex.covariance[5]);
    out.tracks[row] = vertex.tracks;
    for (int i = 0; i < 6; ++i) {
      out.covariance[6 * row + i] = vertex.covariance[i];
    }
  }
};

struct NoteVertices {
  static constexpr char const* label = "sagitta::vertex::note_vertices";
  ConstView<Keyed> order;
  ConstView<int> peak_of;
  ConstView<int> rows;
  ConstView<int> offsets;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    if (int const k = peak_of[i]; k >= 0 && rows[k] >= 0) {
      FittedTrack& track = tracks[order[i].item];
      track.vertex = rows[k] - offsets[track.event];
    }
  }
};

}  // namespace

VertexTable find_vertices(Stream& stream, Buffer<FittedTrack>& tracks, int events,
                          Model const& model) {
  int const count = tracks.count();
  auto order = stream.buffer<Keyed>(count);
  launch(stream, count, KeyByZ{tracks, model.beam, order});
  auto const offsets =
      every_nth(stream, sort_in_groups(stream, order, events * z_bins), z_bins, events + 1);
  auto const sorted = stream.buffer<Point>(count);
  auto const lines = stream.buffer<Line>(count);
  launch(stream, count,
         MakePoints{tracks, order, square(beam_share * model.cuts.d0_sigma), sorted, lines});
  Points const points{sorted, offsets};

  auto const peaks = find_peaks(stream, points, model);
  auto const peak_of = stream.filled<int>(count, 0xFF);
  auto const vertices = stream.buffer<Vertex>(peaks.size());
  auto numbers = stream.buffer<int>(peaks.size() + 1);
  launch(stream, peaks.count(),
         FitVertices{points, lines, peaks, model, peak_of, vertices, numbers});

  VertexTable table;
  VertexColumns<View> const columns = allocate(stream, table, counts_to_offsets(stream, numbers));
  table.offsets = stream.buffer<int>(events + 1);
  auto const rows = stream.buffer<int>(peaks.size());
  launch(stream, events + 1, CountVertices{peaks, numbers, table.offsets});
  launch(stream, peaks.count(), WriteVertices{peaks, vertices, numbers, rows, columns});
  launch(stream, count, NoteVertices{order, peak_of, rows, table.offsets, tracks});
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
