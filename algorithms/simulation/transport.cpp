// Particles through a whole detector, in short steps that end on each wall.
#include <algorithm>
#include <cmath>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// A looper is given up after this many times the outer radius.
constexpr double max_path = 6;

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
  if (geometry.has_chamber && chamber_.has_sectors()) {
    gas_begins_ = 0.95 * chamber_.inner_radius;
    gas_ends_ = 1.02 * chamber_.size;
  } else if (geometry.has_chamber) {
    box_ = bounds_of(chamber_);
  }
}

bool Transport::is_in_gas(Plane place) const {
  double const r = std::abs(place);
  return (r > gas_begins_ && r <= gas_ends_) ||
         (place.real() > box_.low_x && place.real() < box_.high_x && place.imag() > box_.low_y &&
          place.imag() < box_.high_y);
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
  double const outside = std::max({gas_ends_, 1.001 * extent.radius,
                                   is_tpc ? 1.001 * std::hypot(particle.vx, particle.vy) : 0});

  Path path;
  Flight flight = flight_of(particle);
  for (int left = static_cast<int>(max_path * outside / step_); left > 0; --left) {
    auto const [to, arc, wall] = step_from(flight);
    double const r = std::abs(to.place);
    if (is_in_gas(flight.place) || is_in_gas(to.place)) {
      add_row_crossing(chamber_, flight, to, arc, path.rows);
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
    if (is_in_gas(to.place) && (to.z < chamber_.low_z || to.z > chamber_.high_z ||
                                !cross_gas(flight, arc, geometry_.gas, random))) {
      break;
    }
  }
  return path;
}

}  // namespace sagitta
