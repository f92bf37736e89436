#pragma once

#include <vector>

#include "sagitta/core/detail/math.hpp"
#include "sagitta/core/maps.hpp"

namespace sagitta {

/// Along a sector's x and y, and along z.
struct alignas(16) Shift : Array<float, 4> {
  SAGITTA_INLINE void add(float weight, Shift const& other) {
    SAGITTA_UNROLL
    for (int k = 0; k < 4; ++k) {
      values[k] += weight * other[k];
    }
  }
};

/// A DistortionMap as kernels read it. A *line* is sector · rows + row, and `across` runs from 0 at
/// its first pad to 1 at its last. Beyond the grid, the shift is that of its edge.
struct Distortion {
  Shift const* nodes =
      nullptr;  ///< With one more on every side of a grid, in line with the last two.
  int pad_cells = 0;
  int drift_cells = 0;
  float first_drift = 0;
  float cells_per_cm = 0;

  struct Place {
    Shift const* corner;
    float u;
    float v;
  };

  [[nodiscard]] SAGITTA_INLINE int stride() const { return drift_cells + 3; }

  [[nodiscard]] SAGITTA_INLINE Place place_of(int line, float across, float drift) const {
    float const u = clamp(across, 0.F, 1.F) * to_float(pad_cells);
    float const v = clamp((drift - first_drift) * cells_per_cm, 0.F, to_float(drift_cells));
    int const i = min(truncate(u), pad_cells - 1);
    int const j = min(truncate(v), drift_cells - 1);
    return {nodes + (static_cast<std::size_t>(line) * (pad_cells + 3) + i + 1) * stride() + j + 1,
            u - to_float(i), v - to_float(j)};
  }

  /// Linear between the nodes, which is enough to find tracks.
  [[nodiscard]] SAGITTA_INLINE Shift roughly(int line, float across, float drift) const {
    auto const [corner, u, v] = place_of(line, across, drift);
    Shift sum{};
    sum.add((1 - u) * (1 - v), corner[0]);
    sum.add((1 - u) * v, corner[1]);
    sum.add(u * (1 - v), corner[stride()]);
    sum.add(u * v, corner[stride() + 1]);
    return sum;
  }

  /// The weights of four nodes in the spline of Catmull and Rom.
  SAGITTA_INLINE static Array<float, 4> weights(float t) {
    return {t * (t * (1 - 0.5F * t) - 0.5F), 1 + t * t * (1.5F * t - 2.5F),
            t * (0.5F + t * (2 - 1.5F * t)), t * t * (0.5F * t - 0.5F)};
  }

  /// The four nodes along the drift lie together, and are loaded as numbers of type T.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE Shift at(int line, float across, float drift) const {
    constexpr int width = sizeof(T) / sizeof(float);
    auto const [corner, u, v] = place_of(line, across, drift);
    auto const by_pad = weights(u);
    auto const by_drift = weights(v);
    Shift sum{};
    SAGITTA_UNROLL
    for (int first = 0; first < 16; first += width) {
      T along = 0.F;
      SAGITTA_UNROLL
      for (int i = 0; i < 4; ++i) {
        along += by_pad[i] * Lanes<T>::load(&corner[(i - 1) * stride() + first / 4 - 1][first % 4]);
      }
      SAGITTA_UNROLL
      for (int k = first; k < first + width; ++k) {
        sum[k % 4] += by_drift[k / 4] * lane(along, k - first);
      }
    }
    return sum;
  }
};

/// The same on the host. `view` has no nodes until they are where kernels can read them.
struct DistortionTable {
  explicit DistortionTable(DistortionMap const& map);

  Distortion view;
  std::vector<Shift> nodes;
  float largest_dx = 0;
  float largest_change = 0;  ///< Of a shift along the drift, in cm.
};

}  // namespace sagitta
