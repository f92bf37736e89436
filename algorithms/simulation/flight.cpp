#include "algorithms/simulation/flight.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "algorithms/simulation/parts.hpp"
#include "core/track/units.hpp"

namespace sagitta {
namespace {

constexpr double least_kinetic_energy = 0.002;

/// x, y, z, φ and tan λ, or their derivatives by the transverse path.
using Course = std::array<double, 5>;

/// The components across the axis, and that along it.
std::pair<Plane, double> field_at(FieldMap const& map, Plane place, double z) {
  auto const [i, u] =
      map.is_spatial() ? cell_of(map.x, place.real()) : cell_of(map.r, std::abs(place));
  auto const [k, w] = cell_of(map.z, z);
  auto const component = [&, i = i, k = k, u = u, w = w](std::vector<float> const& b) {
    auto const along_z = [&](int column) {
      return std::lerp<double>(b[column * map.z.nodes + k], b[column * map.z.nodes + k + 1], w);
    };
    auto const along_y = [&](int slab) {
      if (!map.is_spatial()) {
        return along_z(slab);
      }
      auto const [j, v] = cell_of(map.y, place.imag());
      return std::lerp(along_z(slab * map.y.nodes + j), along_z(slab * map.y.nodes + j + 1), v);
    };
    return std::lerp(along_y(i), along_y(i + 1), u);
  };
  return {map.is_spatial() ? Plane(component(map.bx), component(map.by))
                           : component(map.br) * std::polar(1.0, std::arg(place)),
          component(map.bz)};
}

/// The Lorentz force. `per_tesla` is the curvature of the whole momentum.
Course derivative(Course const& at, double per_tesla, FieldMap const& map) {
  auto const [x, y, z, phi, tgl] = at;
  auto const [transverse, along_z] = field_at(map, {x, y}, z);
  Plane const across = transverse * std::polar(1.0, -phi);
  double const secant = std::hypot(1.0, tgl);
  return {std::cos(phi), std::sin(phi), tgl, per_tesla * secant * (tgl * across.real() - along_z),
          per_tesla * std::pow(secant, 3) * across.imag()};
}

Flight through_map(Flight flight, double arc, FieldMap const& map) {
  double const p = flight.pt * std::hypot(1.0, flight.tgl);
  Course const start{flight.place.real(), flight.place.imag(), flight.z, flight.phi, flight.tgl};
  Course end = start;
  Course at = start;
  for (auto const& [weight, ahead] : {std::pair(1, 0.5), {2, 0.5}, {2, 1.0}, {1, 0.0}}) {
    Course const slope = derivative(at, flight.charge * double{curvature_per_tesla} / p, map);
    for (std::size_t k = 0; k < at.size(); ++k) {
      end.at(k) += weight * arc / 6 * slope.at(k);
      at.at(k) = start.at(k) + ahead * arc * slope.at(k);
    }
  }
  return {{end[0], end[1]}, end[2],     end[3], end[4], p / std::hypot(1.0, end[4]),
          flight.charge,    flight.mass};
}

/// `lengths` are radiation lengths, and `loss` is that of a minimum-ionising particle.
bool interact(Flight& flight, double lengths, double loss, Random& random) {
  std::normal_distribution normal;
  double const secant = std::hypot(1.0, flight.tgl);
  double const p = flight.pt * secant;
  double const energy = std::hypot(p, flight.mass);
  double const angle = highland * energy / (p * p) * std::sqrt(lengths);
  double const kinetic = energy - flight.mass - loss * flight.ionisation();
  flight.phi += angle * secant * normal(random);
  flight.tgl += angle * secant * secant * normal(random);
  flight.pt =
      std::sqrt(std::abs(kinetic * (kinetic + 2 * flight.mass))) / std::hypot(1.0, flight.tgl);
  return kinetic > least_kinetic_energy && flight.pt > least_kinetic_energy;
}

}  // namespace

double Flight::ionisation() const {
  auto const bethe = [](double bg) {
    double const beta2 = bg * bg / (1 + bg * bg);
    return (8.9 + 2 * std::log(std::min(bg, 50.0)) - beta2) / beta2;
  };
  constexpr double at_minimum = 3.5;
  return bethe(std::max(pt * std::hypot(1.0, tgl) / mass, 0.05)) / bethe(at_minimum);
}

Flight flight_of(Particle const& p) {
  return {{p.vx, p.vy}, p.vz, p.phi, std::sinh(p.eta), p.pt, p.charge, mass_of(p.species)};
}

Flight advance(Flight const& from, double arc, Conditions const& conditions) {
  if (!conditions.field.empty()) {
    return through_map(from, arc, conditions.field);
  }
  double const half_turn = -0.5 * from.charge * curvature_per_tesla * conditions.bz / from.pt * arc;
  double const chord = half_turn != 0 ? arc * std::sin(half_turn) / half_turn : arc;
  Flight to = from;
  to.place += chord * std::polar(1.0, from.phi + half_turn);
  to.z += arc * from.tgl;
  to.phi += 2 * half_turn;
  return to;
}

bool cross_gas(Flight& flight, double arc, Gas const& gas, Random& random) {
  double const path = arc * std::hypot(1.0, flight.tgl);
  return interact(flight, path / gas.radiation_length, gas.mip_loss * path, random);
}

bool cross_wall(Flight& flight, Surface const& wall, Random& random) {
  double const path = wall.matter.thickness * std::hypot(1.0, flight.tgl) /
                      std::max(std::abs(wall.is_cylinder() ? flight.outwards() : flight.tgl), 0.05);
  double const lengths = path / wall.matter.radiation_length;
  // The logarithm of Highland's formula.
  double const correction = 1 + 0.038 * std::log(std::max(lengths, 1e-5));

  return interact(flight, lengths * correction * correction, wall.matter.loss * path, random);
}

}  // namespace sagitta
