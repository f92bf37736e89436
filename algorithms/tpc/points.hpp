#pragma once

#include "algorithms/primitives/grid.hpp"
#include "algorithms/tables/resident.hpp"
#include "algorithms/tpc/model.hpp"
#include "core/track/kalman.hpp"
#include "policies/crew.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Nine in ten of following's searches have no more points to look at than this.
inline constexpr int usual_points = 8;

/// Points in their sector's frame.
struct PointColumns {
  View<float> y;  ///< With the mark of `is_free`.
  View<float> z;
  View<float> dx;  ///< From the row's plane; absent for clusters, which lie on it.
};

/// Where clusters have flags, the lowest two bits of z say which errors are wider than usual.
inline constexpr int split_mark = 1;
inline constexpr int edge_mark = 2;

struct PointBuffers {
  /// Sorts and searches may read so many beyond the last point.
  static constexpr int overread = std::max(usual_points, 2 * group_size + 1);
  Buffer<float> y, z, dx;

  PointBuffers() = default;
  PointBuffers(Stream& stream, int size, bool has_dx)
      : y(stream.buffer<float>(size + overread)),
        z(stream.buffer<float>(size + overread)),
        dx(has_dx ? stream.buffer<float>(size + overread) : Buffer<float>{}) {}
  [[nodiscard]] PointColumns columns() const { return {y, z, dx}; }
};

/// A point with all its corrections, in true z.
struct ExactPoint {
  float dx;
  float y;
  float z;
};

/// Hits per cm² in each volume, by bands of rows and slabs along z.
struct Occupancy {
  static constexpr int bands = 4;
  ConstView<float> density;
  int slabs;
  int first_slab;  ///< Slabs count from z = 0, so that they do not depend on the other events.
  float slabs_per_cm;
  float bands_per_row;

  [[nodiscard]] SAGITTA_INLINE float at(int volume, int row, float z) const {
    int const slab = floor_to_int(clamp(z * slabs_per_cm, -1e9F, 1e9F)) - first_slab;
    int const band = truncate(to_float(row) * bands_per_row);
    return density[(volume * bands + band) * slabs + min(max(slab, 0), slabs - 1)];
  }
};

struct OccupancyMap {
  Occupancy view;
  Buffer<float> density;
};

/// The valid hits of a batch of events, sorted by line, z and y.
struct Points {
  int events = 0;
  int count = 0;
  Slice z_range{};  ///< What the grid covers.
  PointBuffers buffers{};
  Buffer<std::uint32_t> source{};  ///< Each point's row in its event's input.
  GridTable grid{};
  Buffer<std::uint32_t> rejected{};  ///< Per event.
  bool has_marks = false;
  /// By input row, where there are distortions and the time is known from the start.
  Buffer<ExactPoint> corrected{};
  Buffer<int> input_offsets{};  ///< Of the events.
  Buffer<int> event_offsets{};  ///< Of their points; only where there are distortions.
  OccupancyMap occupancy{};

  /// Frees what only searches need.
  void drop_grid() {
    buffers.y = {};
    buffers.z = {};
    grid = {};
    occupancy = {};
  }
};

/// Turns the hits of a batch into sorted points. `first_event` only serves messages.
Points index_points(Stream& stream, Staged<TpcClusters> const& clusters, std::size_t first_event,
                    Model const& model);
Points index_points(Stream& stream, Staged<SpacePoints> const& hits, std::size_t first_event,
                    Model const& model);

OccupancyMap map_occupancy(Stream& stream, Points const& points, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
