#pragma once

#include "sagitta/algorithms/detail/simulation.hpp"

namespace sagitta {

double mass_of(int species);

inline void push(Column<float>& column, double value) {
  column.push_back(static_cast<float>(value));
}

/// Each appends the hits of an event and their labels.
void add_tpc_hits(TpcGeometry const& geometry, double bz, std::vector<Particle> const& particles,
                  Response const& response, Random& random, HitTable& hits, Truth& truth);
void add_silicon_hits(SiliconGeometry const& geometry, double bz,
                      std::vector<Particle> const& particles, Response const& response,
                      Random& random, HitTable& hits, Truth& truth);

/// Where a particle goes through a row's plane, in the sector's frame.
struct Crossing {
  int sector;
  int row;
  double y;
  double z;
  double slope_y;
  double slope_z;
  double ionisation;  ///< Over that of a minimum-ionising particle.
};

/// Steps a particle through the field and the gas until it leaves the chamber or stops.
std::vector<Crossing> cross_rows(TpcGeometry const& geometry, double bz, Particle const& particle,
                                 Random& random);

}  // namespace sagitta
