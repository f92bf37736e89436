#include "core/track/navigator.hpp"

namespace sagitta {

Material Layer::material() const {
  constexpr float silicon_length = 9.37F;
  constexpr float silicon_density = 2.33F;
  return {is_barrel,      position,       low, high, thickness * silicon_length,
          silicon_length, silicon_density};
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

Surface surface_of(Material const& material, float mass, bool has_field) {
  // Highland's formula, with its logarithm at normal incidence.
  float const lengths = max(material.thickness / material.radiation_length, 1e-5F);
  float const scattering =
      square(highland * (1 + 0.038F * log(lengths))) / material.radiation_length;
  // The loss is taken to be uncertain by a fifth.
  return {material.position,
          material.low,
          material.high,
          material.thickness,
          {scattering, loss_per_gram * material.density, 0.04F * material.thickness, square(mass),
           has_field ? Medium{}.least_qpt2 : 1 / square(usual_pt)}};
}

}  // namespace sagitta
