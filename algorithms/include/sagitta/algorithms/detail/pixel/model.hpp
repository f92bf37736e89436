#pragma once

#include <vector>

#include "sagitta/core/detail/helix.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/policies/detail/stream.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {

/// A layer, and one further in whose hit may be the one before on a track.
struct LayerPair {
  int inner;
  float least_tgl;  ///< Of the tracks that cross both, and enough layers inside them.
  float most_tgl;
};

/// For each outer layer its pairs, nearest first.
struct PairTable {
  LayerPair const* pairs;
  int const* offsets;

  [[nodiscard]] SAGITTA_INLINE Range of(int outer) const {
    return {offsets[outer], offsets[outer + 1]};
  }
};

/// A track from the beam line. Its azimuth and z are linear in the transverse path s.
template <class T>
struct RayOf {
  T half_curvature;  ///< dφ/ds
  T phi0;
  T tgl;
  T z0;

  [[nodiscard]] SAGITTA_INLINE T path_to(T radius) const {
    return radius * asinc(clamp(half_curvature * radius, -1.F, 1.F));
  }
  [[nodiscard]] SAGITTA_INLINE T path_per_r(T radius) const {
    return 1.F + 0.6F * square(half_curvature * radius);
  }
};
using Ray = RayOf<float>;

/// Where a ray meets a layer's surface.
template <class T>
struct CrossingOf {
  T path;
  T radius;
  T inside;  ///< The distance to the layer's nearer edge; negative for a miss.
};
using Crossing = CrossingOf<float>;

/// A track that passes within this many cm of a layer's edge may or may not leave a hit.
inline constexpr float layer_edge = 0.3F;

template <class T>
SAGITTA_INLINE CrossingOf<T> cross(RayOf<T> const& ray, Layer const& layer) {
  T const path =
      layer.is_barrel ? ray.path_to(layer.position) : (layer.position - ray.z0) / ray.tgl;
  T const turn = ray.half_curvature * path;
  T const radius = layer.is_barrel ? T(layer.position) : path * sinc(turn);
  T const along = layer.is_barrel ? ray.z0 + ray.tgl * path : radius;
  MaskOf<T> const meets = path > T(0.F) && abs(turn) < T(layer.is_barrel ? asinc(1.F) : 1.5F);
  return {path, radius, select(meets, min(along - layer.low, layer.high - along), T(-1e30F))};
}

/// A detector, its conditions and the cuts, as kernels read them. Positions count from the beam
/// line. A *line* is one layer of one event.
struct Model {
  Layer const* layers;
  int layer_count;
  float bend;  ///< Curvature for a q/pT of 1; 0 without a field.
  float beam_x;
  float beam_y;
  float beam_offset;  ///< From the axis of the layers.
  float beam_sigma_z;
  float max_half_curvature;
  float mass2;
  PixelSettings cuts;
  bool strict;

  /// 1 / (βp)² for a particle of the given squared mass.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T by_beta_p2(T curvature, T tgl, float of_mass2) const {
    T const qpt = bend != 0 ? curvature * (1 / bend) : T(1 / usual_pt);
    T const by_p2 = square(qpt) / (1.F + square(tgl));
    return by_p2 * (1.F + of_mass2 * by_p2);
  }
};

/// One round of finding, fitting and selecting, among the hits that no track has yet.
struct Pass {
  PairTable starts;  ///< The pairs that may hold a track's two outermost hits.
  /// For each level, the pairs that leave room for the hits still needed; the last serves all
  /// further.
  std::vector<PairTable> next;
  int min_hits;
};

/// Owns what a Model points to.
struct Setup {
  Model model;
  std::vector<Pass> passes;
  Buffer<Layer> layers;
  std::vector<Buffer<LayerPair>> pairs;
  std::vector<Buffer<int>> pair_offsets;
};

Setup make_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                 Settings const& settings, float bend);

}  // namespace sagitta::SAGITTA_BACKEND::pixel
