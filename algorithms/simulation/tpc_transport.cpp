#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "parts.hpp"
#include "sagitta/core/detail/units.hpp"

namespace sagitta {
namespace {

/// A point or a direction in the transverse plane.
using Plane = std::complex<double>;

/// A looper is given up after this many times the outer radius.
constexpr double max_path = 6;
constexpr double least_kinetic_energy = 0.002;

/// The Bethe formula with a Fermi plateau, over its minimum.
double relative_loss(double beta_gamma) {
  auto const bethe = [](double bg) {
    double const beta2 = bg * bg / (1 + bg * bg);
    return (8.9 + 2 * std::log(std::min(bg, 50.0)) - beta2) / beta2;
  };
  constexpr double at_minimum = 3.5;
  return bethe(std::max(beta_gamma, 0.05)) / bethe(at_minimum);
}

struct Flight {
  Plane place;
  double z;
  double phi;
  double tgl;
  double pt;
};

/// Returns false if the particle has stopped.
bool cross_gas(Flight& flight, double step, double mass, Gas const& gas, Random& random) {
  std::normal_distribution normal;
  double const secant = std::hypot(1.0, flight.tgl);
  double const p = flight.pt * secant;
  double const energy = std::hypot(p, mass);
  double const path = step * secant;
  double const angle = highland * energy / (p * p) * std::sqrt(path / gas.radiation_length);
  flight.phi += angle * secant * normal(random);
  flight.tgl += angle * secant * secant * normal(random);
  double const kinetic = energy - mass - gas.mip_loss * relative_loss(p / mass) * path;
  flight.pt = std::sqrt(std::abs(kinetic * (kinetic + 2 * mass))) / std::hypot(1.0, flight.tgl);
  return kinetic > least_kinetic_energy && flight.pt > least_kinetic_energy;
}

void add_crossings(TpcGeometry const& geometry, Flight const& from, Plane to, double rise,
                   double mass, std::vector<Crossing>& crossings) {
  double const turns = (std::arg(to) - geometry.sector_azimuth(0)) / (2 * std::numbers::pi);
  int const sector =
      static_cast<int>(std::lround((turns + 2) * geometry.sectors)) % geometry.sectors;
  Plane const frame = std::polar(1.0, -geometry.sector_azimuth(sector));
  Plane const start = from.place * frame;
  Plane const move = to * frame - start;
  auto const beyond = [&](double x) {
    return std::ranges::upper_bound(geometry.rows, x, {}, &PadRow::x) - geometry.rows.begin();
  };
  auto const before = beyond(start.real());
  auto const after = beyond((to * frame).real());
  if (before != after) {
    auto const row = std::min(before, after);
    double const dx = geometry.rows[row].x - start.real();
    double const slope_y = move.imag() / move.real();
    double const slope_z = rise / move.real();
    crossings.push_back({sector, static_cast<int>(row), start.imag() + slope_y * dx,
                         from.z + slope_z * dx, slope_y, slope_z,
                         relative_loss(from.pt * std::hypot(1.0, from.tgl) / mass)});
  }
}

}  // namespace

std::vector<Crossing> cross_rows(TpcGeometry const& geometry, double bz, Particle const& particle,
                                 Random& random) {
  // A step is shorter than the rows' spacing, so it crosses one at most.
  double step = 1;
  for (std::size_t row = 1; row < geometry.rows.size(); ++row) {
    step = std::min(step, 0.9 * (geometry.rows[row].x - geometry.rows[row - 1].x));
  }
  double const gas_radius = 0.95 * geometry.rows.front().x;
  double const wall = 1.02 * geometry.rows.back().x / std::cos(std::numbers::pi / geometry.sectors);
  double const mass = mass_of(particle.species);

  std::vector<Crossing> crossings;
  Flight flight{
      {particle.vx, particle.vy}, particle.vz, particle.phi, std::sinh(particle.eta), particle.pt};
  for (int left = static_cast<int>(max_path * wall / step); left > 0; --left) {
    double const half_turn = -0.5 * particle.charge * curvature_per_tesla * bz / flight.pt * step;
    double const chord = half_turn != 0 ? step * std::sin(half_turn) / half_turn : step;
    Plane const next = flight.place + chord * std::polar(1.0, flight.phi + half_turn);
    bool const in_gas = std::abs(next) > gas_radius;
    if (in_gas) {
      add_crossings(geometry, flight, next, step * flight.tgl, mass, crossings);
    }
    flight.place = next;
    flight.z += step * flight.tgl;
    flight.phi += 2 * half_turn;
    if (std::abs(next) > wall || std::abs(flight.z) > geometry.half_length ||
        (in_gas && !cross_gas(flight, step, mass, geometry.gas, random))) {
      break;
    }
  }
  return crossings;
}

}  // namespace sagitta
