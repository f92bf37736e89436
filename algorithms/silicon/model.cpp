#include "algorithms/silicon/model.hpp"

#include <algorithm>
#include <cmath>

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

constexpr float default_min_pt = 0.5F;
/// Scattering makes a track seem softer than it is, by up to this factor.
constexpr float curvature_margin = 1.05F;

Wall wall_of(Material const& material) {
  return {material.is_cylinder,
          material.position,
          material.low,
          material.high,
          material.thickness / material.radiation_length,
          loss_per_gram * material.density * material.thickness};
}

}  // namespace

Setup make_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                 Settings const& settings) {
  SiliconGeometry const& geometry = detector.silicon;
  FieldTable const field(detector, conditions);
  Setup setup{};
  Model& m = setup.model;
  std::vector<Wall> walls;
  float mean_thickness = 0;
  for (Layer const& layer : geometry.layers) {
    walls.push_back(wall_of(layer.material()));
    mean_thickness += layer.thickness / static_cast<float>(geometry.layers.size());
  }
  for (Material const& material : detector.material) {
    m.passive_lengths += walls.emplace_back(wall_of(material)).lengths;
  }
  setup.layers = stream.upload<Layer>(geometry.layers);
  setup.field = stream.upload<FieldCell>(field.cells);
  setup.walls = stream.upload<Wall>(walls);

  m.layers = setup.layers.data();
  m.layer_count = setup.layers.count();
  m.walls = setup.walls.data();
  m.wall_count = setup.walls.count();
  m.field = field.view;
  m.field.cells = field.cells.empty() ? nullptr : setup.field.data();
  m.field_variation = field.variation;
  m.bend = field.view.bend;
  m.beam_x = conditions.beam_x;
  m.beam_y = conditions.beam_y;
  m.beam_z = conditions.beam_z;
  m.beam_offset = sqrt(square(m.beam_x) + square(m.beam_y));
  m.beam_sigma_z = std::max(conditions.beam_sigma_z.value_or(detector.beam_sigma_z), 0.05F);
  float const min_pt = settings.min_pt > 0 ? settings.min_pt : default_min_pt;
  m.max_half_curvature = 0.5F * curvature_margin * std::abs(m.bend) / min_pt;
  // Three layers, on average half of the way out.
  m.z0_scattering = 0.5F * highland * sqrt(3 * mean_thickness) / min_pt;
  m.mass2 = square(settings.mass);
  m.cuts = settings.pixel;
  if (m.cuts.max_z0 == 0) {
    m.cuts.max_z0 = 0.3F + 3.5F * m.beam_sigma_z;
  }
  m.strict = settings.strict;
  plan_passes(stream, geometry, setup);
  return setup;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
