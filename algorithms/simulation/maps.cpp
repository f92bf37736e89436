// Fields and calibrations that are not ideal, for detectors whose own are not at hand.
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

double node(Axis const& axis, int i) {
  return std::lerp<double>(axis.first, axis.last, static_cast<double>(i) / (axis.nodes - 1));
}

}  // namespace

FieldMap solenoid_field(Detector const& detector, double bz, double variation) {
  Extent const extent = detector.extent();
  double const length = detector.kind == DetectorKind::tpc
                            ? std::max(extent.high_z, -extent.low_z)
                            : std::max({extent.high_z, -extent.low_z, extent.radius});
  double const fall = bz * variation / (length * length);
  FieldMap map{.r = {.first = 0, .last = extent.radius, .nodes = 25},
               .z = {.first = extent.low_z, .last = extent.high_z, .nodes = 49}};
  for (int i = 0; i < map.r.nodes; ++i) {
    for (int j = 0; j < map.z.nodes; ++j) {
      double const r = node(map.r, i);
      double const z = node(map.z, j);
      map.br.push_back(static_cast<float>(fall * r * z));
      map.bz.push_back(static_cast<float>(bz - fall * (z * z - r * r / 2)));
    }
  }
  return map;
}

DistortionMap space_charge(TpcGeometry const& geometry, double largest) {
  ChamberTable const table(geometry);
  Chamber const chamber = table.view();
  DistortionMap map{.pad_nodes = 5, .drift = {.first = 0, .last = chamber.half_length, .nodes = 7}};
  double const inner = chamber.rows.front().x;
  double const depth = chamber.rows.back().x - inner;
  for (int sector = 0; sector < chamber.plane_count; ++sector) {
    double const side = chamber.planes[sector].side;
    for (PlaneRow const& row : chamber.rows) {
      float const reach = row.pad_centre * row.pad_width;
      for (int i = 0; i < map.pad_nodes * map.drift.nodes; ++i) {
        Plane const place(row.x, side * node({-reach, reach, map.pad_nodes}, i / map.drift.nodes));
        double const drift = node(map.drift, i % map.drift.nodes) / chamber.half_length;
        // The pull is radial, which is across the rows unless they are a wedge's.
        bool const is_wedge = chamber.shape == PlaneShape::wedge;
        double const outwards = ((is_wedge ? std::abs(place) : row.x) - inner) / depth;
        double const azimuth = std::arg(place_on_row(chamber, sector, row, place.imag()));
        // The ions pull the electrons towards the middle rows, and the magnetic field turns the
        // pull.
        double const pull = largest * drift * (0.5 + 0.5 * drift) *
                            (0.95 + 0.05 * std::cos(azimuth)) *
                            (1.3 * std::pow(1 - outwards, 2) - 0.3);
        Plane const shift = -pull * std::polar(1.0, (is_wedge ? std::arg(place) : 0) + 0.33);
        map.dx.push_back(static_cast<float>(shift.real()));
        map.dy.push_back(static_cast<float>(shift.imag()));
        map.dz.push_back(static_cast<float>(
            0.15 * largest * side * std::sin(std::numbers::pi * drift) * (1 - 0.5 * outwards)));
      }
    }
  }
  return map;
}

std::vector<float> random_gains(TpcGeometry const& geometry, double spread, Random& random) {
  std::vector<float> gains(static_cast<std::size_t>(geometry.plane_count()) *
                           geometry.first_pads().back());
  std::normal_distribution normal;
  for (float& gain : gains) {
    gain = static_cast<float>(std::exp(spread * std::clamp(normal(random), -4.0, 4.0)));
  }
  return gains;
}

}  // namespace sagitta
