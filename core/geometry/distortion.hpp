#pragma once

#include <vector>

#include "core/geometry/chamber.hpp"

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
  /// With one more on every side of a grid, in line with the last two.
  std::span<Shift const> nodes{};
  int pad_cells = 0;
  int drift_cells = 0;
  float first_drift = 0;
  float cells_per_cm = 0;

  template <class T>
  struct Place {
    typename Lanes<T>::Int corner;
    T u;
    T v;
  };

  [[nodiscard]] SAGITTA_INLINE bool is_map() const { return !nodes.empty(); }
  [[nodiscard]] SAGITTA_INLINE int stride() const { return drift_cells + 3; }

  template <class T, class Int>
  [[nodiscard]] SAGITTA_INLINE Place<T> place_of(Int line, T across, T drift) const {
    T const u = clamp(across, 0.F, 1.F) * to_float(pad_cells);
    T const v = clamp((drift - first_drift) * cells_per_cm, 0.F, to_float(drift_cells));
    Int const i = min(truncate(u), Int(pad_cells - 1));
    Int const j = min(truncate(v), Int(drift_cells - 1));
    return {(line * (pad_cells + 3) + i + 1) * stride() + j + 1, u - to_float(i), v - to_float(j)};
  }

  /// Linear between the nodes, which is enough to find tracks.
  [[nodiscard]] SAGITTA_INLINE Shift roughly(int line, float across, float drift) const {
    auto const [corner, u, v] = place_of(line, across, drift);
    Shift sum{};
    sum.add((1 - u) * (1 - v), nodes[corner]);
    sum.add((1 - u) * v, nodes[corner + 1]);
    sum.add(u * (1 - v), nodes[corner + stride()]);
    sum.add(u * v, nodes[corner + stride() + 1]);
    return sum;
  }

  /// The weights of four nodes in the spline of Catmull and Rom.
  template <class T>
  SAGITTA_INLINE static Array<T, 4> weights(T t) {
    return {t * (t * (1.F - 0.5F * t) - 0.5F), 1.F + t * t * (1.5F * t - 2.5F),
            t * (0.5F + t * (2.F - 1.5F * t)), t * t * (0.5F * t - 0.5F)};
  }

  /// By the spline, along x, y and z.
  template <class T, class Int>
  [[nodiscard]] SAGITTA_INLINE Array<T, 3> at(Int line, T across, T drift) const {
    Place<T> const place = place_of(line, across, drift);
    auto const by_pad = weights(place.u);
    auto const by_drift = weights(place.v);
    Int const first = place.corner + (-stride() - 1);
    Array<T, 3> sum{0.F, 0.F, 0.F};
    SAGITTA_UNROLL
    for (int i = 0; i < 4; ++i) {
      SAGITTA_UNROLL
      for (int j = 0; j < 4; ++j) {
        auto const node = load_fours<T>(nodes[i * stride() + j].values, first);
        T const weight = by_pad[i] * by_drift[j];
        sum = {sum[0] + weight * node[0], sum[1] + weight * node[1], sum[2] + weight * node[2]};
      }
    }
    return sum;
  }
};

/// The same on the host.
class DistortionTable {
 public:
  explicit DistortionTable(DistortionMap const& map);

  template <class Place = OnHost>
  [[nodiscard]] Distortion view(Place&& place = {}) const {
    Distortion distortion = sizes_;
    distortion.nodes = place(nodes_);
    return distortion;
  }

  float largest_dx = 0;
  float largest_change = 0;  ///< Of a shift along the drift, in cm.

 private:
  Distortion sizes_;
  std::vector<Shift> nodes_;
};

}  // namespace sagitta
