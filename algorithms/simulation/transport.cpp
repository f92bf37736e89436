// Particles through a whole detector, in short steps that end on each wall.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// A looper is given up after this many times the outer radius.
constexpr double max_path = 6;

void add_row(Chamber const& chamber, Flight const& from, Flight const& to, double arc,
             std::vector<Crossing>& crossings) {
  int const sector = chamber.ring.sector_at(std::arg(to.place));
  Plane const frame = std::polar(1.0, -chamber.ring.azimuth(sector));
  Plane const start = from.place * frame;
  Plane const move = to.place * frame - start;
  auto const beyond = [&](double x) {
    return std::ranges::upper_bound(chamber.rows, x, {}, &PlaneRow::x) - chamber.rows.begin();
  };
  auto const before = beyond(start.real());
  auto const after = beyond((to.place * frame).real());
  if (before != after) {
    auto const row = std::min(before, after);
    double const dx = chamber.rows[row].x - start.real();
    double const slope_y = move.imag() / move.real();
    double const slope_z = (to.z - from.z) / move.real();
    crossings.push_back({sector, static_cast<int>(row), start.imag() + slope_y * dx,
                         from.z + slope_z * dx, slope_y, slope_z, from.ionisation(),
                         std::copysign(1.0, move.real()) * (to.phi - from.phi) / arc});
  }
}

/// Whether a particle on a surface is between its edges.
bool is_within(Surface const& surface, Flight const& at) {
  double const along = surface.is_cylinder() ? at.z : std::abs(at.place);
  return along > surface.low && along < surface.high;
}

}  // namespace

Transport::Transport(Geometry const& geometry, Conditions const& conditions)
    : geometry_(geometry), chamber_(geometry.chamber.view()), conditions_(conditions) {
  for (Surface const& surface : geometry.passive) {
    walls_.push_back({surface});
  }
  geometry.for_each_sensor([this](Sensor const& sensor, Source const* source, int layer) {
    walls_.push_back({sensor, source, layer});
  });
  // A step is shorter than the rows' spacing, so it crosses one at most.
  auto const& rows = chamber_.rows;
  for (std::size_t row = 1; row < rows.size(); ++row) {
    step_ = std::min(step_, 0.9 * (rows[row].x - rows[row - 1].x));
  }
}

double Transport::height_over(Wall const& wall, Flight const& at) const {
  double place = at.z;
  if (wall.surface.is_cylinder()) {
    place = std::sqrt(std::norm(at.place));
  }
  // Well inside flat sectors, the radius tells the side as well as the distance from the plane.
  if (Ring const& ring = wall.surface.ring;
      !ring.is_round() && place > wall.surface.position - 2 * step_) {
    place *= std::cos(std::arg(at.place) - ring.azimuth(ring.sector_at(std::arg(at.place))));
  }
  return place - wall.surface.position;
}

Transport::Step Transport::step_from(Flight const& from) const {
  Step step{advance(from, step_, conditions_), step_, nullptr};
  for (Wall const& wall : walls_) {
    double const before = height_over(wall, from);
    bool const is_beside = step.wall != nullptr && step.wall->surface.shape == wall.surface.shape &&
                           step.wall->surface.position == wall.surface.position;
    if (std::abs(before) < 1e-5 || (before * height_over(wall, step.to) > 0 && !is_beside)) {
      continue;
    }
    Step shorter{step.to, step.arc, &wall};
    for (int secant = 0; secant < 4; ++secant) {
      shorter.arc =
          std::clamp(shorter.arc * before / (before - height_over(wall, shorter.to)), 1e-6, step_);
      shorter.to = advance(from, shorter.arc, conditions_);
    }
    // A wall that is passed beyond its edge must not hide one in the same place, as a ring may.
    if (step.wall == nullptr || is_within(wall.surface, shorter.to)) {
      step = shorter;
    }
  }
  return step;
}

void Transport::add_crossing(Wall const& wall, Flight const& at, Path& path) {
  if (wall.layer != no_layer && at.outwards() > 0) {
    (wall.source != nullptr ? path.matched[*wall.source] : path.silicon)
        .push_back({wall.layer, at});
  }
}

Path Transport::operator()(Particle const& particle, Random& random) const {
  Extent const& extent = geometry_.extent;
  bool const is_tpc = geometry_.has_chamber;
  double const gas_begins = is_tpc ? 0.95 * chamber_.rows.front().x : 0;
  double const gas_ends =
      is_tpc ? 1.02 * chamber_.rows.back().x / std::cos(std::numbers::pi / chamber_.ring.sectors)
             : 0;
  double const outside = std::max(gas_ends, 1.001 * extent.radius);

  Path path;
  Flight flight = flight_of(particle);
  for (int left = static_cast<int>(max_path * outside / step_); left > 0; --left) {
    auto const [to, arc, wall] = step_from(flight);
    double const r = std::abs(to.place);
    if (r > gas_begins && std::abs(flight.place) <= gas_ends && is_tpc) {
      add_row(chamber_, flight, to, arc, path.rows);
    }
    flight = to;
    if (wall != nullptr && is_within(wall->surface, to)) {
      add_crossing(*wall, to, path);
      if (!cross_wall(flight, wall->surface, random)) {
        break;
      }
    }
    bool const has_left = r > outside || to.z < extent.low_z || to.z > extent.high_z;
    if (has_left || (!is_tpc && to.outwards() < 0)) {
      break;
    }
    bool const in_gas = r > gas_begins && r <= gas_ends;
    if (in_gas &&
        (std::abs(to.z) > chamber_.half_length || !cross_gas(flight, arc, geometry_.gas, random))) {
      break;
    }
  }
  return path;
}

}  // namespace sagitta
