#pragma once

#include "sagitta/core/tables.hpp"

namespace sagitta {

/// How stored tracks are fitted again.
struct Refit {
  enum class Direction {
    inwards,   ///< Against the flight, for the state at the first hit.
    outwards,  ///< Along it, for the state at the last hit of the first leg.
  };

  Direction direction = Direction::inwards;
  /// Start from each track's `state` and `covariance` as knowledge of its own, such as that of
  /// another detector. Otherwise they are only a first guess.
  bool from_state = false;
  /// Fit only the silicon hits of a TPC's tracks. Those with fewer than three keep their fit.
  bool silicon_only = false;
};

/// A surface that tracks are carried to, such as the face of a calorimeter.
struct Target {
  enum class Shape {
    cylinder,  ///< Around the z axis; `position` is its radius.
    disk,      ///< Across the z axis, and unbounded; `position` is its z.
    plane,     ///< Along the z axis; `position` is its distance from it.
  };

  Shape shape = Shape::cylinder;
  float position = 0;  ///< cm
  float azimuth = 0;   ///< Of a plane's normal, in radians.
};

/// Where tracks meet a Target, with a row for each. The row of one that does not is zero.
struct Extrapolated {
  Column<std::uint8_t> reached;
  Column<float> x, y, z;
  Column<float> pt, eta, phi;
  Column<float> path;  ///< cm along the track, from the place of its `state`.
  /// 15 a track: the lower triangle of u, v, φ, tan λ and q/pT by rows. u is along the surface and
  /// across z, towards a larger azimuth; v is z, or r on a disk.
  Column<float> covariance;

  bool operator==(Extrapolated const&) const = default;
};

}  // namespace sagitta
