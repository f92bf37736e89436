#pragma once

#include <string>
#include <vector>

#include "core/geometry/alignment.hpp"
#include "core/geometry/distortion.hpp"
#include "core/geometry/field.hpp"

// A *part* is what has errors or a shift of its own. The layers of all sources come first, in the
// order of `Geometry::for_each_sensor`, and then a TPC's pad planes.
namespace sagitta::calibration {

struct NamedLayer {
  std::string key;  ///< Such as "its.layers[2]".
  Layer* layer;
};

/// In the order of parts.
std::vector<NamedLayer> layers_of(Detector& detector);

/// A detector as one round takes it to be.
struct Layout {
  Layout(Detector const& detector, Conditions const& conditions, float assumed_mass);
  Layout(Layout const&) = delete;
  Layout& operator=(Layout const&) = delete;
  ~Layout() = default;

  [[nodiscard]] int layer_count() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] int part_count() const { return layer_count() + chamber.plane_count; }

  /// The numbers of the variances that the fit of whole tracks finds: the errors of each layer
  /// along u and v, the material, and what a TPC's neighbouring hits are off by together.
  [[nodiscard]] static int error_variance(int layer, int axis) { return 2 * layer + axis; }
  [[nodiscard]] int material_variance() const { return 2 * layer_count(); }
  [[nodiscard]] int coherent_variance() const { return 2 * layer_count() + 1; }

  /// The shifts of a part along x, y and z and its turn are parameters 4 · part to 4 · part + 3.
  static constexpr int moves_per_part = 4;

  Geometry geometry;
  Chamber chamber;
  std::vector<Sensor> layers;
  PerSource<int> first_layers;
  FieldTable field_table;
  Field field;
  DistortionTable distortion;
  float mass;
};

}  // namespace sagitta::calibration
