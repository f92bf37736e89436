#include "core/geometry/field.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

double node(Axis const& axis, int i) {
  return axis.first + (double{axis.last} - axis.first) * i / (axis.nodes - 1);
}

void check_covers(char const* name, Axis const& axis, double low, double high) {
  constexpr double slack = 1e-3;
  check_range(text("the number of nodes of the field map in ", name), axis.nodes, 2, 1 << 14);
  if (!(axis.first <= low + slack && axis.last >= high - slack && axis.last - axis.first < 1e6)) {
    throw ConfigError(text("the field map has ", name, " from ", axis.first, " to ", axis.last,
                           " cm, but the detector has it from ", low, " to ", high));
  }
}

struct NamedAxis {
  char const* name;
  Axis axis;
};

void check_values(char const* name, std::vector<float> const& values,
                  std::vector<NamedAxis> const& axes) {
  std::int64_t nodes = 1;
  std::string shape;
  for (auto const& [_, axis] : axes) {
    nodes *= axis.nodes;
    shape += text(shape.empty() ? "" : " by ", axis.nodes);
  }
  if (std::ssize(values) != nodes) {
    throw ConfigError(
        text("the field map has ", values.size(), " values of ", name, " for ", shape, " nodes"));
  }
  constexpr double most_nodes = 1 << 28;
  check_range("the number of nodes of the field map", static_cast<double>(nodes), 4, most_nodes);
  auto const wrong = std::ranges::find_if(values, [](float b) { return !(std::abs(b) <= 20); });
  if (wrong == values.end()) {
    return;
  }
  std::string place;
  for (auto const& [label, axis] : axes) {
    nodes /= axis.nodes;
    auto const index = static_cast<int>((wrong - values.begin()) / nodes % axis.nodes);
    place += text(place.empty() ? "" : ", ", label, " = ", node(axis, index));
  }
  throw ConfigError(text("the field map's ", name, " at ", place, " cm is ", *wrong,
                         ", but must be from -20 to 20 T"));
}

FieldAxis axis_of(Axis const& axis) {
  return {axis.nodes - 1, axis.first, to_float(axis.nodes - 1) / (axis.last - axis.first)};
}

}  // namespace

void FieldMap::validate(Detector const& detector) const {
  if (empty()) {
    return;
  }
  Extent const extent = detector.extent();
  std::vector<NamedAxis> axes{{"r", r}, {"z", z}};
  if (is_spatial()) {
    if (!br.empty()) {
      throw ConfigError("the field map has br as well as bx or by");
    }
    float const radius = extent.radius;
    Bounds const box = detector.tpc.planes.empty() ? Bounds{-radius, radius, -radius, radius}
                                                   : bounds_of(ChamberTable(detector.tpc).view());
    check_covers("x", x, box.low_x, box.high_x);
    check_covers("y", y, box.low_y, box.high_y);
    axes = {{"x", x}, {"y", y}, {"z", z}};
  } else {
    check_covers("r", r, 0, extent.radius);
  }
  check_covers("z", z, extent.low_z, extent.high_z);
  if (is_spatial()) {
    check_values("bx", bx, axes);
    check_values("by", by, axes);
  } else {
    check_values("br", br, axes);
  }
  check_values("bz", bz, axes);
}

FieldTable::FieldTable(Geometry const& geometry, Conditions const& conditions)
    : sizes_{bend_of(conditions.bz)} {
  if (conditions.field.empty()) {
    return;
  }
  fill(conditions.field);
  measure(geometry);
  if (sizes_.bend == 0) {
    if (variation_ > least_field * curvature_per_tesla) {
      throw ConfigError(
          "the field map has no mean field along z, with which tracks could be found");
    }
    sizes_ = {};
    cells_.clear();
    nodes_.clear();
  }
  variation_ = sizes_.bend != 0 ? variation_ / std::abs(sizes_.bend) : 0;
}

void FieldTable::fill(FieldMap const& map) {
  constexpr float unit = -curvature_per_tesla;
  sizes_ = {.first_axis = axis_of(map.is_spatial() ? map.x : map.r), .z_axis = axis_of(map.z)};
  if (map.is_spatial()) {
    sizes_.y_axis = axis_of(map.y);
    for (std::size_t i = 0; i < map.bz.size(); ++i) {
      nodes_.push_back({unit * map.bx[i], unit * map.by[i], unit * map.bz[i], 0});
    }
    return;
  }
  for (int i = 0; i < sizes_.first_axis.cells; ++i) {
    for (int j = 0; j < sizes_.z_axis.cells; ++j) {
      auto const terms = [&](std::vector<float> const& b) {
        auto const at = [&](int di, int dj) { return unit * b[(i + di) * map.z.nodes + j + dj]; };
        return Array<float, 4>{at(0, 0), at(1, 0) - at(0, 0), at(0, 1) - at(0, 0),
                               at(1, 1) - at(1, 0) - at(0, 1) + at(0, 0)};
      };
      cells_.push_back({terms(map.br), terms(map.bz)});
    }
  }
}

/// Takes the mean and the variation at the places where tracks from the beam spot pass.
void FieldTable::measure(Geometry const& geometry) {
  constexpr int samples = 16;
  /// Turns each sample against the last, so that they spread evenly in azimuth.
  constexpr Direction<float> golden_angle{-0.73736888F, 0.67549029F};
  Extent const extent = geometry.extent;
  float const beam_z = geometry.beam.z;
  Chamber const chamber = geometry.chamber.view();
  Field const on_host = view();
  std::vector<Field::Local<float>> seen;
  Direction<float> frame{1, 0};
  double sum = 0;
  for (int i = 0; i < samples * samples; ++i, frame = turned(frame, golden_angle)) {
    int const ring = i / samples;
    float const outwards = (to_float(ring) + 0.5F) / samples;
    float const along = (to_float(i % samples) + 0.5F) / samples;
    float const z = beam_z + outwards * (std::lerp(extent.low_z, extent.high_z, along) - beam_z);
    RowPlace place{frame, outwards * extent.radius, 0};
    if (geometry.has_chamber && !chamber.has_sectors()) {
      // Rectangles fill only a part of the disk around the axis.
      PlaneRow const& row = chamber.rows[truncate(outwards * to_float(chamber.row_count))];
      place = chamber.place(i % chamber.sectors, row, 0, frame.sin * row.live);
    }
    sum += seen.emplace_back(on_host.at<float>({place.x, place.y}, z, place.frame)).along_z;
  }
  sizes_.bend = bend_of(static_cast<float>(-sum / (samples * samples) / curvature_per_tesla));
  for (auto const& [across, along_z] : seen) {
    variation_ = std::max(variation_, std::sqrt(square(along_z - sizes_.bend) + square(across.cos) +
                                                square(across.sin)));
  }
}

}  // namespace sagitta
