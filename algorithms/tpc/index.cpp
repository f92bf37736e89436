// From the input's hits to points in sector frames, sorted into a search grid.
#include <algorithm>

#include "sagitta/algorithms/detail/batch_events.hpp"
#include "sagitta/algorithms/detail/primitives/bucket_sort.hpp"
#include "sagitta/algorithms/detail/tpc/points.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// How far beyond the end plate a hit may seem to be, over the half length.
constexpr float z_margin = 0.1F;
constexpr float points_per_bin = 1.5F;

struct Located {
  bool valid;
  int line;  ///< Within the event.
  float y;
  float z;
  float dx;
};

struct LocateCluster {
  std::uint16_t const* sector;
  std::uint16_t const* row;
  float const* pad;
  float const* time;
  std::uint8_t const* flags;
  TpcModel model;

  /// In triggered readout, clusters of later collisions come up to another drift time late.
  [[nodiscard]] SAGITTA_INLINE bool is_in_time(float bins) const {
    float const drift = bins * model.drift_per_bin / model.half_length;
    return model.continuous() ? abs(bins) < max_time : drift > -z_margin && drift < 2 + z_margin;
  }

  [[nodiscard]] SAGITTA_INLINE float marked(float z, int i) const {
    if (flags == nullptr) {
      return z;
    }
    bool const split = (flags[i] & (cluster_flag::split_pad | cluster_flag::split_time)) != 0;
    bool const narrow = (flags[i] & (cluster_flag::edge | cluster_flag::single)) != 0;
    return from_bits((bits_of(z) & ~(split_mark | edge_mark)) | (split ? split_mark : 0) |
                     (narrow ? edge_mark : 0));
  }

  SAGITTA_INLINE Located operator()(int i) const {
    bool const known = sector[i] < 2 * model.sectors && row[i] < model.row_count;
    RowModel const& on = model.rows[known ? row[i] : 0];
    bool const negative = sector[i] >= model.sectors;
    bool const folded = negative && !model.continuous();
    float const u = (pad[i] - on.pad_centre) * on.pad_width;
    float const height = model.half_length - model.drift_per_bin * time[i];
    return {known && is_on_pads(pad[i], on.pad_centre) && is_in_time(time[i]),
            (sector[i] - (folded ? model.sectors : 0)) * model.row_count + row[i],
            negative ? -u : u, marked(folded ? -height : height, i), 0};
  }
};

struct LocatePoint {
  float const* x;
  float const* y;
  float const* z;
  std::uint16_t const* layer;
  TpcModel model;

  [[nodiscard]] SAGITTA_INLINE int nearest_row(float local_x) const {
    return partition_point({0, model.row_count - 1}, [&](int row) {
      return model.rows[row].x + model.rows[row + 1].x < 2 * local_x;
    });
  }

  SAGITTA_INLINE Located operator()(int i) const {
    if (!is_finite(square(x[i]) + square(y[i])) ||
        !(abs(z[i]) < (1 + z_margin) * model.half_length) ||
        (layer != nullptr && layer[i] >= model.row_count)) {
      return {};
    }
    float const turns = (atan2(y[i], x[i]) - model.first_azimuth) / (2 * pi) + 2;
    int const sector = truncate(turns * to_float(model.sectors) + 0.5F) % model.sectors;
    auto const local = turn_between<float>(model.frames[sector], {x[i], y[i]});
    int const row = layer != nullptr ? layer[i] : nearest_row(local.cos);
    float const dx = local.cos - model.rows[row].x;
    return {abs(dx) < 1 + 2 * model.rows[row].height, sector * model.row_count + row, local.sin,
            z[i], dx};
  }
};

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
      z_low = model.half_length - model.drift_per_bin * times.max_val;
      z_high = model.half_length - model.drift_per_bin * times.min_val;
    }
  }
  Points points = sort_into_grid(stream, clusters.host, first_event,
                                 LocateCluster{c.sector.data(), c.row.data(), c.pad.data(),
                                               c.time.data(), c.flags.data(), model},
                                 z_low, z_high);
  points.has_marks = !c.flags.empty();
  return points;
}

Points index_points(Stream& stream, Staged<SpacePoints> const& hits, std::size_t first_event,
                    TpcModel const& model) {
  SpacePoints const& p = hits.resident;
  return sort_into_grid(stream, hits.host, first_event,
                        LocatePoint{p.x.data(), p.y.data(), p.z.data(), p.layer.data(), model},
                        -model.half_length, model.half_length);
}

}  // namespace sagitta::SAGITTA_BACKEND
