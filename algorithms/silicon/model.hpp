#pragma once

#include <climits>
#include <vector>

#include "algorithms/following/terrain.hpp"
#include "sagitta/core/settings.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

using following::layer_edge;

/// Three hits fix a helix.
inline constexpr int fewest_hits = 3;

/// A hit with larger errors than this share of its radius makes a poor seed.
inline constexpr float coarse_share = 0.01F;

/// A layer, and one further in whose hit may be the one before on a track.
struct LayerPair {
  int inner;
  float least_tgl;  ///< Of the tracks that cross both, and enough layers inside them.
  float most_tgl;

  template <class T>
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> admits(T tgl) const {
    return tgl > T(least_tgl) && tgl < T(most_tgl);
  }
};

/// For each outer layer its pairs. Which is nearest depends on the track.
struct PairTable {
  std::span<LayerPair const> pairs;
  std::span<int const> offsets;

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

/// Where a ray meets the middle of a layer's depth.
template <class T>
struct CrossingOf {
  T path = 0.F;
  T radius = 0.F;
  T inside = 0.F;  ///< The distance to the layer's nearer edge; negative for a miss.
  T blur =
      0.F;  ///< How far the ray moves along the layer, from its middle to its outermost modules.

  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_possible() const { return inside > -layer_edge - blur; }
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_certain() const { return inside > layer_edge + blur; }
};
using Crossing = CrossingOf<float>;

template <class T>
SAGITTA_INLINE CrossingOf<T> cross(RayOf<T> const& ray, Sensor const& layer) {
  T const per_tgl = layer.is_cylinder() ? ray.tgl : 1.F / ray.tgl;
  T const path =
      layer.is_cylinder() ? ray.path_to(layer.position) : (layer.position - ray.z0) * per_tgl;
  T const turn = ray.half_curvature * path;
  T const radius = layer.is_cylinder() ? T(layer.position) : path * sinc(turn);
  T const along = layer.is_cylinder() ? ray.z0 + ray.tgl * path : radius;
  MaskOf<T> const meets = path > T(0.F) && abs(turn) < T(layer.is_cylinder() ? asinc(1.F) : 1.5F);
  return {path, radius, select(meets, min(along - layer.low, layer.high - along), T(-1e30F)),
          min(layer.depth * abs(per_tgl), T(layer.high - layer.low))};
}

/// What a length along a layer's surface, in z or r, is in z at a fixed path.
template <class T>
SAGITTA_INLINE T z_per_v(Sensor const& layer, T tgl) {
  return layer.is_cylinder() ? T(1.F) : abs(tgl);
}

/// A detector, its conditions and the cuts, as kernels read them. In x and y, positions count from
/// the beam line. A *line* is one layer of one event.
struct Model : following::Terrain {
  /// The least and largest r and z of hits that are certainly in each layer, and then an empty box.
  std::span<Array<float, 4> const> boxes;
  /// Each layer's bounds, its radiation lengths and its loss, as a pack loads them.
  std::span<Array<float, 4> const> sheets;
  bool has_stereo;  ///< Whether any layer's errors are turned.
  float beam_z;
  float beam_offset;  ///< From the axis of the layers.
  float beam_sigma_z;
  float beam_width;  ///< Of the d0 of its particles, from a line along z.
  float min_pt;
  float max_half_curvature;
  /// What scattering moves the z0 of the softest track by, per cm from the beam spot to its hits.
  float z0_scattering;
  float mean_radius;     ///< Of the layers.
  float mean_thickness;  ///< Of the layers, in radiation lengths.
  PixelSettings cuts;
  bool strict;
  float field_variation;  ///< As a FieldTable's. Cells connect in the mean field, `bend`.
  float passive_lengths;  ///< The radiation lengths of the material that is no layer, in all.

  /// Whether the particles are taken to be electrons.
  [[nodiscard]] bool radiates() const { return mass2 < square(0.001F) && bend != 0; }

  /// Sets `min_pt`, and what follows from it.
  void reach_down_to(float pt);
};

/// One round of finding, fitting and selecting, among the hits that no track has yet.
struct Pass {
  Model model;       ///< With the pass's own windows and cuts.
  PairTable starts;  ///< The pairs that may hold the two outermost hits of a path of cells.
  /// For each level, the pairs that leave room for the hits still needed; the last serves all
  /// further.
  std::vector<PairTable> next;
  int min_hits;
  /// A track with no more hits than that must cross so many dead parts of layers.
  int dead_hits = 0;
  int max_event_hits = INT_MAX;  ///< Larger events skip the pass.
  int skipped_layers = 0;        ///< Between a cell's hit and the one before.
  /// Whether paths of three hits are seeds for the filter. Else whole paths are tracks.
  bool makes_seeds = false;
  PassSettings seeding{};
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
