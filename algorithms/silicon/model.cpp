// From the geometry and the settings to what the silicon kernels read.
#include <algorithm>
#include <cmath>

#include "algorithms/silicon/setup.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// GeV. Softer tracks cost much more time, and are asked for with the setting `min_pt`.
constexpr float default_min_pt = 0.5F;
/// Scattering makes a track seem softer than it is, by up to this factor.
constexpr float curvature_margin = 1.05F;
/// cm. A thin target is taken to be this long, since a track's z0 is not known any better.
constexpr float least_beam_sigma_z = 0.05F;
/// Without a setting, a track's z0 may be so many widths from the beam spot, and so many cm more.
constexpr float beam_sigmas = 3.5F;
constexpr float z0_margin = 0.3F;

/// In a weak field a measured curvature is mostly scattering and errors, and says little about how
/// much the track scatters. So (q/pT)² is taken as its mean given the measurement, with a normal
/// prior as wide as 1 / `usual_pt`. Without a field only the prior is left.
void weigh_curvature(std::vector<Sensor> const& layers, Model& model) {
  float lever = 0;
  float sigma_u = 0;
  for (Sensor const& layer : layers) {
    lever = std::max(lever, layer.is_cylinder() ? layer.position : layer.high);
    sigma_u += layer.sigma_u / static_cast<float>(layers.size());
  }
  // A kink halfway looks like a curvature of 2 θ / lever, and a sagitta s like one of 8 s / lever².
  float const noise2 = square(2 * highland / (usual_pt * lever)) * model.mean_thickness +
                       square(8 * sigma_u / square(lever));
  float const spread2 = square(model.bend / usual_pt) + noise2;
  model.qpt2_per_curvature2 = square(model.bend / (square(usual_pt) * spread2));
  model.least_qpt2 = noise2 / (square(usual_pt) * spread2);
}

std::vector<Array<float, 4>> boxes_of(std::vector<Sensor> const& layers) {
  std::vector<Array<float, 4>> boxes;
  for (Sensor const& layer : layers) {
    float const margin = 0.5F * layer.max_stray;
    float const near = layer.position - layer.depth - margin;
    float const far = layer.position + layer.depth + margin;
    float const low = layer.low - margin;
    float const high = layer.high + margin;
    boxes.push_back(layer.is_cylinder() ? Array<float, 4>{near, far, low, high}
                                        : Array<float, 4>{low, high, near, far});
  }
  boxes.emplace_back();
  return boxes;
}

}  // namespace

void Model::reach_down_to(float pt) {
  min_pt = pt;
  max_half_curvature = 0.5F * curvature_margin * std::abs(bend) / pt;
  // Highland's angle in three layers, which are on average half of the way out.
  z0_scattering = 0.5F * highland * sqrt(3 * mean_thickness) / pt;
}

Setup::Setup(Stream& stream, Geometry const& geometry, Conditions const& conditions,
             Settings const& settings)
    : tables(stream), follow(settings.follow) {
  std::vector<Sensor> const& layers = geometry.silicon.sensors;
  Model& m = model;
  std::vector<Array<float, 4>> sheets;
  for (Sensor const& layer : layers) {
    sheets.push_back({layer.low, layer.high, layer.matter.lengths, layer.matter.whole_loss()});
    m.mean_thickness += layer.radiation_lengths / static_cast<float>(layers.size());
    m.mean_radius += (layer.is_cylinder() ? layer.position : 0.5F * (layer.low + layer.high)) /
                     static_cast<float>(layers.size());
    m.has_stereo = m.has_stereo || layer.stereo.sin != 0;
  }
  for (Surface const& wall : geometry.passive) {
    m.passive_lengths += wall.matter.lengths;
  }
  m.sheets = tables(sheets);
  m.boxes = tables(boxes_of(layers));
  course = lay_out(tables, geometry.silicon, geometry, m);

  FieldTable const field(geometry, conditions);
  m.field = field.view(tables);
  m.field_variation = field.variation();
  m.bend = m.field.bend;
  m.beam_x = geometry.beam.x;
  m.beam_y = geometry.beam.y;
  m.beam_z = geometry.beam.z;
  m.beam_offset = sqrt(square(m.beam_x) + square(m.beam_y));
  m.beam_sigma_z = std::max(geometry.beam.sigma_z, least_beam_sigma_z);

  m.reach_down_to(settings.min_pt > 0 ? settings.min_pt : default_min_pt);
  m.mass2 = square(settings.mass);
  weigh_curvature(layers, m);
  m.cuts = settings.pixel;
  if (m.cuts.max_z0 == 0) {
    m.cuts.max_z0 = z0_margin + beam_sigmas * m.beam_sigma_z;
  }
  m.strict = settings.strict;
  passes = plan_passes(tables, geometry, settings, m);
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
