// dE/dx: the truncated mean of the charge per path length over a track's first leg. The lanes of
// a pack, or the members of a crew, hold clusters of one track, so every sum over them is of
// integers.
#include "algorithms/primitives/whole.hpp"
#include "algorithms/tpc/legs.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// A longer leg is measured in stretches of this many clusters.
constexpr int stretch = 192;
/// The value of a cluster that does not count.
constexpr float left_out = 1e30F;
/// Clusters are taken to be lost below the threshold if one of the track's is within this factor.
constexpr float near_threshold = 1.5F;

using Values = Array<float, stretch>;

SAGITTA_INLINE int sum_of_all(Crew const& crew, Whole a) {
  int sum = 0;
  for (int l = 0; l < lanes; ++l) {
    sum += a[l];
  }
  return crew.sum(sum);
}

/// The mean of the lowest `share` of a crew's values, which are padded to a whole pack. `lost` more
/// are taken to equal the least. The cut between the lowest and the others is found by bisection.
class TruncatedMean {
 public:
  SAGITTA_INLINE TruncatedMean(Crew const& crew, Values const& values, int size, int used, int lost,
                               float share)
      : crew_(crew),
        values_(values),
        size_(size),
        lost_(lost),
        wanted_(share * to_float(used + lost)) {
    // Positive floats have the order of their bits.
    Whole low = bits_of(left_out);
    Whole high = 0;
    each([&](Real value) {
      low = min(low, whole(bits_of(value)));
      high = max(high, select(value < Real(left_out), whole(bits_of(value)), 0));
    });
    bounds_ = {crew.least(min_of_lanes(low.as_int())), -crew.least(min_of_lanes((-high).as_int()))};
    lowest_ = from_bits(bounds_.begin);
  }

  /// The cut is found to 0.4%, and what is missing or too much under it counts as being at it.
  [[nodiscard]] SAGITTA_INLINE bool is_settled() const { return bounds_.size() <= 1 << 15; }

  /// Halves the bounds unless they are settled, with no branch for a CPU to guess.
  SAGITTA_INLINE void narrow() {
    int const middle = bounds_.begin + bounds_.size() / 2;
    int below = 0;
    each([&](Real value) {
      below += count_lanes<Real>(lane_bits(value < Real(from_bits(middle))));
    });
    int const rises = static_cast<int>(to_float(lost_ + crew_.sum(below)) < wanted_);
    int const moves = static_cast<int>(!is_settled());
    bounds_.begin += moves * rises * (middle - bounds_.begin);
    bounds_.end -= moves * (1 - rises) * (bounds_.end - middle);
  }

  [[nodiscard]] SAGITTA_INLINE float value() const {
    if (wanted_ <= to_float(lost_)) {
      return lowest_;
    }
    float const cut = from_bits(bounds_.end);
    constexpr float steps = 1 << 20;
    Whole shortfall = 0;
    each([&](Real value) {
      shortfall = shortfall + whole(truncate(max(cut - value, Real(0.F)) * (steps / cut)));
    });
    return cut - (to_float(sum_of_all(crew_, shortfall)) * (cut / steps) +
                  to_float(lost_) * (cut - lowest_)) /
                     wanted_;
  }

 private:
  template <class Visit>
  SAGITTA_INLINE void each(Visit const& visit) const {
    for (int i = 0; i < size_; i += lanes) {
      visit(Lanes<Real>::load(values_.values + i));
    }
  }

  Crew const& crew_;
  Values const& values_;
  int size_;
  int lost_;
  float wanted_;
  Range bounds_;  ///< Of the cut, as bits.
  float lowest_;
};

/// Clusters that wait for their charges. A CPU lets a whole stretch wait, so that it has packs to
/// compute with and its loads overlap.
struct Staging {
  static constexpr int room = grains.staged_charges;
  static_assert(room == stretch || room == lanes);
  using Floats = Array<float, room>;

  Array<int, room> input_row;
  Floats total;  ///< At first the gain, or 0 for a cluster that does not count.
  Floats largest;
  Floats x;
  Floats y;
  Floats drift;
  Floats height;
  Floats pad_width;
  Floats centre_x;  ///< Of the track's circle, times its curvature, in the cluster's frame.
  Floats centre_y;
};

/// A member's clusters of a stretch of a leg.
struct Stretch {
  Values& total;  ///< Charges per cm. They lie apart, so that a GPU keeps the rest in registers.
  Values& largest;
  int size = 0;
  int staged = 0;
  int used = 0;
  int gaps = 0;
  float least_peak = left_out;
};

struct MeasureDedx {
  static constexpr char const* label = "sagitta::tpc::dedx";
  ConstView<int> rows;  ///< Of the tracks in the table.
  ConstView<FittedTrack> tracks;
  ConstView<Leg> legs;
  ConstView<Segment> segments;
  ConstView<Link> links;
  bool has_marks;
  ConstView<int> input_offsets;
  ConstView<std::uint64_t> hit_offsets;
  ConstView<std::uint32_t> hit_index;
  ConstView<float> q_tot;
  ConstView<float> q_max;
  ConstView<std::uint16_t> sector;
  ConstView<float> pad;
  std::span<float const> gains;
  Model model;
  View<float> dedx;
  View<float> dedx_max;
  View<std::uint16_t> dedx_hits;

  struct Sums {
    float total = 0;
    float largest = 0;
    int used = 0;
  };

  /// 0 for a dead pad.
  [[nodiscard]] SAGITTA_INLINE float gain_of(int row, int on_row) const {
    if (gains.empty()) {
      return 1;
    }
    int const own = truncate(clamp(pad[row] + 0.5F, 0.F, 2 * model.rows[on_row].pad_centre));
    return gains[model.pad_number(sector[row], on_row, own)];
  }

  /// The centre of a track's circle, times its curvature `k`, as a hit's row and y measure it.
  [[nodiscard]] SAGITTA_INLINE Direction<float> centre_for(SegmentHit const& hit,
                                                           Direction<float> centre, float k) const {
    PlaneRow const& on = model.rows[hit.at.row];
    RowPlace const place = model.place(hit.at.sector, on, 0, hit.y);
    auto const turned = turn_between(place.frame, centre);
    return {turned.cos - k * (place.x - on.x), turned.sin - k * (place.y - hit.y)};
  }

  /// Notes a hit's place, and asks for its charges, which are read later.
  SAGITTA_INLINE void stage(Staging& s, int i, SegmentHit const& hit, int row,
                            Direction<float> centre, float z) const {
    prefetch(q_tot, row);
    prefetch(q_max, row);
    PlaneRow const& on = model.rows[hit.at.row];
    bool const is_marked = has_marks && (bits_of(hit.z) & (split_mark | edge_mark)) != 0;
    s.input_row[i] = row;
    s.total[i] = is_marked ? 0 : gain_of(row, hit.at.row);
    s.x[i] = on.x;
    s.y[i] = hit.y;
    s.drift[i] = z;
    s.height[i] = on.height;
    s.pad_width[i] = on.pad_width;
    s.centre_x[i] = centre.cos;
    s.centre_y[i] = centre.sin;
  }

  /// Replaces the gains of so many clusters by their charges.
  SAGITTA_INLINE void read_charges(Staging& s, int count, Stretch& own) const {
    int used = own.used;
    float least_peak = own.least_peak;
    for (int i = 0; i < count; ++i) {
      float const gain = s.total[i];
      float const total = is_given(q_tot) ? q_tot[s.input_row[i]] : 1;
      float const peak = is_given(q_max) ? q_max[s.input_row[i]] : left_out / 2;
      bool const counts = gain > 0 && total > 0 && peak > 0 && total < left_out && peak < left_out;
      float const by_gain = !gains.empty() && counts ? 1 / gain : 1;
      s.total[i] = counts ? total * by_gain : -1;
      s.largest[i] = is_given(q_max) ? peak * by_gain : 1;
      used += counts ? 1 : 0;
      least_peak = min(least_peak, counts ? peak : left_out);
    }
    own.used = used;
    own.least_peak = least_peak;
  }

  /// Adds so many staged clusters to a stretch, with their charges per cm.
  SAGITTA_INLINE void measure(Staging& s, int count, float curvature, float tgl,
                              Stretch& own) const {
    read_charges(s, count, own);
    for (int i = 0; i < count; i += lanes) {
      auto const at = [&](Staging::Floats const& values) {
        return load_some<Real>(values.values + i, min(lanes, count - i));
      };
      // The way to the circle's centre is across the track.
      Real const ahead2 = square(at(s.centre_y) - curvature * at(s.y));
      Real const across2 = square(at(s.centre_x) - curvature * at(s.x));
      Real const slope_y2 =
          min(across2 / max(ahead2, Real(1e-6F)), Real(square(max_cluster_slope)));
      Real const slope_z2 = square(tgl) * (1.F + slope_y2);
      Real const height2 = square(at(s.height));
      Real const by_path = 1.F / sqrt(height2 * (1.F + slope_y2 + slope_z2));
      // The largest charge is the total's share in one cell, which falls as the cluster widens.
      Real const drift = model.drift(at(s.drift), true);
      Resolution const& r = model.resolution;
      Real const width2 =
          (square(r.response_y) + square(r.diffusion_y) * drift + height2 * slope_y2 * (1.F / 12)) *
          (square(r.response_z) + square(r.diffusion_z) * drift + height2 * slope_z2 * (1.F / 12));
      Real const cells =
          max(2 * pi * sqrt(width2) / max(at(s.pad_width) * model.drift_per_bin, Real(1e-6F)),
              Real(1.F));
      Mask const counts = at(s.total) > Real(0.F);
      Real const total =
          select(counts, clamp(at(s.total) * by_path, 1e-20F, 1e20F), Real(left_out));
      Real const largest =
          select(counts, clamp(at(s.largest) * cells * by_path, 1e-20F, 1e20F), Real(left_out));
      store(own.total, own.size + i, lanes, total);
      store(own.largest, own.size + i, lanes, largest);
    }
    own.size += count;
    own.staged = 0;
  }

  /// Adds the means of a stretch, and empties it.
  SAGITTA_INLINE void finish(Crew const& crew, Stretch& s, Sums& sums) const {
    if (int const used = crew.sum(s.used); used > 0) {
      bool const is_faint =
          crew.most(s.least_peak < near_threshold * model.dedx.threshold ? 1 : 0) > 0;
      int const lost = is_faint ? crew.sum(s.gaps) : 0;
      float const share = model.dedx.kept_share;
      TruncatedMean total(crew, s.total, s.size, used, lost, share);
      TruncatedMean largest(crew, s.largest, s.size, used, lost, share);
      // Each step waits for the one before, so the two take turns.
      while (!total.is_settled() || !largest.is_settled()) {
        total.narrow();
        largest.narrow();
      }
      sums.total += to_float(used) * total.value();
      sums.largest += to_float(used) * largest.value();
      sums.used += used;
    }
    s.size = s.used = s.gaps = 0;
    s.least_peak = left_out;
  }

  /// The one or two live rows between a hit and the one before, whose clusters may have been lost.
  [[nodiscard]] SAGITTA_INLINE int gap_before(SegmentHit const& hit, int before, int group) const {
    int const gap = abs(hit.at.row - before) - 1;
    return (gap == 1 || gap == 2) && !model.is_dead_in(group * model.sectors + hit.at.sector,
                                                       (hit.at.row + before) / 2, hit.z)
               ? gap
               : 0;
  }

  /// Asks a CPU for what the next tracks start with, each a step further on than the one after it.
  SAGITTA_INLINE void prepare(int item) const {
    if (on_device || item + 2 >= size_of(tracks)) {
      return;
    }
    prefetch(&segments[segment_of(legs[item + 2].first)].hits, 0);
    prefetch(hit_offsets, rows[item + 2]);
    if (legs[item + 1].pieces > 0) {
      Segment const& next = segments[segment_of(legs[item + 1].first)];
      prefetch_all(next.hits, next.count);
      prefetch_all(hit_index.data() + hit_offsets[rows[item + 1]], next.count);
    }
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    FittedTrack const& track = tracks[item];
    Leg const& leg = legs[item];
    int const row = rows[item];
    Circle const& circle = track.in_gas.circle;
    Direction<float> const centre{circle.curvature * circle.x - circle.heading.sin,
                                  circle.curvature * circle.y + circle.heading.cos};
    int const first_row = input_offsets[track.event];
    std::uint64_t listed = hit_offsets[row];
    Staging staging;
    Values total;
    Values largest;
    Stretch s{total, largest};
    int room = stretch;
    Sums sums;
    auto const close_stretch = [&] {
      if constexpr (Staging::room > 1) {
        measure(staging, s.staged, circle.curvature, track.in_gas.tgl, s);
      }
      finish(crew, s, sums);
      room = stretch;
    };
    int own_sector = -1;
    Direction<float> own_centre{};
    for (int piece = 0, entry = leg.first; piece < leg.pieces;
         ++piece, entry = links[other_end(entry)].end) {
      Segment const& segment = segments[segment_of(entry)];
      SegmentHit const* const hits = &hit_at(segments, entry);
      int const step = is_outer(entry) ? 1 : -1;
      float const side = model.side_of_group(segment.group);
      for (Range some; some.end < segment.count;) {
        some = {some.end, min(some.end + room, segment.count)};
        crew.share(some, [&](int h) {
          SegmentHit const hit = hits[h * step];
          s.gaps += gap_before(hit, hits[max(h - 1, 0) * step].at.row, segment.group);
          if (hit.at.sector != own_sector || model.has_arcs()) {
            own_sector = hit.at.sector;
            own_centre = centre_for(hit, centre, circle.curvature);
          }
          stage(staging, Staging::room == 1 ? 0 : s.staged++, hit,
                first_row + static_cast<int>(hit_index[listed + h]), own_centre,
                side * (hit.z + track.t0 * model.drift_per_bin));
          if constexpr (Staging::room == 1) {
            measure(staging, 1, circle.curvature, track.in_gas.tgl, s);
          }
        });
        room -= some.size();
        if (room == 0) {
          close_stretch();
        }
      }
      listed += segment.count;
    }
    prepare(item);
    close_stretch();
    dedx[row] = is_given(q_tot) ? sums.total / to_float(max(sums.used, 1)) : 0;
    dedx_max[row] = is_given(q_max) ? sums.largest / to_float(max(sums.used, 1)) : 0;
    dedx_hits[row] = static_cast<std::uint16_t>(min(sums.used, 0xFFFF));
  }
};

}  // namespace

void measure_dedx(Stream& stream, TrackTable& table, Buffer<FittedTrack> const& tracks,
                  Buffer<Keyed> const& order, Legs const& legs, std::span<float const> gains,
                  Model const& model) {
  auto const& c = legs.clusters;
  auto const& q_tot = is_given(c.q_tot) ? c.q_tot : legs.point_charges;
  if (is_given(q_tot) || is_given(c.q_max)) {
    auto const rows = rows_of_tracks(stream, order);
    launch(stream, tracks.count(),
           MeasureDedx{rows, tracks, legs.of_track, legs.segments.heads, legs.links,
                       legs.points.has_marks, legs.points.input_offsets, table.hits.offsets,
                       table.hits.index, q_tot, c.q_max, c.sector, c.pad,
                       is_given(c.pad) ? gains : std::span<float const>(), model,
                       table.columns.dedx, table.columns.dedx_max, table.columns.dedx_hits});
  }
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
