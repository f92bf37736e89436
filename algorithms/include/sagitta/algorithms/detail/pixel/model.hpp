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
struct Ray {
  float half_curvature;  ///< dφ/ds
  float phi0;
  float tgl;
  float z0;

  [[nodiscard]] SAGITTA_INLINE float path_to(float radius) const {
    return radius * asinc(clamp(half_curvature * radius, -1.F, 1.F));
  }
};

/// Where a ray meets a layer's surface.
struct Crossing {
  float path;
  float radius;
  float inside;  ///< The distance to the layer's nearer edge; negative for a miss.
};

SAGITTA_INLINE Crossing cross(Ray const& ray, Layer const& layer) {
  Crossing const none{0, 0, -1e30F};
  if (layer.is_barrel) {
    float const path = ray.path_to(layer.position);
    float const z = ray.z0 + ray.tgl * path;
    return abs(ray.half_curvature) * layer.position < 1
               ? Crossing{path, layer.position, min(z - layer.low, layer.high - z)}
               : none;
  }
  float const path = (layer.position - ray.z0) / ray.tgl;
  float const turn = ray.half_curvature * path;
  float const radius = path * sinc(turn);
  return path > 0 && abs(turn) < 1.5F
             ? Crossing{path, radius, min(radius - layer.low, layer.high - radius)}
             : none;
}

/// A detector, its conditions and the cuts, as kernels read them. Positions count from the beam
/// line. A *line* is one layer of one event.
struct Model {
  Layer const* layers;
  int layer_count;
  PairTable neighbours;  ///< Every pair that a track may go on by.
  float bend;            ///< Curvature for a q/pT of 1; 0 without a field.
  float beam_x;
  float beam_y;
  float beam_offset;  ///< From the axis of the layers.
  float beam_sigma_z;
  float max_half_curvature;
  float mass2;
  PixelSettings cuts;
  bool strict;

  /// 1 / (βp)² for a particle of the given squared mass.
  [[nodiscard]] SAGITTA_INLINE float by_beta_p2(float curvature, float tgl, float of_mass2) const {
    float const qpt = bend != 0 ? curvature / bend : 1 / usual_pt;
    float const by_p2 = square(qpt) / (1 + square(tgl));
    return by_p2 * (1 + of_mass2 * by_p2);
  }
};

/// One round of finding, fitting and selecting, among the hits that no track has yet.
struct Pass {
  PairTable starts;  ///< The pairs that may hold a track's two outermost hits.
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
                 Settings const& settings);

}  // namespace sagitta::SAGITTA_BACKEND::pixel
