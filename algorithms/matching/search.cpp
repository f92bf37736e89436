// The pass of the combinatorial filter that starts from a TPC's tracks. Besides its place, a hit
// may have a time and a slope.
#include "algorithms/matching/search.hpp"

#include "algorithms/following/follow.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

using following::Option;
using following::Sight;

/// A hit's time may be this many of its errors from a track's.
constexpr float time_reach = 4;
/// A hypothesis is given up when it has lost as much as so many holes cost.
constexpr float lost_holes = 3.5F;
/// A particle that ends, or starts, among the stations pays for so many holes.
constexpr float stop_holes = 2;

struct FromChamber {
  static constexpr char const* label = "sagitta::matching::search";
  /// A TPC's track is far less sure of its place than silicon hits are, so several often fit.
  static constexpr int kept_options = 4;
  static constexpr int kept_forks = 6;
  using Options = following::Options<kept_options>;

  struct Memory {
    Timing timing;
    float z_per_time;  ///< How far the track moves with its first hit's time; 0 once it has one.
    bool has_hit;
  };

  struct Waiting {
    Framed<Real> track;
  };

  /// A hit of each lane's track.
  struct Taken {
    PerLane<Real> x{}, y{}, z{}, var_u{}, var_v{}, frame_cos{}, frame_sin{};
    PerLane<Real> slope{}, has_slope{};
    PerLane<Real> z_shift{};  ///< Of the track, by the hit's time.
  };

  Search in;
  following::Rules own_rules;
  Model model;

  [[nodiscard]] SAGITTA_INLINE following::Terrain const& terrain() const {
    return in.stations.terrain;
  }
  [[nodiscard]] SAGITTA_INLINE following::Rules const& rules() const { return own_rules; }
  [[nodiscard]] SAGITTA_INLINE bool is_timed() const { return model.drift_per_bin > 0; }
  SAGITTA_INLINE static bool is_shared(int /*hit*/) { return false; }
  SAGITTA_INLINE static bool go_together(Sight const& /*at*/, Option const& /*a*/,
                                         Option const& /*b*/) {
    return false;
  }

  /// The corners of flat sectors lie beyond their layer's radius.
  [[nodiscard]] SAGITTA_INLINE Sensor seen(int /*event*/, int number) const {
    Sensor layer = terrain().layers[number];
    if (!layer.ring.is_round()) {
      layer.depth += 0.6F * layer.position * square(pi / to_float(layer.ring.sectors));
    }
    return layer;
  }

  [[nodiscard]] SAGITTA_INLINE Waiting solve(Range some, float sense) const {
    Waiting waiting;
    for (int l = 0; l < lanes; ++l) {
      FittedTrack const& track = in.tracks[in.open[min(some.begin + l, some.end - 1)]];
      FramedState start = track.first;
      // What is left of the error of the time once a hit has given it.
      Timing const timing{track.t0, square(track.t0_error)};
      model.loosen(start.state, track.side,
                   is_timed() ? timing.gain(in.stations) * in.stations.time_variance : 0);
      if (sense < 0) {
        reverse(start);
      }
      set_lane(waiting.track, l, start);
    }
    align(waiting.track, terrain().bend);
    return waiting;
  }

  [[nodiscard]] SAGITTA_INLINE following::Outset<Memory> outset(int i, Waiting const& waiting,
                                                                int l, bool outwards) const {
    FittedTrack const& track = in.tracks[in.open[i]];
    Timing const timing{track.t0, square(track.t0_error)};
    float const z_per_time =
        is_timed() ? track.side * model.drift_per_bin * timing.gain(in.stations) : 0;
    return {.event = track.event,
            .score = 0,
            .next = own_rules.course.place_of(track.radius, track.first.state.p[par_z], no_layer,
                                              lane(waiting.track.state.p[par_tgl], l), outwards),
            .wall = no_layer,
            .looks_again = false,
            .memory = {timing, z_per_time, false}};
  }

  [[nodiscard]] SAGITTA_INLINE following::Endings endings(Framed<Real> const& /*track*/,
                                                          Real /*bend*/, bool /*outwards*/) const {
    return {-stop_holes * own_rules.hole_penalty, 0.F};
  }

  [[nodiscard]] SAGITTA_INLINE Slice times_of(Memory const& own) const {
    float const reach = time_reach * sqrt(own.timing.variance + in.stations.time_variance);
    return {own.timing.time - reach, own.timing.time + reach};
  }

  /// Of the chance hits that also have just the track's time and slope, over the density of the
  /// particle's own hit there.
  [[nodiscard]] SAGITTA_INLINE float density(Sight const& at, Memory const& own) const {
    Sensor const& layer = terrain().layers[at.layer];
    Range const all =
        in.grid.all_in(at.event, at.layer, StationGrid::bin_of(lane(at.window.phi, at.l)));
    int const count = is_timed() ? narrowed(all, in.grid.key, times_of(own)).size() : all.size();
    // Hits crowd into about half of a layer's length.
    float density = to_float(max(count, 1)) * StationGrid::bins /
                    (pi * layer.position * (layer.high - layer.low));
    if (is_timed()) {
      density *= sqrt(2 * pi) / (2 * time_reach);
    }
    if (in.stations.slope_variance > 0) {
      // Chance slopes spread over about one unit.
      density *= sqrt(2 * pi * (in.stations.slope_variance + at.cov(par_sin, par_sin)));
    }
    return density;
  }

  /// A slope in a sector's frame, as the sine of its angle to the track, with the variance of that.
  template <class T>
  struct Heading {
    T sin;
    T variance;

    /// `frame` is the sector's, in that of the track.
    SAGITTA_INLINE Heading(T slope, Direction<T> frame, float slope_variance) {
      T const cos2 = 1.F / (1.F + square(slope));
      Direction<T> const line = turned<T>({1.F, slope}, frame);
      sin = select(line.cos < T(0.F), -line.sin, line.sin) * sqrt(cos2);
      variance = slope_variance * square(cos2);
    }
  };

  [[nodiscard]] SAGITTA_INLINE Option option_of(int row, Sight const& at, Memory const& own) const {
    Hit const& hit = in.hits[row];
    float const late = hit.time - own.timing.time;
    Direction<float> const normal = at.local(hit.frame);
    Option option = at.weigh(row, {.place = at.local(hit.place()),
                                   .z = hit.z - own.z_per_time * late,
                                   .normal = normal,
                                   .errors = {hit.var_u, hit.var_v, {1, 0}},
                                   .on_disk = false});
    float chi2 = is_timed() ? square(late) / (own.timing.variance + in.stations.time_variance) : 0;
    if (hit.slope != no_match) {
      Heading<float> const heading(hit.slope, normal, in.stations.slope_variance);
      // A track that is off to one side is likely to head that way too.
      float const per_y = at.cov(par_sin, par_y) / (at.cov(par_y, par_y) + hit.var_u);
      chi2 += square(heading.sin - lane(at.window.k, at.l) * option.path - per_y * option.dy) /
              (heading.variance + at.cov(par_sin, par_sin) - per_y * at.cov(par_sin, par_y));
    }
    option.gain -= 0.5F * chi2;
    option.worth = option.gain;
    return chi2 < own_rules.cuts.chi2 ? option : Option{};
  }

  [[nodiscard]] SAGITTA_INLINE Options options(Sight const& at, Memory const& own,
                                               following::Trail const& /*trail*/,
                                               bool /*is_first*/) const {
    Options found;
    if (!at.is_open()) {
      return found;
    }
    auto const test = [near = at.is_near(), z_per_time = own.z_per_time, time = own.timing.time](
                          following::HitPack hit, Real key) {
      hit.z -= z_per_time * (key - time);
      return near(hit);
    };
    float const z = lane(at.track.state.p[par_z], at.l);
    // A track that is off to the side meets the layer after another path.
    float const path = lane(at.window.ahead, at.l) + lane(at.window.reach_y, at.l);
    float const reach_z =
        lane(at.window.reach_z, at.l) + abs(lane(at.track.state.p[par_tgl], at.l)) * path;
    in.grid.search(
        at.crew, at.event, at.layer, lane(at.window.phi, at.l), lane(at.window.reach_phi, at.l),
        is_timed() ? times_of(own) : Slice{z - reach_z, z + reach_z}, test, [&](int row) {
          if (in.is_taken[row] == 0) {
            found.offer(option_of(row, at, own));
          }
        });
    return found;
  }

  SAGITTA_INLINE bool take(int row, bool /*is_first*/, Sight const& at, Memory& own,
                           Taken& taken) const {
    Hit const& hit = in.hits[row];
    Direction<float> const place = hit.place();
    int const l = at.l;
    taken.x[l] = place.cos;
    taken.y[l] = place.sin;
    taken.z[l] = hit.z;
    taken.var_u[l] = hit.var_u;
    taken.var_v[l] = hit.var_v;
    taken.frame_cos[l] = hit.frame.cos;
    taken.frame_sin[l] = hit.frame.sin;
    taken.has_slope[l] = hit.slope != no_match ? 1 : 0;
    taken.slope[l] = hit.slope != no_match ? hit.slope : 0;
    taken.z_shift[l] = own.z_per_time * (hit.time - own.timing.time);
    if (is_timed() && !own.has_hit) {
      own = {own.timing.with(hit, in.stations), 0, true};
    }
    return false;
  }

  SAGITTA_INLINE void measure(Framed<Real>& track, Taken const& hit, Mask active) const {
    auto& t = track.state;
    t.p[par_z] += select(active, hit.z_shift.all(), Real(0.F));
    Direction<Real> const place = turn_between<Real>(track.frame, {hit.x.all(), hit.y.all()});
    Direction<Real> const normal =
        turn_between<Real>(track.frame, {hit.frame_cos.all(), hit.frame_sin.all()});
    Real const tgl = t.p[par_tgl];
    update(t, place.sin - t.p[par_y], hit.z.all() - t.p[par_z] - tgl * (place.cos - t.x),
           Measurement<Real>({hit.var_u.all(), hit.var_v.all(), {1.F, 0.F}}, normal, tgl,
                             !all_lanes<Real>()),
           active);
    if (Mask const has_slope = active && hit.has_slope.all() > Real(0.F); any(has_slope)) {
      Heading<Real> const heading(hit.slope.all(), normal, in.stations.slope_variance);
      update_one<par_sin>(t, heading.sin - t.p[par_sin], heading.variance, has_slope);
      t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
    }
  }
};

}  // namespace

following::Followed follow(Stream& stream, Search const& search, Way way, Model const& model) {
  MatchingSettings const& cuts = model.cuts;
  int const layers = search.stations.terrain.layer_count;
  following::Rules rules{
      .course = search.stations.course,
      .cuts = model.branching,
      .hole_penalty = cuts.hole_penalty,
      .most_holes = layers,
      .patience = model.branching.branch_margin / 2,
      .share_penalty = 0,
      .radiation = 0,
      .floor = std::min(cuts.min_score, 0.F) - 1 - lost_holes * cuts.hole_penalty,
      .floor_rise = 0};
  rules.cuts.chi2 = cuts.chi2;
  // As many second choices for each option as a seed in silicon has.
  rules.cuts.max_branches *= FromChamber::kept_options / 2;
  int const count = size_of(search.open);
  return following::follow(stream, FromChamber{search, rules, model}, count, way, cuts.min_score,
                           std::uint64_t{3} * layers * count);
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
