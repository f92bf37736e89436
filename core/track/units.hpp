#pragma once

// Lengths are in cm, momenta in GeV, fields in tesla, angles in radians, times in bins.
namespace sagitta {

inline constexpr float pi = 3.14159265358979F;
/// Curvature in 1/cm of a unit charge with a pT of 1 GeV in a field of 1 T.
inline constexpr float curvature_per_tesla = 0.00299792458F;
/// The constant of the Highland formula, in GeV.
inline constexpr float highland = 0.0136F;
/// What a light solid takes from a minimum-ionising particle, in GeV cm² / g.
inline constexpr float loss_per_gram = 1.7e-3F;

/// The pT that sets the scattering where there is no field, in GeV.
inline constexpr float usual_pt = 0.5F;

/// A field under this, in tesla, bends a track no more than scattering does, and counts as none.
inline constexpr float least_field = 5e-3F;

/// The curvature of a q/pT of 1.
constexpr float bend_of(float bz) {
  return bz >= least_field || bz <= -least_field ? -curvature_per_tesla * bz : 0;
}

}  // namespace sagitta
