#pragma once

#include "algorithms/tpc/arcs.hpp"
#include "algorithms/tpc/measurements.hpp"
#include "algorithms/tpc/mend.hpp"
#include "algorithms/tpc/nearest.hpp"

// A segment's look along its way, in the rows in which it has no hit: beyond its ends and in its
// gaps. The road is as wide as a run of hits may be off, and nothing in it changes the way.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// The stretches in which a segment looks, in the order of its hits.
enum Lookup : int { beyond_outer_end, in_gaps, beyond_inner_end };
inline constexpr int lookups = 3;

/// The point that is nearest to the way in one row.
struct Sighting {
  RowHit at;
  int holder = no_segment;  ///< The segment that has it, if any.
  float dy = 0;             ///< From the way.
  float dz = 0;
  HitVariance<float> variance{};  ///< Of the point alone.
};

struct Lookout {
  ConstView<Segment> segments;
  EndStates states;
  ConstView<float> reach;
  ConstView<Link> links;
  ConstView<Standing> standings;
  Claims<std::uint32_t> claims;
  PointColumns points;
  Grid grid;
  Measurements measurements;
  Model model;

  /// Looks beyond an end, if the track may go on there. `visit(sighting)` tells whether the point
  /// may be the track's; the look ends after a few rows without such a one.
  template <class Visit>
  SAGITTA_INLINE void beyond(Crew const& crew, int end, Visit const& visit) const {
    if (!is_open(end)) {
      return;
    }
    auto const& t = states[end].state;
    // Spoilt hits may have turned the end by more than its fit knows.
    float const turned2 = square(model.cuts.run_error / model.spoilt_length());
    Way const way{circle_of(states[end], model.bend),
                  t.p[par_z],
                  t.p[par_tgl],
                  model.cuts.run_error,
                  t.var(par_sin) / square(t.cos()) + turned2,
                  t.var(par_qpt) * square(model.bend)};
    walk(crew, way, hit_at(segments, end).at, is_outer(end) ? model.row_count : -1,
         segments[segment_of(end)].group, patience(), visit);
  }

  /// Most of a look's time goes to cache misses. This asks a CPU for the grid of the first rows
  /// beyond the ends of a segment or, once that is there, for their points.
  SAGITTA_INLINE void prepare(int s, bool has_grid) const {
    for (int end = 2 * s; end < 2 * s + 2 && s < size_of(segments); ++end) {
      if (segments[s].count < min_fit_hits || !is_open(end)) {
        continue;
      }
      auto const& t = states[end].state;
      RowHit const last = hit_at(segments, end).at;
      int const step = is_outer(end) ? 1 : -1;
      float const rise = to_float(step) * model.rows[last.row].height * t.p[par_tgl] / t.cos();
      float low = t.p[par_z] - sqrt(road_chi2) * model.cuts.run_error;
      for (int k = 1; k <= patience(); ++k) {
        int const row = min(max(last.row + k * step, 0), model.row_count - 1);
        int const line = (segments[s].group * model.sectors + last.sector) * model.row_count + row;
        int const cell = grid.bucket(line, low += rise);
        if (has_grid) {
          prefetch(points.y, grid.offsets[cell]);
          prefetch(points.z, grid.offsets[cell]);
          prefetch(claims.best, grid.offsets[cell] + 2);
          prefetch(points.y, grid.offsets[cell] + lanes);
          prefetch(points.z, grid.offsets[cell] + lanes);
        } else {
          prefetch(grid.offsets, cell);
        }
      }
    }
  }

  /// Asks for the hits that `prepare` and `next_gap` will read.
  SAGITTA_INLINE void prepare_hits(int s) const {
    if (s < size_of(segments)) {
      Segment const& segment = segments[s];
      prefetch_all(segment.hits, segment.has_gap || segment.is_troubled() ? segment.count : 1);
      prefetch(segment.hits, segment.count - 1);
    }
  }

  /// The first hit from `h` on that has a gap before it, or the number of hits. Short gaps are
  /// those of missing hits, unless the segment has shown signs of a run. This loop is apart from
  /// the look, so that the threads of a GPU go through their gaps together.
  [[nodiscard]] SAGITTA_INLINE int next_gap(Crew const& crew, Segment const& segment, int h) const {
    if (!segment.has_gap && !segment.is_troubled()) {
      return segment.count;
    }
    int const usual_step = segment.is_troubled() ? 1 : least_gap;
    int found = segment.count;
    for (; h < segment.count && found == segment.count; h += crew.size()) {
      int const own = min(h + crew.member(), segment.count - 1);
      RowHit const outer = segment.hits[own - 1].at;
      RowHit const inner = segment.hits[own].at;
      bool const is_gap = outer.row - inner.row > usual_step &&
                          (model.has_sectors() || outer.sector == inner.sector);
      found = crew.least(is_gap ? own : segment.count);
    }
    return found;
  }

  /// Looks inwards through the gap between hits `h` − 1 and `h` of a segment.
  template <class Visit>
  SAGITTA_INLINE void between(Crew const& crew, int s, int h, Visit const& visit) const {
    Segment const& segment = segments[s];
    SegmentHit const& outer = segment.hits[h - 1];
    SegmentHit const& inner = segment.hits[h];
    auto const to = measurements.place(outer, model).across.global();
    auto const from = measurements.place(inner, model).across.global();
    float const k = states[2 * s + 1].state.p[par_qpt] * model.bend;
    float const chord = max(sqrt(square(to.cos - from.cos) + square(to.sin - from.sin)), 1e-3F);
    // The track meets the chord at half the angle by which it turns.
    float const sin = clamp(0.5F * k * chord, -max_follow_sin, max_follow_sin);
    auto const heading = turned<float>({(to.cos - from.cos) / chord, (to.sin - from.sin) / chord},
                                       {sqrt(1 - square(sin)), sin});
    Way const way{{to.cos, to.sin, heading, k},
                  outer.z,
                  (outer.z - inner.z) / (chord * asinc(sin)),
                  segment.is_troubled() ? model.cuts.run_error : 0};
    walk(crew, way, outer.at, inner.at.row, segment.group, model.row_count, visit);
  }

 private:
  /// The road reaches to this χ², with `tpc.run_error` as the error.
  static constexpr float road_chi2 = 7;
  /// The look ends where the way itself is uncertain by so many times that error.
  static constexpr float most_astray = 4;

  /// A helix, heading outwards.
  struct Way {
    Circle circle;
    float z;
    float tgl;
    float margin;      ///< How far beyond the end of a row it may pass, and the track still on it.
    float angle2 = 0;  ///< The variances of the heading and of the curvature.
    float curvature2 = 0;
  };

  /// Whether anything may be found beyond an end. A link has found the next piece already, unless
  /// displaced hits have misled it.
  [[nodiscard]] SAGITTA_INLINE bool is_open(int end) const {
    return reach[end] > 0 && (links[end].end == no_end || segments[segment_of(end)].is_troubled());
  }

  /// The rows without a point after which a look beyond an end stops. A run begins where the
  /// following ended, so half as many as there will do.
  [[nodiscard]] SAGITTA_INLINE int patience() const { return (model.cuts.max_missed_rows + 1) / 2; }

  /// Where a way crosses a row.
  struct Crossing {
    bool is_reached = false;
    float y = 0;
    Direction<float> heading{};  ///< Against the row's normal.
    float chord = 0;             ///< From the way's own point; negative behind it.
  };

  [[nodiscard]] SAGITTA_INLINE Crossing cross(Circle const& global, int sector,
                                              PlaneRow const& row) const {
    auto const [x, y] = model.seen_from(sector, global.x, global.y);
    Circle const circle{x, y, turn_between(model.planes[sector].frame, global.heading),
                        global.curvature};
    if (model.has_arcs()) {
      auto const [is_reached, place] = meet_arc(circle, row.x);
      Bearing<float> const seen = bearing(circle, place.cos, place.sin);
      auto const heading =
          turn_between<float>({place.cos / row.x, place.sin / row.x},
                              {circle.heading.cos - circle.curvature * (place.sin - y),
                               circle.heading.sin + circle.curvature * (place.cos - x)});
      float const chord = sqrt(square(seen.ahead) + square(seen.left));
      return {is_reached && abs(heading.sin) < max_follow_sin, row.x * atan2(place.sin, place.cos),
              heading, seen.ahead < 0 ? -chord : chord};
    }
    float const sin = circle.heading.sin + circle.curvature * (row.x - x);
    if (!(abs(sin) < max_follow_sin && circle.heading.cos > 0)) {
      return {};
    }
    float const cos = sqrt(1 - square(sin));
    float const slope = (circle.heading.sin + sin) / (circle.heading.cos + cos);
    return {true, y + (row.x - x) * slope, {cos, sin}, (row.x - x) * sqrt(1 + square(slope))};
  }

  /// The segment that has a point now. Bids may arrive meanwhile, but make no holder.
  [[nodiscard]] SAGITTA_INLINE int holder(int point) const {
    int s = holder_of(claims.highest(point));
    while (s != no_segment && standings[s].host != no_segment) {
      s = standings[s].host;
    }
    return s;
  }

  /// Fills in the nearest point of a sighting's row, and tells whether there is one in the road.
  /// `astray2` is the variance of the way itself, across it.
  SAGITTA_INLINE bool sight(Crew const& crew, Crossing const& at, float z, float tgl, float astray2,
                            int volume, Sighting& seen) const {
    float const height = model.rows[seen.at.row].height;
    float const secant = 1 / at.heading.cos;
    float const slope_y = at.heading.sin * secant;
    float const slope_z = tgl * secant;
    seen.variance =
        model.search_errors.at(height, model.drift(z, !model.is_continuous), slope_y, slope_z);
    float const run2 = square(model.cuts.run_error);
    float const var_y = seen.variance.y + run2 + astray2 * square(secant);
    float const var_z = seen.variance.z + run2 + astray2 * square(slope_y * tgl);
    float const room =
        sqrt(road_chi2 * var_z) + (is_given(points.dx) ? 0.5F * height * abs(slope_z) : 0);
    Slice const slice{z - room, z + room};
    Range const range = trimmed(grid.covering(volume * model.row_count + seen.at.row, slice),
                                grid.bin(slice.high) - grid.bin(slice.low) + 1, points.z, slice);
    Nearest const found = nearest<Length::any>(
        points, range, {at.y, z, slope_y, slope_z, {1 / var_y, 0, 1 / var_z}, slice}, crew);
    if (!(found.chi2 < road_chi2)) {
      return false;
    }
    float const dx = is_given(points.dx) ? points.dx[found.point] : 0.F;
    seen.at.point = found.point;
    seen.holder = holder(found.point);
    seen.dy = points.y[found.point] - slope_y * dx - at.y;
    seen.dz = points.z[found.point] - slope_z * dx - z;
    return true;
  }

  /// Goes through the rows between that of `from` and `last_row`.
  template <class Visit>
  SAGITTA_INLINE void walk(Crew const& crew, Way const& way, RowHit from, int last_row, int group,
                           int patience, Visit const& visit) const {
    int const step = last_row > from.row ? 1 : -1;
    int sector = from.sector;
    for (int r = from.row + step, missed = 0; r != last_row && missed < patience; r += step) {
      PlaneRow const& row = model.rows[r];
      Crossing at = cross(way.circle, sector, row);
      if (model.has_sectors() && abs(at.y) > row.half_width) {
        sector = at.y > 0 ? model.planes[sector].left : model.planes[sector].right;
        at = cross(way.circle, sector, row);
      }
      float const path = at.chord * asinc(clamp(0.5F * way.circle.curvature * at.chord, -1.F, 1.F));
      float const astray2 = square(path) * (way.angle2 + 0.25F * way.curvature2 * square(path));
      if (!at.is_reached || !(astray2 < square(most_astray * model.cuts.run_error))) {
        return;
      }
      float const z = way.z + way.tgl * path;
      int const volume = group * model.sectors + sector;
      if (abs(at.y) > row.live + way.margin || model.is_dead_in(volume, r, z)) {
        continue;
      }
      Sighting seen{{.point = 0,
                     .row = static_cast<std::uint16_t>(r),
                     .sector = static_cast<std::uint8_t>(sector)}};
      bool const is_promising = sight(crew, at, z, way.tgl, astray2, volume, seen) && visit(seen);
      missed = is_promising ? 0 : missed + (abs(at.y) + model.cuts.run_error < row.live ? 1 : 0);
    }
  }
};

inline Lookout lookout_of(Mending const& mending, Points const& points, Model const& model) {
  return {mending.segments.heads,
          mending.fits.states(),
          mending.fits.reach,
          mending.links,
          mending.standings,
          mending.segments.claims,
          points.buffers.columns(),
          points.grid.view,
          measurements_of(points, model.errors, model),
          model};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
