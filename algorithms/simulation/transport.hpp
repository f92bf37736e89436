#pragma once

#include "sagitta/algorithms/detail/simulation.hpp"

namespace sagitta {

/// Where a particle goes through a row's plane, in the sector's frame.
struct Crossing {
  int sector;
  int row;
  double y;
  double z;
  double slope_y;
  double slope_z;
};

/// Steps a particle through the field and the gas until it leaves the chamber or stops.
std::vector<Crossing> cross_rows(TpcGeometry const& geometry, double bz, Particle const& particle,
                                 Random& random);

}  // namespace sagitta
