#pragma once

#include "core/geometry/field.hpp"
#include "core/track/swing.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND::following {

/// Along a particle's flight, or against it.
enum class Way : std::uint8_t { inwards, outwards };

/// A track that passes within this many cm of a layer's edge may or may not leave a hit.
inline constexpr float layer_edge = 0.3F;

/// The layers in which tracks look for hits, and all that acts on them on the way.
struct Terrain {
  std::span<Sensor const> layers;
  std::span<DeadArea const> dead_areas;
  int layer_count;
  std::span<Surface const> walls;  ///< The layers by their numbers, and then the other material.
  Field field;
  float bend;    ///< Curvature for a q/pT of 1, in the mean field; 0 without one.
  float beam_x;  ///< Positions count from here.
  float beam_y;
  float mass2;
  /// The (q/pT)² to expect of a track is this times its squared curvature, plus `least_qpt2`.
  float qpt2_per_curvature2;
  float least_qpt2;  ///< What the field is too weak to tell from a straight line.

  /// 1 / (βp)² for a particle of the given squared mass.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T by_beta_p2(T curvature, T tgl, float of_mass2) const {
    T const by_p2 = (qpt2_per_curvature2 * square(curvature) + least_qpt2) / (1.F + square(tgl));
    return by_p2 * (1.F + of_mass2 * by_p2);
  }

  [[nodiscard]] SAGITTA_INLINE Force<Real> force(Framed<Real> const& track) const {
    return force_on(track, field, {beam_x, beam_y});
  }

  /// Scatters tracks in so many radiation lengths, and takes a minimum-ionising particle's `loss`
  /// from them, which is negative against the flight. `radiation` is the variance of ln p in a
  /// radiation length, for the chance that the particle is an electron.
  SAGITTA_INLINE void pass_matter(TrackState<Real>& t, Real lengths, Real loss,
                                  float radiation) const {
    /// The particle may be a slow proton, which loses several times as much as a pion.
    constexpr float loss_error = 1.5F;
    constexpr float largest_change = 0.3F;
    Real const qpt = t.p[par_qpt];
    Real const curvature = bend * sqrt(square(qpt) + min(t.var(par_qpt), square(qpt) + 1.F));
    scatter(t, highland_variance(lengths) * by_beta_p2(curvature, t.p[par_tgl], mass2));
    Real const by_p2 = square(qpt) / (1.F + square(t.p[par_tgl]));
    Real const by_beta2 = 1.F + min(mass2 * by_p2, Real(slowest));
    Real const change = qpt * clamp(loss * solid_loss(by_beta2) * sqrt(by_beta2 * by_p2),
                                    -largest_change, largest_change);
    t.p[par_qpt] += change;
    t.var(par_qpt) += square(loss_error * change) + radiation * lengths * square(qpt);
  }
};

/// The path of a track through a wall, over the wall's thickness.
template <class T>
SAGITTA_INLINE T path_factor(TrackState<T> const& t, MaskOf<T> is_disk) {
  T const r2 = square(t.x) + square(t.p[par_y]);
  T const outwards = t.x * t.cos() + t.p[par_y] * t.p[par_sin];
  T const incidence2 = select(is_disk, square(t.p[par_tgl]), square(outwards) / max(r2, T(1e-12F)));
  return sqrt((1.F + square(t.p[par_tgl])) / max(incidence2, T(square(least_incidence))));
}

}  // namespace sagitta::SAGITTA_BACKEND::following
