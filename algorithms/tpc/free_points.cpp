// Giving segments the free points on their way. A point in the road may be there by chance, so it
// counts only if it goes on from a neighbour: from a hit of the segment, or from another such
// point.
#include "algorithms/tpc/lookout.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Two points go on from each other if their offsets from the way differ by no more than this χ²,
constexpr float neighbour_chi2 = 12;
/// and they are no more than this many rows apart.
constexpr int neighbour_rows = 2;
/// Where a row has such a neighbour by chance more often than this, no point is taken.
constexpr float largest_chance = 0.1F;
/// In a gap the track has surely passed. A point needs no neighbour there if its chance is less.
constexpr float lone_chance = 0.01F;

/// Goes through the points that a segment wants, in the order in which it sees them.
struct Gleaner {
  Lookout lookout;
  Occupancy occupancy;

  /// The last point that was seen in a stretch. At first it is the segment's own hit, which is on
  /// the way.
  struct Trail {
    Sighting last;
    bool is_taken = true;
  };

  /// Hits per cm² around a point.
  [[nodiscard]] SAGITTA_INLINE float density_at(RowHit const& at, int group) const {
    return occupancy.at(group * lookout.model.sectors + at.sector, at.row,
                        lookout.points.z[at.point]);
  }

  [[nodiscard]] SAGITTA_INLINE bool goes_on(Sighting const& seen, Sighting const& from,
                                            int group) const {
    HitVariance<float> const both{2 * seen.variance.y, 2 * seen.variance.z};
    return abs(seen.at.row - from.at.row) <= neighbour_rows &&
           square(seen.dy - from.dy) / both.y + square(seen.dz - from.dz) / both.z <
               neighbour_chi2 &&
           density_at(seen.at, group) * pi * neighbour_chi2 * sqrt(both.y * both.z) <
               largest_chance;
  }

  /// Whether a point that is as near to the way as this is there by chance too seldom to matter.
  [[nodiscard]] SAGITTA_INLINE bool is_no_chance(Sighting const& seen, int group) const {
    return density_at(seen.at, group) * pi * (square(seen.dy) + square(seen.dz)) < lone_chance;
  }

  /// Calls `take(sighting)` for the points of one stretch. It is beyond an end if `h` is 0 or the
  /// number of hits, and else in the gap before hit `h`.
  template <class Take>
  SAGITTA_INLINE void glean(Crew const& crew, int s, int h, Take const& take) const {
    Segment const& segment = lookout.segments[s];
    bool const is_in_gap = h > 0 && h < segment.count;
    Trail trail{{segment.hits[max(h - 1, 0)].at}};
    auto const visit = [&](Sighting const& seen) {
      if (seen.holder != no_segment) {
        return false;
      }
      bool const has_neighbour = goes_on(seen, trail.last, segment.group);
      bool const is_wanted = has_neighbour || (is_in_gap && is_no_chance(seen, segment.group));
      if (has_neighbour && !trail.is_taken) {
        take(trail.last);
      }
      if (is_wanted) {
        take(seen);
      }
      trail = {seen, is_wanted};
      return is_wanted;
    };
    if (!is_in_gap) {
      lookout.beyond(crew, 2 * s + (h == 0 ? 1 : 0), visit);
    } else {
      lookout.between(crew, s, h, visit);
      if (!trail.is_taken && goes_on(trail.last, {segment.hits[h].at}, segment.group)) {
        take(trail.last);
      }
    }
  }

  /// The stretch after that of `h`.
  [[nodiscard]] SAGITTA_INLINE int after(Crew const& crew, Segment const& segment, int h) const {
    return h < segment.count ? lookout.next_gap(crew, segment, h + 1) : h + 1;
  }

  /// The nearest segment wins a point. No bid has the bit that would make it a title.
  [[nodiscard]] SAGITTA_INLINE std::uint32_t rank_of(int s, Sighting const& seen) const {
    float const run2 = square(lookout.model.cuts.run_error);
    int const closeness = 1 + truncate((RowHit::max_closeness - 1) * run2 /
                                       (run2 + square(seen.dy) + square(seen.dz)));
    return static_cast<std::uint32_t>(closeness) << segment_bits | static_cast<std::uint32_t>(s);
  }
};

struct SeesFreePoints {
  ConstView<Standing> standings;

  SAGITTA_INLINE bool operator()(int s) const {
    return standings[s].sees_free_points && standings[s].host == no_segment;
  }
};

struct BidForPoints {
  static constexpr char const* label = "sagitta::tpc::bid_for_points";
  ConstView<int> which;
  Gleaner gleaner;
  View<int> counts;  ///< The most hits that a segment can have afterwards; 0 if it wants none.

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    int const s = which[item];
    Segment const& segment = gleaner.lookout.segments[s];
    int wanted = 0;
    for (int h = 0; h <= segment.count; h = gleaner.after(crew, segment, h)) {
      gleaner.glean(crew, s, h, [&](Sighting const& seen) {
        crew.once([&] { gleaner.lookout.claims.bid(seen.at.point, gleaner.rank_of(s, seen)); });
        ++wanted;
      });
    }
    counts[item] = wanted > 0 ? segment.count + wanted : 0;
  }
};

struct TakePoints {
  static constexpr char const* label = "sagitta::tpc::take_points";
  ConstView<int> which;
  Gleaner gleaner;
  ConstView<int> offsets;
  View<SegmentHit> hits;
  View<Segment> segments;

  /// A point that is off the way is marked as in a run, so that the final fit looks at the segment.
  [[nodiscard]] SAGITTA_INLINE SegmentHit hit_of(Sighting const& seen) const {
    PointColumns const& points = gleaner.lookout.points;
    SegmentHit hit{points.y[seen.at.point], points.z[seen.at.point], seen.at};
    if (square(seen.dy) / seen.variance.y + square(seen.dz) / seen.variance.z > neighbour_chi2) {
      hit.at.run = run_for(square(seen.dy) + square(seen.dz));
    }
    return hit;
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    auto const out = span_of(hits, offsets[item], offsets[item + 1] - offsets[item]);
    if (out.empty()) {
      return;
    }
    int const s = which[item];
    Segment& segment = segments[s];
    int count = 0;
    for (int h = 0; h <= segment.count;) {
      gleaner.glean(crew, s, h, [&](Sighting const& seen) {
        if (gleaner.lookout.claims.is_won(seen.at.point, gleaner.rank_of(s, seen))) {
          out[count++] = hit_of(seen);
          // Where pieces overlapped, two gaps may have the same row.
          crew.once(
              [&] { gleaner.lookout.claims.replace(seen.at.point, Claims<std::uint32_t>::none); });
        }
      });
      // Beyond the outer end, the look went against the order of the hits.
      if (h == 0) {
        crew.change({0, count / 2}, [&](int k) { exchange(out[k], out[count - 1 - k]); });
      }
      int const next = gleaner.after(crew, segment, h);
      Range const own{h, min(next, segment.count)};
      crew.share(own, [&](int k) { out[count + k - h] = segment.hits[k]; });
      count += own.size();
      h = next;
    }
    crew.meet();
    segment.hits = out.data();
    segment.count = count;
    segment.is_checked = false;
  }
};

}  // namespace

void gather_free_points(Stream& stream, Mending& mending, Points const& points,
                        Model const& model) {
  Segments& segments = mending.segments;
  Selection const which =
      compact(stream, segments.heads.count(), SeesFreePoints{mending.standings});
  Gleaner const gleaner{lookout_of(mending, points, model), points.occupancy.view};
  auto offsets = stream.buffer<int>(which.count + 1);
  launch(stream, which.count, BidForPoints{which.indices, gleaner, offsets});
  auto const& hits =
      segments.hits.emplace_back(stream.buffer<SegmentHit>(counts_to_offsets(stream, offsets)));
  launch(stream, which.count, TakePoints{which.indices, gleaner, offsets, hits, segments.heads});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
