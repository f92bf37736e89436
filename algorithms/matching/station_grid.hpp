#pragma once

#include "algorithms/following/window.hpp"
#include "algorithms/matching/stations.hpp"
#include "algorithms/primitives/grid.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

/// The hits of each event and layer in bins of φ, and within those by a key: their time or, without
/// one, their z. The number of bins is fixed, since the density of hits is measured in them.
struct StationGrid {
  static constexpr int bins = 64;

  Grid grid;
  int layers;
  View<int> rows;  ///< Of the hits in the input. This and the next four are in the grid's order.
  View<float> key;
  View<float> phi;
  View<float> r;
  View<float> z;

  /// Bins go on beyond ±π.
  SAGITTA_INLINE static int bin_of(float phi) { return floor_to_int(phi * (bins / (2 * pi))); }
  [[nodiscard]] SAGITTA_INLINE Range all_in(int event, int layer, int bin) const {
    return grid.in_bins(event * layers + layer, bin & (bins - 1), bin & (bins - 1));
  }

  /// Calls `visit(row)` for the hits of a layer that are in a slice of keys and within about
  /// `reach` of `centre` in φ, and for which `test(pack, keys)` holds.
  template <class Test, class Visit>
  SAGITTA_INLINE void search(int event, int layer, float centre, float reach, Slice keys,
                             Test const& test, Visit const& visit) const {
    for (int bin = bin_of(centre - reach); bin <= bin_of(centre + reach); ++bin) {
      Range const near = narrowed(all_in(event, layer, bin), key, keys);
      for (int at = near.begin; at < near.end; at += lanes) {
        following::HitPack const pack{wrapped(load(phi, at) - centre), load(r, at), load(z, at)};
        for (unsigned left =
                 lane_bits(Lanes<Real>::index() + at < near.end && test(pack, load(key, at)));
             left != 0;) {
          visit(rows[at + pop_lane<Real>(left)]);
        }
      }
    }
  }
};

/// Owns a StationGrid.
struct SortedHits {
  SortedHits(Stream& stream, Hits const& hits, bool by_time);

  GridTable table;
  Buffer<int> rows;
  Buffer<float> key, phi, r, z;
  StationGrid view;
};

}  // namespace sagitta::SAGITTA_BACKEND::matching
