// Primary vertices: the peaks of the tracks' density along z, each fitted to the tracks nearest it.
#include "algorithms/vertex/peaks.hpp"

#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {
namespace {

/// Tracks are sorted into this many bins an event.
constexpr int z_bins = 512;
/// A track's share of the density ends at this χ².
constexpr float kernel_chi2 = 4;
/// A track whose d0 has a larger χ² is not from the beam line.
constexpr float max_d0_chi2 = 16;
/// What is allowed for the beam in that, in cm.
constexpr float beam_margin = 0.005F;

/// A track at the beam line.
struct Point {
  float z;
  float weight;  ///< 1 / variance; 0 if the track is not from the beam line.
  int event;
};

struct KeyByZ {
  static constexpr char const* label = "sagitta::pixel::key_by_z";
  ConstView<FittedTrack> tracks;
  float beam_z;
  float max_z0;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    auto const& t = tracks[i].perigee;
    int const bin =
        truncate(clamp(((t.p[par_z] - beam_z) / max_z0 + 1) * (0.5F * z_bins), 0.F, z_bins - 1.F));
    keys[i] = {key_in_group(tracks[i].event * z_bins + bin, t.p[par_z]), bits_of(t.p[par_sin]), i};
  }
};

struct MakePoints {
  static constexpr char const* label = "sagitta::pixel::make_points";
  View<FittedTrack> tracks;
  ConstView<Keyed> order;
  View<Point> points;

  SAGITTA_INLINE void operator()(int i) const {
    FittedTrack& track = tracks[order[i].item];
    auto const& t = track.perigee;
    track.vertex = -1;
    bool const prompt = (track.flags & track_flag::fit_failed) == 0 && t.var(par_z) > 0 &&
                        square(t.p[par_y]) < max_d0_chi2 * (t.var(par_y) + square(beam_margin));
    points[i] = {t.p[par_z], prompt ? 1 / t.var(par_z) : 0, track.event};
  }
};

struct Points {
  ConstView<Point> at;
  int count;
  PixelSettings cuts;

  /// Calls `visit(j)` for the points of the same event within `reach` of point i, in a fixed order.
  template <class Visit>
  SAGITTA_INLINE void around(int i, float reach, Visit const& visit) const {
    Point const own = at[i];
    for (int j = i; j >= 0 && own.z - at[j].z < reach && at[j].event == own.event; --j) {
      visit(j);
    }
    for (int j = i + 1; j < count && at[j].z - own.z < reach && at[j].event == own.event; ++j) {
      visit(j);
    }
  }

  /// Whether a track is precise enough to show where a vertex is.
  [[nodiscard]] SAGITTA_INLINE bool is_sharp(int i) const {
    return at[i].weight * square(cuts.vertex_separation) > 1;
  }
};

struct MeasureDensity {
  static constexpr char const* label = "sagitta::pixel::vertex_density";
  Points points;
  View<float> density;

  SAGITTA_INLINE void operator()(int i) const {
    float sum = 0;
    float const z = points.at[i].z;
    points.around(i, points.is_sharp(i) ? points.cuts.vertex_separation : 0, [&](int j) {
      Point const& other = points.at[j];
      sum += other.weight > 0 ? max(kernel_chi2 - square(other.z - z) * other.weight, 0.F) : 0.F;
    });
    density[i] = sum;
  }
};

struct IsPeak {
  Points points;
  ConstView<float> density;

  SAGITTA_INLINE bool operator()(int i) const {
    auto const beats = [&](int j) {
      return density[j] > density[i] || (density[j] == density[i] && j < i);
    };
    // More than the track's own share; and most tracks lose to the very next one.
    bool peak = density[i] > kernel_chi2;
    for (int step = -1; step <= 1; step += 2) {
      for (int j = i + step;
           peak && j >= 0 && j < points.count && points.at[j].event == points.at[i].event &&
           abs(points.at[j].z - points.at[i].z) < points.cuts.vertex_separation;
           j += step) {
        peak = !beats(j);
      }
    }
    return peak;
  }
};

/// Gives each track the nearer of the peaks on either side, if it fits.
struct AssignTracks {
  static constexpr char const* label = "sagitta::pixel::assign_tracks";
  Points points;
  ConstView<int> peaks;
  int peak_count;
  View<int> peak_of;

  SAGITTA_INLINE void operator()(int i) const {
    Point const own = points.at[i];
    int const above = partition_point({0, peak_count}, [&](int k) { return peaks[k] < i; });
    float least = points.cuts.vertex_chi2;
    peak_of[i] = -1;
    for (int k = max(above - 1, 0); k < min(above + 1, peak_count) && own.weight > 0; ++k) {
      Point const& peak = points.at[peaks[k]];
      float const chi2 =
          square(peak.z - own.z) / (1 / own.weight + square(0.1F * points.cuts.vertex_separation));
      if (peak.event == own.event && chi2 < least) {
        least = chi2;
        peak_of[i] = k;
      }
    }
  }
};

struct Vertex {
  float z;
  float error;
  int tracks;
  int event;
};

/// The weighted mean of a peak's tracks, which all lie between the peaks on either side.
struct FitVertices {
  static constexpr char const* label = "sagitta::pixel::fit_vertices";
  Points points;
  ConstView<int> peaks;
  int peak_count;
  ConstView<int> peak_of;
  View<Vertex> vertices;
  View<int> is_kept;

  SAGITTA_INLINE void operator()(int k) const {
    Point const& peak = points.at[peaks[k]];
    float weight = 0;
    float moment = 0;
    int tracks = 0;
    for (int i = k > 0 ? peaks[k - 1] : 0; i < (k + 1 < peak_count ? peaks[k + 1] : points.count);
         ++i) {
      if (peak_of[i] == k) {
        weight += points.at[i].weight;
        moment += points.at[i].weight * (points.at[i].z - peak.z);
        ++tracks;
      }
    }
    vertices[k] = {peak.z + moment / weight, 1 / sqrt(weight), tracks, peak.event};
    is_kept[k] = tracks >= points.cuts.vertex_min_tracks ? 1 : 0;
  }
};

struct CountVertices {
  static constexpr char const* label = "sagitta::pixel::count_vertices";
  ConstView<Vertex> vertices;
  int peak_count;
  ConstView<int> numbers;
  View<int> offsets;

  SAGITTA_INLINE void operator()(int event) const {
    offsets[event] =
        numbers[partition_point({0, peak_count}, [&](int k) { return vertices[k].event < event; })];
  }
};

/// Each track notes its vertex, and the one at its peak writes it.
struct WriteVertices {
  static constexpr char const* label = "sagitta::pixel::write_vertices";
  ConstView<Keyed> order;
  ConstView<int> peak_of;
  ConstView<int> peaks;
  ConstView<Vertex> vertices;
  ConstView<int> numbers;
  ConstView<int> offsets;
  View<FittedTrack> tracks;
  View<float> z;
  View<float> z_error;
  View<std::uint32_t> track_counts;

  SAGITTA_INLINE void operator()(int i) const {
    int const k = peak_of[i];
    if (k < 0 || numbers[k] == numbers[k + 1]) {
      return;
    }
    tracks[order[i].item].vertex = numbers[k] - offsets[vertices[k].event];
    if (peaks[k] == i) {
      z[numbers[k]] = vertices[k].z;
      z_error[numbers[k]] = vertices[k].error;
      track_counts[numbers[k]] = vertices[k].tracks;
    }
  }
};

}  // namespace

VertexTable find_vertices(Stream& stream, Buffer<FittedTrack>& tracks, int event_count,
                          float beam_z, PixelSettings const& cuts) {
  int const count = tracks.count();
  auto order = stream.buffer<Keyed>(count);
  launch(stream, count, KeyByZ{tracks, beam_z, cuts.max_z0, order});
  sort_in_groups(stream, order, event_count * z_bins);
  auto const sorted = stream.buffer<Point>(count);
  launch(stream, count, MakePoints{tracks, order, sorted});
  Points const points{sorted, count, cuts};

  auto const density = stream.buffer<float>(count);
  launch(stream, count, MeasureDensity{points, density});
  Selection const peaks = compact(stream, count, IsPeak{points, density});
  auto const peak_of = stream.buffer<int>(count);
  launch(stream, count, AssignTracks{points, peaks.indices, peaks.count, peak_of});
  auto const vertices = stream.buffer<Vertex>(peaks.count);
  auto numbers = stream.buffer<int>(peaks.count + 1);
  launch(stream, peaks.count,
         FitVertices{points, peaks.indices, peaks.count, peak_of, vertices, numbers});
  int const kept = counts_to_offsets(stream, numbers);

  VertexTable table{stream.buffer<int>(event_count + 1), stream.buffer<float>(kept),
                    stream.buffer<float>(kept), stream.buffer<std::uint32_t>(kept)};
  launch(stream, event_count + 1, CountVertices{vertices, peaks.count, numbers, table.offsets});
  launch(stream, count,
         WriteVertices{order, peak_of, peaks.indices, vertices, numbers, table.offsets, tracks,
                       table.z, table.z_error, table.tracks});
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
