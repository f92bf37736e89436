// From the input's hits to points in sector frames, sorted into a search grid.
#include <algorithm>

#include "algorithms/tpc/locate.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Fewer would cost more in cache misses on the grid than they save in points.
constexpr float points_per_bin = 1.5F;

struct FindTimeRange {
  static constexpr char const* label = "sagitta::tpc::find_time_range";
  ConstView<float> time;

  /// The clusters of an item: on a CPU, enough packs to make up for going through their lanes.
  static constexpr int stretch = lanes > 1 ? 64 * lanes : 1;

  SAGITTA_INLINE void operator()(int item, Extremes& range) const {
    Real low = range.min_val;
    Real high = range.max_val;
    int const first = item * stretch;
    int const count = min(size_of(time) - first, int{stretch});
    for (int at = 0; at < count; at += lanes) {
      Real const value = load(time, first + at, min(count - at, lanes));
      Mask const counts = Lanes<Real>::index() + at < count && abs(value) < Real(max_time);
      low = select(counts, min(low, value), low);
      high = select(counts, max(high, value), high);
    }
    for (int l = 0; l < lanes; ++l) {
      range.min_val = min(range.min_val, lane(low, l));
      range.max_val = max(range.max_val, lane(high, l));
    }
  }
};

struct CorrectClusters {
  static constexpr char const* label = "sagitta::tpc::correct_clusters";
  LocateCluster locate;
  View<ExactPoint> corrected;

  SAGITTA_INLINE void operator()(Range todo) const {
    Corrector corrector(locate);
    for (int i = todo.begin; i < todo.end; ++i) {
      if (locate.is_valid(i)) {
        corrector.add(i, 0, corrected[i]);
      } else {
        corrected[i] = {};
      }
    }
    corrector.finish();
  }
};

/// The hits of a batch, as `bucket_sort` takes them.
template <class Locate>
struct HitsToGrid {
  Locate locate;
  EventsView events;
  Grid grid;
  PointColumns points;
  View<std::uint32_t> source;
  /// Readout gives the clusters of a row in the order of time, with which their z falls.
  bool come_backwards = locate.model.is_continuous;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Located const hit = locate(i);
    if (!hit.valid) {
      events.reject(i);
      return -1;
    }
    return grid.bucket(events.event_of(i) * locate.model.lines_per_event() + hit.line, hit.z);
  }

  SAGITTA_INLINE void store(int i, int slot) const {
    Located const hit = locate(i);
    points.y[slot] = with_taken(hit.y, false);
    points.z[slot] = hit.z;
    source[slot] = i - events.offsets[events.event_of(i)];
    if (is_given(points.dx)) {
      points.dx[slot] = hit.dx;
    }
  }

  struct Packed {
    HitsToGrid const& all;
    int first;
    LocatedPack hits{};
    Int buckets = 0;
    int first_of_event = 0;

    SAGITTA_INLINE bool load() {
      if (!all.locate.locate_pack(first, hits)) {
        return false;
      }
      int const event = all.events.event_of(first);
      first_of_event = all.events.offsets[event];
      int const line = event * all.locate.model.lines_per_event() + hits.line;
      buckets = all.grid.bin(hits.z) + line * all.grid.bins;
      return first + lanes <= all.events.offsets[event + 1];
    }
    [[nodiscard]] SAGITTA_INLINE int bucket(int i) const { return lane(buckets, i - first); }
    SAGITTA_INLINE void store(int i, int slot) const {
      all.points.y[slot] = with_taken(lane(hits.y, i - first), false);
      all.points.z[slot] = lane(hits.z, i - first);
      all.source[slot] = i - first_of_event;
    }
  };

  [[nodiscard]] SAGITTA_INLINE View<float> const& keys() const { return points.z; }

  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (points.z[a] != points.z[b]) {
      return points.z[a] < points.z[b];
    }
    if (points.y[a] != points.y[b]) {
      return points.y[a] < points.y[b];
    }
    if (is_given(points.dx) && points.dx[a] != points.dx[b]) {
      return points.dx[a] < points.dx[b];
    }
    return source[a] < source[b];
  }

  SAGITTA_INLINE void swap(int a, int b) const {
    exchange(points.y[a], points.y[b]);
    exchange(points.z[a], points.z[b]);
    exchange(source[a], source[b]);
    if (is_given(points.dx)) {
      exchange(points.dx[a], points.dx[b]);
    }
  }
};

template <class Hits, class Locate>
Points sort_into_grid(Stream& stream, Hits const& hits, std::size_t first_event,
                      Locate const& locate, Slice z_range) {
  BatchEvents events(stream, hits.offsets);
  int const size = events.hits();
  int const lines = events.count() * locate.model.lines_per_event();
  int const bins = std::max(1, truncate(to_float(size / lines) / points_per_bin));

  Points points{
      .events = events.count(),
      .z_range = z_range,
      .buffers = {stream, size, std::is_same_v<Hits, SpacePoints>},
      .source = stream.buffer<std::uint32_t>(size),
      .grid = {stream, lines, bins, z_range.low, std::max(z_range.high - z_range.low, 1.F)}};
  points.count = points.grid.sort(stream, size,
                                  HitsToGrid<Locate>{locate, events.view(), points.grid.view,
                                                     points.buffers.columns(), points.source});
  if (locate.model.strict && points.count < size) {
    throw events.first_error(stream, hits, first_event);
  }
  points.rejected = events.take_rejected();
  points.input_offsets = events.take_offsets();
  if (locate.model.distortion.is_map()) {
    points.event_offsets = every_nth(stream, points.grid.offsets,
                                     locate.model.lines_per_event() * bins, points.events + 1);
  }
  return points;
}

}  // namespace

Points index_points(Stream& stream, Staged<TpcClusters> const& clusters, std::size_t first_event,
                    Model const& model) {
  auto const& c = clusters.resident;
  Slice z_range{model.low_z, model.high_z};
  if (model.is_continuous) {
    int const items = (size_of(c.time) + FindTimeRange::stretch - 1) / FindTimeRange::stretch;
    Extremes const times = launch_extremes(stream, items, FindTimeRange{c.time});
    if (times.min_val <= times.max_val) {
      z_range = {model.height_at(times.max_val), model.height_at(times.min_val)};
    }
  }
  LocateCluster locate = locator_of(c, model);
  Buffer<ExactPoint> corrected;
  if (model.distortion.is_map() && !model.is_continuous) {
    corrected = stream.buffer<ExactPoint>(c.time.size());
    launch(stream, corrected.count(), CorrectClusters{locate, corrected});
    locate.corrected = corrected;
  }
  Points points = sort_into_grid(stream, clusters.host, first_event, locate, z_range);
  points.corrected = std::move(corrected);
  points.has_marks = is_given(c.flags);
  return points;
}

Points index_points(Stream& stream, Staged<SpacePoints> const& hits, std::size_t first_event,
                    Model const& model) {
  return sort_into_grid(stream, hits.host, first_event, locator_of(hits.resident, model),
                        {model.low_z, model.high_z});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
