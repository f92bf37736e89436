#pragma once

#include <vector>

#include "core/geometry/surface.hpp"

// The pad planes of a TPC. A plane is what files call a sector. Lengths are in cm, times in bins.
namespace sagitta {

/// A float holds whole time bins up to here.
inline constexpr int max_time_bin = 1 << 24;
inline constexpr float max_time = max_time_bin;
/// A digit with more ADC counts than this, of either sign, is invalid.
inline constexpr float max_charge = 1e9F;

/// A row of pads, in its plane's frame.
struct PlaneRow {
  float x;
  float height;
  float live;  ///< Half the width that gives clusters.
  float pad_width;
  float pad_centre;  ///< The pad coordinate of y = 0.
  float by_span;     ///< 1 over the pads from the first to the last.
  int first_pad;     ///< Within the plane.
  int pads;

  /// How far from x a valid space point may lie.
  [[nodiscard]] SAGITTA_INLINE float reach() const { return 1 + 2 * height; }
};

/// Where a pad and a time are, in their plane's frame.
struct LocalPoint {
  float y;
  float z;
  float drift;
};

struct PadPlane {
  Direction<float> frame;  ///< Its x axis.
  float side;              ///< The sign of the electrons' way along z, and of y as the pads rise.
  float drift_length;
  float drift_per_bin;
  float time_offset;  ///< The time of a cluster that has not drifted.
  int left;           ///< The plane beyond its edge at positive y.
  int right;

  /// `shift` is the drift that the collision's own time accounts for.
  [[nodiscard]] SAGITTA_INLINE LocalPoint to_local(PlaneRow const& row, float pad, float time,
                                                   float shift = 0) const {
    float const drift = drift_per_bin * (time - time_offset) - shift;
    return {side * (pad - row.pad_centre) * row.pad_width, side * (drift_length - drift), drift};
  }

  // The way back, for the simulation.
  [[nodiscard]] double pad_at(PlaneRow const& row, double y) const {
    return side * y / row.pad_width + row.pad_centre;
  }
  [[nodiscard]] double time_of(double drift) const { return drift / drift_per_bin + time_offset; }
};

/// A space point in the frame of a plane on the positive side.
struct PlanePoint {
  bool is_valid;
  int plane;
  int row;
  float dx;  ///< From the row.
  float y;
};

/// Two rings of planes with the same rows: first those at positive z. It holds the rules for every
/// kind of valid hit in a TPC. A ChamberTable owns what it views.
struct Chamber {
  /// How far beyond the end plate a hit may seem to be, over the half length.
  static constexpr float z_margin = 0.1F;

  std::span<PadPlane const> planes;
  std::span<PlaneRow const> rows;
  std::span<std::uint8_t const> dead;  ///< By plane and row; empty if none is.
  Ring ring;
  int plane_count;
  int row_count;
  int pads_per_plane;
  float wedge;                   ///< The tangent of half a sector's angle.
  Direction<float> next_sector;  ///< The turn from a plane to its left neighbour.
  float half_length;
  float drift_per_bin;
  float time_offset;
  float inner_radius;
  float outer_radius;  ///< Of the last row's ends.
  bool is_continuous;

  [[nodiscard]] SAGITTA_INLINE bool has_row(int plane, int row) const {
    return plane < plane_count && row < row_count;
  }
  [[nodiscard]] SAGITTA_INLINE bool is_dead(int plane, int row) const {
    return !dead.empty() && dead[plane * row_count + row] != 0;
  }
  /// A pad's place among those of all planes.
  [[nodiscard]] SAGITTA_INLINE std::size_t pad_number(int plane, int row, int pad) const {
    return static_cast<std::size_t>(plane) * pads_per_plane + rows[row].first_pad + pad;
  }

  /// A cluster's centre may be up to one pad beyond the outermost.
  [[nodiscard]] SAGITTA_INLINE bool is_on_pads(int plane, int row, float pad) const {
    return has_row(plane, row) && abs(pad - rows[row].pad_centre) <= rows[row].pad_centre + 1;
  }
  /// In triggered readout, clusters of later collisions come up to another drift time late.
  [[nodiscard]] SAGITTA_INLINE bool is_in_time(float time) const {
    float const drift = (time - time_offset) * drift_per_bin / half_length;
    return is_continuous ? abs(time) < max_time : drift > -z_margin && drift < 2 + z_margin;
  }
  [[nodiscard]] SAGITTA_INLINE bool is_valid_cluster(int plane, int row, float pad,
                                                     float time) const {
    return is_on_pads(plane, row, pad) && is_in_time(time);
  }
  [[nodiscard]] SAGITTA_INLINE bool is_valid_digit(int plane, int row, int pad, std::uint32_t time,
                                                   float charge) const {
    return has_row(plane, row) && pad < rows[row].pads && time < max_time_bin &&
           abs(charge) < max_charge;
  }

  /// The largest |z| of a valid space point.
  [[nodiscard]] SAGITTA_INLINE float max_z() const { return (1 + z_margin) * half_length; }

  [[nodiscard]] SAGITTA_INLINE int nearest_row(float x) const {
    return partition_point({0, row_count - 1},
                           [&](int row) { return rows[row].x + rows[row + 1].x < 2 * x; });
  }

  /// `stated` is the point's row, or `no_layer` for the nearest.
  [[nodiscard]] SAGITTA_INLINE PlanePoint locate(float x, float y, float z, int stated) const {
    if (!is_finite(square(x) + square(y)) || !(abs(z) < max_z()) || stated >= row_count) {
      return {};
    }
    int const plane = ring.sector_at(x, y);
    auto const local = turn_between<float>(planes[plane].frame, {x, y});
    int const row = stated != no_layer ? stated : nearest_row(local.cos);
    float const dx = local.cos - rows[row].x;
    return {abs(dx) < rows[row].reach(), plane, row, dx, local.sin};
  }
};

/// Leaves a table where it is. Each `view(place)` here calls `place(vector)` for a span of every
/// table, so that an engine can put a copy on its device instead.
struct OnHost {
  template <class T>
  std::span<T const> operator()(std::vector<T> const& table) const {
    return table;
  }
};

class ChamberTable {
 public:
  ChamberTable() = default;
  explicit ChamberTable(TpcGeometry const& tpc, Conditions const& conditions = {});

  template <class Place = OnHost>
  [[nodiscard]] Chamber view(Place&& place = {}) const {
    Chamber chamber = sizes_;
    chamber.planes = place(planes_);
    chamber.rows = place(rows_);
    chamber.dead = place(dead_);
    return chamber;
  }

 private:
  Chamber sizes_{};
  std::vector<PadPlane> planes_;
  std::vector<PlaneRow> rows_;
  std::vector<std::uint8_t> dead_;
};

}  // namespace sagitta
