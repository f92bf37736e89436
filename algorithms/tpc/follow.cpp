// Following seeds from row to row with a Kalman filter. Each lane of a thread follows one seed and
// takes the next when it is done, so that short tracks do not leave lanes idle.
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

/// A lane's progress.
struct Walker {
  int seed = -1;
  int step = 0;  ///< 1 outwards, −1 inwards, 0 idle.
  int row = 0;   ///< The one to look at next.
  int sector = 0;
  int first_volume = 0;  ///< Of the seed's group.
  int doubt = 0;
  int count = 0;     ///< Hits of this run, taken ones included.
  int sure_row = 0;  ///< The last with a hit that came without doubt.
  int quality = 0;
  float density = 0;
};

/// The rows that the lanes look at next.
struct NextRows {
  PerLane<Real> x{};
  PerLane<Real> height{};
  PerLane<Real> density{};
  PerLane<Real> step{};
};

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

  SAGITTA_INLINE void start(int index, Walker& walker, Followed& tracks, int l) const {
    Seed seed = seeds[index];
    int const sector = seed.volume % model.sectors;
    walker = {.seed = index,
              .step = 1,
              .row = seed.row,
              .sector = sector,
              .first_volume = seed.volume - sector,
              .sure_row = seed.row,
              .density = occupancy.at(seed.volume, seed.row, seed.z)};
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
  SAGITTA_INLINE void finish(Walker& walker, Followed& tracks, int l) const {
    TrackState<float> t = lane(tracks.state, l);
    if (walker.step > 0 && walker.count >= min_outward_hits) {
      inflate(t, turn_inflation);
      set_lane(tracks.state, l, t);
      walker.step = -1;
      walker.row = walker.sure_row;
      walker.doubt = walker.count = walker.quality = 0;
      return;
    }
    constexpr int best_quality = 127;
    int const quality = walker.quality * best_quality / (model.row_count * RowHit::max_closeness);
    PadPlane const& plane = model.planes[walker.sector];
    t.x += plane.origin_x;
    t.p[par_y] += plane.origin_y;
    auto const frame =
        model.has_arcs() ? turned(plane.frame, direction_at(lane(tracks.azimuth, l))) : plane.frame;
    candidates[walker.seed] = {{t, frame},
                               walker.first_volume / model.sectors,
                               walker.step < 0 ? walker.count : 0,
                               quality};
    walker.step = 0;
  }

  /// Takes some lanes into the sector on their left, where `side` is 1, or on their right.
  SAGITTA_INLINE void change_sectors(Mask which, Real side, Array<Walker, lanes>& walkers) const {
    unsigned const bits = lane_bits(which);
    SAGITTA_UNROLL
    for (int l = 0; l < lanes; ++l) {
      if ((bits >> l & 1U) != 0) {
        PadPlane const& plane = model.planes[walkers[l].sector];
        walkers[l].sector = lane(side, l) > 0 ? plane.left : plane.right;
      }
    }
  }

  /// Moves the lanes to their next rows, and into the next sector where they have left theirs. A
  /// track that leaves a rectangle is left to the links.
  SAGITTA_INLINE Step<Real> advance(TrackState<Real>& t, NextRows const& next,
                                    Array<Walker, lanes>& walkers) const {
    Real const x = next.x.all();
    Step<Real> step = propagate(t, x, model.bend, max_follow_sin, abs(next.step.all()) > Real(0.F));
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
                                            Array<Walker, lanes>& walkers) const {
    TrackState<Real>& t = tracks.state;
    auto const on_row = meet_arc<Real>(
        {t.x, t.p[par_y], {t.cos(), t.p[par_sin]}, t.p[par_qpt] * model.bend}, next.x.all());
    Step<Real> const step = propagate(t, on_row.place.cos, model.bend, max_sin,
                                      on_row.is_reached && abs(next.step.all()) > Real(0.F));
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

  /// Books what a lane found in its row, and tells whether the hit should update the track.
  SAGITTA_INLINE bool book(Walker& walker, Nearest const& found, float cut, float y,
                           float z) const {
    if (!(found.chi2 < cut)) {
      constexpr float edge = 0.3F;  // cm: the prediction may be off by this much.
      if (!model.is_dead_in(walker.first_volume + walker.sector, walker.row, z)) {
        walker.doubt += abs(y) + edge > model.rows[walker.row].live ? edge_cost : miss_cost;
      }
      return false;
    }
    bool const taken = !is_free(points.y[found.point]);
    int const closeness = truncate(RowHit::max_closeness * 4 / (4 + found.chi2));
    if (walker.step < 0) {
      RowHit& hit = hits[static_cast<std::size_t>(walker.seed) * model.row_count + walker.count];
      hit = {.point = found.point,
             .row = static_cast<std::uint16_t>(walker.row),
             .sector = static_cast<std::uint8_t>(walker.sector),
             .closeness = static_cast<std::uint8_t>(closeness),
             .was_taken = static_cast<std::uint8_t>(taken)};
    }
    ++walker.count;
    walker.quality += taken ? 0 : closeness;
    walker.sure_row = !taken && walker.doubt < hit_gain ? walker.row : walker.sure_row;
    walker.doubt = taken ? walker.doubt + taken_cost : max(walker.doubt - hit_gain, 0);
    return !taken;
  }

  /// Cache misses are most of the time of following. This asks for the points of a row that is
  /// some way ahead, and for the grid of the row as far beyond that.
  SAGITTA_INLINE void look_ahead(Walker const& walker, int line, int bin) const {
    int const ahead =
        min(max(walker.row + rows_ahead * walker.step, 0), model.row_count - 1) - walker.row;
    int const cell = (line + ahead) * grid.bins + bin;
    // A pack of points may lie across two lines of the cache.
    int const first = grid.offsets[cell];
    prefetch(points.y, first);
    prefetch(points.z, first);
    prefetch(points.y, first + lanes);
    prefetch(points.z, first + lanes);
    prefetch(grid.offsets, cell + ahead * grid.bins);
    prefetch(hits, static_cast<std::ptrdiff_t>(walker.seed) * model.row_count + walker.count + 8);
  }

  /// Looks for a hit in each lane's row, and updates the tracks with them.
  SAGITTA_INLINE void search(Followed& tracks, Step<Real> const& step, NextRows const& next,
                             Array<Walker, lanes>& walkers) const {
    TrackState<Real>& t = tracks.state;
    Real const y = model.has_arcs() ? tracks.azimuth * next.x.all() : t.p[par_y];
    Real const z = t.p[par_z];
    Real const slope_z = t.p[par_tgl] * step.secant;
    Real const density = next.density.all();
    Real const height = next.height.all();
    auto hit =
        model.search_errors.at(height, model.drift(z, !model.is_continuous), step.slope, slope_z);
    hit.y += model.cuts.crowding_error * density;
    hit.z += model.cuts.crowding_error * density;
    Weight<Real> const weight = residual_weight(t, hit.y, hit.z);
    Real const cut = model.cuts.search_chi2 / (1.F + model.cuts.crowding_cut * density);
    Real reach = sqrt(cut * (t.var(par_z) + hit.z));
    if (is_given(points.dx)) {
      reach += 0.5F * height * abs(slope_z);
    }
    Real const low = z - reach;
    Real const high = z + reach;
    Int const first_bin = grid.bin(low);
    Int const last_bin = grid.bin(high);
    Int const bin_ahead = grid.bin(low + rows_ahead * next.step.all() * height * slope_z);

    // Three short loops, so that the lanes' cache misses overlap.
    unsigned const arrived = lane_bits(step.done);
    Array<Range, lanes> ranges;
    for (int l = 0; l < lanes; ++l) {
      Walker const& w = walkers[l];
      int const line = (w.first_volume + w.sector) * model.row_count + w.row;
      ranges[l] = grid.in_bins(line, lane(first_bin, l), lane(last_bin, l));
      if (ranges[l].size() > long_range) {
        ranges[l] = narrowed(ranges[l], points.z, {lane(low, l), lane(high, l)});
      }
      if constexpr (!on_device) {
        look_ahead(w, line, lane(bin_ahead, l));
      }
    }
    Array<Nearest, lanes> found;
    for (int l = 0; l < lanes; ++l) {
      found[l] = nearest(points, ranges[l],
                         {lane(y, l),
                          lane(z, l),
                          lane(step.slope, l),
                          lane(slope_z, l),
                          {lane(weight.yy, l), lane(weight.yz, l), lane(weight.zz, l)},
                          {lane(low, l), lane(high, l)}});
    }
    PerLane<Real> hit_y{};
    PerLane<Real> hit_z{};
    PerLane<Real> hit_dx{};
    PerLane<Real> use{};
    for (int l = 0; l < lanes; ++l) {
      if ((arrived >> l & 1U) != 0 &&
          book(walkers[l], found[l], lane(cut, l), lane(y, l), lane(z, l))) {
        hit_y[l] = points.y[found[l].point];
        hit_z[l] = points.z[found[l].point];
        hit_dx[l] = is_given(points.dx) ? points.dx[found[l].point] : 0.F;
        use[l] = 1;
      }
    }
    update(t, hit_y.all() - step.slope * hit_dx.all() - y, hit_z.all() - slope_z * hit_dx.all() - z,
           weight, use.all() > Real(0.F));
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    constexpr int occupancy_rows = 16;  // Between looks at the occupancy map.
    int const max_doubt = model.cuts.max_missed_rows * miss_cost;
    Followed tracks;
    TrackState<Real>& t = tracks.state;
    Array<Walker, lanes> walkers{};
    NextRows next;
    for (;;) {
      bool busy = false;
      for (int l = 0; l < lanes; ++l) {
        Walker& w = walkers[l];
        if (w.step == 0 && todo.size() > 0) {
          start(todo.begin++, w, tracks, l);
        }
        next.x[l] = model.rows[w.row].x;
        next.height[l] = model.rows[w.row].height;
        next.density[l] = w.density;
        next.step[l] = to_float(w.step);
        busy = busy || w.step != 0;
      }
      if (!busy) {
        return;
      }
      Step<Real> const step =
          model.has_arcs() ? advance_on_arcs(tracks, next, walkers) : advance(t, next, walkers);
      cross_material<Real>(t, step.arc, model.search_medium, 0.F);
      search(tracks, step, next, walkers);
      unsigned const arrived = lane_bits(step.done);
      for (int l = 0; l < lanes; ++l) {
        Walker& w = walkers[l];
        int const row = w.row + w.step;
        if ((arrived >> l & 1U) != 0 && w.doubt <= max_doubt && row >= 0 && row < model.row_count) {
          w.row = row;
          if (row % occupancy_rows == 0) {
            w.density = occupancy.at(w.first_volume + w.sector, row, lane(t.p[par_z], l));
          }
        } else if (w.step != 0) {
          finish(w, tracks, l);
        }
      }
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
