// A detector as the text of a whole file, which reads back to the same values.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/toml/detector_keys.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

/// Each is "key = value".
using Keys = std::vector<std::string>;

void add_key(Keys& keys, std::string_view key, auto const& value) {
  keys.push_back(fmt::format("{} = {}", key, value));
}

template <class T, std::size_t Size>
void add_key(Keys& keys, std::string_view key, std::array<T, Size> const& values) {
  keys.push_back(fmt::format("{} = [{}]", key, fmt::join(values, ", ")));
}

template <class T>
void add_unless(Keys& keys, std::string_view key, T const& value, T const& usual = {}) {
  if (value != usual) {
    add_key(keys, key, value);
  }
}

std::string inline_table(Keys const& keys) {
  return fmt::format("{{ {} }}", fmt::join(keys, ", "));
}

/// With an entry on each line. One without any is left out.
void add_list(Keys& keys, std::string_view key, std::vector<std::string> const& entries) {
  if (!entries.empty()) {
    keys.push_back(fmt::format("{} = [\n  {},\n]", key, fmt::join(entries, ",\n  ")));
  }
}

/// `fill(item, keys)` makes the table of each item.
template <class Item, class Fill>
void add_tables(Keys& keys, std::string_view key, std::vector<Item> const& items,
                Fill const& fill) {
  std::vector<std::string> entries;
  for (Item const& item : items) {
    Keys own;
    fill(item, own);
    entries.push_back(inline_table(own));
  }
  add_list(keys, key, entries);
}

void add_section(Keys& keys, std::string_view name) { keys.push_back(fmt::format("\n[{}]", name)); }

void add_place(Keys& keys, bool is_cylinder, auto const& thing) {
  if (!is_cylinder) {
    add_key(keys, "z", thing.position);
    add_key(keys, "inner_radius", thing.low);
    add_key(keys, "outer_radius", thing.high);
    return;
  }
  if (thing.low != -thing.high) {
    throw ConfigError(fmt::format(
        "the cylinder of radius {} is not centred on z = 0, which a detector file cannot say",
        thing.position));
  }
  add_key(keys, "radius", thing.position);
  add_key(keys, "half_length", thing.high);
}

/// The number with the fewest decimals for which `gives_it` holds; else `value` itself.
double shortest(double value, auto const& gives_it) {
  for (int decimals = 0; decimals < 8; ++decimals) {
    double const scale = std::pow(10, decimals);
    if (double const rounded = std::round(value * scale) / scale; gives_it(rounded)) {
      return rounded;
    }
  }
  return value;
}

void add_layers(Keys& keys, std::vector<Layer> const& layers, float usual_depth = Layer{}.depth) {
  constexpr double half_turn = std::numbers::pi;
  add_tables(keys, "layers", layers, [&](Layer const& layer, Keys& own) {
    add_place(own, layer.is_barrel, layer);
    add_key(own, "sigma_u", layer.sigma_u);
    add_key(own, "sigma_v", layer.sigma_v);
    add_key(own, "thickness", layer.thickness);
    add_unless(own, "depth", layer.depth, usual_depth);
    add_unless(own, "mass_per_area", layer.mass_per_area);
    add_unless(own, "strip_length", layer.strip_length);
    add_unless(own, "stereo_deg", shortest(layer.stereo * 180. / half_turn, [&](double degrees) {
                 return static_cast<float>(degrees * half_turn / 180) == layer.stereo;
               }));
    add_unless(own, "shift", layer.shift);
  });
}

struct RowRun {
  double first = 0;
  double pitch = 0;
  std::size_t count = 0;
};

/// The longest run of like rows from the first on.
RowRun run_of(std::span<PadRow const> rows) {
  PadRow const& front = rows.front();
  double const first =
      shortest(front.x, [&](double x) { return static_cast<float>(x) == front.x; });
  RowRun best{first, std::stod(fmt::to_string(front.height)), 1};
  for (int decimals = 2; decimals < 7 && rows.size() > 1; ++decimals) {
    double const scale = std::pow(10, decimals);
    RowRun run{first, std::round((rows[1].x - first) * scale) / scale, 1};
    for (PadRow const& row : rows.subspan(1)) {
      auto const x = static_cast<float>(first + run.pitch * static_cast<double>(run.count));
      if (row != PadRow{x, front.height, row.pads, front.pad_width, front.width}) {
        break;
      }
      ++run.count;
    }
    best = run.count > best.count && run.pitch >= 0.01 ? run : best;
  }
  return best;
}

void add_rows(Keys& keys, std::span<PadRow const> rows) {
  std::vector<std::string> runs;
  while (!rows.empty()) {
    RowRun const run = run_of(rows);
    PadRow const& front = rows.front();
    Keys own;
    add_key(own, "first", run.first);
    add_key(own, "pitch", run.pitch);
    add_key(own, "count", run.count);
    add_unless(own, "pad_height", front.height, static_cast<float>(run.pitch));
    add_unless(own, "pad_width", front.pad_width);
    add_unless(own, "width", front.width);
    std::vector<int> pads(run.count);
    std::ranges::transform(rows.first(run.count), pads.begin(), &PadRow::pads);
    if (std::ranges::count(pads, front.pads) == std::ssize(pads)) {
      add_unless(own, "pads", front.pads);
    } else {
      own.push_back(fmt::format("pads = [{}]", fmt::join(pads, ", ")));
    }
    runs.push_back(inline_table(own));
    rows = rows.subspan(run.count);
  }
  add_list(keys, "rows", runs);
}

void add_chamber(Keys& keys, TpcGeometry const& tpc) {
  if (tpc.planes.empty()) {
    add_key(keys, "sectors", tpc.sectors);
    add_key(keys, "first_sector_deg", tpc.first_sector_deg);
    add_key(keys, "dead_edge", tpc.dead_edge);
  }
  add_tables(keys, "planes", tpc.planes, [](Rectangle const& plane, Keys& own) {
    add_key(own, "x", plane.x);
    add_key(own, "y", plane.y);
    add_unless(own, "angle_deg", plane.angle_deg);
  });
  if (tpc.row_shape == RowShape::arc) {
    add_key(keys, "row_shape", R"("arc")");
  }
  if (tpc.sides == DriftSides::both) {
    add_key(keys, "half_length", tpc.half_length);
  } else {
    add_key(keys, "cathode_z", tpc.cathode_z);
    add_key(keys, "pad_z", tpc.z_range().at(tpc.sides == DriftSides::positive ? 1 : 0));
  }
  add_unless(keys, "drift_per_bin", tpc.drift_per_bin);
  add_unless(keys, "mip_dedx", tpc.mip_dedx);
  add_rows(keys, tpc.rows);
  add_tables(keys, "dead", tpc.dead, [](DeadRegion const& region, Keys& own) {
    add_key(own, "sectors", region.sectors);
    add_key(own, "rows", region.rows);
  });
  add_tables(keys, "sector_shifts", tpc.sector_shifts, [](SectorShift const& one, Keys& own) {
    add_key(own, "sector", one.sector);
    add_key(own, "shift", one.shift);
    add_key(own, "turn_deg", one.turn_deg);
  });
}

void add_silicon(Keys& keys, SiliconGeometry const& silicon) {
  add_layers(keys, silicon.layers);
  std::vector<std::string> pairs;
  pairs.reserve(silicon.pairs.size());
  for (auto const& [inner, outer] : silicon.pairs) {
    pairs.push_back(fmt::format("[{}, {}]", inner, outer));
  }
  add_list(keys, "pairs", pairs);
  std::vector<std::string> dead;
  for (std::size_t layer = 0; layer < silicon.layers.size(); ++layer) {
    if (silicon.layers[layer].dead) {
      dead.push_back(std::to_string(layer));
    }
  }
  for (DeadPart const& part : silicon.dead) {
    Keys own;
    add_key(own, "layer", part.layer);
    add_unless(own, "phi_deg", part.phi_deg, DeadPart{}.phi_deg);
    add_unless(own, "along", part.along, DeadPart{}.along);
    dead.push_back(inline_table(own));
  }
  add_list(keys, "dead", dead);
}

void add_chamber_sections(Keys& keys, Detector const& detector) {
  Resolution const& resolution = detector.tpc.resolution;
  add_section(keys, "resolution");
  add_key(keys, "floor_y", resolution.floor_y);
  add_key(keys, "floor_z", resolution.floor_z);
  add_key(keys, "diffusion_y", resolution.diffusion_y);
  add_key(keys, "diffusion_z", resolution.diffusion_z);
  add_key(keys, "electrons_per_cm", resolution.electrons_per_cm);
  add_key(keys, "response_y", resolution.response_y);
  add_key(keys, "response_z", resolution.response_z);
  add_unless(keys, "alignment", resolution.alignment);
  add_section(keys, "gas");
  add_key(keys, "radiation_length", detector.tpc.gas.radiation_length);
  add_key(keys, "mip_loss", detector.tpc.gas.mip_loss);
  if (!detector.its.layers.empty()) {
    add_section(keys, "its");
    add_key(keys, "time_error", detector.its.time_error);
    add_layers(keys, detector.its.layers);
  }
  if (TrdGeometry const& trd = detector.trd; !trd.layers.empty()) {
    add_section(keys, "trd");
    add_key(keys, "sectors", trd.sectors);
    add_key(keys, "first_sector_deg", trd.first_sector_deg);
    add_key(keys, "sigma_slope", trd.sigma_slope);
    add_key(keys, "time_error", trd.time_error);
    add_layers(keys, trd.layers, usual_tracklets.depth);
  }
}

}  // namespace

std::string to_toml(Detector const& detector) {
  bool const is_tpc = detector.kind == DetectorKind::tpc;
  Keys keys;
  add_key(keys, "kind", is_tpc ? R"("tpc")" : R"("silicon")");
  add_unless(keys, "material_scale", detector.material_scale, 1.F);
  is_tpc ? add_chamber(keys, detector.tpc) : add_silicon(keys, detector.silicon);
  add_tables(keys, "material", detector.material, [](Material const& material, Keys& own) {
    add_place(own, material.is_cylinder, material);
    add_key(own, "thickness", material.thickness);
    add_key(own, "radiation_length", material.radiation_length);
    add_key(own, "density", material.density);
  });
  add_section(keys, "beam");
  add_key(keys, "x", detector.beam.x);
  add_key(keys, "y", detector.beam.y);
  add_key(keys, "z", detector.beam.z);
  add_key(keys, "sigma_z", detector.beam_sigma_z);
  add_key(keys, "slope_x", detector.beam.slope_x);
  add_key(keys, "slope_y", detector.beam.slope_y);
  if (is_tpc) {
    add_chamber_sections(keys, detector);
  }
  return fmt::format("{}\n", fmt::join(keys, "\n"));
}

}  // namespace sagitta
