// Following seeds from row to row with a Kalman filter. Each lane of a thread follows one seed and
// takes the next when it is done, so that short tracks do not leave lanes idle. On a GPU, a crew
// shares the search in each row.
#include "algorithms/tpc/arcs.hpp"
#include "algorithms/tpc/nearest.hpp"
#include "algorithms/tpc/segments.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// On turning back, the covariance grows by this factor, since the same hits come again.
constexpr float turn_inflation = 25;
/// The outward run must find this many hits to be worth the way back.
constexpr int min_outward_hits = 3;

/// What a row adds to a lane's doubt. Following stops at `max_missed_rows` misses' worth.
constexpr int miss_cost = 6;
constexpr int edge_cost = 1;   ///< The track is in the gap between two sectors.
constexpr int taken_cost = 2;  ///< The hit is another segment's: an overlap, or the same particle.
constexpr int hit_gain = 12;

/// The lanes' progress.
struct Walkers {
  WideInt seed = 0;
  WideInt step = 0;  ///< 1 outwards, −1 inwards, 0 idle.
  WideInt row = 0;   ///< The one to look at next.
  WideInt sector = 0;
  WideInt first_volume = 0;  ///< Of the seed's group.
  WideInt doubt = 0;
  WideInt count = 0;     ///< Hits of this run, taken ones included.
  WideInt sure_row = 0;  ///< The last with a hit that came without doubt.
  WideInt quality = 0;
  Wide density = 0.F;
  Array<RowHit*, wide_lanes> hits{};  ///< The candidate's.

  [[nodiscard]] SAGITTA_INLINE WideMask is_busy() const { return !(step == 0); }
  [[nodiscard]] SAGITTA_INLINE WideInt volume() const { return first_volume + sector; }

  SAGITTA_INLINE void start_run(int l, int its_step, int first_row) {
    set_lane(step, l, its_step);
    set_lane(row, l, first_row);
    set_lane(doubt, l, 0);
    set_lane(count, l, 0);
    set_lane(quality, l, 0);
  }
};

/// The rows that the lanes look at next.
struct NextRows {
  Wide x;
  Wide height;
  Wide live;
};

/// The nearest point in each lane's row.
struct Found {
  WideInt point;
  Wide chi2;
  Wide y;  ///< With the mark of `is_free`.
};

/// A value for each lane, from its own place in an array.
SAGITTA_INLINE Wide gather_lanes(View<float> const& values, WideInt places) {
  return from_lanes<Wide>([&](int l) { return values[lane(places, l)]; });
}

/// The lanes' tracks, each from the origin of its plane. Where rows are arcs, a track's frame turns
/// with it, so that its x axis always crosses the row at a right angle.
struct Followed {
  TrackState<Wide> state{};
  Wide azimuth = 0.F;  ///< Of that frame, from the middle of the sector.
};

struct Follow {
  static constexpr char const* label = "sagitta::tpc::follow";
  ConstView<Seed> seeds;
  PointColumns points;
  Grid grid;
  Occupancy occupancy;
  PassCuts pass;
  Model model;
  View<Candidate> candidates;
  View<RowHit> hits;

  /// Steep tracks have long windows along z, and small errors only after many rows.
  [[nodiscard]] int breadth() const {
    float const steeper = pass.max_slope_z / model.cuts.max_slope_z;
    return truncate(clamp(steeper * square(steeper), 1.F, 16.F));
  }

  SAGITTA_INLINE void start(int index, Walkers& walkers, Followed& tracks, int l) const {
    Seed seed = seeds[index];
    int const sector = seed.volume % model.sectors;
    walkers.start_run(l, 1, seed.row);
    set_lane(walkers.seed, l, index);
    walkers.hits[l] =
        checked(hits, static_cast<std::ptrdiff_t>(index) * model.row_count, model.row_count);
    set_lane(walkers.sector, l, sector);
    set_lane(walkers.first_volume, l, seed.volume - sector);
    set_lane(walkers.sure_row, l, seed.row);
    set_lane(walkers.density, l, occupancy.at(seed.volume, seed.row, seed.z));
    // The seed's own hits are found again, so its errors are generous. It has no curvature yet.
    PlaneRow const& row = model.rows[seed.row];
    if (model.has_arcs()) {
      // y grows with the radius even on a radial line, by the azimuth.
      set_lane(tracks.azimuth, l, seed.y / row.x);
      seed.slope_y -= seed.y / row.x;
      seed.y = 0;
    }
    float const cos = 1 / sqrt(1 + square(seed.slope_y));
    auto const hit =
        model.search_errors.at(row.height, model.usual_drift(), seed.slope_y, seed.slope_z);
    float const turn2 = square(pass.max_curvature * row.height);
    TrackState<float> t{row.x, {seed.y, seed.z, seed.slope_y * cos, seed.slope_z * cos, 0}, {}};
    t.var(par_y) = 4 * hit.y;
    t.var(par_z) = 4 * hit.z;
    t.var(par_sin) = hit.y / square(row.height) * square(cos) + turn2;
    t.var(par_tgl) = hit.z / square(row.height) + turn2 * square(seed.slope_z * seed.slope_y);
    t.var(par_qpt) = model.bend != 0 ? square(0.5F * pass.max_curvature / model.bend) : 1;
    set_lane(tracks.state, l, t);
  }

  /// Ends a lane's run: turns it back, or stores its candidate and leaves it idle.
  SAGITTA_INLINE void finish(Walkers& walkers, Followed& tracks, int l) const {
    TrackState<float> t = lane(tracks.state, l);
    if (lane(walkers.step, l) > 0 && lane(walkers.count, l) >= min_outward_hits) {
      inflate(t, turn_inflation);
      set_lane(tracks.state, l, t);
      walkers.start_run(l, -1, lane(walkers.sure_row, l));
      return;
    }
    constexpr int best_quality = 127;
    int const quality =
        lane(walkers.quality, l) * best_quality / (model.row_count * RowHit::max_closeness);
    PadPlane const& plane = model.planes[lane(walkers.sector, l)];
    t.x += plane.origin_x;
    t.p[par_y] += plane.origin_y;
    auto const frame =
        model.has_arcs() ? turned(plane.frame, direction_at(lane(tracks.azimuth, l))) : plane.frame;
    candidates[lane(walkers.seed, l)] = {{t, frame},
                                         lane(walkers.first_volume, l) / model.sectors,
                                         lane(walkers.step, l) < 0 ? lane(walkers.count, l) : 0,
                                         quality};
    set_lane(walkers.step, l, 0);
  }

  /// Takes some lanes into the sector on their left, where `side` is 1, or on their right.
  SAGITTA_INLINE void change_sectors(WideMask which, Wide side, Walkers& walkers) const {
    WideInt const next = walkers.sector + select(which, truncate(side), WideInt(0));
    walkers.sector = select(next < 0, model.sectors - 1, select(next < model.sectors, next, 0));
  }

  /// Moves the lanes to their next rows, and into the next sector where they have left theirs. A
  /// track that leaves a rectangle is left to the links.
  SAGITTA_INLINE Step<Wide> advance(TrackState<Wide>& t, NextRows const& next,
                                    Walkers& walkers) const {
    Wide const x = next.x;
    Step<Wide> step = propagate(t, x, model.bend, max_follow_sin, walkers.is_busy());
    WideMask const outside = step.done && abs(t.p[par_y]) > x * model.wedge;
    if (model.has_sectors() && any(outside)) {
      Wide const side = select(t.p[par_y] > Wide(0.F), Wide(1.F), Wide(-1.F));
      WideMask const turned = rotate<Wide>(t, {model.next_sector.cos, side * model.next_sector.sin},
                                           model.bend, max_follow_sin, outside);
      Step<Wide> const rest = propagate(t, x, model.bend, max_follow_sin, turned);
      step = {(step.done && !outside) || rest.done, step.arc + rest.arc,
              select(turned, rest.slope, step.slope), select(turned, rest.secant, step.secant)};
      change_sectors(turned, side, walkers);
    }
    return step;
  }

  /// The same where rows are arcs.
  SAGITTA_INLINE Step<Wide> advance_on_arcs(Followed& tracks, NextRows const& next,
                                            Walkers& walkers) const {
    TrackState<Wide>& t = tracks.state;
    auto const on_row = meet_arc<Wide>(
        {t.x, t.p[par_y], {t.cos(), t.p[par_sin]}, t.p[par_qpt] * model.bend}, next.x);
    Step<Wide> const step =
        propagate(t, on_row.place.cos, model.bend, max_sin, on_row.is_reached && walkers.is_busy());
    Wide const by_radius = 1.F / sqrt(max(square(t.x) + square(t.p[par_y]), Wide(1e-6F)));
    Direction<Wide> const radial{t.x * by_radius, t.p[par_y] * by_radius};
    WideMask const done = rotate<Wide>(t, radial, model.bend, max_follow_sin, step.done);
    tracks.azimuth += select(done, angle_of(radial.cos, radial.sin), Wide(0.F));
    float const half_angle = pi / to_float(model.sectors);
    WideMask const outside = done && abs(tracks.azimuth) > Wide(half_angle);
    if (any(outside)) {
      Wide const side = select(tracks.azimuth > Wide(0.F), Wide(1.F), Wide(-1.F));
      tracks.azimuth -= select(outside, 2 * half_angle * side, Wide(0.F));
      change_sectors(outside, side, walkers);
    }
    Wide const secant = 1.F / t.cos();
    return {done, step.arc, t.p[par_sin] * secant, secant};
  }

  /// The lanes that are in a row which gives no hits.
  [[nodiscard]] SAGITTA_INLINE WideMask in_dead_rows(Walkers const& walkers, Wide z) const {
    if (model.dead.empty()) {
      return !all_lanes<Wide>();
    }
    WideInt const volume = walkers.volume();
    return from_lanes<WideInt>([&](int l) {
             return model.is_dead_in(lane(volume, l), lane(walkers.row, l), lane(z, l)) ? 1 : 0;
           }) > 0;
  }

  /// Books the hits of some lanes, and returns those that should update their tracks.
  SAGITTA_INLINE static WideMask book(Walkers& walkers, Found const& found, WideMask has_hit) {
    WideMask const is_own = has_hit && is_free(found.y);
    WideInt const closeness = truncate(to_float(RowHit::max_closeness * 4) / (4.F + found.chi2));
    WideInt const was_taken = select(is_own, WideInt(0), WideInt(1));
    WideInt const word = RowHit::pack(walkers.row, walkers.sector, closeness, was_taken);
    // A CPU writes what is no hit too, for the next to overwrite: it would guess wrongly which.
    unsigned const writing = lane_bits(on_device ? has_hit && walkers.step < 0 : walkers.is_busy());
    SAGITTA_UNROLL
    for (int l = 0; l < wide_lanes; ++l) {
      if ((writing >> l & 1U) != 0) {
        RowHit* const to = walkers.hits[l] + lane(walkers.count, l);
        *to = RowHit::of(lane(found.point, l), lane(word, l));
        prefetch(to, 8);
      }
    }
    walkers.count = walkers.count + select(has_hit, WideInt(1), WideInt(0));
    walkers.quality = walkers.quality + select(is_own, closeness, 0);
    walkers.sure_row = select(is_own && walkers.doubt < hit_gain, walkers.row, walkers.sure_row);
    walkers.doubt = select(is_own, max(walkers.doubt - hit_gain, WideInt(0)),
                           walkers.doubt + select(has_hit, WideInt(taken_cost), 0));
    return is_own;
  }

  /// Cache misses are much of the time of following. This asks for the points of the next row,
  /// from `low` on, and for the grid of the row after that.
  SAGITTA_INLINE void look_ahead(Walkers const& walkers, WideInt line, Wide low) const {
    WideInt const ahead = clamp(walkers.row + walkers.step, 0, model.row_count - 1) - walkers.row;
    WideInt const cell = (line + ahead) * grid.bins + grid.bin(low);
    WideInt const further = cell + ahead * grid.bins;
    for (int l = 0; l < wide_lanes; ++l) {
      // A search's points may lie across two lines of the cache.
      int const first = grid.offsets[lane(cell, l)];
      prefetch(points.y, first);
      prefetch(points.z, first);
      prefetch(points.y, first + usual_points);
      prefetch(points.z, first + usual_points);
      prefetch(grid.offsets, lane(further, l));
    }
  }

  /// Looks for a hit in each lane's row, and updates the tracks with them.
  SAGITTA_INLINE void search(Crew const& crew, Followed& tracks, Step<Wide> const& step,
                             NextRows const& next, Walkers& walkers) const {
    TrackState<Wide>& t = tracks.state;
    Wide const y = model.has_arcs() ? tracks.azimuth * next.x : t.p[par_y];
    Wide const z = t.p[par_z];
    Wide const slope_z = t.p[par_tgl] * step.secant;
    auto hit = model.search_errors.at(next.height, model.drift(z, !model.is_continuous), step.slope,
                                      slope_z);
    hit.y += model.cuts.crowding_error * walkers.density;
    hit.z += model.cuts.crowding_error * walkers.density;
    Weight<Wide> const weight = residual_weight(t, hit.y, hit.z);
    Wide const cut = model.cuts.search_chi2 / (1.F + model.cuts.crowding_cut * walkers.density);
    Wide reach = sqrt(cut * (t.var(par_z) + hit.z));
    if (is_given(points.dx)) {
      reach += 0.5F * next.height * abs(slope_z);
    }
    Wide const low = z - reach;
    Wide const high = z + reach;
    WideInt const line = walkers.volume() * model.row_count + walkers.row;
    WideInt const first_cell = line * grid.bins + grid.bin(low);
    WideInt const end_cell = line * grid.bins + grid.bin(high) + 1;

    if constexpr (!on_device) {
      look_ahead(walkers, line, low + to_float(walkers.step) * next.height * slope_z);
    }
    WideInt const first = grid.starts_of(first_cell);
    WideInt const size = select(step.done, grid.starts_of(end_cell) - first, 0);
    auto const best = nearest_in_lanes<Wide>(points, first, size, end_cell - first_cell,
                                             {y, z, step.slope, slope_z, weight, low, high}, crew);
    Found const found{best.point, best.chi2, gather_lanes(points.y, best.point)};

    constexpr float edge = 0.3F;  // cm: the prediction may be off by this much.
    WideMask const has_hit = step.done && found.chi2 < cut;
    WideMask const misses = step.done && !has_hit && !in_dead_rows(walkers, z);
    walkers.doubt =
        walkers.doubt +
        select(misses, select(abs(y) + edge > next.live, WideInt(edge_cost), miss_cost), 0);
    WideMask const is_used = book(walkers, found, has_hit);
    Wide const dx = is_given(points.dx) ? gather_lanes(points.dx, best.point) : Wide(0.F);
    update(t, select(is_used, found.y - step.slope * dx - y, Wide(0.F)),
           select(is_used, gather_lanes(points.z, best.point) - slope_z * dx - z, Wide(0.F)),
           weight, is_used);
  }

  /// Takes the lanes that have `arrived` on to their next rows, and ends the runs that cannot go
  /// on.
  SAGITTA_INLINE void go_on(Walkers& walkers, Followed& tracks, WideMask arrived) const {
    constexpr int occupancy_rows = 16;  // Between looks at the occupancy map; a power of 2.
    WideInt const row = walkers.row + walkers.step;
    WideMask const goes_on = arrived && !(walkers.doubt > model.cuts.max_missed_rows * miss_cost) &&
                             row > -1 && row < model.row_count;
    walkers.row = select(goes_on, row, walkers.row);
    for (unsigned left = lane_bits(goes_on && (row & (occupancy_rows - 1)) == 0); left != 0;) {
      int const l = pop_lane<Wide>(left);
      set_lane(
          walkers.density, l,
          occupancy.at(lane(walkers.volume(), l), lane(row, l), lane(tracks.state.p[par_z], l)));
    }
    for (unsigned left = lane_bits(walkers.is_busy() && !goes_on); left != 0;) {
      finish(walkers, tracks, pop_lane<Wide>(left));
    }
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, Range todo) const {
    Followed tracks;
    Walkers walkers;
    for (;;) {
      for (unsigned idle = lane_bits(!walkers.is_busy()); idle != 0 && todo.size() > 0;) {
        start(todo.begin++, walkers, tracks, pop_lane<Wide>(idle));
      }
      if (!any(walkers.is_busy())) {
        return;
      }
      auto const rows = load_fours<Wide>(model.row_fours.data(), walkers.row);
      NextRows const next{rows[0], rows[1], rows[2]};
      Step<Wide> const step = model.has_arcs() ? advance_on_arcs(tracks, next, walkers)
                                               : advance(tracks.state, next, walkers);
      cross_material<Wide>(tracks.state, step.arc, model.search_medium, 0.F);
      search(crew, tracks, step, next, walkers);
      go_on(walkers, tracks, step.done);
    }
  }
};

}  // namespace

Candidates follow(Stream& stream, Buffer<Seed> const& seeds, Points const& points,
                  Occupancy const& occupancy, PassCuts const& pass, Model const& model) {
  Candidates candidates{stream.buffer<Candidate>(seeds.size()),
                        stream.buffer<RowHit>(seeds.size() * model.row_count)};
  launch(stream, seeds.count(),
         Follow{seeds, points.buffers.columns(), points.grid.view, occupancy, pass, model,
                candidates.heads, candidates.hits});
  return candidates;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
