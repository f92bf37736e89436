#pragma once

#include "core/geometry/field.hpp"
#include "core/track/helix.hpp"

// One track's way through the field and the material outside a TPC's gas.
namespace sagitta {

/// A thin cylinder or disk, as one kind of particle sees it.
struct Surface {
  float position;
  float low;
  float high;
  float thickness;  ///< cm
  Medium medium;
};

Surface surface_of(Material const& material, float mass, bool has_field);

/// A track that moves away from the axis, and the radius up to which its material is counted. A
/// cylinder at exactly that radius is still to be crossed.
struct Traveller {
  FramedState track;
  float radius;
};

struct Navigator {
  Field field;
  Surface const* cylinders = nullptr;  ///< By radius.
  int cylinder_count = 0;
  Surface const* disks = nullptr;
  int disk_count = 0;

  /// Whether a track is a helix all the way.
  [[nodiscard]] SAGITTA_INLINE bool is_plain() const {
    return field.cells == nullptr && cylinder_count + disk_count == 0;
  }

  /// The signed transverse path to a radius, or `unreachable`.
  static constexpr float unreachable = 1e30F;
  [[nodiscard]] SAGITTA_INLINE float arc_to_radius(FramedState const& track, float radius) const {
    // With u = 2 tan(k s / 2) / k, the condition on the path s is a quadratic in u.
    auto const& t = track.state;
    float const k = t.p[par_qpt] * field.bend;
    auto const place = turn_between<float>({t.cos(), t.p[par_sin]}, {t.x, t.p[par_y]});
    float const rise = square(radius) - square(t.x) - square(t.p[par_y]);
    float const discriminant =
        square(place.cos) + (1 + k * place.sin - 0.25F * rise * k * k) * rise;
    if (!(discriminant > 0 && place.cos + sqrt(discriminant) > 0)) {
      return unreachable;
    }
    float const u = rise / (place.cos + sqrt(discriminant));
    return abs(k * u) < 1e-3F ? u : 2 * atan2(0.5F * k * u, 1.F) / k;
  }

  /// `sense` is 1 along the flight, and −1 against it.
  SAGITTA_INLINE static void cross(TrackState<float>& t, Surface const& surface, float incidence,
                                   float sense) {
    float const by_beta2 =
        1 + surface.medium.mass2 * square(t.p[par_qpt]) / (1 + square(t.p[par_tgl]));
    Medium medium = surface.medium;
    medium.loss *= solid_loss(by_beta2) / by_beta2;  // The medium's own loss goes as 1 / β².
    cross_material<float>(t, sense * surface.thickness / max(abs(incidence), 0.05F), medium, 1);
  }

  /// Moves a track by a signed path, through any disks, and leaves it aligned.
  SAGITTA_FUNCTION void move(FramedState& track, float arc, float max_step = 10) const {
    constexpr float max_turn = 0.5F;
    constexpr int max_steps = 200;
    auto& t = track.state;
    align(track, field.bend);
    float const by_turn = abs(t.p[par_qpt] * field.bend * arc) / max_turn;
    float const by_length = field.cells != nullptr || disk_count > 0
                                ? abs(arc) * sqrt(1 + square(t.p[par_tgl])) / max_step
                                : 0;
    int const steps = 1 + truncate(clamp(max(by_turn, by_length), 0.F, to_float(max_steps)));
    float const each = arc / to_float(steps);
    for (int step = 0; step < steps; ++step) {
      float const z = t.p[par_z];
      float const r = sqrt(square(t.x) + square(t.p[par_y]));
      propagate_in<float>(field, t,
                          t.x + each * sinc(clamp(t.p[par_qpt] * field.bend * each, -1.F, 1.F)),
                          max_sin, true);
      align(track, field.bend);
      for (int i = 0; i < disk_count; ++i) {
        Surface const& disk = disks[i];
        if ((z < disk.position) != (t.p[par_z] < disk.position)) {
          float const there = r + (sqrt(square(t.x) + square(t.p[par_y])) - r) *
                                      (disk.position - z) / (t.p[par_z] - z);
          if (there > disk.low && there < disk.high) {
            cross(t, disk, t.p[par_tgl], arc > 0 ? 1 : -1);
          }
        }
      }
    }
  }

  /// Tells whether the track gets to a radius. If not, it stays where it is.
  SAGITTA_FUNCTION bool move_to(FramedState& track, float radius) const {
    float const arc = arc_to_radius(track, radius);
    if (arc == unreachable) {
      return false;
    }
    if (abs(arc) > 1e-3F) {
      move(track, arc);
    }
    return true;
  }

  /// Goes outwards or inwards to a radius, through the material on the way. If the track turns back
  /// before it, that is as far as the last cylinder, and the result is false.
  SAGITTA_FUNCTION bool travel(Traveller& traveller, float radius) const {
    bool const outwards = radius > traveller.radius;
    for (int n = 0; n < cylinder_count; ++n) {
      Surface const& cylinder = cylinders[outwards ? n : cylinder_count - 1 - n];
      float const r = cylinder.position;
      if (outwards ? r < traveller.radius || r >= radius : r > traveller.radius || r <= radius) {
        continue;
      }
      if (!move_to(traveller.track, r)) {
        return false;
      }
      auto& t = traveller.track.state;
      if (t.p[par_z] > cylinder.low && t.p[par_z] < cylinder.high) {
        cross(t, cylinder, (t.x * t.cos() + t.p[par_y] * t.p[par_sin]) / r, outwards ? 1 : -1);
      }
    }
    traveller.radius = radius;
    return move_to(traveller.track, radius);
  }

  /// As `perigee_of`, through the material and the field.
  [[nodiscard]] SAGITTA_FUNCTION TrackState<float> perigee(Traveller traveller, float beam_x,
                                                           float beam_y) const {
    auto const& t = traveller.track.state;
    // One that starts towards the axis has come from no beam line.
    if (t.x * t.cos() + t.p[par_y] * t.p[par_sin] > 0 && !is_plain()) {
      travel(traveller, 0);
      Circle const circle = circle_of(traveller.track, field.bend);
      // Without disks to meet, long steps will do: they err by far less than the extrapolation.
      move(traveller.track, arc_to(circle, bearing(circle, beam_x, beam_y)),
           disk_count > 0 ? 10 : 40);
    }
    return perigee_of(traveller.track, beam_x, beam_y, field.bend).state;
  }
};

}  // namespace sagitta
