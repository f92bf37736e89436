#pragma once

#include "algorithms/primitives/grid.hpp"
#include "algorithms/primitives/whole.hpp"
#include "algorithms/tables/resident.hpp"
#include "algorithms/tpc/model.hpp"
#include "core/track/kalman.hpp"
#include "policies/crew.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Points in their sector's frame. A search may read a group beyond the last one.
struct PointColumns {
  View<float> y;  ///< With the mark of `is_free`.
  View<float> z;
  View<float> dx;  ///< From the row's plane; absent for clusters, which lie on it.
};

/// Where clusters have flags, the lowest two bits of z say which errors are wider than usual.
inline constexpr int split_mark = 1;
inline constexpr int edge_mark = 2;

struct PointBuffers {
  Buffer<float> y, z, dx;

  PointBuffers() = default;
  PointBuffers(Stream& stream, int size, bool has_dx)
      : y(stream.buffer<float>(size + group_size)),
        z(stream.buffer<float>(size + group_size)),
        dx(has_dx ? stream.buffer<float>(size + group_size) : Buffer<float>{}) {}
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

/// Where a track is expected on a row's plane.
struct Window {
  float y;
  float z;
  float slope_y;
  float slope_z;
  Weight<float> weight;
  Slice slice;  ///< Points outside it do not count, whatever bins they are in.
};

struct Nearest {
  int point;
  float chi2;  ///< `no_match` if there is no point.
};

/// The point with the least χ², or the first of several, found a pack at a time.
template <Length Expected = Length::brief>
SAGITTA_INLINE Nearest nearest(PointColumns const& points, Range range, Window const& window,
                               Crew const& crew = {}) {
  // The low bits of a χ² give way to the point's place, so that one minimum finds both.
  constexpr int places = 256;
  int const none = bits_of(no_match) & -places;
  // Of the group at `at`, among the `size` points from `first` on.
  auto const keys_from = [&](int first, int at, int size, auto has_dx) {
    auto const y = load_group(points.y, at);
    auto const z = load_group(points.z, at);
    Array<Real, group_packs> dy;
    Array<Real, group_packs> dz;
    SAGITTA_UNROLL
    for (int k = 0; k < group_packs; ++k) {
      dy[k] = y[k] - window.y;
      dz[k] = z[k] - window.z;
    }
    if (static_cast<bool>(has_dx)) {
      auto const dx = load_group(points.dx, at);
      SAGITTA_UNROLL
      for (int k = 0; k < group_packs; ++k) {
        dy[k] -= window.slope_y * dx[k];
        dz[k] -= window.slope_z * dx[k];
      }
    }
    Int least = none;
    SAGITTA_UNROLL
    for (int k = 0; k < group_packs; ++k) {
      Int const place = Lanes<Real>::index() + (at + k - first);
      Int const key = (bits_of(window.weight.chi2(dy[k], dz[k])) & (0x7FFFFFFF & -places)) | place;
      Mask const counts = is_below(whole(place), size) && window.slice.holds(z[k]);
      least = select(counts, min(key, least), least);
    }
    return least;
  };
  if (lanes > 1 && range.size() <= lanes) {
    // Most ranges are one pack, and need none of the loops below.
    int const key =
        min_of_lanes(keys_from(range.begin, range.begin, range.size(), is_given(points.dx)));
    return {range.begin + (key & (places - 1)), from_bits(key & -places)};
  }
  int best = none;
  int best_point = range.begin;
  SAGITTA_KEEP_LOOP
  for (int first = range.begin; first < range.end; first += places) {
    int const size = min(range.end - first, places);
    Int least = none;
    // The loads of several groups overlap only if no branch lies between them.
    auto const search = [&](auto has_dx) {
      crew.probe<Expected>({first, first + size},
                           [&](int at) { least = min(least, keys_from(first, at, size, has_dx)); });
    };
    is_given(points.dx) ? search(std::true_type()) : search(std::false_type());
    int const key = crew.least(min_of_lanes(least));
    best_point = (key & -places) < best ? first + (key & (places - 1)) : best_point;
    best = min(best, key & -places);
  }
  return {best_point, from_bits(best)};
}

/// Turns the hits of a batch into sorted points. `first_event` only serves messages.
Points index_points(Stream& stream, Staged<TpcClusters> const& clusters, std::size_t first_event,
                    Model const& model);
Points index_points(Stream& stream, Staged<SpacePoints> const& hits, std::size_t first_event,
                    Model const& model);

OccupancyMap map_occupancy(Stream& stream, Points const& points, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
