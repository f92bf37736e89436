#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "core/tables/events.hpp"
#include "sagitta/core/detector.hpp"

// A simulation of any detector, in double precision and independent of the tracker's propagation.
namespace sagitta {

using Random = std::mt19937_64;

struct Particle {
  double pt = 1;
  double eta = 0;
  double phi = 0;
  int charge = 1;
  int species = 211;  ///< The PDG code without its sign: 11, 211, 321 or 2212.
  double vx = 0;
  double vy = 0;
  double vz = 0;
  double t0 = 0;  ///< Time bins.
  bool primary = true;
  int collision = 0;
  int parent = 0;  ///< This and the next are as in Truth.
  int parent_pdg = 0;
};

/// What is made.
struct Collisions {
  double dn_deta = 7;          ///< Primaries per unit of η: 7 in pp, 2000 in central Pb-Pb.
  int per_event = 1;           ///< Pile-up, or the collisions of a frame.
  double spacing = 100;        ///< Mean time bins between the collisions of a frame.
  bool with_neutrals = false;  ///< K0s and Λ in a TPC. In silicon there always are.
};

/// How it is seen.
struct Response {
  bool as_points = false;       ///< Space points, even where the detector takes clusters.
  double missing = 0.02;        ///< Share of the crossings that give no hit.
  double outliers = 0.02;       ///< TPC: share of the hits with three times the error.
  double noise = 0.05;          ///< Random hits per true hit.
  double merge_distance = 0.6;  ///< TPC: cm in y and z within which two hits become one.
  double overlaps = 0.04;   ///< Silicon: share of the crossings that go through a second module.
  bool for_digits = false;  ///< TPC: the pads' gains are left to `digitise`.
};

float usual_field(Detector const& detector);
Response usual_response(Detector const& detector);

/// Primaries and secondaries, in |η| < 1.5 for a TPC and 3 for silicon; in a TPC also soft
/// electrons; and the daughters of K0s and Λ.
std::vector<Particle> generate_particles(Detector const& detector, Conditions const& conditions,
                                         Collisions const& collisions, Random& random);

/// Takes particles through the detector, and appends what it sees as one event. The calibration is
/// undone: correcting with it gives the truth. `matching` gets the hits around a TPC.
void simulate_event(Detector const& detector, Conditions const& conditions,
                    std::vector<Particle> const& particles, Response const& response,
                    Random& random, HitTable& hits, Truth& truth,
                    MatchingTables* matching = nullptr);

/// Spreads the clusters of an event over pads and time bins, adds noise, suppresses zeros, and
/// appends the digits as one event. The clusters should not have been merged.
void digitise(TpcGeometry const& geometry, Clusters const& clusters, std::size_t event,
              Random& random, Digits& digits, std::span<float const> gains = {});

/// A field of `bz` in the middle that falls by the share `variation` along the axis to the
/// detector's ends, and obeys Maxwell's equations.
FieldMap solenoid_field(Detector const& detector, double bz, double variation);
/// Distortions like those of space charge, of up to `largest` cm in the innermost row.
DistortionMap space_charge(TpcGeometry const& geometry, double largest);
/// Gains whose logarithms have the width `spread`.
std::vector<float> random_gains(TpcGeometry const& geometry, double spread, Random& random);

/// The generator of one event, which does not depend on the others.
Random event_random(std::uint64_t seed, std::uint64_t event);

}  // namespace sagitta
