#include "algorithms/silicon/routes.hpp"

#include <algorithm>
#include <cmath>

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The number of rays over the range of z0.
constexpr int z_steps = 16;

/// No ray beyond this meets a layer. On a disk that reaches the axis, the errors of hits set it.
float largest_eta(std::vector<Sensor> const& layers, Model const& model) {
  float tgl = 0;
  for (Sensor const& layer : layers) {
    float const z = layer.is_cylinder() ? std::max(std::abs(layer.low - model.beam_z),
                                                   std::abs(layer.high - model.beam_z))
                                        : std::abs(layer.position - model.beam_z) + layer.depth;
    float const r = layer.is_cylinder() ? layer.position - layer.depth : layer.low;
    tgl = std::max(tgl, (z + model.cuts.max_z0) / std::max(r - model.beam_offset, layer.sigma_v));
  }
  return asinh(tgl);
}

Route route_of(Ray const& ray, std::vector<Sensor> const& layers, float min_radius) {
  Route route;
  std::vector<std::pair<float, Crossed>> by_path;
  by_path.reserve(layers.size());
  for (int number = 0; number < std::ssize(layers); ++number) {
    Sensor const& layer = layers[number];
    if (!layer.is_cylinder() && (layer.position - ray.z0) * ray.tgl < 0) {
      continue;
    }
    Crossing const at = cross(ray, layer);
    bool const has_dead_parts = layer.dead_areas.size() > 0;
    if (at.inside > 0) {
      ++(layer.dead ? route.dead : route.live);
      route.partly_dead += has_dead_parts ? 1 : 0;
    }
    if (at.inside > -at.blur && !layer.dead && at.radius >= min_radius) {
      by_path.emplace_back(at.path, Crossed{number, at.inside > at.blur && !has_dead_parts});
    }
  }
  std::ranges::sort(by_path);
  route.crossed.resize(by_path.size());
  std::ranges::transform(by_path, route.crossed.begin(),
                         [](auto const& entry) { return entry.second; });
  return route;
}

}  // namespace

Routes trace(std::vector<Sensor> layers, Model const& model, float min_radius) {
  int const eta_steps = 1 + truncate(largest_eta(layers, model) / eta_step);
  for (Sensor& layer : layers) {
    // Seen from the beam line, a barrel is deeper, and the edges of a disk are further apart.
    float const wider = layer.is_cylinder() ? 0 : model.beam_offset;
    layer.depth += model.beam_offset - wider;
    layer.low -= wider;
    layer.high += wider;
  }
  Routes routes;
  for (int eta_index = -eta_steps; eta_index < eta_steps; ++eta_index) {
    float const eta = (to_float(eta_index) + 0.5F) * eta_step;
    auto const tgl = static_cast<float>(std::sinh(double{eta}));
    // Half of the rays are straight, and half bend as much as a track may.
    for (int step = 0; step < 2 * (z_steps + 1); ++step) {
      int const z_index = step / 2;
      Ray const ray{.half_curvature = to_float(step % 2) * model.max_half_curvature,
                    .phi0 = 0,
                    .tgl = tgl,
                    .z0 = model.beam_z + model.cuts.max_z0 * (to_float(2 * z_index) / z_steps - 1)};
      Bundle& bundle = routes[route_of(ray, layers, min_radius)];
      bundle.etas.add({eta, eta});
      bundle.rays += step == z_steps ? 1 : 0;  // The straight one from the middle.
    }
  }
  return routes;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
