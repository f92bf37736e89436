#pragma once

#include "sagitta/core/detail/propagate.hpp"

// Transport over any angle, for one track: between the legs of a looper and to the beam line.
namespace sagitta {

/// A track state with the direction of its frame's x axis.
struct FramedState {
  TrackState<float> state;
  Direction<float> frame;
};

/// A point of a track and its motion there, in global coordinates.
struct Circle {
  float x;
  float y;
  Direction<float> heading;
  float curvature;  ///< 1/cm; positive turns left.
};

SAGITTA_INLINE Circle circle_of(FramedState const& track, float bend) {
  auto const& t = track.state;
  auto const point = turned<float>({t.x, t.p[par_y]}, track.frame);
  return {point.cos, point.sin, turned<float>({t.cos(), t.p[par_sin]}, track.frame),
          t.p[par_qpt] * bend};
}

/// Where a point lies, seen from a circle's own point.
template <class T>
struct Bearing {
  T ahead;
  T left;
};

template <class T>
SAGITTA_INLINE Bearing<T> bearing(Circle const& circle, T x, T y) {
  auto const seen =
      turn_between<T>({circle.heading.cos, circle.heading.sin}, {x - circle.x, y - circle.y});
  return {seen.cos, seen.sin};
}

/// How far to the left of a circle a point lies, if that is small against the radius.
template <class T>
SAGITTA_INLINE T miss_distance(Circle const& circle, Bearing<T> const& point) {
  return point.left - 0.5F * circle.curvature * (square(point.ahead) + square(point.left));
}

/// The signed path to the closest approach to a point, within half a turn.
SAGITTA_INLINE float arc_to(Circle const& circle, Bearing<float> const& point) {
  float const k = circle.curvature;
  return abs(k) < 1e-9F ? point.ahead : atan2(k * point.ahead, 1 - k * point.left) / k;
}

/// The same, but forwards: from `behind` cm back up to a whole turn.
SAGITTA_INLINE float arc_ahead(Circle const& circle, Bearing<float> const& point, float behind) {
  float const arc = arc_to(circle, point);
  return arc < -behind ? arc + 2 * pi / max(abs(circle.curvature), 1e-9F) : arc;
}

/// The same helix, travelled the other way.
SAGITTA_INLINE void reverse(FramedState& track) {
  track.frame = {-track.frame.cos, -track.frame.sin};
  track.state.x = -track.state.x;
  negate<par_y>(track.state);
  negate<par_tgl>(track.state);
  negate<par_qpt>(track.state);
}

/// Turns the frame so that the track runs along its x axis.
SAGITTA_INLINE void align(FramedState& track, float bend) {
  Direction<float> const heading{track.state.cos(), track.state.p[par_sin]};
  rotate<float>(track.state, heading, bend, max_sin, true);
  track.frame = turned(track.frame, heading);
}

/// Moves a track by a signed transverse path of at most one turn, and leaves it aligned.
SAGITTA_FUNCTION void transport(FramedState& track, float arc, float bend, Medium const& medium) {
  constexpr float max_turn = 0.6F;  // Radians a step.
  auto& t = track.state;
  float const k = t.p[par_qpt] * bend;
  int const steps = 1 + truncate(clamp(abs(k * arc), 0.F, 2 * pi) / max_turn);
  float const each = arc / to_float(steps);
  align(track, bend);
  for (int step = 0; step < steps; ++step) {
    if (medium.scattering > 0) {
      cross_material<float>(t, step == 0 ? each / 2 : each, medium, 0);
    }
    propagate<float>(t, t.x + each * sinc(k * each), bend, max_sin, true);
    align(track, bend);
  }
  if (medium.scattering > 0) {
    cross_material<float>(t, each / 2, medium, 0);
  }
}

/// A track at its closest approach to a line along z.
struct Perigee {
  /// d0, z0, φ, tan λ, q/pT. d0 is positive where the line passes on the track's right.
  TrackState<float> state;
  float arc;  ///< The signed transverse path to get there.
};

SAGITTA_FUNCTION Perigee perigee_of(FramedState track, float beam_x, float beam_y, float bend) {
  Circle const start = circle_of(track, bend);
  float const arc = arc_to(start, bearing(start, beam_x, beam_y));
  transport(track, arc, bend, Medium{});
  Circle const there = circle_of(track, bend);
  auto& t = track.state;
  float const d0 = -bearing(there, beam_x, beam_y).left;
  // The point of closest approach slides along the track as the direction changes.
  float const lever = 1 + there.curvature * d0;
  float const stretch = 1 / (abs(lever) > 1e-3F ? lever : 1e-3F);
  shear<par_z, par_sin>(t, -t.p[par_tgl] * d0 * stretch);
  scale<par_sin>(t, stretch);
  t.p[par_y] = d0;
  t.p[par_sin] = atan2(there.heading.sin, there.heading.cos);
  return {t, arc};
}

}  // namespace sagitta
