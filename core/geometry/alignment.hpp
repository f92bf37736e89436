#pragma once

#include "core/geometry/geometry.hpp"

// The shifts of layers and pad planes. They are applied to hits, so all else sees a nominal
// detector.
namespace sagitta {

/// In cm, along the global axes.
struct Offset {
  float x = 0;
  float y = 0;
  float z = 0;
};

/// Where a pad plane is turned about, on its own x axis.
SAGITTA_INLINE float pivot_of(Chamber const& chamber) {
  return 0.5F * (chamber.rows[0].x + chamber.rows[chamber.row_count - 1].x);
}

/// What a shift of a pad plane moves a point by.
SAGITTA_INLINE Offset offset_on_plane(Chamber const& chamber, int plane, PartShift const& shift,
                                      float x, float y) {
  auto const [ahead, left] = chamber.seen_from(plane, x, y);
  auto const across = turned<float>(
      {shift.x - shift.turn * left, shift.y + shift.turn * (ahead - pivot_of(chamber))},
      chamber.planes[plane].frame);
  return {across.cos, across.sin, shift.z};
}

/// The shifts for one table of space points.
struct Alignment {
  std::span<PartShift const> shifts;  ///< Empty if nothing moves.
  std::span<Sensor const> layers;     ///< Empty for points in a TPC's gas.
  Chamber chamber;

  /// The layer or the pad plane of a point, or `no_layer` for an invalid one.
  [[nodiscard]] SAGITTA_INLINE int part_of(float x, float y, float z, int stated) const {
    if (layers.empty()) {
      PlanePoint const point = chamber.locate(x, y, z, stated);
      return point.is_valid ? chamber.plane_at(point.plane, z) : no_layer;
    }
    float r = sqrt(square(x) + square(y));
    if (Ring const& ring = layers[0].ring; !ring.is_round() && is_finite(r)) {
      float const sectors =
          ((atan2(y, x) - ring.first_azimuth) / (2 * pi) + 2) * to_float(ring.sectors);
      float const from_middle = sectors - to_float(truncate(sectors + 0.5F));
      r *= direction_at(from_middle * 2 * pi / to_float(ring.sectors)).cos;
    }
    return valid_layer(layers, stated, r, z);
  }

  /// What is added to a point. `stated` is its layer or its row, or `no_layer`.
  [[nodiscard]] SAGITTA_INLINE Offset at(float x, float y, float z, int stated) const {
    int const part = shifts.empty() ? no_layer : part_of(x, y, z, stated);
    if (part == no_layer) {
      return {};
    }
    PartShift const& shift = shifts[part];
    return layers.empty() ? offset_on_plane(chamber, part, shift, x, y)
                          : Offset{shift.x, shift.y, shift.z};
  }

  /// The same for a row of the host's columns.
  [[nodiscard]] Offset at(SpacePoints const& points, std::size_t i) const {
    return at(points.x[i], points.y[i], points.z[i],
              points.layer.empty() ? no_layer : points.layer[i]);
  }
};

template <class Place = OnHost>
Alignment alignment_of(HitSource const& source, Place&& place = {}) {
  return {place(source.shifts), place(source.sensors), {}};
}

/// That of the hits in which tracks are found.
template <class Place = OnHost>
Alignment alignment_of(Geometry const& geometry, Place&& place = {}) {
  return geometry.has_chamber
             ? Alignment{place(geometry.plane_shifts), {}, geometry.chamber.view(place)}
             : alignment_of(geometry.silicon, place);
}

/// Clusters take the shifts of their pad planes as a part of the distortions.
class AlignedDistortion {
 public:
  /// `measured` must outlive it.
  AlignedDistortion(Geometry const& geometry, DistortionMap const& measured);

  [[nodiscard]] DistortionMap const& map() const { return sum_.empty() ? *measured_ : sum_; }

 private:
  DistortionMap const* measured_;
  DistortionMap sum_;
};

}  // namespace sagitta
