#pragma once

#include <array>
#include <vector>

#include "core/geometry/surface.hpp"

// The pad planes of a TPC. A plane is what files call a sector. Lengths are in cm, times in bins.
namespace sagitta {

/// A float holds whole time bins up to here.
inline constexpr int max_time_bin = 1 << 24;
inline constexpr float max_time = max_time_bin;
/// A digit with more ADC counts than this, of either sign, is invalid.
inline constexpr float max_charge = 1e9F;

enum class PlaneShape : std::uint8_t {
  wedge,      ///< A sector with straight rows.
  arc,        ///< A sector whose rows are parts of circles about the z axis.
  rectangle,  ///< Straight rows anywhere.
};

/// A row of pads. A place on it is given by y, the way along the row from its middle, and by dx,
/// the distance from it.
struct PlaneRow {
  float x;  ///< From its plane's origin. It is the radius of an arc.
  float height;
  float half_width;  ///< Up to the next sector.
  float live;        ///< Half the width that gives clusters.
  float pad_width;
  float pad_centre;  ///< The pad coordinate of y = 0.
  float by_span;     ///< 1 over the pads from the first to the last.
  int first_pad;     ///< Within the plane.
  int pads;

  /// How far from x a valid space point may lie.
  [[nodiscard]] SAGITTA_INLINE float reach() const { return 1 + 2 * height; }
};

/// Where a pad and a time are, along their row and in z.
template <class T>
struct LocalPointOf {
  T y;
  T z;
  T drift;
};
using LocalPoint = LocalPointOf<float>;

struct PadPlane {
  Direction<float> frame;  ///< Its x axis.
  float side;              ///< The sign of the electrons' way along z, and of y as the pads rise.
  float origin_x;          ///< In its frame, which turns about the z axis. It is 0 for a sector.
  float origin_y;
  float height;  ///< The pads' z, times `side`.
  float drift_per_bin;
  float time_offset;  ///< The time of a cluster that has not drifted.
  int left;           ///< The sector beyond its edge at positive y.
  int right;

  /// `shift` is the drift that the collision's own time accounts for.
  template <class T = float>
  [[nodiscard]] SAGITTA_INLINE LocalPointOf<T> to_local(PlaneRow const& row,
                                                        std::type_identity_t<T> pad,
                                                        std::type_identity_t<T> time,
                                                        float shift = 0) const {
    T const drift = drift_per_bin * (time - time_offset) - shift;
    return {side * (pad - row.pad_centre) * row.pad_width, side * (height - drift), drift};
  }

  // The way back, for the simulation.
  [[nodiscard]] double pad_at(PlaneRow const& row, double y) const {
    return side * y / row.pad_width + row.pad_centre;
  }
  [[nodiscard]] double time_of(double drift) const { return drift / drift_per_bin + time_offset; }
};

/// A place in the transverse plane, in a frame whose x axis crosses the row there at a right angle.
struct RowPlace {
  Direction<float> frame;
  float x;
  float y;

  /// Its global x and y.
  [[nodiscard]] SAGITTA_INLINE Direction<float> global() const {
    return turned<float>({x, y}, frame);
  }
};

/// The direction at an angle of at most one radian.
template <class T>
SAGITTA_INLINE Direction<T> direction_at(T angle) {
  T const within = clamp(angle, -1.F, 1.F);
  T const sin = within * sinc(within);
  return {sqrt(1.F - square(sin)), sin};
}

/// A space point on a plane of the first side.
struct PlanePoint {
  bool is_valid;
  int plane;
  int row;
  float dx;  ///< From the row.
  float y;
};

/// Planes with the same rows, on one side of the cathode or on both: then first those at positive
/// z. It holds the rules for every kind of valid hit in a TPC. A ChamberTable owns what it views.
struct Chamber {
  /// How far beyond the end plate a hit may seem to be, over the half length.
  static constexpr float z_margin = 0.1F;

  std::span<PadPlane const> planes;
  std::span<PlaneRow const> rows;
  std::span<std::uint8_t const> dead;  ///< By plane and row; empty if none is.
  PlaneShape shape;
  Ring ring;    ///< That of the sectors, if the planes are such.
  int sectors;  ///< Planes on a side.
  int plane_count;
  int row_count;
  int pads_per_plane;
  float wedge;                   ///< The tangent of half a sector's angle.
  Direction<float> next_sector;  ///< The turn from a sector to its left neighbour.
  float half_length;             ///< From the cathode to the pads.
  float cathode_z;
  float only_side;  ///< 1 or −1 if only that side of the cathode has pads; else 0.
  float low_z;      ///< The ends of the gas.
  float high_z;
  float drift_per_bin;
  float time_offset;
  float inner_radius;  ///< Of the bore; 0 for rectangles.
  /// The scale of the chamber: the radius of the last row's ends, or the diagonal of the box that
  /// holds all rectangles.
  float size;
  float depth;  ///< From the first row to the furthest point of the last.
  bool is_continuous;

  [[nodiscard]] SAGITTA_INLINE bool has_arcs() const { return shape == PlaneShape::arc; }
  [[nodiscard]] SAGITTA_INLINE bool has_sectors() const { return shape != PlaneShape::rectangle; }

  /// The ring that a row of all sectors makes.
  [[nodiscard]] Ring row_ring() const { return has_arcs() ? Ring{} : ring; }

  /// The side that reads a z in the gas, as 1 or −1.
  [[nodiscard]] SAGITTA_INLINE float side_of_z(float z) const {
    return only_side != 0 ? only_side : z < 0 ? -1.F : 1.F;
  }
  /// The plane of a sector that reads a z in the gas.
  [[nodiscard]] SAGITTA_INLINE int plane_at(int sector, float z) const {
    return only_side == 0 && z < 0 ? sector + sectors : sector;
  }
  /// The cathode's z times the side. A plane's `height` is one drift length more.
  [[nodiscard]] SAGITTA_INLINE float cathode_height() const { return only_side * cathode_z; }
  /// Negative beyond the pads.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T drift_from(T z) const {
    return half_length - abs(z - cathode_z);
  }

  /// Where a point is that lies `y` along a row and `dx` off it. `locate` is the way back.
  [[nodiscard]] SAGITTA_INLINE RowPlace place(int plane, PlaneRow const& row, float dx,
                                              float y) const {
    PadPlane const& on = planes[plane];
    if (has_arcs()) {
      return {turned(on.frame, direction_at(y / row.x)), row.x + dx, 0};
    }
    return {on.frame, on.origin_x + row.x + dx, on.origin_y + y};
  }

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
    return has_row(plane, row) && is_on(rows[row], pad);
  }
  template <class T>
  SAGITTA_INLINE static MaskOf<T> is_on(PlaneRow const& row, T pad) {
    return abs(pad - row.pad_centre) <= T(row.pad_centre + 1);
  }
  /// In triggered readout, clusters of later collisions come up to another drift time late.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_in_time(T time) const {
    T const drift = (time - time_offset) * drift_per_bin / half_length;
    return is_continuous ? abs(time) < T(max_time)
                         : drift > T(-z_margin) && drift < T(2 + z_margin);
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

  /// The largest distance of a valid space point from the cathode.
  [[nodiscard]] SAGITTA_INLINE float max_z() const { return (1 + z_margin) * half_length; }

  [[nodiscard]] SAGITTA_INLINE int nearest_row(float x) const {
    return partition_point({0, row_count - 1},
                           [&](int row) { return rows[row].x + rows[row + 1].x < 2 * x; });
  }

  /// A point as a plane sees it, from the plane's origin.
  [[nodiscard]] SAGITTA_INLINE Direction<float> seen_from(int plane, float x, float y) const {
    auto const local = turn_between<float>(planes[plane].frame, {x, y});
    return {local.cos - planes[plane].origin_x, local.sin - planes[plane].origin_y};
  }

  /// How far a point is outside a rectangular plane; negative inside.
  [[nodiscard]] SAGITTA_INLINE float distance_to(int plane, float x, float y) const {
    auto const [ahead, left] = seen_from(plane, x, y);
    PlaneRow const& row = rows[nearest_row(ahead)];
    return max(max(rows[0].x - ahead, ahead - rows[row_count - 1].x) - 0.5F * row.height,
               abs(left) - row.half_width);
  }

  /// The plane of the first side that holds a finite point, or is nearest to it.
  [[nodiscard]] SAGITTA_INLINE int sector_at(float x, float y) const {
    if (has_sectors()) {
      return ring.sector_at(x, y);
    }
    int best = 0;
    float least = distance_to(0, x, y);
    for (int plane = 1; plane < sectors; ++plane) {
      float const distance = distance_to(plane, x, y);
      best = distance < least ? plane : best;
      least = min(least, distance);
    }
    return best;
  }

  /// `stated` is the point's row, or `no_layer` for the nearest.
  [[nodiscard]] SAGITTA_INLINE PlanePoint locate(float x, float y, float z, int stated) const {
    if (!is_finite(square(x) + square(y)) || !(abs(z - cathode_z) < max_z()) ||
        stated >= row_count) {
      return {};
    }
    int const plane = sector_at(x, y);
    auto const local = seen_from(plane, x, y);
    float const ahead = has_arcs() ? sqrt(square(x) + square(y)) : local.cos;
    int const row = stated != no_layer ? stated : nearest_row(ahead);
    PlaneRow const& on = rows[row];
    float const along = has_arcs() ? on.x * atan2(local.sin, local.cos) : local.sin;
    float const dx = ahead - on.x;
    bool const is_beside = !has_sectors() && abs(along) > on.half_width + on.reach();
    return {abs(dx) < on.reach() && !is_beside, plane, row, dx, along};
  }
};

/// The x and y of the corners of a rectangular plane, in turn around it. This and the next are for
/// the host.
std::array<Direction<float>, 4> corners_of(Chamber const& chamber, int plane);

/// The box that holds all rectangular planes.
struct Bounds {
  float low_x;
  float high_x;
  float low_y;
  float high_y;
};
Bounds bounds_of(Chamber const& chamber);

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
