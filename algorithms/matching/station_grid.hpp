#pragma once

#include "algorithms/tables/batch_events.hpp"
#include "algorithms/matching/stations.hpp"
#include "algorithms/primitives/bucket_sort.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

/// The hits of each event and layer in bins of φ, and within those by time or, without one, by z.
/// The number of bins is fixed, since the density of hits is measured in them.
struct StationGrid {
  static constexpr int bins = 64;

  struct Slot {
    float key;
    int hit;
  };

  Hit const* hits;
  EventsView events;
  int layers;
  bool by_time;
  int const* offsets;
  Slot* slots;

  /// Bins go on beyond ±π.
  SAGITTA_INLINE static int bin_of(float phi) { return floor_to_int(phi * (bins / (2 * pi))); }
  [[nodiscard]] SAGITTA_INLINE int bucket_of(int event, int layer, int bin) const {
    return (event * layers + layer) * bins + (bin & (bins - 1));
  }
  [[nodiscard]] SAGITTA_INLINE Range all_in(int bucket) const {
    return {offsets[bucket], offsets[bucket + 1]};
  }

  [[nodiscard]] SAGITTA_INLINE Range between(Range range, float low, float high) const {
    return {partition_point(range, [&](int i) { return slots[i].key < low; }),
            partition_point(range, [&](int i) { return slots[i].key <= high; })};
  }

  // For `bucket_sort`.
  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Hit const& hit = hits[i];
    auto const place = turned<float>({hit.x, hit.y}, hit.frame);
    return hit.layer < 0
               ? -1
               : bucket_of(events.event_of(i), hit.layer, bin_of(atan2(place.sin, place.cos)));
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
