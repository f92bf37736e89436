#include "algorithms/matching/station_grid.hpp"

#include "algorithms/tables/batch_events.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

SAGITTA_INLINE float azimuth_of(Hit const& hit) {
  Direction<float> const place = hit.place();
  return atan2(place.sin, place.cos);
}

/// For `bucket_sort`.
struct RowsToBins {
  static constexpr bool is_crowded = true;
  ConstView<Hit> hits;
  EventOffsets events;
  bool by_time;
  StationGrid to;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    constexpr int bins = StationGrid::bins;
    Hit const& hit = hits[i];
    return hit.layer == no_layer ? -1
                                 : (events.event_of(i) * to.layers + hit.layer) * bins +
                                       (StationGrid::bin_of(azimuth_of(hit)) & (bins - 1));
  }
  SAGITTA_INLINE void store(int i, int slot) const {
    to.key[slot] = by_time ? hits[i].time : hits[i].z;
    to.rows[slot] = i;
  }
  SAGITTA_INLINE void swap(int a, int b) const {
    exchange(to.key[a], to.key[b]);
    exchange(to.rows[a], to.rows[b]);
  }

  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (to.key[a] != to.key[b]) {
      return to.key[a] < to.key[b];
    }
    auto const rest = [](Hit const& hit) {
      return Array<float, 8>{hit.z,         hit.x,     hit.y,     hit.frame.cos,
                             hit.frame.sin, hit.slope, hit.var_u, hit.var_v};
    };
    auto const first = rest(hits[to.rows[a]]);
    auto const second = rest(hits[to.rows[b]]);
    SAGITTA_UNROLL
    for (int k = 0; k < 8; ++k) {
      if (first[k] != second[k]) {
        return first[k] < second[k];
      }
    }
    return to.rows[a] < to.rows[b];
  }
};

struct GatherPlaces {
  static constexpr char const* label = "sagitta::matching::gather_places";
  ConstView<Hit> hits;
  StationGrid to;

  SAGITTA_INLINE void operator()(int slot) const {
    Hit const& hit = hits[to.rows[slot]];
    to.phi[slot] = azimuth_of(hit);
    to.r[slot] = sqrt(square(hit.x) + square(hit.y));
    to.z[slot] = hit.z;
  }
};

}  // namespace

SortedHits::SortedHits(Stream& stream, Hits const& hits, bool by_time)
    : table(stream, hits.stations.terrain.layer_count * hits.events, StationGrid::bins, 0, 2 * pi),
      rows(stream.buffer<int>(hits.all.size())),
      key(stream.buffer<float>(hits.all.size() + group_size)),
      phi(stream.buffer<float>(key.size())),
      r(stream.buffer<float>(key.size())),
      z(stream.buffer<float>(key.size())),
      view{table.view, hits.stations.terrain.layer_count, rows, key, phi, r, z} {
  int const valid = table.sort(
      stream, rows.count(), RowsToBins{hits.all, {hits.event_offsets, hits.events}, by_time, view});
  launch(stream, valid, GatherPlaces{hits.all, view});
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
