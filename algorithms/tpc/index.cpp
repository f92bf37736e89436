// From the input's hits to points in sector frames, sorted into a search grid.
#include <algorithm>

#include "algorithms/tpc/locate.hpp"
#include "algorithms/primitives/bucket_sort.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

constexpr float points_per_bin = 1.5F;

struct FindTimeRange {
  static constexpr char const* label = "sagitta::tpc::find_time_range";
  float const* time;

  SAGITTA_INLINE void operator()(int i, Extremes& range) const {
    float const value = time[i];
    if (abs(value) < max_time) {
      range.min_val = min(range.min_val, value);
      range.max_val = max(range.max_val, value);
    }
  }
};

struct CorrectClusters {
  static constexpr char const* label = "sagitta::tpc::correct_clusters";
  LocateCluster locate;
  ExactPoint* corrected;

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
  std::uint32_t* source;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Located const hit = locate(i);
    if (!hit.valid) {
      events.reject(i);
      return -1;
    }
    return (events.event_of(i) * locate.model.lines_per_event() + hit.line) * grid.bins +
           grid.bin(hit.z);
  }

  SAGITTA_INLINE void store(int i, int slot) const {
    Located const hit = locate(i);
    points.y[slot] = with_taken(hit.y, false);
    points.z[slot] = hit.z;
    source[slot] = i - events.offsets[events.event_of(i)];
    if (points.dx != nullptr) {
      points.dx[slot] = hit.dx;
    }
  }

  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (points.z[a] != points.z[b]) {
      return points.z[a] < points.z[b];
    }
    if (points.y[a] != points.y[b]) {
      return points.y[a] < points.y[b];
    }
    if (points.dx != nullptr && points.dx[a] != points.dx[b]) {
      return points.dx[a] < points.dx[b];
    }
    return source[a] < source[b];
  }

  SAGITTA_INLINE void swap(int a, int b) const {
    exchange(points.y[a], points.y[b]);
    exchange(points.z[a], points.z[b]);
    exchange(source[a], source[b]);
    if (points.dx != nullptr) {
      exchange(points.dx[a], points.dx[b]);
    }
  }
};

template <class Hits, class Locate>
Points sort_into_grid(Stream& stream, Hits const& hits, std::size_t first_event,
                      Locate const& locate, float z_low, float z_high) {
  BatchEvents events(stream, hits.offsets);
  int const size = events.hits();
  int const lines = events.count() * locate.model.lines_per_event();
  int const bins = std::max(1, truncate(to_float(size / lines) / points_per_bin));

  Points points{events.count(),
                0,
                z_high,
                {nullptr, bins, z_low, to_float(bins) / std::max(z_high - z_low, 1.F)},
                PointBuffers(stream, size, std::is_same_v<Hits, SpacePoints>),
                stream.buffer<std::uint32_t>(size),
                stream.filled<int>(lines * bins + 1, 0),
                {},
                false};
  points.grid.offsets = points.offsets.data();
  points.count = bucket_sort(stream, size,
                             HitsToGrid<Locate>{locate, events.view(), points.grid,
                                                points.buffers.columns(), points.source.data()},
                             points.offsets);
  if (locate.model.strict && points.count < size) {
    throw events.first_error(stream, hits, first_event);
  }
  points.rejected = events.take_rejected();
  points.input_offsets = events.take_offsets();
  if (locate.model.distortion.nodes != nullptr) {
    points.event_offsets =
        every_nth(stream, points.offsets, locate.model.lines_per_event() * bins, points.events + 1);
  }
  return points;
}

}  // namespace

Points index_points(Stream& stream, Staged<TpcClusters> const& clusters, std::size_t first_event,
                    TpcModel const& model) {
  TpcClusters const& c = clusters.resident;
  float z_low = -model.half_length;
  float z_high = model.half_length;
  if (model.continuous()) {
    Extremes const times =
        launch_extremes(stream, static_cast<int>(c.time.size()), FindTimeRange{c.time.data()});
    if (times.min_val <= times.max_val) {
      z_low = model.half_length - model.drift_per_bin * (times.max_val - model.time_offset);
      z_high = model.half_length - model.drift_per_bin * (times.min_val - model.time_offset);
    }
  }
  LocateCluster locate = locator_of(c, model);
  Buffer<ExactPoint> corrected;
  if (model.distortion.nodes != nullptr && !model.continuous()) {
    corrected = stream.buffer<ExactPoint>(c.time.size());
    launch(stream, corrected.count(), CorrectClusters{locate, corrected.data()});
    locate.corrected = corrected.data();
  }
  Points points = sort_into_grid(stream, clusters.host, first_event, locate, z_low, z_high);
  points.corrected = std::move(corrected);
  points.has_marks = !c.flags.empty();
  return points;
}

Points index_points(Stream& stream, Staged<SpacePoints> const& hits, std::size_t first_event,
                    TpcModel const& model) {
  return sort_into_grid(stream, hits.host, first_event, locator_of(hits.resident, model),
                        -model.half_length, model.half_length);
}

}  // namespace sagitta::SAGITTA_BACKEND
