// Stored clusters into the order of line and time.
#include "algorithms/compression/units.hpp"
#include "algorithms/primitives/grid.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

struct SampleTimes {
  static constexpr char const* label = "sagitta::compression::sample_times";
  /// The range only spreads the bins, so a sample is enough.
  static constexpr int stride = 61;
  Unsorted in;

  SAGITTA_INLINE void operator()(int i, Extremes& range) const {
    if (in.events[i * stride] >= 0) {
      range.min_val = min(range.min_val, to_float(in.clusters[i * stride].time));
      range.max_val = max(range.max_val, to_float(in.clusters[i * stride].time));
    }
  }
};

struct StoredToLines {
  Unsorted in;
  int sectors;
  int rows;
  Grid grid;
  View<Stored> out;

  [[nodiscard]] SAGITTA_INLINE int bucket_of(int i) const {
    if (i >= in.count || in.events[i] < 0) {
      return -1;
    }
    Stored const& cluster = in.clusters[i];
    return grid.bucket((in.events[i] * sectors + cluster.sector()) * rows + cluster.row(),
                       to_float(cluster.time));
  }
  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    if constexpr (!on_device) {
      constexpr int ahead = 32;  // A track's clusters are each in another line of the cache.
      prefetch(grid.offsets, max(bucket_of(i + ahead), 0));
    }
    return bucket_of(i);
  }
  SAGITTA_INLINE void store(int i, int slot) const { out[slot] = in.clusters[i]; }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const { return out[a] < out[b]; }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(out[a], out[b]); }
};

}  // namespace

SortedClusters sort_clusters(Stream& stream, Unsorted const& unsorted, Header const& header) {
  auto const sectors = static_cast<int>(2 * header.sectors);
  auto const rows = static_cast<int>(header.rows.size());
  auto const events = static_cast<int>(header.events.size());
  // Two clusters to a bin, so that the counts miss the cache less often.
  int const bins = std::max(1, unsorted.count / (events * sectors * rows) / 2);
  Extremes const times =
      launch_extremes(stream, (unsorted.count + SampleTimes::stride - 1) / SampleTimes::stride,
                      SampleTimes{unsorted});
  GridTable grid(stream, events * sectors * rows, bins, times.min_val,
                 std::max(times.max_val - times.min_val, 1.F));
  SortedClusters sorted{stream.buffer<Stored>(unsorted.count), {}, 0};
  sorted.count = grid.sort(stream, unsorted.count,
                           StoredToLines{unsorted, sectors, rows, grid.view, sorted.clusters});
  sorted.event_offsets = every_nth(stream, grid.offsets, sectors * rows * bins, events + 1);
  return sorted;
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
