// dE/dx: the truncated mean of the charge per path length over a track's first leg. The lanes of
// a pack, or the members of a crew, hold clusters of one track, so every sum over them is of
// integers.
#include "algorithms/tpc/hit_pack.hpp"
#include "algorithms/tpc/legs.hpp"
#include "algorithms/tpc/truncated_mean.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Clusters are taken to be lost below the threshold if one of the track's is within this factor.
constexpr float near_threshold = 1.5F;

/// A member's clusters of a stretch of a leg.
struct Stretch {
  ChargesPerCm& total;  ///< They lie apart, so that a GPU keeps the rest in registers.
  ChargesPerCm& largest;
  int size = 0;
  Int used = 0;
  Int gaps = 0;
  Real least_peak = left_out;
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

  /// What the clusters of a segment have in common.
  struct Course {
    Direction<float> centre;  ///< Of the track's circle, times its curvature.
    float curvature;
    float tgl;
    float side;  ///< z = side · (a hit's z + shift)
    float shift;
    int first_row;  ///< Of its event's input.
    int first_volume;
  };

  /// The way from each cluster to the centre of the track's circle, times the curvature, along x
  /// and y of the cluster's row.
  [[nodiscard]] SAGITTA_INLINE Direction<Real> to_centre(SuccessiveHits const& hits, Real x,
                                                         Course const& track) const {
    float const k = track.curvature;
    auto const centre_in = [&](int l) -> Direction<float> {
      PadPlane const& plane = model.planes[lane(hits.at.sector, l)];
      if (model.has_arcs()) {
        float const y = lane(hits.y, l);
        auto const seen =
            turn_between(turned(plane.frame, direction_at(y / lane(x, l))), track.centre);
        return {seen.cos, seen.sin + k * y};
      }
      auto const seen = turn_between(plane.frame, track.centre);
      return {seen.cos - k * plane.origin_x, seen.sin - k * plane.origin_y};
    };
    Direction<float> const first = centre_in(0);
    Direction<Real> centre{first.cos, first.sin};
    if (lanes > 1 && (model.has_arcs() || any(!(hits.at.sector == lane(hits.at.sector, 0))))) {
      for (int l = 1; l < lanes; ++l) {
        Direction<float> const own = centre_in(l);
        set_lane(centre.cos, l, own.cos);
        set_lane(centre.sin, l, own.sin);
      }
    }
    return {centre.cos - k * x, centre.sin - k * hits.y};
  }

  /// The one or two live rows between each hit and the one before, whose clusters may have been
  /// lost.
  [[nodiscard]] SAGITTA_INLINE Int gaps_before(SuccessiveHits const& hits, int first_volume) const {
    Int const skipped = hits.rows_skipped();
    Int gaps = select(hits.counts && skipped > 0 && skipped < 3, skipped, Int(0));
    for (unsigned left = model.dead.empty() ? 0 : lane_bits(gaps > 0); left != 0;) {
      int const l = pop_lane<Real>(left);
      if (model.is_dead_in(first_volume + lane(hits.at.sector, l),
                           (lane(hits.at.row, l) + lane(hits.before.row, l)) / 2,
                           lane(hits.z, l))) {
        set_lane(gaps, l, 0);
      }
    }
    return gaps;
  }

  struct Charges {
    Mask count;
    Real total;
    Real largest;
    Real peak;  ///< The largest as it was measured, whatever the gain.
  };

  /// `listed` is where the first of the hits stands in `hit_index`.
  [[nodiscard]] SAGITTA_INLINE Charges charges_of(SuccessiveHits const& hits, std::uint64_t listed,
                                                  int first_row) const {
    auto const row_in = [&](int l) {
      return first_row + std::ptrdiff_t{hit_index[listed + min(l, hits.count - 1)]};
    };
    auto const from = [&](ConstView<float> const& column) {
      return from_lanes<Real>([&](int l) { return column[row_in(l)]; });
    };
    Real const total = is_given(q_tot) ? from(q_tot) : Real(1.F);
    Real const peak = is_given(q_max) ? from(q_max) : Real(left_out / 2);
    Charges made{hits.counts && (bits_of(hits.z) & (has_marks ? split_mark | edge_mark : 0)) == 0 &&
                     total > Real(0.F) && peak > Real(0.F) && total < Real(left_out) &&
                     peak < Real(left_out),
                 total, peak, peak};
    if (!gains.empty()) {
      PerLane<Real> gain;
      for (int l = 0; l < lanes; ++l) {
        gain[l] = gain_of(static_cast<int>(row_in(l)), lane(hits.at.row, l));
      }
      Real const by_gain = 1.F / gain.all();
      made = {made.count && gain.all() > Real(0.F), total * by_gain, peak * by_gain, peak};
    }
    made.largest = is_given(q_max) ? made.largest : Real(1.F);
    return made;
  }

  /// Adds some clusters to a stretch, with their charges per cm.
  SAGITTA_INLINE void measure(SuccessiveHits const& hits, Charges const& charges,
                              Course const& track, Stretch& own) const {
    auto const row = load_fours<Real>(model.row_fours.data(), hits.at.row);
    // The way to the circle's centre is across the track.
    Direction<Real> const across = to_centre(hits, row[0], track);
    Real const slope_y2 = min(square(across.cos) / max(square(across.sin), Real(1e-6F)),
                              Real(square(max_cluster_slope)));
    Real const slope_z2 = square(track.tgl) * (1.F + slope_y2);
    Real const height2 = square(row[1]);
    Real const by_path = 1.F / sqrt(height2 * (1.F + slope_y2 + slope_z2));
    // The largest charge is the total's share in one cell, which falls as the cluster widens.
    Real const drift = model.drift(track.side * (hits.z + track.shift), true);
    Resolution const& r = model.resolution;
    Real const width2 =
        (square(r.response_y) + square(r.diffusion_y) * drift + height2 * slope_y2 * (1.F / 12)) *
        (square(r.response_z) + square(r.diffusion_z) * drift + height2 * slope_z2 * (1.F / 12));
    Real const cells =
        max(2 * pi * sqrt(width2) / max(row[3] * model.drift_per_bin, Real(1e-6F)), Real(1.F));
    auto const put = [&](ChargesPerCm& values, Real per_cm) {
      store(values, own.size, lanes,
            select(charges.count, clamp(per_cm, 1e-20F, 1e20F), Real(left_out)));
    };
    put(own.total, charges.total * by_path);
    put(own.largest, charges.largest * cells * by_path);
    own.size += hits.count;
    own.used = own.used - minus_one_if(charges.count);
    own.gaps = own.gaps + gaps_before(hits, track.first_volume);
    own.least_peak = min(own.least_peak, select(charges.count, charges.peak, Real(left_out)));
  }

  /// Adds the means of a stretch, and empties it.
  SAGITTA_INLINE void finish(Crew const& crew, Stretch& s, Sums& sums) const {
    if (int const used = crew.sum(sum_of_lanes(s.used)); used > 0) {
      bool const is_faint =
          crew.most(any(s.least_peak < Real(near_threshold * model.dedx.threshold)) ? 1 : 0) > 0;
      int const lost = is_faint ? crew.sum(sum_of_lanes(s.gaps)) : 0;
      if constexpr (lanes > 1) {
        store(s.total, s.size, lanes, Real(left_out));
        store(s.largest, s.size, lanes, Real(left_out));
      }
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
    s.size = 0;
    s.used = s.gaps = 0;
    s.least_peak = left_out;
  }

  /// The places of a track's hits in `hit_index`, and the first row of its event's input.
  struct Listed {
    std::uint64_t next = 0;
    std::uint64_t end = 0;
    std::ptrdiff_t first_row = 0;
  };

  /// Asks a CPU for what the next tracks start with, each a step further on than the one after it.
  /// Returns the hits of the next, whose charges are to be asked for.
  [[nodiscard]] SAGITTA_INLINE Listed prepare(int item) const {
    if (on_device || item + 3 >= size_of(tracks)) {
      return {};
    }
    prefetch(hit_offsets, rows[item + 3]);
    prefetch(&tracks[item + 3].in_gas, 0);
    prefetch(&tracks[item + 3].t0, 0);
    prefetch(&segments[segment_of(legs[item + 2].first)].hits, 0);
    prefetch_all(hit_index.data() + hit_offsets[rows[item + 2]],
                 min(tracks[item + 2].hits, stretch_clusters));
    if (legs[item + 1].pieces == 0) {
      return {};
    }
    Segment const& next = segments[segment_of(legs[item + 1].first)];
    prefetch_all(next.hits, next.count);
    std::uint64_t const first = hit_offsets[rows[item + 1]];
    return {first, first + next.count, input_offsets[tracks[item + 1].event]};
  }

  /// Each charge is in another line of the cache, and a CPU waits for only a few at a time.
  SAGITTA_INLINE void ask_for_charges(Listed& some, int most) const {
    auto const end = some.next + most < some.end ? some.next + most : some.end;
    for (; !on_device && some.next < end; ++some.next) {
      prefetch(q_tot, some.first_row + hit_index[some.next]);
      prefetch(q_max, some.first_row + hit_index[some.next]);
    }
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    FittedTrack const& track = tracks[item];
    Leg const& leg = legs[item];
    int const row = rows[item];
    Circle const& circle = track.in_gas.circle;
    Listed ahead = prepare(item);
    std::uint64_t listed = hit_offsets[row];
    ChargesPerCm total;
    ChargesPerCm largest;
    Stretch s{total, largest};
    int room = stretch_clusters;
    Sums sums;
    for (int piece = 0, entry = leg.first; piece < leg.pieces;
         ++piece, entry = links[other_end(entry)].end) {
      Segment const& segment = segments[segment_of(entry)];
      Course const course{.centre = {circle.curvature * circle.x - circle.heading.sin,
                                     circle.curvature * circle.y + circle.heading.cos},
                          .curvature = circle.curvature,
                          .tgl = track.in_gas.tgl,
                          .side = model.side_of_group(segment.group),
                          .shift = track.t0 * model.drift_per_bin,
                          .first_row = input_offsets[track.event],
                          .first_volume = segment.group * model.sectors};
      for (Range some; some.end < segment.count;) {
        some = {some.end, min(some.end + room, segment.count)};
        share_packs(crew, &hit_at(segments, entry), is_outer(entry) ? 1 : -1, some,
                    [&](SuccessiveHits const& hits, int first) {
                      ask_for_charges(ahead, lanes);
                      measure(hits, charges_of(hits, listed + first, course.first_row), course, s);
                    });
        room -= some.size();
        if (room == 0) {
          finish(crew, s, sums);
          room = stretch_clusters;
        }
      }
      listed += segment.count;
    }
    ask_for_charges(ahead, stretch_clusters);
    finish(crew, s, sums);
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
