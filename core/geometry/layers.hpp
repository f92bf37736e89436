#pragma once

#include "core/simd/math.hpp"
#include "sagitta/core/detector.hpp"

// Which layer and sector a space point belongs to.
namespace sagitta {

/// A hit that is further than this beyond its layer's depth, in cm, is invalid.
inline constexpr float max_stray = 1;

SAGITTA_INLINE float distance_to(Layer const& layer, float r, float z) {
  // A weight, not a choice: rows come in any order, and a CPU would guess wrongly.
  float const barrel = to_float(static_cast<int>(layer.is_barrel));
  float const along = barrel * z + (1 - barrel) * r;
  float const across = barrel * r + (1 - barrel) * z;
  return max(abs(across - layer.position) - layer.depth,
             max(layer.low - along, along - layer.high));
}

SAGITTA_INLINE int nearest_layer(Layer const* layers, int count, float r, float z) {
  int best = 0;
  for (int layer = 1; layer < count; ++layer) {
    best = distance_to(layers[layer], r, z) < distance_to(layers[best], r, z) ? layer : best;
  }
  return best;
}

/// Whether a column of errors is absent, or has a possible one.
SAGITTA_INLINE bool is_error(float const* column, int i) {
  return column == nullptr || (column[i] > 1e-6F && column[i] < 100);
}

/// Whether errors are too large for any sensor of a layer, as they are if given in µm. A strip may
/// be centimetres long, but it is narrow, and no longer than its layer.
SAGITTA_INLINE bool is_too_coarse(Layer const& layer, float sigma_u, float sigma_v) {
  constexpr float least = 1;  // cm. No sensor has an error under 1 µm.
  float const radius = layer.is_barrel ? layer.position : layer.high;
  return min(sigma_u, sigma_v) >= max(least, 0.02F * radius) || sigma_u >= max(least, radius / 3) ||
         sigma_v >= max(least, layer.high - layer.low);
}

/// For a finite point. `first_azimuth` is that of the middle of sector 0.
SAGITTA_INLINE int sector_at(float x, float y, float first_azimuth, int sectors) {
  float const turns = (atan2(y, x) - first_azimuth) / (2 * pi) + 2;
  return truncate(turns * to_float(sectors) + 0.5F) % sectors;
}

}  // namespace sagitta
