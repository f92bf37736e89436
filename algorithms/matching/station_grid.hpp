#pragma once

#include "algorithms/following/window.hpp"
#include "algorithms/matching/stations.hpp"
#include "algorithms/primitives/grid.hpp"
#include "algorithms/primitives/sift.hpp"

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
  SAGITTA_INLINE void search(Crew const& crew, int event, int layer, float centre, float reach,
                             Slice keys, Test const& test, Visit const& visit) const {
    for (int bin = bin_of(centre - reach); bin <= bin_of(centre + reach); ++bin) {
      sift_blocks<lanes>(
          crew, narrowed(all_in(event, layer, bin), key, keys),
          [&](int at) {
            auto const phis = load_group(phi, at);
            auto const radii = load_group(r, at);
            auto const heights = load_group(z, at);
            auto const own_keys = load_group(key, at);
            return group_bits([&](int k) {
              return test({wrapped(phis[k] - centre), radii[k], heights[k]}, own_keys[k]);
            });
          },
          one_by_one([&](int slot) { visit(rows[slot]); }));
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
