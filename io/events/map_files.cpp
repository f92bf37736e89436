// Calibrations and field maps, as HDF5.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "io/events/event_file.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

using Shape = std::vector<std::uint64_t>;

Shape shape_of(std::initializer_list<Axis> axes) {
  Shape shape;
  for (Axis const& axis : axes) {
    shape.push_back(axis.nodes);
  }
  return shape;
}

/// A data set of a known shape, whole.
std::vector<float> read_grid(hdf5::Reader const& file, std::string const& name, Shape const& shape,
                             std::string_view axes) {
  if (file.shape(name) != shape) {
    file.fail(fmt::format("{} has the shape ({}), but must have ({}) for the detector's {}", name,
                          fmt::join(file.shape(name), ", "), fmt::join(shape, ", "), axes));
  }
  return file.read_whole(name);
}

Axis read_axis(hdf5::Reader const& file, std::string const& name) {
  std::vector<float> const nodes = read_grid(file, name, {file.rows(name)}, "axis");
  if (nodes.size() < 2 || !(nodes.back() > nodes.front())) {
    file.fail(fmt::format("{} must have two nodes or more, and rise", name));
  }
  double const step =
      (double{nodes.back()} - nodes.front()) / static_cast<double>(nodes.size() - 1);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!(std::abs(nodes[i] - nodes.front() - step * static_cast<double>(i)) < 1e-3 * step)) {
      file.fail(fmt::format("{} must be evenly spaced, but node {} is at {}", name, i, nodes[i]));
    }
  }
  return {nodes.front(), nodes.back(), static_cast<int>(nodes.size())};
}

void write_axis(hdf5::Writer& file, std::string const& name, Axis const& axis) {
  std::vector<float> nodes(axis.nodes);
  for (int i = 0; i < axis.nodes; ++i) {
    nodes[i] = std::lerp(axis.first, axis.last,
                         static_cast<float>(i) / static_cast<float>(axis.nodes - 1));
  }
  file.write_whole(name, nodes, {nodes.size()});
}

void read_dead_pads(hdf5::Reader const& file, TpcGeometry const& tpc, std::vector<float>& gains) {
  std::vector<int> const first = tpc.first_pads();
  gains.resize(static_cast<std::size_t>(tpc.plane_count()) * first.back(), 1);
  hdf5::Rows const all{0, std::max({file.rows("/dead_pads/sector"), file.rows("/dead_pads/row"),
                                    file.rows("/dead_pads/pad")})};
  Column<std::uint16_t> sector;
  Column<std::uint16_t> row;
  Column<std::uint16_t> pad;
  file.read("/dead_pads/sector", all, sector);
  file.read("/dead_pads/row", all, row);
  file.read("/dead_pads/pad", all, pad);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (sector[i] >= tpc.plane_count() || row[i] >= tpc.rows.size() ||
        pad[i] >= tpc.rows[row[i]].pads) {
      file.fail(
          fmt::format("row {} of /dead_pads (sector {}, row {}, pad {}) is not in the detector", i,
                      sector[i], row[i], pad[i]));
    }
    gains[std::size_t{sector[i]} * first.back() + first[row[i]] + pad[i]] = 0;
  }
}

DistortionMap read_distortion(hdf5::Reader const& file, TpcGeometry const& tpc) {
  DistortionMap map{.drift = read_axis(file, "/distortion/drift")};
  Shape const given = file.shape("/distortion/dx");
  Shape const shape{static_cast<std::uint64_t>(tpc.plane_count()), tpc.rows.size(),
                    given.size() == 4 ? given[2] : 2, static_cast<std::uint64_t>(map.drift.nodes)};
  constexpr char const* axes =
      "sectors and rows, and the nodes across the pads and along the drift";
  map.dx = read_grid(file, "/distortion/dx", shape, axes);
  map.dy = read_grid(file, "/distortion/dy", shape, axes);
  map.dz = read_grid(file, "/distortion/dz", shape, axes);
  map.pad_nodes = static_cast<int>(shape[2]);
  return map;
}

template <class Map>
Map validated(Map map, hdf5::Reader const& file, Detector const& detector) {
  try {
    map.validate(detector);
  } catch (ConfigError const& error) {
    file.fail(error.what());
  }
  return map;
}

}  // namespace

bool has_calibration(hdf5::Reader const& file) {
  return file.has("/pad_gain") || file.has("/dead_pads") || file.has("/distortion") ||
         file.number("drift_per_bin") || file.number("time_offset");
}

Calibration load_calibration(std::filesystem::path const& path, Detector const& detector) {
  hdf5::Reader const file(path);
  check_format(file);
  TpcGeometry const& tpc = detector.tpc;
  if (!has_calibration(file)) {
    file.fail(
        fmt::format("has none of /pad_gain, /dead_pads, /distortion and the attributes "
                    "drift_per_bin and time_offset; it holds: {}",
                    fmt::join(file.members("/"), ", ")));
  }
  if (!tpc.takes_clusters()) {
    file.fail("a calibration is for a TPC with pads");
  }
  Calibration calibration{
      .drift_per_bin = file.number("drift_per_bin"),
      .time_offset = static_cast<float>(file.number("time_offset").value_or(0))};
  if (file.has("/pad_gain")) {
    calibration.pad_gain = read_grid(file, "/pad_gain",
                                     {static_cast<std::uint64_t>(tpc.plane_count()),
                                      static_cast<std::uint64_t>(tpc.first_pads().back())},
                                     "sectors and pads");
  }
  if (file.has("/dead_pads")) {
    read_dead_pads(file, tpc, calibration.pad_gain);
  }
  if (file.has("/distortion")) {
    calibration.distortion = read_distortion(file, tpc);
  }
  return validated(std::move(calibration), file, detector);
}

FieldMap load_field_map(std::filesystem::path const& path, Detector const& detector) {
  hdf5::Reader const file(path);
  check_format(file);
  FieldMap map;
  if (file.has("/field/bx") || file.has("/field/by")) {
    if (file.has("/field/br")) {
      file.fail("/field has br as well as bx or by; a map is either in r and z or in x, y and z");
    }
    map.x = read_axis(file, "/field/x");
    map.y = read_axis(file, "/field/y");
    map.z = read_axis(file, "/field/z");
    for (auto const& [name, values] :
         {std::pair("/field/bx", &map.bx), {"/field/by", &map.by}, {"/field/bz", &map.bz}}) {
      *values = read_grid(file, name, shape_of({map.x, map.y, map.z}), "nodes in x, y and z");
    }
  } else {
    map.r = read_axis(file, "/field/r");
    map.z = read_axis(file, "/field/z");
    map.br = read_grid(file, "/field/br", shape_of({map.r, map.z}), "nodes in r and z");
    map.bz = read_grid(file, "/field/bz", shape_of({map.r, map.z}), "nodes in r and z");
  }
  return validated(std::move(map), file, detector);
}

void write_maps(hdf5::Writer& file, Detector const& detector, Conditions const& conditions) {
  if (FieldMap const& map = conditions.field; map.is_spatial()) {
    write_axis(file, "/field/x", map.x);
    write_axis(file, "/field/y", map.y);
    write_axis(file, "/field/z", map.z);
    file.write_whole("/field/bx", map.bx, shape_of({map.x, map.y, map.z}));
    file.write_whole("/field/by", map.by, shape_of({map.x, map.y, map.z}));
    file.write_whole("/field/bz", map.bz, shape_of({map.x, map.y, map.z}));
  } else if (!map.empty()) {
    write_axis(file, "/field/r", map.r);
    write_axis(file, "/field/z", map.z);
    file.write_whole("/field/br", map.br, shape_of({map.r, map.z}));
    file.write_whole("/field/bz", map.bz, shape_of({map.r, map.z}));
  }
  Calibration const& calibration = conditions.calibration;
  auto const sectors = static_cast<std::uint64_t>(detector.tpc.plane_count());
  if (!calibration.pad_gain.empty()) {
    file.write_whole("/pad_gain", calibration.pad_gain,
                     {sectors, calibration.pad_gain.size() / sectors});
  }
  if (DistortionMap const& map = calibration.distortion; !map.empty()) {
    write_axis(file, "/distortion/drift", map.drift);
    Shape const shape{sectors, detector.tpc.rows.size(), static_cast<std::uint64_t>(map.pad_nodes),
                      static_cast<std::uint64_t>(map.drift.nodes)};
    file.write_whole("/distortion/dx", map.dx, shape);
    file.write_whole("/distortion/dy", map.dy, shape);
    file.write_whole("/distortion/dz", map.dz, shape);
  }
}

}  // namespace sagitta
