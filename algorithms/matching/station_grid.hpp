#pragma once

#include "algorithms/matching/stations.hpp"
#include "algorithms/primitives/grid.hpp"
#include "algorithms/tables/batch_events.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

/// The hits of each event and layer in bins of φ, and within those by time or, without one, by z.
/// The number of bins is fixed, since the density of hits is measured in them.
struct StationGrid {
  static constexpr int bins = 64;

  struct Slot {
    float key;
    int hit;
  };

  ConstView<Hit> hits;
  EventOffsets events;
  int layers;
  bool by_time;
  Grid grid;
  View<Slot> slots;

  /// Bins go on beyond ±π.
  SAGITTA_INLINE static int bin_of(float phi) { return floor_to_int(phi * (bins / (2 * pi))); }
  [[nodiscard]] SAGITTA_INLINE Range all_in(int event, int layer, int bin) const {
    return grid.in_bins(event * layers + layer, bin & (bins - 1), bin & (bins - 1));
  }

  [[nodiscard]] SAGITTA_INLINE Range between(Range range, float low, float high) const {
    return {partition_point(range, [&](int i) { return slots[i].key < low; }),
            partition_point(range, [&](int i) { return slots[i].key <= high; })};
  }

  // For `bucket_sort`.
  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Hit const& hit = hits[i];
    if (hit.layer == no_layer) {
      return -1;
    }
    auto const place = turned<float>({hit.x, hit.y}, hit.frame);
    int const bin = bin_of(atan2(place.sin, place.cos)) & (bins - 1);
    return (events.event_of(i) * layers + hit.layer) * bins + bin;
  }
  SAGITTA_INLINE void store(int i, int slot) const {
    slots[slot] = {by_time ? hits[i].time : hits[i].z, i};
  }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(slots[a], slots[b]); }

  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (slots[a].key != slots[b].key) {
      return slots[a].key < slots[b].key;
    }
    auto const rest = [](Hit const& hit) {
      return Array<float, 8>{hit.z,         hit.x,     hit.y,     hit.frame.cos,
                             hit.frame.sin, hit.slope, hit.var_u, hit.var_v};
    };
    auto const first = rest(hits[slots[a].hit]);
    auto const second = rest(hits[slots[b].hit]);
    SAGITTA_UNROLL
    for (int k = 0; k < 8; ++k) {
      if (first[k] != second[k]) {
        return first[k] < second[k];
      }
    }
    return slots[a].hit < slots[b].hit;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::matching
