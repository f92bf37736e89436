#pragma once

#include <vector>

#include "core/geometry/field.hpp"
#include "core/track/helix.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/settings.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {

/// A layer, and one further in whose hit may be the one before on a track.
struct LayerPair {
  int inner;
  float least_tgl;  ///< Of the tracks that cross both, and enough layers inside them.
  float most_tgl;
};

/// For each outer layer its pairs. Which is nearest depends on the track.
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
    // 1 / √(1 − u), to 1% for u up to a half.
    T const u = square(half_curvature * radius);
    return 1.F + u * (0.5F + u * (0.375F + 0.55F * u));
  }
};
using Ray = RayOf<float>;

/// A track that passes within this many cm of a layer's edge may or may not leave a hit.
inline constexpr float layer_edge = 0.3F;

/// Where a ray meets the middle of a layer's depth.
template <class T>
struct CrossingOf {
  T path;
  T radius;
  T inside;  ///< The distance to the layer's nearer edge; negative for a miss.
  T blur;    ///< How far the ray moves along the layer, from its middle to its outermost modules.

  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_possible() const { return inside > -layer_edge - blur; }
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_certain() const { return inside > layer_edge + blur; }
};
using Crossing = CrossingOf<float>;

template <class T>
SAGITTA_INLINE CrossingOf<T> cross(RayOf<T> const& ray, Layer const& layer) {
  T const per_tgl = layer.is_barrel ? ray.tgl : 1.F / ray.tgl;
  T const path =
      layer.is_barrel ? ray.path_to(layer.position) : (layer.position - ray.z0) * per_tgl;
  T const turn = ray.half_curvature * path;
  T const radius = layer.is_barrel ? T(layer.position) : path * sinc(turn);
  T const along = layer.is_barrel ? ray.z0 + ray.tgl * path : radius;
  MaskOf<T> const meets = path > T(0.F) && abs(turn) < T(layer.is_barrel ? asinc(1.F) : 1.5F);
  return {path, radius, select(meets, min(along - layer.low, layer.high - along), T(-1e30F)),
          min(layer.depth * abs(per_tgl), T(layer.high - layer.low))};
}

/// What a length along a layer's surface, in z or r, is in z at a fixed path.
template <class T>
SAGITTA_INLINE T z_per_v(Layer const& layer, T tgl) {
  return layer.is_barrel ? T(1.F) : abs(tgl);
}

/// A layer or a piece of material, as the fit crosses it.
struct Wall {
  bool is_cylinder;
  float position;  ///< From the layers' axis.
  float low;
  float high;
  float lengths;  ///< Radiation lengths, at normal incidence.
  float loss;     ///< GeV, of a minimum-ionising particle at normal incidence.
};

/// A detector, its conditions and the cuts, as kernels read them. In x and y, positions count from
/// the beam line. A *line* is one layer of one event.
struct Model {
  Layer const* layers;
  int layer_count;
  float bend;  ///< Curvature for a q/pT of 1; 0 without a field.
  float beam_x;
  float beam_y;
  float beam_z;
  float beam_offset;  ///< From the axis of the layers.
  float beam_sigma_z;
  float max_half_curvature;
  /// What scattering moves the z0 of the softest track by, per cm from the beam spot to its hits.
  float z0_scattering;
  float mass2;
  PixelSettings cuts;
  bool strict;
  Field field;            ///< For the final fit. Tracks are found with its mean, `bend`.
  float field_variation;  ///< As a FieldTable's.
  Wall const* walls;      ///< The layers by their numbers, and then the other material.
  int wall_count;
  float passive_lengths;  ///< The radiation lengths of that material, in all.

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
  Buffer<FieldCell> field;
  Buffer<Wall> walls;
  std::vector<Buffer<LayerPair>> pairs;
  std::vector<Buffer<int>> pair_offsets;
};

/// Adds the passes to a setup that has its model. Throws ConfigError if none can find a track.
void plan_passes(Stream& stream, SiliconGeometry const& geometry, Setup& setup);

Setup make_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                 Settings const& settings);

}  // namespace sagitta::SAGITTA_BACKEND::pixel
