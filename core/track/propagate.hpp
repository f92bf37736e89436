#pragma once

#include "core/track/track_state.hpp"

// Each function leaves alone the lanes that are not active or in which it fails. It does so by
// making their step zero, which costs less than blending a whole state.
namespace sagitta {

template <class T>
struct Step {
  MaskOf<T> done;
  T arc;     ///< Signed transverse path, in cm.
  T slope;   ///< dy/dx at the end.
  T secant;  ///< 1 / cos φ at the end.
};

/// Moves a track along its helix to the plane `x`, unless |sin φ| would pass `limit` there.
/// `bend` is the curvature for a q/pT of 1.
template <class T, class Bend = float>
SAGITTA_INLINE Step<T> propagate(TrackState<T>& t, T x, Bend bend, float limit, MaskOf<T> active) {
  T const k = t.p[par_qpt] * bend;
  T const sin1 = t.p[par_sin];
  T const sin2 = sin1 + k * (x - t.x);
  MaskOf<T> const done = active && abs(sin2) < T(limit);
  T const dx = select(done, x - t.x, T(0.F));
  T const cos1 = t.cos();
  t.p[par_sin] = select(done, sin2, sin1);
  T const cos2 = t.cos();
  T const product = cos1 * cos2;
  T const reciprocal = 1.F / (product * (cos1 + cos2));  // One division serves three quotients.
  T const by_product = reciprocal * (cos1 + cos2);
  T const secant = by_product * cos1;
  T const chord_slope = (sin1 + t.p[par_sin]) * reciprocal * product;
  T const dy = dx * chord_slope;
  T const chord = dx * sqrt(1.F + square(chord_slope));
  T const arc = chord * asinc(0.5F * k * chord);
  T const tgl = t.p[par_tgl];
  T const slope = t.p[par_sin] * secant;
  t.x = select(done, x, t.x);
  t.p[par_y] += dy;
  t.p[par_z] += tgl * arc;

  T const sagitta_term = 0.5F * square(chord);
  T const arc_by_k = slope * sagitta_term - k * arc * square(arc) * (1.F / 6);
  shear<par_y, par_sin>(t, (dx * cos1 + dy * sin1) * by_product);
  shear<par_y, par_qpt>(t, sagitta_term * secant * bend);
  shear<par_z, par_sin>(t, tgl * dy * by_product);
  shear<par_z, par_tgl>(t, arc);
  shear<par_z, par_qpt>(t, tgl * arc_by_k * bend);
  shear<par_sin, par_qpt>(t, dx * bend);
  return {done, arc, slope, secant};
}

/// Turns the frame about the z axis, unless the track would then not move towards +x within
/// `limit`. The track stays at its point, so x changes.
template <class T>
SAGITTA_INLINE MaskOf<T> rotate(TrackState<T>& t, Direction<T> by, float bend, float limit,
                                MaskOf<T> active) {
  Direction<T> const before{t.cos(), t.p[par_sin]};
  Direction<T> const after = turn_between(by, before);
  MaskOf<T> const done = active && after.cos > T(0.F) && abs(after.sin) < T(limit);
  T const cos = select(done, by.cos, T(1.F));
  T const sin = select(done, by.sin, T(0.F));
  T const cos_after = select(done, after.cos, before.cos);
  T const x = t.x;
  t.x = x * cos + t.p[par_y] * sin;
  t.p[par_y] = t.p[par_y] * cos - x * sin;
  t.p[par_sin] = select(done, after.sin, before.sin);

  // A track displaced along the old plane has to slide along itself to reach the new one.
  shear<par_z, par_y>(t, -t.p[par_tgl] * sin / cos_after);
  scale<par_sin>(t, cos_after / before.cos);
  shear<par_sin, par_y>(t, -t.p[par_qpt] * bend * sin);
  scale<par_y>(t, before.cos / cos_after);
  return done;
}

/// Adds a scattering by an angle of variance `angle2` in each of two planes.
template <class T>
SAGITTA_INLINE void scatter(TrackState<T>& t, T angle2) {
  T const secant2 = 1.F + square(t.p[par_tgl]);
  T const lever = t.p[par_tgl] * t.p[par_qpt];
  t.var(par_sin) += angle2 * secant2 * (1.F - square(t.p[par_sin]));
  t.var(par_tgl) += angle2 * square(secant2);
  t.cov(par_qpt, par_tgl) += angle2 * secant2 * lever;
  t.var(par_qpt) += angle2 * square(lever);
}

/// The scattering angle in so many radiation lengths, times βp and over their root, in GeV:
/// Highland's formula, as in the Review of Particle Physics, "Passage of particles through matter".
template <class T>
SAGITTA_INLINE T highland_angle(T lengths) {
  constexpr float thinnest = 1e-5F;  // Where the formula ends.
  return highland * (1.F + 0.038F * log_of(max(lengths, T(thinnest))));
}

/// The variance of that angle, times (βp)², in GeV².
template <class T>
SAGITTA_INLINE T highland_variance(T lengths) {
  return square(highland_angle(lengths)) * lengths;
}

/// The Bethe formula in a solid over its minimum, to 5% for βγ from 0.5 to 7.
template <class T>
SAGITTA_INLINE T solid_loss(T by_beta2) {
  return max(0.58F * by_beta2 + 0.32F, T(1.02F));
}

/// A track meets no surface at a smaller cosine than this, as far as its path in it counts.
inline constexpr float least_incidence = 0.05F;

/// A uniform material, as one kind of particle sees it.
struct Medium {
  float scattering = 0;      ///< Variance of the angle per cm, times (βp)², in GeV² / cm.
  float loss = 0;            ///< Energy loss times β², in GeV / cm.
  float loss_memory = 0;     ///< cm over which the loss is uncertain by its own size.
  float mass2 = 1;           ///< GeV²
  float least_qpt2 = 1e-8F;  ///< Floor on (q/pT)², which stands in for it where there is no field.
};

/// A `Medium::least_qpt2`: without a field, every track scatters as one of the usual pT.
inline float least_qpt2_in(float bend) {
  return bend != 0 ? Medium{}.least_qpt2 : 1 / square(usual_pt);
}

/// A pion with a larger (mass / p)² than this would soon stop. One that goes on is taken to be ever
/// lighter, as the electrons are that make the softest tracks.
inline constexpr float slowest = 7;
/// A heavier particle has more range at the same speed, so its limit grows with its mass.
inline constexpr float above_pion_mass2 = 0.0196F;

/// Adds the multiple scattering and the energy loss of a transverse path `arc`. `flight` is 1 if
/// the particle moves towards +x, −1 if towards −x, and 0 if that is unknown.
template <class T>
SAGITTA_INLINE void cross_material(TrackState<T>& t, T arc, Medium const& medium, T flight) {
  T const tgl = t.p[par_tgl];
  T const qpt = t.p[par_qpt];
  T const secant2 = 1.F + square(tgl);
  T const path = arc * sqrt(secant2);
  T const qpt2 = max(square(qpt), T(medium.least_qpt2));
  T const reciprocal = 1.F / (qpt2 * secant2);
  T const by_p2 = reciprocal * square(qpt2);
  T const p2 = reciprocal * square(secant2);
  T const by_beta2 =
      1.F + min(medium.mass2 * by_p2, square(slowest) / min(medium.mass2, above_pion_mass2) * p2);
  T const by_beta_p2 = by_beta2 * by_p2;
  T const angle2 = medium.scattering * by_beta_p2 * abs(path);
  T const qpt_per_cm = qpt * medium.loss * by_beta2 * sqrt(by_beta_p2);
  scatter(t, angle2);
  t.var(par_qpt) += square(qpt_per_cm) * medium.loss_memory * abs(path);
  t.p[par_qpt] += flight * qpt_per_cm * path;
}

}  // namespace sagitta
