#pragma once

#include "sagitta/core/detail/math.hpp"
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

/// For a finite point. `first_azimuth` is that of the middle of sector 0.
SAGITTA_INLINE int sector_at(float x, float y, float first_azimuth, int sectors) {
  float const turns = (atan2(y, x) - first_azimuth) / (2 * pi) + 2;
  return truncate(turns * to_float(sectors) + 0.5F) % sectors;
}

}  // namespace sagitta
