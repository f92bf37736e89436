#pragma once

#include <cstdint>
#include <span>

#include "core/simd/math.hpp"
#include "sagitta/core/detector.hpp"

// The thin things of a detector: walls, and the layers of sensors. Lengths are in cm.
namespace sagitta {

/// For the host, in double precision.
Direction<float> direction_of(double angle);

/// Flat sectors that stand in a ring around the z axis. A ring without sectors is round.
struct Ring {
  int sectors = 0;
  float first_deg = 0;      ///< The azimuth of the middle of sector 0.
  float first_azimuth = 0;  ///< The same in radians.

  static Ring of(int sectors, float first_deg);

  [[nodiscard]] SAGITTA_INLINE bool is_round() const { return sectors == 0; }

  /// The sector that holds a finite point.
  [[nodiscard]] SAGITTA_INLINE int sector_at(float x, float y) const {
    float const turns = (atan2(y, x) - first_azimuth) / (2 * pi) + 2;
    return truncate(turns * to_float(sectors) + 0.5F) % sectors;
  }

  // The rest is for the host, in double precision.

  [[nodiscard]] int sector_at(double angle) const;
  /// Of the middle of a sector.
  [[nodiscard]] double azimuth(int sector) const;
  /// The x axis of a sector's frame, which goes through its middle.
  [[nodiscard]] Direction<float> frame(int sector) const;
  /// A point's distance from the axis, along the middle of its sector if there are any.
  [[nodiscard]] double radius_of(double x, double y) const;
};

enum class SurfaceShape : std::uint8_t { cylinder, disk };

/// What a surface is made of, for a particle at normal incidence.
struct Matter {
  float thickness = 0;
  float radiation_length = 1;
  float lengths = 0;     ///< The thickness in radiation lengths.
  float scattering = 0;  ///< The variance of the angle per cm, times (βp)², in GeV² / cm.
  float loss = 0;        ///< Of a minimum-ionising particle, in GeV / cm.

  [[nodiscard]] SAGITTA_INLINE float whole_loss() const { return loss * thickness; }
};

/// A cylinder around the z axis, or a disk across it.
struct Surface {
  SurfaceShape shape = SurfaceShape::cylinder;
  float position = 0;  ///< The radius of a cylinder, or the distance of its flat sides; a disk's z.
  float low = 0;       ///< Its bounds: in z for a cylinder, in r for a disk.
  float high = 0;
  Ring ring{};
  Matter matter{};

  static Surface of(Material const& material);

  [[nodiscard]] SAGITTA_INLINE bool is_cylinder() const { return shape == SurfaceShape::cylinder; }
};

/// A part of a sensor that gives no hits.
struct DeadArea {
  float middle;      ///< Its azimuth, from −π to π.
  float half_width;  ///< In azimuth.
  float low;         ///< Its bounds, as a surface's.
  float high;

  /// For an azimuth from −π to π at radius `r`. The area is taken to be `margin` cm larger.
  [[nodiscard]] SAGITTA_INLINE bool holds(float phi, float r, float along, float margin) const {
    float const turn = abs(phi - middle);
    return (min(turn, 2 * pi - turn) - half_width) * r < margin && along > low - margin &&
           along < high + margin;
  }
};

/// A surface that gives hits.
struct Sensor : Surface {
  float depth = 0;    ///< How far its modules may lie off the surface.
  float sigma_u = 0;  ///< The error of a hit along φ.
  float sigma_v = 0;  ///< The error along z on a cylinder, along r on a disk.
  float radiation_lengths =
      0;                ///< As the detector states it; `matter` is silicon that is as thick.
  float max_stray = 0;  ///< A hit that is further beyond its depth or bounds is invalid.
  bool dead = false;
  Direction<float> stereo{1, 0};  ///< The turn from u towards v of its hits' errors.
  float strip_length = 0;
  Range dead_areas{};  ///< In its source's list.

  static Sensor of(Layer const& layer);

  /// How far a point is beyond its depth or its bounds; negative inside.
  [[nodiscard]] SAGITTA_INLINE float distance_to(float r, float z) const {
    // A weight, not a choice: rows come in any order, and a CPU would guess wrongly.
    float const cylinder = to_float(static_cast<int>(is_cylinder()));
    float const along = cylinder * z + (1 - cylinder) * r;
    float const across = cylinder * r + (1 - cylinder) * z;
    return max(abs(across - position) - depth, max(low - along, along - high));
  }

  [[nodiscard]] SAGITTA_INLINE bool holds(float r, float z) const {
    return distance_to(r, z) < max_stray;
  }

  /// Whether it gives no hits at a place, or within `margin` cm of it.
  [[nodiscard]] SAGITTA_INLINE bool is_dead_at(std::span<DeadArea const> areas, float phi, float r,
                                               float z, float margin = 0) const {
    bool found = dead;
    for (int i = dead_areas.begin; i < dead_areas.end; ++i) {
      found = found || areas[i].holds(phi, r, is_cylinder() ? z : r, margin);
    }
    return found;
  }

  /// Whether errors are too large for any module here, as they are if given in µm. A strip may be
  /// centimetres long, but it is narrow, and no longer than its layer.
  [[nodiscard]] SAGITTA_INLINE bool is_too_coarse(float error_u, float error_v) const {
    constexpr float least = 1;  // No sensor has an error under 1 µm.
    float const radius = is_cylinder() ? position : high;
    return min(error_u, error_v) >= max(least, 0.02F * radius) ||
           error_u >= max(least, radius / 3) || error_v >= max(least, high - low);
  }
};

SAGITTA_INLINE int nearest_sensor(std::span<Sensor const> sensors, float r, float z) {
  int best = 0;
  for (int i = 1; i < static_cast<int>(sensors.size()); ++i) {
    best = sensors[i].distance_to(r, z) < sensors[best].distance_to(r, z) ? i : best;
  }
  return best;
}

/// Stands for the layer of a space point that states none, and for that of an invalid one.
inline constexpr int no_layer = -1;

/// The one rule for the place of a space point outside a TPC's gas. Returns its layer: the one that
/// it states or else the nearest, or `no_layer` if the point is not finite or not in that.
SAGITTA_INLINE int valid_layer(std::span<Sensor const> sensors, int stated, float r, float z) {
  int const layer = stated != no_layer ? stated : nearest_sensor(sensors, r, z);
  bool const is_valid =
      is_finite(r + z) && layer < static_cast<int>(sensors.size()) && sensors[layer].holds(r, z);
  return is_valid ? layer : no_layer;
}

}  // namespace sagitta
