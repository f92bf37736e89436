// A distortion map in reverse: from where a particle was to where its cluster is read.
#include <array>
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// The spline of Catmull and Rom through `value_at(node)`, which goes on in a line at each end.
template <class ValueAt>
double spline(Axis const& axis, double place, ValueAt const& value_at) {
  auto const [cell, t] = cell_of(axis, place);
  double const a = value_at(cell);
  double const b = value_at(cell + 1);
  double const slope_a = cell > 0 ? (b - value_at(cell - 1)) / 2 : b - a;
  double const slope_b = cell + 2 < axis.nodes ? (value_at(cell + 2) - a) / 2 : b - a;
  return std::lerp(a, b, t) + t * (1 - t) * ((1 - t) * (slope_a - b + a) - t * (slope_b - b + a));
}

/// The track's y, z and slopes at a distance `dx` from its row's plane.
std::optional<Crossing> further(Crossing at, double dx) {
  double const before = std::atan(at.slope_y);
  double const sine = std::sin(before) + at.curvature * dx;
  if (std::abs(sine) > 0.99) {
    return {};
  }
  double const after = std::asin(sine);
  double const tgl = at.slope_z * std::cos(before);
  double const half_turn = (after - before) / 2;
  at.y += dx * std::tan(before + half_turn);
  at.z += tgl * dx / std::cos(before + half_turn) * (1 + half_turn * half_turn / 6);
  at.slope_y = std::tan(after);
  at.slope_z = tgl / std::cos(after);
  return at;
}

/// The same track on the plane of the same row in a neighbouring sector.
std::optional<Crossing> in_neighbour(Crossing at, int step, Chamber const& chamber) {
  if (!chamber.has_sectors()) {
    return {};
  }
  double const turn = 2 * std::numbers::pi * step / chamber.sectors;
  double const x = chamber.rows[at.row].x;
  at.sector = step > 0 ? chamber.planes[at.sector].left : chamber.planes[at.sector].right;
  if (chamber.has_arcs()) {
    at.y -= x * turn;
    return at;
  }
  Plane const place = Plane(x, at.y) * std::polar(1.0, -turn);
  double const heading = std::atan(at.slope_y);
  if (std::cos(heading - turn) < 0.2) {
    return {};
  }
  at.y = place.imag();
  at.slope_y = std::tan(heading - turn);
  at.slope_z *= std::cos(heading) / std::cos(heading - turn);
  return further(at, x - place.real());
}

/// Finds the place on the row that the map takes onto the track.
std::optional<Crossing> as_read(Crossing const& track, Chamber const& chamber,
                                DistortionMap const& map) {
  constexpr int iterations = 5;
  PlaneRow const& row = chamber.rows[track.row];
  int const plane = chamber.plane_at(track.sector, static_cast<float>(track.z));
  double const side = chamber.planes[plane].side;
  std::size_t const line = plane * chamber.rows.size() + track.row;
  float const reach = row.pad_centre * row.pad_width;
  std::optional<Crossing> seen = track;
  for (int i = 0; i < iterations && seen; ++i) {
    auto const shift = [&, y = seen->y, z = seen->z](std::vector<float> const& values) {
      return spline({-reach, reach, map.pad_nodes}, side * y, [&](int pad) {
        return spline(map.drift, chamber.planes[plane].height - side * z, [&](int drift) {
          return double{values[(line * map.pad_nodes + pad) * map.drift.nodes + drift]};
        });
      });
    };
    if ((seen = further(track, shift(map.dx)))) {
      seen->y -= shift(map.dy);
      seen->z -= shift(map.dz);
    }
  }
  return seen;
}

}  // namespace

std::vector<Crossing> distorted(Crossing const& crossing, Chamber const& chamber,
                                DistortionMap const& map) {
  constexpr double near_edge = 8;
  double const live = chamber.rows[crossing.row].live;
  std::vector<Crossing> all;
  for (auto const& track :
       {std::optional(crossing), std::abs(crossing.y) > live - near_edge
                                     ? in_neighbour(crossing, crossing.y > 0 ? 1 : -1, chamber)
                                     : std::nullopt}) {
    // A cluster that the distortion takes across the electrode's plane is left out.
    if (auto const seen = track ? as_read(*track, chamber, map) : std::nullopt;
        seen && (seen->z - chamber.cathode_z) * (track->z - chamber.cathode_z) > 0) {
      all.push_back(*seen);
    }
  }
  return all;
}

}  // namespace sagitta
