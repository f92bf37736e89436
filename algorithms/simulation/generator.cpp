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
  int pdg;
};
constexpr std::array neutrals{Neutral{0.035, 0.497611, 2.684, {211, 211}, 310},
                              Neutral{0.015, 1.115683, 7.89, {2212, 211}, 3122}};

double uniform(Random& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

double normal(Random& random, double sigma) { return sigma * std::normal_distribution()(random); }

int poisson(Random& random, double mean) {
  return mean > 0 ? std::poisson_distribution(mean)(random) : 0;
}

/// Where particles are sent, and where those are made that are no primaries.
struct Acceptance {
  std::array<double, 2> eta{-3, 3};
  std::array<double, 2> phi{-std::numbers::pi, std::numbers::pi};
  double inner = 3;  ///< cm from the beam line, as is the next.
  double outer = 12;
  std::array<double, 2> z{-1e3, 1e3};
};

/// Rectangles fill only a part of the azimuth. Particles are sent there, as a fixed target's are.
void aim_at_rectangles(Chamber const& chamber, BeamSpot const& beam, Acceptance& aim) {
  Bounds const box = bounds_of(chamber);
  Plane const target(beam.x, beam.y);
  Plane const middle = Plane(box.low_x + box.high_x, box.low_y + box.high_y) / 2. - target;
  double widest = 0;
  aim.outer = 0;
  for (int plane = 0; plane < chamber.sectors; ++plane) {
    for (auto const& [x, y] : corners_of(chamber, plane)) {
      widest = std::max(widest, std::abs(std::arg((Plane(x, y) - target) * std::conj(middle))));
      aim.outer = std::max(aim.outer, std::abs(Plane(x, y) - target));
    }
  }
  aim.inner = std::max(aim.outer - chamber.size, 0.0);
  if (widest > 0 && widest < std::numbers::pi / 2) {
    aim.phi = {std::arg(middle) - widest, std::arg(middle) + widest};
    for (std::size_t end = 0; end < 2; ++end) {
      aim.eta.at(end) = std::asinh((aim.z.at(end) - beam.z) / std::abs(middle));
    }
  }
}

Acceptance acceptance_of(Detector const& detector, Conditions const& conditions) {
  if (detector.kind != DetectorKind::tpc) {
    return {};
  }
  ChamberTable const table(detector.tpc);
  Chamber const chamber = table.view();
  Acceptance aim{.eta = {-1.5, 1.5},
                 .inner = chamber.rows.front().x,
                 .outer = chamber.rows.back().x,
                 .z = {chamber.low_z, chamber.high_z}};
  if (!chamber.has_sectors()) {
    aim_at_rectangles(chamber, beam_of(detector, conditions), aim);
  }
  return aim;
}

/// A particle from `vertex` with a thermal spectrum and a power-law tail.
Particle hadron(Particle vertex, Acceptance const& aim, Random& random) {
  constexpr std::array species{211, 321, 2212, 11};
  constexpr std::array mean_pt{0.52, 0.74, 1.0, 0.44};
  int const kind = std::discrete_distribution({80, 12, 6, 2})(random);
  vertex.species = species.at(kind);
  vertex.pt = uniform(random, 0, 1) < 0.02
                  ? 2 * std::pow(uniform(random, 1e-5, 1), -0.4)
                  : std::max(0.02, std::gamma_distribution(2.0, mean_pt.at(kind) / 2)(random));
  vertex.eta = uniform(random, aim.eta[0], aim.eta[1]);
  vertex.phi = uniform(random, aim.phi[0], aim.phi[1]);
  vertex.charge = uniform(random, 0, 1) < 0.5 ? -1 : 1;
  return vertex;
}

/// Moves a particle's origin along its straight line of flight.
Particle displaced(Particle particle, double radius, Acceptance const& aim) {
  particle.primary = false;
  particle.vx += radius * std::cos(particle.phi);
  particle.vy += radius * std::sin(particle.phi);
  particle.vz =
      std::clamp(particle.vz + radius * std::sinh(particle.eta),
                 std::lerp(aim.z[0], aim.z[1], 0.01), std::lerp(aim.z[0], aim.z[1], 0.99));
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
  auto const parent = static_cast<int>(particles.size()) + 1;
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
                         .primary = false,
                         .collision = mother.collision,
                         .parent = parent,
                         .parent_pdg = kind.daughters[0] == kind.daughters[1]
                                           ? kind.pdg
                                           : kind.pdg * mother.charge});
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
  Acceptance const aim = acceptance_of(detector, conditions);
  BeamSpot const beam = beam_of(detector, conditions);
  std::vector<Particle> particles;
  for (int collision = 0; collision < collisions.per_event; ++collision) {
    Particle vertex{.vx = beam.x, .vy = beam.y, .vz = beam.z + normal(random, beam.sigma_z)};
    vertex.vx += beam.slope_x * (vertex.vz - beam.z);
    vertex.vy += beam.slope_y * (vertex.vz - beam.z);
    vertex.collision = collision;
    if (conditions.readout == Readout::continuous) {
      vertex.t0 = uniform(random, 0, collisions.per_event * collisions.spacing);
    }
    int const primaries = poisson(random, (aim.eta[1] - aim.eta[0]) * collisions.dn_deta);
    for (int i = 0; i < primaries; ++i) {
      particles.push_back(hadron(vertex, aim, random));
    }
    for (int i = poisson(random, secondaries_per_primary * primaries); i > 0; --i) {
      double const radius = uniform(random, 0.03 * aim.inner, (aim.inner + aim.outer) / 2);
      Particle daughter = displaced(hadron(vertex, aim, random), radius, aim);
      daughter.pt = std::max(0.02, 0.6 * daughter.pt);
      daughter.phi += normal(random, 0.3);
      daughter.eta += normal(random, 0.2);
      particles.push_back(daughter);
    }
    for (int i = poisson(random, in_gas ? electrons_per_primary * primaries : 0); i > 0; --i) {
      double const radius = uniform(random, aim.inner, aim.outer);
      Particle electron = displaced(hadron(vertex, aim, random), radius, aim);
      electron.species = 11;
      electron.pt = uniform(random, 0.008, 0.05);
      electron.phi = uniform(random, -std::numbers::pi, std::numbers::pi);
      electron.vz *= 0.4;
      particles.push_back(electron);
    }
    for (Neutral const& kind : neutrals) {
      for (int i = poisson(random,
                           in_gas && !collisions.with_neutrals ? 0 : kind.per_primary * primaries);
           i > 0; --i) {
        Particle mother = hadron(vertex, aim, random);
        mother.pt *= 1 + kind.mass;  // Heavier particles have harder spectra.
        add_daughters(mother, kind, random, particles);
      }
    }
  }
  return particles;
}

}  // namespace sagitta
