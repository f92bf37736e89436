#pragma once

#include <complex>

#include "core/geometry/geometry.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"

// One particle in the field and in matter.
namespace sagitta {

/// A point or a direction in the transverse plane.
using Plane = std::complex<double>;

struct Flight {
  Plane place;
  double z;
  double phi;
  double tgl;
  double pt;
  int charge;
  double mass;

  /// The cosine between the heading and the radial direction.
  [[nodiscard]] double outwards() const {
    return std::abs(place) > 0.1 ? std::cos(phi - std::arg(place)) : 1;
  }
  /// Over that of a minimum-ionising particle: the Bethe formula with a Fermi plateau.
  [[nodiscard]] double ionisation() const;
};

Flight flight_of(Particle const& particle);

/// After a transverse path: on a helix in a uniform field, and by one Runge-Kutta step in a map.
Flight advance(Flight const& from, double arc, Conditions const& conditions);

/// Each scatters and slows a particle, and returns false if it has stopped.
bool cross_gas(Flight& flight, double arc, Gas const& gas, Random& random);
bool cross_wall(Flight& flight, Surface const& wall, Random& random);

}  // namespace sagitta
