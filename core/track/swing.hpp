#pragma once

#include "core/geometry/field.hpp"
#include "core/track/helix.hpp"

// A stepper for tracks whose frame is kept along their heading. It takes one step from a layer to
// the next, over any angle under half a turn, and in a field map too. A step of length 0 changes
// nothing.
namespace sagitta {

/// The largest angle of a step, in radians.
inline constexpr float max_swing = 2.8F;

/// An arc of a circle that starts along x.
template <class T>
struct Arc {
  T length;
  T chord;
  Direction<T> half_turn;

  SAGITTA_INLINE Arc(T curvature, T signed_length) : length(signed_length) {
    T const half = 0.5F * curvature * length;
    T const shrink = sinc(half);
    chord = length * shrink;
    half_turn = {1.F - 0.5F * square(half * sinc(0.5F * half)), half * shrink};
  }

  [[nodiscard]] SAGITTA_INLINE T ahead() const { return chord * half_turn.cos; }
  [[nodiscard]] SAGITTA_INLINE T left() const { return chord * half_turn.sin; }
  [[nodiscard]] SAGITTA_INLINE Direction<T> turn() const {
    return {1.F - 2.F * square(half_turn.sin), 2.F * half_turn.sin * half_turn.cos};
  }
};

/// The direction at an angle within ±2π.
SAGITTA_INLINE Direction<float> direction_of(float angle) {
  Direction<float> const quarter = Arc<float>(0.25F * angle, 1).turn();
  Direction<float> const half = turned(quarter, quarter);
  return turned(half, half);
}

/// Turns the frame by the small angle that an update has given the track. The errors stay.
template <class T>
SAGITTA_INLINE void face_ahead(Framed<T>& track) {
  auto& t = track.state;
  Direction<T> const heading{t.cos(), t.p[par_sin]};
  Direction<T> const place = turn_between<T>(heading, {t.x, t.p[par_y]});
  track.frame = turned(track.frame, heading);
  t.x = place.cos;
  t.p[par_y] = place.sin;
  t.p[par_sin] = 0.F;
}

/// Moves a track by a transverse path along its helix. `bend` is the curvature for a q/pT of 1.
///
/// An offset y from a circle of curvature k obeys y'' = δk − k² y, and shortens the path by k y ds.
/// The Jacobian is their solution, written as a drift, a kick and a drift.
template <class T>
SAGITTA_INLINE void swing(Framed<T>& track, T length, T bend) {
  auto& t = track.state;
  T const k = t.p[par_qpt] * bend;
  T const tgl = t.p[par_tgl];
  Arc<T> const arc(k, length);
  Direction<T> const turn = arc.turn();
  Direction<T> const place = turn_between<T>(turn, {t.x + arc.ahead(), t.p[par_y] + arc.left()});
  track.frame = turned(track.frame, turn);
  t.x = place.cos;
  t.p[par_y] = place.sin;
  t.p[par_z] += tgl * length;

  shear<par_z, par_y>(t, -tgl * turn.sin);
  shear<par_z, par_sin>(t, -tgl * arc.left());
  shear<par_z, par_tgl>(t, length);
  T const angle2 = square(k * length);
  T const lag =
      k * length * square(length) * (1.F / 6 - angle2 * (1.F / 120 - angle2 * (1.F / 5040)));
  shear<par_z, par_qpt>(t, -tgl * bend * lag);  // (θ − sin θ) / k², as a series
  T const drift = 0.5F * arc.chord / arc.half_turn.cos;
  shear<par_y, par_sin>(t, drift);
  shear<par_sin, par_y>(t, -k * turn.sin);
  shear<par_sin, par_qpt>(t, bend * arc.ahead());
  shear<par_y, par_sin>(t, drift);
}

/// What a field does to a track at one place, for a q/pT of 1 and per cm of transverse path.
template <class T>
struct Force {
  T bend;  ///< Its curvature.
  T tilt;  ///< The change of tan λ, over 1 + tan² λ.
};

/// `offset` is the origin of the track's coordinates, in those of the field.
template <class T>
SAGITTA_INLINE Force<T> force_on(Framed<T> const& track, Field const& field,
                                 Direction<float> offset) {
  if (!field.is_map()) {
    return {field.bend, 0.F};
  }
  auto const& t = track.state;
  Direction<T> const shift = turn_between<T>(track.frame, {offset.cos, offset.sin});
  auto const local =
      field.at<T>({t.x + shift.cos, t.p[par_y] + shift.sin}, t.p[par_z], track.frame);
  return {local.along_z - t.p[par_tgl] * local.across.cos, -local.across.sin};
}

/// Corrects a swing in the field at its start for that at its end, as if it changed evenly between.
template <class T>
SAGITTA_INLINE void steer(Framed<T>& track, T length, Force<T> const& start, Force<T> const& end) {
  /// The share of the correction that is unknown, since no field changes quite evenly.
  constexpr float uneven = 0.2F;
  auto& t = track.state;
  T const qpt = t.p[par_qpt];
  T const secant2 = 1.F + square(t.p[par_tgl]);
  T const tilt = 0.5F * qpt * length * (start.tilt + end.tilt);
  t.p[par_qpt] += qpt * tilt * t.p[par_tgl];
  t.p[par_tgl] += tilt * secant2;
  t.p[par_z] += secant2 * qpt * square(length) * (2.F * start.tilt + end.tilt) * (1.F / 6);
  T const angle = clamp(0.5F * length * (t.p[par_qpt] * end.bend - qpt * start.bend), -0.5F, 0.5F);
  T const offset = angle * length * (1.F / 3);
  t.p[par_sin] = angle;
  t.p[par_y] += offset;
  t.var(par_sin) += square(uneven * angle);
  t.var(par_y) += square(uneven * offset);
  face_ahead(track);
}

}  // namespace sagitta
