#include "algorithms/fit/extrapolate.hpp"

#include <limits>

#include "core/track/kalman.hpp"
#include "core/track/swing.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// A track is on its surface within this many cm, and this share of its distance from the origin.
constexpr float arrival = 1e-3F;
constexpr float arrival_share = 2e-6F;
/// Each step goes to the next cylinder of material, or corrects the one before for the field.
constexpr int spare_steps = 12;
/// A track that winds by more than so many radians on its way to a disk is given up.
constexpr float most_winding = 60;
constexpr float infinite_pt = std::numeric_limits<float>::infinity();

/// The covariance after parameters I and J become a·I + b·J and c·I + d·J.
template <int I, int J>
SAGITTA_INLINE void mix(TrackState<float>& t, float a, float b, float c, float d) {
  TrackState<float> const old = t;
  auto const first = [&](int k) { return a * old.cov(I, k) + b * old.cov(J, k); };
  auto const second = [&](int k) { return c * old.cov(I, k) + d * old.cov(J, k); };
  for (int k = 0; k < parameters; ++k) {
    t.cov(I, k) = first(k);
    t.cov(J, k) = second(k);
  }
  t.var(I) = a * first(I) + b * first(J);
  t.cov(I, J) = c * first(I) + d * first(J);
  t.var(J) = c * second(I) + d * second(J);
}

struct Extrapolate {
  static constexpr char const* label = "sagitta::fit::extrapolate";
  ConstView<FittedTrack> tracks;
  Target target;
  Direction<float> normal;  ///< Of a plane.
  Navigator navigator;
  ExtrapolatedColumns<View> out;

  /// The signed transverse path to the target, or `unreachable`.
  [[nodiscard]] SAGITTA_INLINE float arc_to_target(FramedState const& track) const {
    auto const& t = track.state;
    Circle const circle = circle_of(track, navigator.field.bend);
    float const k = circle.curvature;
    if (target.shape == Target::Shape::cylinder) {
      return navigator.arc_to_radius(track, target.position);
    }
    if (target.shape == Target::Shape::disk) {
      float const arc = (target.position - t.p[par_z]) / t.p[par_tgl];
      return abs(k * arc) < most_winding && is_finite(arc) ? arc : Navigator::unreachable;
    }
    Direction<float> const heading = turn_between(normal, circle.heading);
    float const ahead = target.position - turn_between<float>(normal, {circle.x, circle.y}).cos;
    float const sin = heading.sin + k * ahead;
    if (!(heading.cos > 0 && abs(sin) < max_sin)) {
      return Navigator::unreachable;
    }
    Direction<float> const there{sqrt(1 - square(sin)), sin};
    Direction<float> const turn = turn_between(heading, there);
    return abs(turn.sin) < 1e-3F ? 2 * ahead / (heading.cos + there.cos)
                                 : atan2(turn.sin, turn.cos) / k;
  }

  /// Takes a track to the target. Returns its path there, or a negative one if it has none.
  [[nodiscard]] SAGITTA_INLINE float travel(FramedState& track) const {
    auto& t = track.state;
    int const walls = static_cast<int>(navigator.cylinders.size());
    float const start = square(t.x) + square(t.p[par_y]);
    int wall = partition_point(
        {0, walls}, [&](int i) { return square(navigator.cylinders[i].position) <= start; });
    float path = 0;
    for (int step = 0; step < walls + spare_steps; ++step) {
      float const arc = arc_to_target(track);
      if (abs(arc) < arrival + arrival_share * abs(target.position)) {
        return max(path, 0.F);
      }
      if (arc == Navigator::unreachable || (step == 0 && arc < 0)) {
        break;
      }
      float const to_wall = wall < walls
                                ? navigator.arc_to_radius(track, navigator.cylinders[wall].position)
                                : Navigator::unreachable;
      navigator.move(track, min(arc, to_wall));
      path += min(arc, to_wall) * sqrt(1 + square(t.p[par_tgl]));
      if (to_wall < arc) {
        Surface const& cylinder = navigator.cylinders[wall++];
        if (t.p[par_z] > cylinder.low && t.p[par_z] < cylinder.high) {
          navigator.cross(t, cylinder.matter, t.x / cylinder.position, 1);
        }
      }
    }
    return -1;
  }

  /// Turns the errors across an aligned track into those in the surface. A track that is off to the
  /// side gets there after a little more or less of its path.
  SAGITTA_INLINE void slide(FramedState& track) const {
    auto& t = track.state;
    float const k = t.p[par_qpt] * force_on(track, navigator.field, {0, 0}).bend;
    float const r = max(sqrt(square(t.x) + square(t.p[par_y])), 1e-6F);
    Direction<float> const outwards = target.shape == Target::Shape::plane
                                          ? turn_between(track.frame, normal)
                                          : Direction<float>{t.x / r, t.p[par_y] / r};
    if (target.shape == Target::Shape::disk) {
      scale<par_z>(t, -1 / t.p[par_tgl]);
      shear<par_sin, par_z>(t, k);
      mix<par_y, par_z>(t, outwards.cos, -outwards.sin, outwards.sin, outwards.cos);
      return;
    }
    float const further = -outwards.sin / outwards.cos;
    shear<par_z, par_y>(t, t.p[par_tgl] * further);
    shear<par_sin, par_y>(t, k * further);
    scale<par_y>(t, 1 / outwards.cos);
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    FramedState track = tracks[i].first;
    auto const& t = track.state;
    align(track, navigator.field.bend);
    float const path = (tracks[i].flags & track_flag::fit_failed) == 0 ? travel(track) : -1;
    slide(track);
    bool const reached = path >= 0 && is_finite(t.var(par_y) + t.var(par_z) + t.x + t.p[par_z]);
    auto const value = [reached](float there) { return reached ? there : 0.F; };
    Circle const circle = circle_of(track, 0);
    out.reached[i] = reached ? 1 : 0;
    out.x[i] = value(circle.x);
    out.y[i] = value(circle.y);
    out.z[i] = value(t.p[par_z]);
    out.pt[i] = value(t.p[par_qpt] != 0 ? 1 / abs(t.p[par_qpt]) : infinite_pt);
    out.eta[i] = value(asinh(t.p[par_tgl]));
    out.phi[i] = value(atan2(circle.heading.sin, circle.heading.cos));
    out.path[i] = value(path);
    for (int k = 0; k < covariances; ++k) {
      out.covariance[std::size_t{covariance_size} * i + k] = value(t.c[k]);
    }
  }
};

}  // namespace

ExtrapolatedColumns<Buffer> extrapolate(Stream& stream, StoredTracks const& stored,
                                        Target const& target, Navigator const& navigator) {
  auto const tracks = stream.upload<FittedTrack>(stored.tracks);
  ExtrapolatedColumns<Buffer> table;
  launch(stream, tracks.count(),
         Extrapolate{tracks, target, direction_of(wrapped(target.azimuth)), navigator,
                     allocate(stream, table, tracks.size())});
  stream.space().fence();
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND
