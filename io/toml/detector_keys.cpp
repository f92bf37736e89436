// The keys of a detector file.
#include "io/toml/detector_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/support/text.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

toml::array const& as_list(toml::node const& node, std::string_view what) {
  if (!node.is_array()) {
    throw ConfigError(fmt::format("line {}: {} must be a list", node.source().begin.line, what));
  }
  return *node.as_array();
}

/// A list of as many numbers as `values` has, which stay as they are without the key.
template <std::size_t Size>
void read_numbers(TomlReader& table, std::string_view key, std::string_view form,
                  std::array<float, Size>& values) {
  toml::node const* const node = table.find(key);
  if (node == nullptr) {
    return;
  }
  std::string const path = table.path_of(key);
  toml::array const& given = as_list(*node, path);
  if (given.size() != Size) {
    throw ConfigError(fmt::format("line {}: {} must be {}", node->source().begin.line, path, form));
  }
  for (std::size_t i = 0; i < Size; ++i) {
    values.at(i) = TomlReader::value_of<float>(given[i], path);
  }
}

/// One number for all rows of a run, or a list with one for each.
std::vector<int> read_pads(TomlReader& run, int count) {
  toml::node const* const node = run.find("pads");
  std::string const path = run.path_of("pads");
  std::vector<int> pads;
  if (node == nullptr || !node->is_array()) {
    pads.assign(count, node != nullptr ? TomlReader::value_of<int>(*node, path) : 0);
    return pads;
  }
  for (toml::node const& element : *node->as_array()) {
    pads.push_back(TomlReader::value_of<int>(element, path));
  }
  if (std::ssize(pads) != count) {
    throw ConfigError(fmt::format("{} has {} values for {} rows", path, pads.size(), count));
  }
  return pads;
}

std::vector<PadRow> read_rows(toml::node const& node) {
  std::vector<PadRow> rows;
  int index = 0;
  for (toml::node const& element : as_list(node, "rows")) {
    TomlReader run(element, fmt::format("rows[{}]", index++));
    auto const first = run.required<double>("first");
    auto const pitch = run.required<double>("pitch");
    int const count = run.required<int>("count");
    check_range(run.path_of("count"), count, 1, 4096);
    float const height = run.optional<float>("pad_height").value_or(static_cast<float>(pitch));
    float const pad_width = run.optional<float>("pad_width").value_or(0);
    float const width = run.optional<float>("width").value_or(0);
    std::vector<int> const pads = read_pads(run, count);
    run.finish();
    check_range(run.path_of("pitch"), pitch, 0.01, 1e4);
    check_range("the number of rows", static_cast<double>(rows.size()) + count, 0, 4096);
    for (int i = 0; i < count; ++i) {
      rows.push_back({static_cast<float>(first + pitch * i), height, pads[i], pad_width, width});
    }
  }
  return rows;
}

/// Throws if a key is there that another makes meaningless.
void refuse_beside(TomlReader& root, std::string_view key, std::string_view other) {
  if (root.find(key) != nullptr) {
    throw ConfigError(fmt::format("{} cannot stand beside {}", key, other));
  }
}

/// Sectors around the axis, or rectangles.
void read_planes(TomlReader& root, TpcGeometry& tpc) {
  if (auto const shape = root.optional<std::string>("row_shape"); shape == "arc") {
    tpc.row_shape = RowShape::arc;
  } else if (shape && shape != "straight") {
    throw ConfigError(fmt::format("row_shape is '{}', but must be 'straight' or 'arc'", *shape));
  }
  toml::node const* const list = root.find("planes");
  if (list == nullptr) {
    tpc.sectors = root.required<int>("sectors");
    tpc.first_sector_deg = root.required<float>("first_sector_deg");
    root.read("dead_edge", tpc.dead_edge);
    return;
  }
  for (char const* const key : {"sectors", "first_sector_deg", "dead_edge"}) {
    refuse_beside(root, key, "planes");
  }
  for (toml::node const& node : as_list(*list, "planes")) {
    TomlReader table(node, fmt::format("planes[{}]", tpc.planes.size()));
    tpc.planes.push_back({table.required<float>("x"), table.required<float>("y"),
                          table.optional<float>("angle_deg").value_or(0)});
    table.finish();
  }
  check_range("the number of planes", static_cast<double>(tpc.planes.size()), 1, 255);
  tpc.sectors = static_cast<int>(tpc.planes.size());
}

/// Two sides around z = 0, or one anywhere.
void read_drift(TomlReader& root, TpcGeometry& tpc) {
  if (root.find("pad_z") == nullptr && root.find("cathode_z") == nullptr) {
    tpc.half_length = root.required<float>("half_length");
    return;
  }
  refuse_beside(root, "half_length", "cathode_z and pad_z");
  tpc.cathode_z = root.required<float>("cathode_z");
  auto const pad_z = root.required<float>("pad_z");
  tpc.sides = pad_z > tpc.cathode_z ? DriftSides::positive : DriftSides::negative;
  tpc.half_length = std::abs(pad_z - tpc.cathode_z);
  check_range("the distance of pad_z from the cathode", tpc.half_length, 1, 1e4);
}

TpcGeometry read_tpc(TomlReader& root) {
  TpcGeometry tpc;
  read_planes(root, tpc);
  read_drift(root, tpc);
  tpc.rows = read_rows(root.require("rows"));
  root.read("drift_per_bin", tpc.drift_per_bin);
  if (toml::node const* const node = root.find("resolution")) {
    TomlReader table(*node, "resolution");
    table.read("floor_y", tpc.resolution.floor_y);
    table.read("floor_z", tpc.resolution.floor_z);
    table.read("diffusion_y", tpc.resolution.diffusion_y);
    table.read("diffusion_z", tpc.resolution.diffusion_z);
    table.read("response_y", tpc.resolution.response_y);
    table.read("response_z", tpc.resolution.response_z);
    table.read("alignment", tpc.resolution.alignment);
    table.read("electrons_per_cm", tpc.resolution.electrons_per_cm);
    table.finish();
  }
  if (toml::node const* const node = root.find("gas")) {
    TomlReader table(*node, "gas");
    table.read("radiation_length", tpc.gas.radiation_length);
    table.read("mip_loss", tpc.gas.mip_loss);
    table.finish();
  }
  return tpc;
}

/// The keys that a layer may have, and the file may have for all layers.
void read_sensors(TomlReader& table, Layer& layer) {
  table.read("depth", layer.depth);
  table.read("sigma_u", layer.sigma_u);
  if (auto const length = table.optional<float>("strip_length")) {
    layer.strip_length = *length;
    layer.sigma_v = *length > 0 ? *length / std::sqrt(12.F) : layer.sigma_v;
  }
  table.read("sigma_v", layer.sigma_v);
  table.read("thickness", layer.thickness);
  table.read("mass_per_area", layer.mass_per_area);
  if (auto const degrees = table.optional<double>("stereo_deg")) {
    layer.stereo = static_cast<float>(*degrees * std::numbers::pi / 180);
  }
}

/// Reads where a layer or a piece of material is, and tells whether it is a cylinder.
bool read_place(TomlReader& table, auto& into) {
  if (auto const radius = table.optional<float>("radius")) {
    into.position = *radius;
    into.high = table.required<float>("half_length");
    into.low = -into.high;
    return true;
  }
  auto const z = table.optional<float>("z");
  if (!z) {
    throw ConfigError(fmt::format("a barrel needs {}, and a disk {}", table.path_of("radius"),
                                  table.path_of("z")));
  }
  into.position = *z;
  into.low = table.required<float>("inner_radius");
  into.high = table.required<float>("outer_radius");
  return false;
}

std::vector<Layer> read_layers(TomlReader& owner, Layer common = {}) {
  read_sensors(owner, common);
  std::string const path = owner.path_of("layers");
  std::vector<Layer> layers;
  for (toml::node const& node : as_list(owner.require("layers"), path)) {
    TomlReader table(node, fmt::format("{}[{}]", path, layers.size()));
    Layer& layer = layers.emplace_back(common);
    layer.is_barrel = read_place(table, layer);
    read_sensors(table, layer);
    read_numbers(table, "shift", "[x, y, z]", layer.shift);
    table.finish();
  }
  return layers;
}

/// What a detector may have besides its tracker. Each replaces that of a base.
void read_surroundings(TomlReader& root, Detector& detector) {
  if (toml::node const* const list = root.find("material")) {
    detector.material.clear();
    for (toml::node const& node : as_list(*list, "material")) {
      TomlReader table(node, fmt::format("material[{}]", detector.material.size()));
      Material& material = detector.material.emplace_back();
      material.is_cylinder = read_place(table, material);
      material.thickness = table.required<float>("thickness");
      material.radiation_length = table.required<float>("radiation_length");
      material.density = table.required<float>("density");
      table.finish();
    }
  }
  if (toml::node const* const node = root.find("its")) {
    TomlReader table(*node, "its");
    detector.its = {read_layers(table)};
    table.read("time_error", detector.its.time_error);
    table.finish();
  }
  if (toml::node const* const node = root.find("trd")) {
    TomlReader table(*node, "trd");
    detector.trd = {read_layers(table, usual_tracklets)};
    table.read("sectors", detector.trd.sectors);
    table.read("first_sector_deg", detector.trd.first_sector_deg);
    table.read("sigma_slope", detector.trd.sigma_slope);
    table.read("time_error", detector.trd.time_error);
    table.finish();
  }
}

/// One number, or [first, last]; without the key, all `count`.
std::array<int, 2> read_range(TomlReader& table, std::string_view key, int count) {
  toml::node const* const node = table.find(key);
  auto const number = [&](toml::node const& each) {
    return TomlReader::value_of<int>(each, table.path_of(key));
  };
  if (node == nullptr || !node->is_array()) {
    return node != nullptr ? std::array{number(*node), number(*node)} : std::array{0, count - 1};
  }
  if (node->as_array()->size() != 2) {
    throw ConfigError(fmt::format("line {}: {} must be a number or [first, last]",
                                  node->source().begin.line, table.path_of(key)));
  }
  return {number(node->as_array()->front()), number(node->as_array()->back())};
}

DeadPart read_dead_part(TomlReader table) {
  DeadPart part{.layer = table.required<int>("layer")};
  read_numbers(table, "phi_deg", "[from, to]", part.phi_deg);
  read_numbers(table, "along", "[from, to]", part.along);
  table.finish();
  return part;
}

/// Regions of a TPC; or parts of silicon layers, and the numbers of whole ones.
void read_dead(toml::node const& list, Detector& detector) {
  int index = -1;
  for (toml::node const& node : as_list(list, "dead")) {
    ++index;
    if (detector.kind == DetectorKind::silicon && node.is_table()) {
      detector.silicon.dead.push_back(read_dead_part({node, fmt::format("dead[{}]", index)}));
      continue;
    }
    if (detector.kind == DetectorKind::silicon) {
      int const layer = TomlReader::value_of<int>(node, "dead");
      check_range("a layer in dead", layer, 0,
                  static_cast<double>(detector.silicon.layers.size()) - 1);
      detector.silicon.layers[layer].dead = true;
      continue;
    }
    TpcGeometry& tpc = detector.tpc;
    TomlReader table(node, fmt::format("dead[{}]", tpc.dead.size()));
    // The number of sectors has not been checked yet.
    int const planes = std::clamp(tpc.sectors, 0, 1000) * (tpc.sides == DriftSides::both ? 2 : 1);
    tpc.dead.push_back({read_range(table, "sectors", planes),
                        read_range(table, "rows", static_cast<int>(tpc.rows.size()))});
    table.finish();
  }
}

SiliconGeometry read_silicon(TomlReader& root) {
  SiliconGeometry silicon{read_layers(root), {}};
  if (toml::node const* const pairs = root.find("pairs")) {
    for (toml::node const& node : as_list(*pairs, "pairs")) {
      toml::array const& pair = as_list(node, "each of pairs");
      if (pair.size() != 2) {
        throw ConfigError("each of pairs must be [inner layer, outer layer]");
      }
      silicon.pairs.push_back({TomlReader::value_of<int>(pair[0], "pairs"),
                               TomlReader::value_of<int>(pair[1], "pairs")});
    }
  }
  return silicon;
}

/// What `sagitta calibrate` measures, besides the errors and the layers' shifts.
void read_measured(TomlReader& root, Detector& detector) {
  root.read("beam_sigma_z", detector.beam_sigma_z);
  root.read("material_scale", detector.material_scale);
  if (toml::node const* const node = root.find("beam")) {
    TomlReader table(*node, "beam");
    table.read("x", detector.beam.x);
    table.read("y", detector.beam.y);
    table.read("z", detector.beam.z);
    table.read("slope_x", detector.beam.slope_x);
    table.read("slope_y", detector.beam.slope_y);
    if (auto const length = table.optional<float>("sigma_z")) {
      refuse_beside(root, "beam_sigma_z", "beam.sigma_z");
      check_range("beam.sigma_z", *length, 0, 1000);
      detector.beam_sigma_z = *length;
    }
    table.finish();
  }
  if (detector.kind != DetectorKind::tpc) {
    return;
  }
  root.read("mip_dedx", detector.tpc.mip_dedx);
  if (toml::node const* const list = root.find("sector_shifts")) {
    std::vector<SectorShift>& shifts = detector.tpc.sector_shifts;
    for (toml::node const& node : as_list(*list, "sector_shifts")) {
      TomlReader table(node, fmt::format("sector_shifts[{}]", shifts.size()));
      SectorShift& one = shifts.emplace_back(SectorShift{table.required<int>("sector")});
      read_numbers(table, "shift", "[x, y, z]", one.shift);
      table.read("turn_deg", one.turn_deg);
      table.finish();
    }
  }
}

}  // namespace

Detector detector_of(toml::table const& table) {
  TomlReader root(table, "");
  Detector detector;
  if (auto const base = root.optional<std::string>("base")) {
    if (auto const names = detector_presets(); std::ranges::find(names, *base) == names.end()) {
      throw ConfigError(unknown_name("preset", *base, names));
    }
    detector = load_detector(*base);
  } else if (auto const kind = root.required<std::string>("kind"); kind == "tpc") {
    detector.tpc = read_tpc(root);
  } else if (kind == "silicon") {
    detector.kind = DetectorKind::silicon;
    detector.silicon = read_silicon(root);
  } else {
    throw ConfigError(fmt::format("kind is '{}', but must be 'tpc' or 'silicon'", kind));
  }
  read_surroundings(root, detector);
  if (toml::node const* const dead = root.find("dead")) {
    read_dead(*dead, detector);
  }
  read_measured(root, detector);
  root.finish();
  detector.validate();
  return detector;
}

}  // namespace sagitta
