// Particles through a whole detector, in short steps that end on each wall.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// A looper is given up after this many times the outer radius.
constexpr double max_path = 6;

int sector_of(Plane place, double first_azimuth, int sectors) {
  double const turns = (std::arg(place) - first_azimuth) / (2 * std::numbers::pi);
  return static_cast<int>(std::lround((turns + 2) * sectors)) % sectors;
}

void add_row(TpcGeometry const& geometry, Flight const& from, Flight const& to, double arc,
             std::vector<Crossing>& crossings) {
  int const sector = sector_of(to.place, geometry.sector_azimuth(0), geometry.sectors);
  Plane const frame = std::polar(1.0, -geometry.sector_azimuth(sector));
  Plane const start = from.place * frame;
  Plane const move = to.place * frame - start;
  auto const beyond = [&](double x) {
    return std::ranges::upper_bound(geometry.rows, x, {}, &PadRow::x) - geometry.rows.begin();
  };
  auto const before = beyond(start.real());
  auto const after = beyond((to.place * frame).real());
  if (before != after) {
    auto const row = std::min(before, after);
    double const dx = geometry.rows[row].x - start.real();
    double const slope_y = move.imag() / move.real();
    double const slope_z = (to.z - from.z) / move.real();
    crossings.push_back({sector, static_cast<int>(row), start.imag() + slope_y * dx,
                         from.z + slope_z * dx, slope_y, slope_z, from.ionisation(),
                         std::copysign(1.0, move.real()) * (to.phi - from.phi) / arc});
  }
}

/// Whether a particle on the surface of `material` is between its edges.
bool is_within(Material const& material, Flight const& at) {
  double const along = material.is_cylinder ? at.z : std::abs(at.place);
  return along > material.low && along < material.high;
}

}  // namespace

double trd_azimuth(TrdGeometry const& trd, Plane place) {
  double const first = trd.first_sector_deg * std::numbers::pi / 180;
  return first + 2 * std::numbers::pi * sector_of(place, first, trd.sectors) / trd.sectors;
}

Transport::Transport(Detector const& detector, Conditions const& conditions)
    : detector_(detector), conditions_(conditions), extent_(detector.extent()) {
  for (Material const& material : detector.material) {
    walls_.push_back({material, Station::none, 0});
  }
  for (auto const& [layers, station] : {std::pair(&detector.silicon.layers, Station::silicon),
                                        {&detector.its.layers, Station::silicon},
                                        {&detector.trd.layers, Station::trd}}) {
    for (std::size_t i = 0; i < layers->size(); ++i) {
      walls_.push_back({(*layers)[i].material(), station, static_cast<int>(i)});
    }
  }
  // A step is shorter than the rows' spacing, so it crosses one at most.
  auto const& rows = detector.tpc.rows;
  for (std::size_t row = 1; row < rows.size(); ++row) {
    step_ = std::min(step_, 0.9 * (rows[row].x - rows[row - 1].x));
  }
}

double Transport::height_over(Wall const& wall, Flight const& at) const {
  double place = at.z;
  if (wall.material.is_cylinder) {
    place = std::sqrt(std::norm(at.place));
  }
  // Well inside the TRD, the radius tells the side as well as the distance from the plane.
  if (wall.station == Station::trd && place > wall.material.position - 2 * step_) {
    place *= std::cos(std::arg(at.place) - trd_azimuth(detector_.trd, at.place));
  }
  return place - wall.material.position;
}

Transport::Step Transport::step_from(Flight const& from) const {
  Step step{advance(from, step_, conditions_), step_, nullptr};
  for (Wall const& wall : walls_) {
    double const before = height_over(wall, from);
    if (std::abs(before) < 1e-5 || before * height_over(wall, step.to) > 0) {
      continue;
    }
    for (int secant = 0; secant < 4; ++secant) {
      step.arc = std::clamp(step.arc * before / (before - height_over(wall, step.to)), 1e-6, step_);
      step.to = advance(from, step.arc, conditions_);
    }
    step.wall = &wall;
  }
  return step;
}

void Transport::add_crossing(Wall const& wall, Flight const& at, Path& path) {
  if (wall.station != Station::none && at.outwards() > 0) {
    (wall.station == Station::trd ? path.trd : path.silicon).push_back({wall.layer, at});
  }
}

Path Transport::operator()(Particle const& particle, Random& random) const {
  TpcGeometry const& tpc = detector_.tpc;
  bool const is_tpc = detector_.kind == DetectorKind::tpc;
  double const gas_begins = is_tpc ? 0.95 * tpc.rows.front().x : 0;
  double const gas_ends =
      is_tpc ? 1.02 * tpc.rows.back().x / std::cos(std::numbers::pi / tpc.sectors) : 0;
  double const outside = std::max(gas_ends, 1.001 * extent_.radius);

  Path path;
  Flight flight = flight_of(particle);
  for (int left = static_cast<int>(max_path * outside / step_); left > 0; --left) {
    auto const [to, arc, wall] = step_from(flight);
    double const r = std::abs(to.place);
    if (r > gas_begins && std::abs(flight.place) <= gas_ends && is_tpc) {
      add_row(tpc, flight, to, arc, path.rows);
    }
    flight = to;
    if (wall != nullptr && is_within(wall->material, to)) {
      add_crossing(*wall, to, path);
      if (!cross_wall(flight, wall->material, random)) {
        break;
      }
    }
    bool const has_left = r > outside || to.z < extent_.low_z || to.z > extent_.high_z;
    if (has_left || (!is_tpc && to.outwards() < 0)) {
      break;
    }
    bool const in_gas = r > gas_begins && r <= gas_ends;
    if (in_gas && (std::abs(to.z) > tpc.half_length || !cross_gas(flight, arc, tpc.gas, random))) {
      break;
    }
  }
  return path;
}

}  // namespace sagitta
