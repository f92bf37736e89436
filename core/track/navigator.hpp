#pragma once

#include "core/geometry/field.hpp"
#include "core/track/helix.hpp"

// One track's way through the field and the material outside a TPC's gas.
namespace sagitta {

/// A TPC's gas, for a particle with this mass².
inline Medium medium_of(Gas const& gas, float mass2, float least_qpt2) {
  /// The Bethe formula over its minimum is this over β², to 10% for βγ from 0.4 to 6.
  constexpr float bethe_over_minimum = 0.93F;
  return {.scattering = square(highland) / gas.radiation_length,
          .loss = bethe_over_minimum * gas.mip_loss,
          .mass2 = mass2,
          .least_qpt2 = least_qpt2};
}

/// A track that moves away from the axis, and the radius up to which its material is counted. A
/// cylinder at exactly that radius is still to be crossed.
struct Traveller {
  FramedState track;
  float radius;
};

struct Navigator {
  Field field;
  std::span<Surface const> cylinders{};  ///< By radius.
  std::span<Surface const> disks{};
  float mass2 = 1;  ///< This and the next are a Medium's.
  float least_qpt2 = 0;

  /// Whether a track is a helix all the way.
  [[nodiscard]] SAGITTA_INLINE bool is_plain() const {
    return !field.is_map() && cylinders.empty() && disks.empty();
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
  SAGITTA_INLINE void cross(TrackState<float>& t, Matter const& matter, float incidence,
                            float sense) const {
    constexpr float loss_variance = 0.04F;  // The loss is taken to be uncertain by a fifth.
    float const by_beta2 = 1 + mass2 * square(t.p[par_qpt]) / (1 + square(t.p[par_tgl]));
    // A medium's own loss goes as 1 / β².
    Medium const medium{.scattering = matter.scattering,
                        .loss = matter.loss * (solid_loss(by_beta2) / by_beta2),
                        .loss_memory = loss_variance * matter.thickness,
                        .mass2 = mass2,
                        .least_qpt2 = least_qpt2};
    cross_material<float>(t, sense * matter.thickness / max(abs(incidence), least_incidence),
                          medium, 1);
  }

  /// Moves a track by a signed path, through any disks, and leaves it aligned.
  SAGITTA_FUNCTION void move(FramedState& track, float arc, float max_step = max_map_step) const {
    constexpr float max_turn = 0.5F;  // Radians a step.
    constexpr int max_steps = 200;
    auto& t = track.state;
    align(track, field.bend);
    float const by_turn = abs(t.p[par_qpt] * field.bend * arc) / max_turn;
    float const by_length =
        field.is_map() || !disks.empty() ? abs(arc) * sqrt(1 + square(t.p[par_tgl])) / max_step : 0;
    int const steps = 1 + truncate(clamp(max(by_turn, by_length), 0.F, to_float(max_steps)));
    float const each = arc / to_float(steps);
    for (int step = 0; step < steps; ++step) {
      float const z = t.p[par_z];
      float const r = sqrt(square(t.x) + square(t.p[par_y]));
      propagate_in<float>(field, t, track.frame,
                          t.x + each * sinc(clamp(t.p[par_qpt] * field.bend * each, -1.F, 1.F)),
                          max_sin, true);
      align(track, field.bend);
      for (Surface const& disk : disks) {
        if ((z < disk.position) != (t.p[par_z] < disk.position)) {
          float const there = r + (sqrt(square(t.x) + square(t.p[par_y])) - r) *
                                      (disk.position - z) / (t.p[par_z] - z);
          if (there > disk.low && there < disk.high) {
            cross(t, disk.matter, t.p[par_tgl], arc > 0 ? 1 : -1);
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
    for (std::size_t n = 0; n < cylinders.size(); ++n) {
      Surface const& cylinder = cylinders[outwards ? n : cylinders.size() - 1 - n];
      float const r = cylinder.position;
      if (outwards ? r < traveller.radius || r >= radius : r > traveller.radius || r <= radius) {
        continue;
      }
      if (!move_to(traveller.track, r)) {
        return false;
      }
      auto& t = traveller.track.state;
      if (t.p[par_z] > cylinder.low && t.p[par_z] < cylinder.high) {
        cross(t, cylinder.matter, (t.x * t.cos() + t.p[par_y] * t.p[par_sin]) / r,
              outwards ? 1 : -1);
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
           disks.empty() ? 4 * max_map_step : max_map_step);
    }
    return perigee_of(traveller.track, beam_x, beam_y, field.bend).state;
  }
};

}  // namespace sagitta
