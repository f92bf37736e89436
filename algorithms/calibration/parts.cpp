#include "algorithms/calibration/parts.hpp"

#include "core/support/text.hpp"

namespace sagitta::calibration {

std::vector<NamedLayer> layers_of(Detector& detector) {
  std::vector<NamedLayer> all;
  auto const add = [&all](std::string const& prefix, std::vector<Layer>& layers) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      all.push_back({text(prefix, "layers[", i, "]"), &layers[i]});
    }
  };
  add("", detector.silicon.layers);
  for (Source const& source : sources) {
    add(text(source.key, "."), const_cast<std::vector<Layer>&>(source.layers(detector)));
  }
  return all;
}

Layout::Layout(Detector const& detector, Conditions const& conditions, float assumed_mass)
    : geometry(compile(detector, conditions)),
      chamber(geometry.chamber.view()),
      field_table(geometry, conditions),
      field(field_table.view()),
      distortion(AlignedDistortion(geometry, conditions.calibration.distortion).map()),
      mass(assumed_mass) {
  geometry.for_each_sensor([this](Sensor const& sensor, Source const* source, int layer) {
    if (source != nullptr && layer == 0) {
      first_layers[*source] = layer_count();
    }
    layers.push_back(sensor);
  });
}

}  // namespace sagitta::calibration
