// From the clusters of all fragments to columns, sorted by line and time.
#include "algorithms/clustering/finder.hpp"
#include "algorithms/primitives/grid.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {
namespace {

struct Slot {
  float time;
  int cluster;
};

struct ClustersToLines {
  ConstView<FoundCluster> clusters;
  Grid grid;
  View<Slot> slots;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    return clusters[i].line < 0 ? -1 : grid.bucket(clusters[i].line, clusters[i].time);
  }
  SAGITTA_INLINE void store(int i, int slot) const { slots[slot] = {clusters[i].time, i}; }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(slots[a], slots[b]); }

  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (slots[a].time != slots[b].time) {
      return slots[a].time < slots[b].time;
    }
    auto const rest = [](FoundCluster const& c) {
      return Array<float, 6>{c.pad, c.q_tot, c.q_max, c.sigma_pad, c.sigma_time, to_float(c.flags)};
    };
    auto const first = rest(clusters[slots[a].cluster]);
    auto const second = rest(clusters[slots[b].cluster]);
    SAGITTA_UNROLL
    for (int k = 0; k < 6; ++k) {
      if (first[k] != second[k]) {
        return first[k] < second[k];
      }
    }
    return false;
  }
};

struct WriteClusters {
  static constexpr char const* label = "sagitta::clustering::write_clusters";
  ConstView<FoundCluster> clusters;
  ConstView<Slot> slots;
  Volumes volumes;
  int rows;
  ClusterColumns<View> out;

  SAGITTA_INLINE void operator()(int i) const {
    FoundCluster const cluster = clusters[slots[i].cluster];
    out.sector[i] = static_cast<std::uint16_t>(volumes.sector(cluster.line / rows));
    out.row[i] = static_cast<std::uint16_t>(cluster.line % rows);
    out.pad[i] = cluster.pad;
    out.time[i] = cluster.time;
    out.sigma_pad[i] = cluster.sigma_pad;
    out.sigma_time[i] = cluster.sigma_time;
    out.q_max[i] = cluster.q_max;
    out.q_tot[i] = cluster.q_tot;
    out.flags[i] = static_cast<std::uint8_t>(cluster.flags);
  }
};

Appended<FoundCluster> joined(Stream& stream, std::vector<Appended<FoundCluster>> fragments) {
  if (fragments.size() == 1) {
    return std::move(fragments.front());
  }
  std::uint64_t size = 0;
  for (auto const& fragment : fragments) {
    size += fragment.count;
  }
  Appended<FoundCluster> all{stream.buffer<FoundCluster>(countable(size)), 0};
  std::vector<Copy> copies;
  for (auto const& fragment : fragments) {
    copies.push_back({all.items.data() + all.count, fragment.items.data(),
                      fragment.count * sizeof(FoundCluster)});
    all.count += fragment.count;
  }
  stream.copy_within(copies);
  return all;
}

}  // namespace

ClusterTable gather_clusters(Stream& stream, std::vector<Appended<FoundCluster>> fragments,
                             Range times, Volumes const& volumes, int rows) {
  auto const clusters = joined(stream, std::move(fragments));
  int const lines = volumes.count() * rows;
  int const bins = std::max(1, clusters.count / lines);
  GridTable grid(stream, lines, bins, to_float(times.begin), to_float(times.size() + 1));
  auto const slots = stream.buffer<Slot>(clusters.count);
  int const size =
      grid.sort(stream, clusters.count, ClustersToLines{clusters.items, grid.view, slots});

  ClusterTable table;
  launch(stream, size,
         WriteClusters{clusters.items, slots, volumes, rows,
                       allocate<ClusterColumns>(stream, table, size)});
  table.offsets =
      every_nth(stream, grid.offsets, volumes.sectors.size() * rows * bins, volumes.events + 1);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::clustering
