#pragma once

#include "algorithms/silicon/tracks.hpp"

// The helix through a doublet and the beam line, and where it expects the next hit inwards. Each
// lane has a doublet of its own.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// Where on a layer the next hit is expected.
template <class T>
struct Expected {
  T phi;
  T r;
  T z;
  T phi_per_r;  ///< Hits lie off the surface, and are compared at their own radius.
  T z_per_r;
  T weight_phi;
  T weight_z;
  T reach;  ///< In φ.
};

template <class T>
struct Stub {
  LaneHitsOf<T> outer;
  LaneHitsOf<T> inner;
  RayOf<T> ray;
  T outer_path;
  T inner_path;

  /// Call this once the hits are set.
  SAGITTA_INLINE void solve() {
    T const outer_r = outer.r;
    T const inner_r = inner.r;
    T const turn = wrapped(outer.phi - inner.phi);
    T const chord2 =
        square(outer_r - inner_r) + outer_r * inner_r * square(turn * sinc(0.5F * turn));
    ray.half_curvature = turn * sinc(turn) / sqrt(chord2);
    outer_path = ray.path_to(outer_r);
    inner_path = ray.path_to(inner_r);
    ray.phi0 = inner.phi - ray.half_curvature * inner_path;
    ray.tgl = (outer.z - inner.z) / (outer_path - inner_path);
    ray.z0 = inner.z - ray.tgl * inner_path;
  }

  /// The variance of the scattering angle in a layer, with Highland's logarithm taken as 0.87.
  [[nodiscard]] SAGITTA_INLINE T angle2(Sensor const& layer, Model const& model) const {
    T const path = layer.radiation_lengths * sqrt(1.F + square(ray.tgl)) /
                   max(z_per_v(layer, ray.tgl), T(0.05F));
    // A track with a d0 bends more or less than the ray does.
    T const curvature =
        2.F * abs(ray.half_curvature) + 2 * model.cuts.d0_sigma / (outer_path * inner_path);
    return square(0.87F * highland) * path *
           model.by_beta_p2(curvature, ray.tgl, square(model.cuts.search_mass));
  }

  /// The variance of the ray's z0. `kink2` is the scattering at the inner hit, and stands for that
  /// further in too.
  [[nodiscard]] SAGITTA_INLINE T z0_variance(T kink2) const {
    T const lever = inner_path / (outer_path - inner_path);
    return square(1.F + lever) * inner.var_z(ray.tgl) + square(lever) * outer.var_z(ray.tgl) +
           1.5F * kink2 * square((1.F + square(ray.tgl)) * inner_path);
  }

  /// ln of how much likelier a track from the beam spot is to give the two hits than chance is,
  /// times `more_odds`. `density` is that of the hits around the inner one.
  [[nodiscard]] SAGITTA_INLINE T log_odds(T kink2, T density, T more_odds,
                                          Model const& model) const {
    /// The chance that a hit has a track from the beam spot, per unit of q/pT around 1 GeV.
    constexpr float tracks_per_qpt = 0.06F;
    constexpr float normal_peak = 0.4F;  // 1 / √(2π)
    // Without a field, only d0 and scattering spread the curvature.
    float const per_half_curvature = tracks_per_qpt * 2 / max(abs(model.bend), 1e-4F);
    T const z0_weight = 1.F / (square(model.beam_sigma_z) + z0_variance(kink2));
    T const odds = per_half_curvature * normal_peak * sqrt(z0_weight) * outer_path *
                   inner.z_per_v(ray.tgl) /
                   (inner_path * square(outer_path - inner_path) * density);
    return log_of(odds * more_odds) - 0.5F * square(ray.z0 - model.beam_z) * z0_weight;
  }

  /// The errors are those of a line through both hits in s-z, and across the track those of a
  /// parabola through them and the beam line. `kink2` is the scattering at the inner hit.
  [[nodiscard]] SAGITTA_INLINE Expected<T> expect(Sensor const& layer, CrossingOf<T> const& at,
                                                  T kink2, Model const& model) const {
    T const path_per_r = ray.path_per_r(at.radius);
    T const depth = layer.is_cylinder() ? layer.depth * path_per_r : at.blur;
    // The errors are largest on the modules that lie furthest in.
    T const s = max(at.path - depth, 0.5F * at.path);
    T const a = outer_path;
    T const b = inner_path;
    T const reciprocal = 1.F / (a * b * (a - b));
    T const lever = (b - s) * a * b * reciprocal;
    T const of_beam = (b - s) * (a - s) * (a - b) * reciprocal;
    T const of_inner = s * (a - s) * a * reciprocal;
    T const of_outer = s * (b - s) * b * reciprocal;
    T const secant2 = 1.F + square(ray.tgl);
    // The track scatters at the inner hit, at the new one and, say half as much, further in.
    T const scattering = square(of_outer * (a - b)) + 1.5F * square(of_beam * s);
    T const var_u = max(T(square(layer.sigma_u)), inner.var_u) + square(of_inner) * inner.var_u +
                    square(of_outer) * outer.var_u + square(of_beam * model.cuts.d0_sigma) +
                    kink2 * secant2 * scattering;
    T const var_z =
        max(T(square(layer.sigma_v)), inner.var_v) * square(z_per_v(layer, ray.tgl)) +
        square(1.F + lever) * inner.var_z(ray.tgl) + square(lever) * outer.var_z(ray.tgl) +
        kink2 * square(secant2 * (b - s)) +
        // A track that is off to the side meets the layer after another path.
        square(of_beam * model.cuts.d0_sigma * ray.tgl * path_per_r) *
            (square(ray.half_curvature * at.radius) + square(2 * model.cuts.d0_sigma) / square(s));
    T const weight_phi = square(at.radius) / var_u;
    return {wrapped(ray.phi0 + ray.half_curvature * at.path),
            at.radius,
            ray.z0 + ray.tgl * at.path,
            ray.half_curvature * path_per_r,
            ray.tgl * path_per_r,
            weight_phi,
            1.F / var_z,
            sqrt(model.cuts.search_chi2 / weight_phi) + abs(ray.half_curvature) * depth};
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
