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

}  // namespace

void FieldMap::validate(Detector const& detector) const {
  if (empty()) {
    return;
  }
  Extent const extent = detector.extent();
  check_covers("r", r, 0, extent.radius);
  check_covers("z", z, extent.low_z, extent.high_z);
  for (auto const& [name, values] : {std::pair("br", &br), std::pair("bz", &bz)}) {
    if (std::ssize(*values) != std::int64_t{r.nodes} * z.nodes) {
      throw ConfigError(text("the field map has ", values->size(), " values of ", name, " for ",
                             r.nodes, " by ", z.nodes, " nodes"));
    }
    if (auto const wrong =
            std::ranges::find_if(*values, [](float b) { return !(std::abs(b) <= 20); });
        wrong != values->end()) {
      auto const i = static_cast<int>(wrong - values->begin());
      throw ConfigError(text("the field map's ", name, " at r = ", node(r, i / z.nodes),
                             ", z = ", node(z, i % z.nodes), " cm is ", *wrong,
                             ", but must be from -20 to 20 T"));
    }
  }
}

FieldTable::FieldTable(Geometry const& geometry, Conditions const& conditions)
    : sizes_{bend_of(conditions.bz)} {
  FieldMap const& map = conditions.field;
  if (map.empty()) {
    return;
  }
  sizes_ = {.r_cells = map.r.nodes - 1,
            .z_cells = map.z.nodes - 1,
            .first_r = map.r.first,
            .first_z = map.z.first,
            .cells_per_r = to_float(map.r.nodes - 1) / (map.r.last - map.r.first),
            .cells_per_z = to_float(map.z.nodes - 1) / (map.z.last - map.z.first)};
  for (int i = 0; i < sizes_.r_cells; ++i) {
    for (int j = 0; j < sizes_.z_cells; ++j) {
      auto const terms = [&](std::vector<float> const& b) {
        auto const at = [&](int di, int dj) {
          return -curvature_per_tesla * b[(i + di) * map.z.nodes + j + dj];
        };
        return Array<float, 4>{at(0, 0), at(1, 0) - at(0, 0), at(0, 1) - at(0, 0),
                               at(1, 1) - at(1, 0) - at(0, 1) + at(0, 0)};
      };
      cells_.push_back({terms(map.br), terms(map.bz)});
    }
  }
  // At the places where tracks from the beam spot pass.
  constexpr int samples = 16;
  Extent const extent = geometry.extent;
  float const beam_z = geometry.beam.z;
  Field const on_host = view();
  std::vector<Field::Local<float>> seen;
  double sum = 0;
  for (int i = 0; i < samples * samples; ++i) {
    int const ring = i / samples;
    float const outwards = (to_float(ring) + 0.5F) / samples;
    float const along = (to_float(i % samples) + 0.5F) / samples;
    sum += seen
               .emplace_back(on_host.at(
                   outwards * extent.radius,
                   beam_z + outwards * (std::lerp(extent.low_z, extent.high_z, along) - beam_z)))
               .along_z;
  }
  sizes_.bend = bend_of(static_cast<float>(-sum / (samples * samples) / curvature_per_tesla));
  for (auto const& local : seen) {
    variation_ =
        std::max(variation_, std::sqrt(square(local.along_z - sizes_.bend) + square(local.radial)));
  }
  if (sizes_.bend == 0) {
    if (variation_ > least_field * curvature_per_tesla) {
      throw ConfigError(
          "the field map has no mean field along z, with which tracks could be found");
    }
    cells_.clear();
  }
  variation_ = sizes_.bend != 0 ? variation_ / std::abs(sizes_.bend) : 0;
}

}  // namespace sagitta
