#pragma once

#include "algorithms/calibration/placed_hits.hpp"

// A fitted track's way past its hits, through the field and with the mean loss of energy but
// without scattering. The fit of whole tracks is linear around it.
namespace sagitta::calibration {

/// A place on that way.
struct Node {
  double arc = 0;      ///< The transverse path from the first hit, in cm.
  double heading = 0;  ///< The azimuth of the direction, which goes on beyond π.
  double tgl = 0;
};

/// A displacement as the track sees it: to its left, and along z where the track is abreast of it.
std::array<double, 2> seen_from(Node const& node, Vector const& displacement);

/// A hit, or the mean of some neighbours in a TPC's sector.
struct Measurement {
  Node at;
  std::array<double, 2> offset;  ///< Of the hit, seen from the way.
  PlacedHit hit;
};

struct Scatterer {
  Node at;
  double curvature;  ///< 1 / cm
  double variance;   ///< Of the angle in a plane.
  bool is_gas = false;
};

struct Trajectory {
  Node start;
  std::vector<Measurement> measurements;
  std::vector<Scatterer> scatterers;
};

/// It ends where the track has turned so far that scattering leaves little to measure.
Trajectory trace(Tracks const& tracks, std::size_t track, std::span<PlacedHit const> hits,
                 Layout const& layout);

}  // namespace sagitta::calibration
