// Following seeds from row to row with a Kalman filter. Each lane of a thread follows one seed and
// takes the next when it is done, so that short tracks do not leave lanes idle. On a GPU, a crew
// shares the search in each row.
#include "algorithms/primitives/whole.hpp"
#include "algorithms/tpc/arcs.hpp"
#include "algorithms/tpc/segments.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// On turning back, the covariance grows by this factor, since the same hits come again.
constexpr float turn_inflation = 25;
/// The outward run must find this many hits to be worth the way back.
constexpr int min_outward_hits = 3;
/// How far ahead a CPU asks for points, so that they are in its cache in time.
constexpr int rows_ahead = 2;

/// What a row adds to a lane's doubt. Following stops at `max_missed_rows` misses' worth.
constexpr int miss_cost = 6;
constexpr int edge_cost = 1;   ///< The track is in the gap between two sectors.
constexpr int taken_cost = 2;  ///< The hit is another segment's: an overlap, or the same particle.
constexpr int hit_gain = 12;

/// The lanes' progress.
struct Walkers {
  Whole seed = 0;
  Whole step = 0;  ///< 1 outwards, −1 inwards, 0 idle.
  Whole row = 0;   ///< The one to look at next.
  Whole sector = 0;
  Whole first_volume = 0;  ///< Of the seed's group.
  Whole doubt = 0;
  Whole count = 0;     ///< Hits of this run, taken ones included.
  Whole sure_row = 0;  ///< The last with a hit that came without doubt.
  Whole quality = 0;
  Real density = 0.F;

  [[nodiscard]] SAGITTA_INLINE Mask is_busy() const { return !equal(step, 0); }
  [[nodiscard]] SAGITTA_INLINE Whole volume() const { return first_volume + sector; }

  SAGITTA_INLINE void start_run(int l, int its_step, int first_row) {
    step.set(l, its_step);
    row.set(l, first_row);
    doubt.set(l, 0);
    count.set(l, 0);
    quality.set(l, 0);
  }
};

/// The rows that the lanes look at next.
struct NextRows {
  Real x;
  Real height;
  Real live;
};

/// The nearest point in each lane's row.
struct Found {
  Whole point;
  Real chi2;
  Real y;  ///< With the mark of `is_free`.
};

/// A value for each lane, from its own place in an array.
SAGITTA_INLINE Real gather_lanes(View<float> const& values, Whole places) {
  return from_bits(Whole::from_lanes([&](int l) { return bits_of(values[places[l]]); }).as_int());
}

/// The lanes' tracks, each from the origin of its plane. Where rows are arcs, a track's frame turns
/// with it, so that its x axis always crosses the row at a right angle.
struct Followed {
  TrackState<Real> state{};
  Real azimuth = 0.F;  ///< Of that frame, from the middle of the sector.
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
    walkers.seed.set(l, index);
    walkers.sector.set(l, sector);
    walkers.first_volume.set(l, seed.volume - sector);
    walkers.sure_row.set(l, seed.row);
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
    if (walkers.step[l] > 0 && walkers.count[l] >= min_outward_hits) {
      inflate(t, turn_inflation);
      set_lane(tracks.state, l, t);
      walkers.start_run(l, -1, walkers.sure_row[l]);
      return;
    }
    constexpr int best_quality = 127;
    int const quality =
        walkers.quality[l] * best_quality / (model.row_count * RowHit::max_closeness);
    PadPlane const& plane = model.planes[walkers.sector[l]];
    t.x += plane.origin_x;
    t.p[par_y] += plane.origin_y;
    auto const frame =
        model.has_arcs() ? turned(plane.frame, direction_at(lane(tracks.azimuth, l))) : plane.frame;
    candidates[walkers.seed[l]] = {{t, frame},
                                   walkers.first_volume[l] / model.sectors,
                                   walkers.step[l] < 0 ? walkers.count[l] : 0,
                                   quality};
    walkers.step.set(l, 0);
  }

  /// Takes some lanes into the sector on their left, where `side` is 1, or on their right.
  SAGITTA_INLINE void change_sectors(Mask which, Real side, Walkers& walkers) const {
    Whole const next = walkers.sector + select(which, whole(truncate(side)), 0);
    walkers.sector = select(next < 0, model.sectors - 1, select(next < model.sectors, next, 0));
  }

  /// Moves the lanes to their next rows, and into the next sector where they have left theirs. A
  /// track that leaves a rectangle is left to the links.
  SAGITTA_INLINE Step<Real> advance(TrackState<Real>& t, NextRows const& next,
                                    Walkers& walkers) const {
    Real const x = next.x;
    Step<Real> step = propagate(t, x, model.bend, max_follow_sin, walkers.is_busy());
    Mask const outside = step.done && abs(t.p[par_y]) > x * model.wedge;
    if (model.has_sectors() && any(outside)) {
      Real const side = select(t.p[par_y] > Real(0.F), Real(1.F), Real(-1.F));
      Mask const turned = rotate<Real>(t, {model.next_sector.cos, side * model.next_sector.sin},
                                       model.bend, max_follow_sin, outside);
      Step<Real> const rest = propagate(t, x, model.bend, max_follow_sin, turned);
      step = {(step.done && !outside) || rest.done, step.arc + rest.arc,
              select(turned, rest.slope, step.slope), select(turned, rest.secant, step.secant)};
      change_sectors(turned, side, walkers);
    }
    return step;
  }

  /// The same where rows are arcs.
  SAGITTA_INLINE Step<Real> advance_on_arcs(Followed& tracks, NextRows const& next,
                                            Walkers& walkers) const {
    TrackState<Real>& t = tracks.state;
    auto const on_row = meet_arc<Real>(
        {t.x, t.p[par_y], {t.cos(), t.p[par_sin]}, t.p[par_qpt] * model.bend}, next.x);
    Step<Real> const step =
        propagate(t, on_row.place.cos, model.bend, max_sin, on_row.is_reached && walkers.is_busy());
    Real const by_radius = 1.F / sqrt(max(square(t.x) + square(t.p[par_y]), Real(1e-6F)));
    Direction<Real> const radial{t.x * by_radius, t.p[par_y] * by_radius};
    Mask const done = rotate<Real>(t, radial, model.bend, max_follow_sin, step.done);
    tracks.azimuth += select(done, angle_of(radial.cos, radial.sin), Real(0.F));
    float const half_angle = pi / to_float(model.sectors);
    Mask const outside = done && abs(tracks.azimuth) > Real(half_angle);
    if (any(outside)) {
      Real const side = select(tracks.azimuth > Real(0.F), Real(1.F), Real(-1.F));
      tracks.azimuth -= select(outside, 2 * half_angle * side, Real(0.F));
      change_sectors(outside, side, walkers);
    }
    Real const secant = 1.F / t.cos();
    return {done, step.arc, t.p[par_sin] * secant, secant};
  }

  /// The lanes that are in a row which gives no hits.
  [[nodiscard]] SAGITTA_INLINE Mask in_dead_rows(Walkers const& walkers, Real z) const {
    if (model.dead.empty()) {
      return !all_lanes<Real>();
    }
    Whole const volume = walkers.volume();
    return Whole::from_lanes([&](int l) {
             return model.is_dead_in(volume[l], walkers.row[l], lane(z, l)) ? 1 : 0;
           }) > 0;
  }

  /// Books the hits of some lanes, and returns those that should update their tracks.
  SAGITTA_INLINE Mask book(Walkers& walkers, Found const& found, Mask has_hit) const {
    Mask const is_own = has_hit && is_free(found.y);
    Whole const closeness =
        whole(truncate(to_float(RowHit::max_closeness * 4) / (4.F + found.chi2)));
    Whole const was_taken = one_if(!is_own);
    for (unsigned left = lane_bits(has_hit && walkers.step < 0); left != 0;) {
      int const l = pop_lane<Real>(left);
      auto const at =
          static_cast<std::ptrdiff_t>(walkers.seed[l]) * model.row_count + walkers.count[l];
      hits[at] = {.point = found.point[l],
                  .row = static_cast<std::uint16_t>(walkers.row[l]),
                  .sector = static_cast<std::uint8_t>(walkers.sector[l]),
                  .closeness = static_cast<std::uint8_t>(closeness[l]),
                  .was_taken = static_cast<std::uint8_t>(was_taken[l])};
      prefetch(hits, at + 8);
    }
    walkers.count = walkers.count + one_if(has_hit);
    walkers.quality = walkers.quality + select(is_own, closeness, 0);
    walkers.sure_row = select(is_own && walkers.doubt < hit_gain, walkers.row, walkers.sure_row);
    walkers.doubt = select(is_own, max(walkers.doubt - hit_gain, 0),
                           walkers.doubt + select(has_hit, Whole(taken_cost), 0));
    return is_own;
  }

  /// Cache misses are much of the time of following. This asks for the points of a row that is
  /// some way ahead, from `low` on, and for the grid of the row as far beyond that.
  SAGITTA_INLINE void look_ahead(Walkers const& walkers, Whole line, Real low) const {
    Whole const ahead =
        clamp(walkers.row + walkers.step * rows_ahead, 0, model.row_count - 1) - walkers.row;
    Whole const cell = (line + ahead) * grid.bins + whole(grid.bin(low));
    Whole const further = cell + ahead * grid.bins;
    for (int l = 0; l < lanes; ++l) {
      // A pack of points may lie across two lines of the cache.
      int const first = grid.offsets[cell[l]];
      prefetch(points.y, first);
      prefetch(points.z, first);
      prefetch(points.y, first + lanes);
      prefetch(points.z, first + lanes);
      prefetch(grid.offsets, further[l]);
    }
  }

  /// Looks for a hit in each lane's row, and updates the tracks with them.
  SAGITTA_INLINE void search(Crew const& crew, Followed& tracks, Step<Real> const& step,
                             NextRows const& next, Walkers& walkers) const {
    TrackState<Real>& t = tracks.state;
    Real const y = model.has_arcs() ? tracks.azimuth * next.x : t.p[par_y];
    Real const z = t.p[par_z];
    Real const slope_z = t.p[par_tgl] * step.secant;
    auto hit = model.search_errors.at(next.height, model.drift(z, !model.is_continuous), step.slope,
                                      slope_z);
    hit.y += model.cuts.crowding_error * walkers.density;
    hit.z += model.cuts.crowding_error * walkers.density;
    Weight<Real> const weight = residual_weight(t, hit.y, hit.z);
    Real const cut = model.cuts.search_chi2 / (1.F + model.cuts.crowding_cut * walkers.density);
    Real reach = sqrt(cut * (t.var(par_z) + hit.z));
    if (is_given(points.dx)) {
      reach += 0.5F * next.height * abs(slope_z);
    }
    Real const low = z - reach;
    Real const high = z + reach;
    Whole const line = walkers.volume() * model.row_count + walkers.row;
    Whole const first_cell = line * grid.bins + whole(grid.bin(low));
    Whole const end_cell = line * grid.bins + whole(grid.bin(high)) + 1;

    // Short loops over the lanes, so that their cache misses overlap.
    Array<Range, lanes> ranges;
    for (int l = 0; l < lanes; ++l) {
      ranges[l] = {grid.offsets[first_cell[l]], grid.offsets[end_cell[l]]};
    }
    if constexpr (!on_device) {
      Real const rise = to_float((walkers.step * rows_ahead).as_int()) * next.height * slope_z;
      look_ahead(walkers, line, low + rise);
    }
    Array<Nearest, lanes> best;
    for (int l = 0; l < lanes; ++l) {
      Slice const slice{lane(low, l), lane(high, l)};
      best[l] = nearest<Length::any>(
          points, trimmed(ranges[l], end_cell[l] - first_cell[l], points.z, slice),
          {lane(y, l),
           lane(z, l),
           lane(step.slope, l),
           lane(slope_z, l),
           {lane(weight.yy, l), lane(weight.yz, l), lane(weight.zz, l)},
           slice},
          crew);
    }
    Whole const point = Whole::from_lanes([&](int l) { return best[l].point; });
    Found const found{
        point, from_bits(Whole::from_lanes([&](int l) { return bits_of(best[l].chi2); }).as_int()),
        gather_lanes(points.y, point)};

    constexpr float edge = 0.3F;  // cm: the prediction may be off by this much.
    Mask const has_hit = step.done && found.chi2 < cut;
    Mask const misses = step.done && !has_hit && !in_dead_rows(walkers, z);
    walkers.doubt =
        walkers.doubt +
        select(misses, select(abs(y) + edge > next.live, Whole(edge_cost), miss_cost), 0);
    Mask const is_used = book(walkers, found, has_hit);
    Real const dx = is_given(points.dx) ? gather_lanes(points.dx, point) : Real(0.F);
    update(t, select(is_used, found.y - step.slope * dx - y, Real(0.F)),
           select(is_used, gather_lanes(points.z, point) - slope_z * dx - z, Real(0.F)), weight,
           is_used);
  }

  /// Takes the lanes that have `arrived` on to their next rows, and ends the runs that cannot go
  /// on.
  SAGITTA_INLINE void go_on(Walkers& walkers, Followed& tracks, Mask arrived) const {
    constexpr int occupancy_rows = 16;  // Between looks at the occupancy map; a power of 2.
    Whole const row = walkers.row + walkers.step;
    Mask const goes_on = arrived && !(walkers.doubt > model.cuts.max_missed_rows * miss_cost) &&
                         is_below(row, model.row_count);
    walkers.row = select(goes_on, row, walkers.row);
    for (unsigned left = lane_bits(goes_on && equal(row & (occupancy_rows - 1), 0)); left != 0;) {
      int const l = pop_lane<Real>(left);
      set_lane(walkers.density, l,
               occupancy.at(walkers.volume()[l], row[l], lane(tracks.state.p[par_z], l)));
    }
    for (unsigned left = lane_bits(walkers.is_busy() && !goes_on); left != 0;) {
      finish(walkers, tracks, pop_lane<Real>(left));
    }
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, Range todo) const {
    Followed tracks;
    Walkers walkers;
    for (;;) {
      for (unsigned idle = lane_bits(!walkers.is_busy()); idle != 0 && todo.size() > 0;) {
        start(todo.begin++, walkers, tracks, pop_lane<Real>(idle));
      }
      if (!any(walkers.is_busy())) {
        return;
      }
      auto const rows = load_fours<Real>(model.row_fours.data(), walkers.row.as_int());
      NextRows const next{rows[0], rows[1], rows[2]};
      Step<Real> const step = model.has_arcs() ? advance_on_arcs(tracks, next, walkers)
                                               : advance(tracks.state, next, walkers);
      cross_material<Real>(tracks.state, step.arc, model.search_medium, 0.F);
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
