#pragma once

#include "core/simd/math.hpp"

namespace sagitta {

/// The charge per cm that a particle with this p / mass leaves in a gas, over its minimum: Bethe's
/// formula for the loss in small portions, whose relativistic rise ends at p / mass = `plateau`.
/// See the Review of Particle Physics, "Passage of particles through matter".
SAGITTA_INLINE float relative_ionisation(float beta_gamma, float plateau) {
  /// The logarithm of 2 m c² over the mean excitation energy, less the part for large losses, which
  /// a truncated mean does not see. Among the usual gases it changes the curve by a few percent.
  constexpr float logarithm = 9;
  constexpr float at_minimum = 3.5F;
  constexpr float slowest_measured = 0.1F;
  auto const bethe = [plateau](float bg2) {
    float const beta2 = bg2 / (1 + bg2);
    return (logarithm + log_of(bg2 / (1 + bg2 / square(plateau))) - beta2) / beta2;
  };
  return bethe(square(clamp(beta_gamma, slowest_measured, 1e6F))) / bethe(square(at_minimum));
}

}  // namespace sagitta
