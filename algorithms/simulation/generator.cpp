// Which particles a collision makes.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <valarray>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

constexpr double secondaries_per_primary = 0.25;
constexpr double electrons_per_primary = 0.03;

/// A neutral particle that decays into two charged ones, from the Review of Particle Physics.
struct Neutral {
  double per_primary;  ///< With that decay.
  double mass;         ///< GeV
  double lifetime;     ///< cτ in cm
  std::array<int, 2> daughters;
};
constexpr std::array neutrals{Neutral{0.035, 0.497611, 2.684, {211, 211}},
                              Neutral{0.015, 1.115683, 7.89, {2212, 211}}};

double uniform(Random& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

double normal(Random& random, double sigma) { return sigma * std::normal_distribution()(random); }

int poisson(Random& random, double mean) {
  return mean > 0 ? std::poisson_distribution(mean)(random) : 0;
}

/// A particle from `vertex` with a thermal spectrum and a power-law tail.
Particle hadron(Particle vertex, double max_eta, Random& random) {
  constexpr std::array species{211, 321, 2212, 11};
  constexpr std::array mean_pt{0.52, 0.74, 1.0, 0.44};
  int const kind = std::discrete_distribution({80, 12, 6, 2})(random);
  vertex.species = species.at(kind);
  vertex.pt = uniform(random, 0, 1) < 0.02
                  ? 2 * std::pow(uniform(random, 1e-5, 1), -0.4)
                  : std::max(0.02, std::gamma_distribution(2.0, mean_pt.at(kind) / 2)(random));
  vertex.eta = uniform(random, -max_eta, max_eta);
  vertex.phi = uniform(random, -std::numbers::pi, std::numbers::pi);
  vertex.charge = uniform(random, 0, 1) < 0.5 ? -1 : 1;
  return vertex;
}

/// Moves a particle's origin along its straight line of flight.
Particle displaced(Particle particle, double radius, double half_length) {
  particle.primary = false;
  particle.vx += radius * std::cos(particle.phi);
  particle.vy += radius * std::sin(particle.phi);
  particle.vz = std::clamp(particle.vz + radius * std::sinh(particle.eta), -0.98 * half_length,
                           0.98 * half_length);
  return particle;
}

/// Lets a neutral particle fly, and decay evenly in all directions of its own frame.
void add_daughters(Particle const& mother, Neutral const& kind, Random& random,
                   std::vector<Particle>& particles) {
  using Vector = std::valarray<double>;
  Vector const momentum =
      mother.pt * Vector{std::cos(mother.phi), std::sin(mother.phi), std::sinh(mother.eta)};
  Vector const flight =
      momentum / kind.mass * kind.lifetime * std::exponential_distribution()(random);
  double const energy = std::hypot(mother.pt * std::cosh(mother.eta), kind.mass);
  std::array const masses{mass_of(kind.daughters[0]), mass_of(kind.daughters[1])};
  double const own_energy =
      (kind.mass * kind.mass + masses[0] * masses[0] - masses[1] * masses[1]) / (2 * kind.mass);
  Vector at_rest{normal(random, 1), normal(random, 1), normal(random, 1)};
  at_rest *=
      std::sqrt((own_energy * own_energy - masses[0] * masses[0]) / (at_rest * at_rest).sum());
  Vector const first =
      at_rest +
      momentum * (((momentum * at_rest).sum() / (energy + kind.mass) + own_energy) / kind.mass);
  for (int i = 0; i < 2; ++i) {
    Vector const own = i == 0 ? first : Vector(momentum - first);
    double const pt = std::hypot(own[0], own[1]);
    particles.push_back({.pt = pt,
                         .eta = std::asinh(own[2] / pt),
                         .phi = std::atan2(own[1], own[0]),
                         .charge = i == 0 ? mother.charge : -mother.charge,
                         .species = kind.daughters.at(i),
                         .vx = mother.vx + flight[0],
                         .vy = mother.vy + flight[1],
                         .vz = mother.vz + flight[2],
                         .t0 = mother.t0,
                         .primary = false});
  }
}

}  // namespace

Random event_random(std::uint64_t seed, std::uint64_t event) {
  std::seed_seq sequence{seed, seed >> 32U, event, event >> 32U};
  return Random(sequence);
}

std::vector<Particle> generate_particles(Detector const& detector, Conditions const& conditions,
                                         Collisions const& collisions, Random& random) {
  bool const in_gas = detector.kind == DetectorKind::tpc;
  double const max_eta = in_gas ? 1.5 : 3;
  double const inner = in_gas ? detector.tpc.rows.front().x : 3;
  double const outer = in_gas ? detector.tpc.rows.back().x : 12;
  double const half_length = in_gas ? detector.tpc.half_length : 1e3;
  std::vector<Particle> particles;
  for (int collision = 0; collision < collisions.per_event; ++collision) {
    Particle vertex{.vx = conditions.beam_x,
                    .vy = conditions.beam_y,
                    .vz = conditions.beam_z +
                          normal(random, conditions.beam_sigma_z.value_or(detector.beam_sigma_z))};
    if (conditions.readout == Readout::continuous) {
      vertex.t0 = uniform(random, 0, collisions.per_event * collisions.spacing);
    }
    int const primaries = poisson(random, 2 * max_eta * collisions.dn_deta);
    for (int i = 0; i < primaries; ++i) {
      particles.push_back(hadron(vertex, max_eta, random));
    }
    for (int i = poisson(random, secondaries_per_primary * primaries); i > 0; --i) {
      double const radius = uniform(random, 0.03 * inner, (inner + outer) / 2);
      Particle daughter = displaced(hadron(vertex, max_eta, random), radius, half_length);
      daughter.pt = std::max(0.02, 0.6 * daughter.pt);
      daughter.phi += normal(random, 0.3);
      daughter.eta += normal(random, 0.2);
      particles.push_back(daughter);
    }
    for (int i = poisson(random, in_gas ? electrons_per_primary * primaries : 0); i > 0; --i) {
      double const radius = uniform(random, inner, outer);
      Particle electron = displaced(hadron(vertex, max_eta, random), radius, half_length);
      electron.species = 11;
      electron.pt = uniform(random, 0.008, 0.05);
      electron.phi = uniform(random, -std::numbers::pi, std::numbers::pi);
      electron.vz *= 0.4;
      particles.push_back(electron);
    }
    for (Neutral const& kind : neutrals) {
      for (int i = poisson(random, in_gas ? 0 : kind.per_primary * primaries); i > 0; --i) {
        Particle mother = hadron(vertex, max_eta, random);
        mother.pt *= 1 + kind.mass;  // Heavier particles have harder spectra.
        add_daughters(mother, kind, random, particles);
      }
    }
  }
  return particles;
}

}  // namespace sagitta
