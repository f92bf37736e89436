#include "sagitta/core/detector.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/geometry/chamber.hpp"
#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {

bool TpcGeometry::takes_clusters() const {
  return drift_per_bin > 0 && std::ranges::all_of(rows, [](PadRow const& row) {
           return row.pads > 0 && row.pad_width > 0;
         });
}

std::vector<int> TpcGeometry::first_pads() const {
  std::vector<int> first{0};
  for (PadRow const& row : rows) {
    first.push_back(first.back() + row.pads);
  }
  return first;
}

bool TpcGeometry::is_dead(int sector, int row) const {
  return std::ranges::any_of(dead, [&](DeadRegion const& region) {
    return sector >= region.sectors[0] && sector <= region.sectors[1] && row >= region.rows[0] &&
           row <= region.rows[1];
  });
}

namespace {

constexpr double max_length = 1e4;
constexpr double max_shift = 10;
constexpr char const* in_micrometres = " cm; is that in micrometres (µm), not in cm?";

void check_layers(std::vector<Layer> const& layers, char const* list) {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    Layer const& layer = layers[i];
    auto const key = [&](char const* name) { return text(list, "[", i, "].", name); };
    if (layer.is_barrel) {
      check_range(key("radius"), layer.position, 0.1, max_length);
      check_range(key("half_length"), (layer.high - layer.low) / 2, 0.01, max_length);
    } else {
      check_range(key("z"), layer.position, -max_length, max_length);
      check_range(key("inner_radius"), layer.low, 0, max_length);
      check_range(key("outer_radius"), layer.high, layer.low + 0.01, max_length);
    }
    check_range(key("depth"), layer.depth, 0, 100);
    if (Sensor const sensor = Sensor::of(layer);
        sensor.is_too_coarse(layer.sigma_u, layer.sigma_v)) {
      throw ConfigError(text(key(sensor.is_too_coarse(0, layer.sigma_v) ? "sigma_v" : "sigma_u"),
                             " is too large for its layer: the errors are ", layer.sigma_u, " and ",
                             layer.sigma_v, in_micrometres));
    }
    check_range(key("sigma_u"), layer.sigma_u, 1e-5, 100);
    check_range(key("sigma_v"), layer.sigma_v, 1e-5, 100);
    check_range(key("thickness"), layer.thickness, 0, 10);
    check_range(key("mass_per_area"), layer.mass_per_area, 0, layer.thickness > 0 ? 1000 : 0);
    check_range(key("stereo_deg"), layer.stereo * 180 / std::numbers::pi, -180.001, 180.001);
    check_range(key("strip_length"), layer.strip_length, 0, max_length);
    for (float const shift : layer.shift) {
      check_range(key("shift"), shift, -max_shift, max_shift);
    }
  }
}

void check(SiliconGeometry const& silicon) {
  auto const count = static_cast<double>(silicon.layers.size());
  check_range("the number of layers", count, 3, 65534);
  check_layers(silicon.layers, "layers");
  for (auto const& pair : silicon.pairs) {
    for (int const layer : pair) {
      check_range("a layer in pairs", layer, 0, count - 1);
    }
  }
  for (DeadPart const& part : silicon.dead) {
    check_range("a layer in dead", part.layer, 0, count - 1);
    for (float const angle : part.phi_deg) {
      check_range("phi_deg in dead", angle, -360, 360);
    }
    check_range("along in dead", part.along[0], -max_length, max_length);
    check_range("the end of along in dead", part.along[1], part.along[0], max_length);
  }
}

/// No plane's middle may be in another. Their edges may overlap, so that a file can be rough.
void check_apart(TpcGeometry const& tpc) {
  ChamberTable const table(tpc);
  Chamber const chamber = table.view();
  for (int plane = 0; plane < tpc.sectors; ++plane) {
    auto const [x, y] = chamber.place(plane, chamber.rows[chamber.row_count / 2], 0, 0).global();
    for (int other = 0; other < plane; ++other) {
      if (chamber.distance_to(other, x, y) < 0) {
        throw ConfigError(text("planes[", plane, "] lies on planes[", other, "]"));
      }
    }
  }
}

void check_rectangles(TpcGeometry const& tpc) {
  auto const count = static_cast<double>(tpc.planes.size());
  check_range("the number of planes", count, 1, 255);
  check_range("sectors, which counts the planes,", tpc.sectors, count, count);
  if (tpc.row_shape != RowShape::straight) {
    throw ConfigError("row_shape must be 'straight' in rectangular planes");
  }
  for (std::size_t i = 0; i < tpc.planes.size(); ++i) {
    check_range(text("planes[", i, "].x"), tpc.planes[i].x, -max_length, max_length);
    check_range(text("planes[", i, "].y"), tpc.planes[i].y, -max_length, max_length);
    check_range(text("planes[", i, "].angle_deg"), tpc.planes[i].angle_deg, -360, 360);
  }
  for (std::size_t i = 0; i < tpc.rows.size(); ++i) {
    if (!(tpc.live_half_width(tpc.rows[i]) > 0)) {
      throw ConfigError(
          text("row ", i, " of a rectangular plane needs width, or pads and pad_width"));
    }
  }
  check_apart(tpc);
}

void check_shifts(TpcGeometry const& tpc) {
  constexpr double max_turn_deg = 2;  // A turn is applied to first order.
  for (std::size_t i = 0; i < tpc.sector_shifts.size(); ++i) {
    SectorShift const& one = tpc.sector_shifts[i];
    auto const key = [i](char const* name) { return text("sector_shifts[", i, "].", name); };
    check_range(key("sector"), one.sector, 0, tpc.plane_count() - 1);
    check_range(key("turn_deg"), one.turn_deg, -max_turn_deg, max_turn_deg);
    for (float const shift : one.shift) {
      check_range(key("shift"), shift, -max_shift, max_shift);
    }
    if (&*std::ranges::find(tpc.sector_shifts, one.sector, &SectorShift::sector) != &one) {
      throw ConfigError(text(key("sector"), " names sector ", one.sector, " a second time"));
    }
  }
}

void check(TpcGeometry const& tpc) {
  bool const has_sectors = tpc.planes.empty();
  if (has_sectors) {
    check_range("sectors", tpc.sectors, 4, 255);
  }
  double const cathode_room = tpc.sides == DriftSides::both ? 0 : max_length;
  check_range("cathode_z", tpc.cathode_z, -cathode_room, cathode_room);
  check_range("first_sector_deg", tpc.first_sector_deg, -360, 360);
  check_range("half_length", tpc.half_length, 1, max_length);
  check_range("drift_per_bin", tpc.drift_per_bin, 0, tpc.half_length);
  check_range("dead_edge", tpc.dead_edge, 0, max_length);
  check_range("the number of rows", static_cast<double>(tpc.rows.size()), 8, 4096);
  float below = -INFINITY;
  for (std::size_t i = 0; i < tpc.rows.size(); ++i) {
    PadRow const& row = tpc.rows[i];
    check_range(text("the position of row ", i), row.x, has_sectors ? 0.1 : -max_length,
                max_length);
    check_range(text("the height of row ", i), row.height, 0.01, max_length);
    check_range(text("the number of pads of row ", i), row.pads, 0, 65535);
    check_range(text("the pad width of row ", i), row.pad_width, 0, max_length);
    check_range(text("the width of row ", i), row.width, 0, max_length);
    if (has_sectors && row.width != 0) {
      throw ConfigError(
          text("row ", i, " has a width, which only those of rectangular planes may"));
    }
    if (row.x <= below) {
      throw ConfigError(text("row ", i, " is at ", row.x, " cm, but must lie beyond row ", i - 1,
                             " at ", below, " cm"));
    }
    below = row.x;
  }
  if (!has_sectors) {
    check_rectangles(tpc);
  }
  for (std::size_t i = 0; i < tpc.dead.size(); ++i) {
    auto const check_ends = [i](char const* name, std::array<int, 2> ends, double count) {
      check_range(text("dead[", i, "].", name), ends[0], 0, count - 1);
      check_range(text("dead[", i, "].", name), ends[1], ends[0], count - 1);
    };
    check_ends("sectors", tpc.dead[i].sectors, tpc.plane_count());
    check_ends("rows", tpc.dead[i].rows, static_cast<double>(tpc.rows.size()));
  }
  for (auto const& [key, floor] : {std::pair("resolution.floor_y", tpc.resolution.floor_y),
                                   std::pair("resolution.floor_z", tpc.resolution.floor_z)}) {
    constexpr double largest = 10;
    if (floor > largest) {
      throw ConfigError(text(key, " is ", floor, in_micrometres));
    }
    check_range(key, floor, 1e-3, largest);
  }
  check_range("resolution.diffusion_y", tpc.resolution.diffusion_y, 0, 1);
  check_range("resolution.diffusion_z", tpc.resolution.diffusion_z, 0, 1);
  check_range("resolution.electrons_per_cm", tpc.resolution.electrons_per_cm, 0.1, 1e6);
  check_range("resolution.response_y", tpc.resolution.response_y, 1e-3, 10);
  check_range("resolution.response_z", tpc.resolution.response_z, 1e-3, 10);
  check_range("resolution.alignment", tpc.resolution.alignment, 0, 10);
  check_range("gas.radiation_length", tpc.gas.radiation_length, 10, 1e30);
  check_range("gas.mip_loss", tpc.gas.mip_loss, 0, 1e-3);
  check_range("mip_dedx", tpc.mip_dedx, 0, 1e20);
  check_shifts(tpc);
}

/// Layers that tracks are extended through must be barrels in order, between `inside` and
/// `outside`.
void check_stations(std::vector<Layer> const& layers, char const* list, double inside,
                    double outside) {
  check_range(text("the number of ", list), static_cast<double>(layers.size()), 0, max_stations);
  check_layers(layers, list);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].stereo != 0) {
      throw ConfigError(text(
          list, "[", i, "] has a stereo angle, which only a silicon detector without a TPC may"));
    }
    if (!layers[i].is_barrel) {
      throw ConfigError(text(list, "[", i, "] must have a radius"));
    }
    check_range(text(list, "[", i, "].radius"), layers[i].position, inside + 0.01, outside - 0.01);
    inside = layers[i].position;
  }
}

void check(Material const& material, std::size_t index, Detector const& detector) {
  auto const key = [index](char const* name) { return text("material[", index, "].", name); };
  check_range(key(material.is_cylinder ? "radius" : "z"), material.position,
              material.is_cylinder ? 0.01 : -max_length, max_length);
  check_range(key(material.is_cylinder ? "half_length" : "outer_radius - inner_radius"),
              material.high - material.low, 0.01, 2 * max_length);
  check_range(key("thickness"), material.thickness, 0, 100);
  check_range(key("radiation_length"), material.radiation_length, 0.1, 1e30);
  check_range(key("density"), material.density, 0, 25);
  if (detector.kind == DetectorKind::tpc) {
    TpcGeometry const& tpc = detector.tpc;
    auto const overlaps = [&](bool is_position, float low, float high) {
      return is_position ? material.position > low && material.position < high
                         : material.high > low && material.low < high;
    };
    if (overlaps(material.is_cylinder, tpc.rows.front().x, tpc.rows.back().x) &&
        overlaps(!material.is_cylinder, tpc.z_range()[0], tpc.z_range()[1])) {
      throw ConfigError(
          text("material[", index, "] lies among the TPC's rows, where only its gas counts"));
    }
  }
}

}  // namespace

Material Layer::material() const {
  // From the Review of Particle Physics.
  constexpr float silicon_length = 9.37F;   // cm
  constexpr float silicon_density = 2.33F;  // g / cm³
  float const cm = thickness * silicon_length;
  float const density = mass_per_area > 0 && cm > 0 ? mass_per_area / cm : silicon_density;
  return {is_barrel, position, low, high, cm, silicon_length, density};
}

std::vector<Material> Detector::all_material() const {
  std::vector<Material> all = material;
  for (auto const* layers : {&silicon.layers, &its.layers, &trd.layers}) {
    for (Layer const& layer : *layers) {
      if (layer.is_barrel && layer.thickness > 0) {
        all.push_back(layer.material());
      }
    }
  }
  return all;
}

Extent Detector::extent() const {
  Extent all;
  auto const add = [&all](double radius, float low, float high) {
    all = {std::max(all.radius, static_cast<float>(radius)), std::min(all.low_z, low),
           std::max(all.high_z, high)};
  };
  if (kind == DetectorKind::tpc) {
    ChamberTable const table(tpc);
    Chamber const chamber = table.view();
    add(chamber.has_sectors() ? chamber.size : 0, chamber.low_z, chamber.high_z);
    for (int plane = 0; plane < std::ssize(tpc.planes); ++plane) {
      for (auto const& [x, y] : corners_of(chamber, plane)) {
        add(std::sqrt(square(x) + square(y)), 0, 0);
      }
    }
  }
  for (Layer const& layer : trd.layers) {
    add(layer.position / std::cos(std::numbers::pi / trd.sectors), layer.low, layer.high);
  }
  for (Layer const& layer : silicon.layers) {
    layer.is_barrel ? add(layer.position, layer.low, layer.high)
                    : add(layer.high, layer.position, layer.position);
  }
  return all;
}

void Detector::validate() const {
  check_range("beam_sigma_z", beam_sigma_z, 0, 1000);
  for (auto const& [key, place] :
       {std::pair("beam.x", beam.x), {"beam.y", beam.y}, {"beam.z", beam.z}}) {
    check_range(key, place, -max_length, max_length);
  }
  check_range("beam.slope_x", beam.slope_x, -0.1, 0.1);
  check_range("beam.slope_y", beam.slope_y, -0.1, 0.1);
  check_range("material_scale", material_scale, 0.01, 100);
  kind == DetectorKind::tpc ? check(tpc) : check(silicon);
  if (kind == DetectorKind::tpc && !tpc.planes.empty() &&
      !(material.empty() && its.layers.empty() && trd.layers.empty())) {
    throw ConfigError(
        text(!material.empty()     ? "material"
             : !its.layers.empty() ? "its"
                                   : "trd",
             " needs a TPC with sectors around the axis, not with rectangular planes"));
  }
  for (std::size_t i = 0; i < material.size(); ++i) {
    check(material[i], i, *this);
  }
  if (kind == DetectorKind::tpc) {
    check_stations(its.layers, "its.layers", 0, tpc.rows.front().x);
    check_stations(trd.layers, "trd.layers", tpc.rows.back().x, max_length);
    check_range("its.time_error", its.time_error, 1e-3, 1e4);
    check_range("trd.time_error", trd.time_error, 1e-3, 1e4);
    check_range("trd.sectors", trd.sectors, 4, 255);
    check_range("trd.first_sector_deg", trd.first_sector_deg, -360, 360);
    check_range("trd.sigma_slope", trd.sigma_slope, 1e-5, 100);
  } else if (!its.layers.empty() || !trd.layers.empty()) {
    throw ConfigError("its and trd belong to a TPC");
  }
}

void Conditions::validate() const {
  check_range("bz", bz, -20, 20);
  check_range("beam_x", beam_x, -max_length, max_length);
  check_range("beam_y", beam_y, -max_length, max_length);
  check_range("beam_z", beam_z, -max_length, max_length);
  check_range("beam_slope_x", beam_slope_x, -0.1, 0.1);
  check_range("beam_slope_y", beam_slope_y, -0.1, 0.1);
  check_range("beam_sigma_z", beam_sigma_z.value_or(0), 0, 1000);
}

}  // namespace sagitta
