#pragma once

#include <type_traits>

#include "core/track/propagate.hpp"

// Transport over any angle: between the legs of a looper and to the beam line.
namespace sagitta {

/// A track state with the direction of its frame's x axis.
template <class T>
struct Framed {
  TrackState<T> state;
  Direction<T> frame;
};
using FramedState = Framed<float>;

template <class T>
SAGITTA_INLINE FramedState lane(Framed<T> const& track, int l) {
  return {lane(track.state, l), {lane(track.frame.cos, l), lane(track.frame.sin, l)}};
}

template <class T>
SAGITTA_INLINE void set_lane(Framed<T>& track, int l, FramedState const& one) {
  set_lane(track.state, l, one.state);
  set_lane(track.frame.cos, l, one.frame.cos);
  set_lane(track.frame.sin, l, one.frame.sin);
}

/// A point of a track and its motion there, in global coordinates.
template <class T>
struct CircleOf {
  T x;
  T y;
  Direction<T> heading;
  T curvature;  ///< 1/cm; positive turns left.
};
using Circle = CircleOf<float>;

template <class T = float>
SAGITTA_INLINE CircleOf<T> circle_of(Framed<T> const& track, float bend) {
  auto const& t = track.state;
  auto const point = turned<T>({t.x, t.p[par_y]}, track.frame);
  return {point.cos, point.sin, turned<T>({t.cos(), t.p[par_sin]}, track.frame),
          t.p[par_qpt] * bend};
}

/// Where a point lies, seen from a circle's own point.
template <class T>
struct Bearing {
  T ahead;
  T left;
};

template <class T, class U>
SAGITTA_INLINE Bearing<T> bearing(CircleOf<U> const& circle, T x, T y) {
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
template <class T>
SAGITTA_INLINE T arc_to(CircleOf<T> const& circle, Bearing<T> const& point) {
  T const k = circle.curvature;
  return select(abs(k) < T(1e-9F), point.ahead, atan2(k * point.ahead, 1.F - k * point.left) / k);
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
template <class T>
SAGITTA_INLINE void align(Framed<T>& track, float bend, MaskOf<T> active = all_lanes<T>()) {
  Direction<T> const heading{track.state.cos(), track.state.p[par_sin]};
  rotate<T>(track.state, heading, bend, max_sin, active);
  Direction<T> const frame = turned(track.frame, heading);
  track.frame = {select(active, frame.cos, track.frame.cos),
                 select(active, frame.sin, track.frame.sin)};
}

/// Moves a track by a signed transverse path of at most one turn, and leaves it aligned.
template <class T>
SAGITTA_FUNCTION void transport(Framed<T>& track, std::type_identity_t<T> arc, float bend,
                                Medium const& medium) {
  constexpr float max_turn = 0.6F;  // Radians a step.
  auto& t = track.state;
  T const k = t.p[par_qpt] * bend;
  T const steps = 1.F + to_float(truncate(clamp(abs(k * arc), 0.F, 2 * pi) / max_turn));
  T const each = arc / steps;
  align(track, bend);
  for (int step = 0; any(T(to_float(step)) < steps); ++step) {
    MaskOf<T> const active = T(to_float(step)) < steps;
    if (medium.scattering > 0) {
      cross_material<T>(t, select(active, step == 0 ? 0.5F * each : each, T(0.F)), medium, 0.F);
    }
    propagate<T>(t, t.x + each * sinc(k * each), bend, max_sin, active);
    align(track, bend, active);
  }
  if (medium.scattering > 0) {
    cross_material<T>(t, 0.5F * each, medium, 0.F);
  }
}

/// A track at its closest approach to a line along z.
template <class T>
struct Perigee {
  /// d0, z0, φ, tan λ, q/pT. d0 is positive where the line passes on the track's right.
  TrackState<T> state;
  T arc;  ///< The signed transverse path to get there.
};

/// The parameters of a Perigee, for a track that is aligned at its closest approach.
template <class T>
SAGITTA_INLINE TrackState<T> as_perigee(Framed<T> track, float beam_x, float beam_y, float bend) {
  CircleOf<T> const there = circle_of(track, bend);
  auto& t = track.state;
  T const d0 = -bearing<T>(there, beam_x, beam_y).left;
  // The point of closest approach slides along the track as the direction changes.
  T const lever = 1.F + there.curvature * d0;
  T const stretch = 1.F / select(abs(lever) > T(1e-3F), lever, T(1e-3F));
  shear<par_z, par_sin>(t, -t.p[par_tgl] * d0 * stretch);
  scale<par_sin>(t, stretch);
  t.p[par_y] = d0;
  t.p[par_sin] = atan2(there.heading.sin, there.heading.cos);
  return t;
}

template <class T = float>
SAGITTA_FUNCTION Perigee<T> perigee_of(Framed<T> track, float beam_x, float beam_y, float bend) {
  CircleOf<T> const start = circle_of(track, bend);
  T const arc = arc_to(start, bearing<T>(start, beam_x, beam_y));
  transport(track, arc, bend, Medium{});
  return {as_perigee(track, beam_x, beam_y, bend), arc};
}

}  // namespace sagitta
