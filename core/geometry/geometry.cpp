// From a detector's description to its geometry.
#include "core/geometry/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/track/propagate.hpp"

namespace sagitta {
namespace {

/// A hit may lie this far beyond its layer, in cm, so that a detector file can be rough.
constexpr float usual_stray = 1;
/// Around a TPC, so many of its errors along z come on top: those of a tracklet are centimetres.
constexpr float stray_sigmas = 4;

HitSource with_sensors(HitSource source, std::vector<Layer> const& layers, float sigmas,
                       float material_scale) {
  for (Layer layer : layers) {
    layer.thickness *= material_scale;
    layer.mass_per_area *= material_scale;
    Sensor& sensor = source.sensors.emplace_back(Sensor::of(layer));
    sensor.ring = source.ring;
    sensor.max_stray += sigmas * layer.sigma_v;
    if (layer.shift != Layer{}.shift) {
      source.shifts.resize(layers.size());
      source.shifts[source.sensors.size() - 1] = {layer.shift[0], layer.shift[1], layer.shift[2]};
    }
  }
  return source;
}

DeadArea area_of(DeadPart const& part) {
  constexpr double per_degree = std::numbers::pi / 180;
  double width = double{part.phi_deg[1]} - part.phi_deg[0];
  width = width < 0 ? width + 360 * std::ceil(-width / 360) : width;
  return {static_cast<float>(std::remainder(part.phi_deg[0] + width / 2, 360) * per_degree),
          static_cast<float>(width < 360 ? width / 2 * per_degree : 2 * std::numbers::pi),
          part.along[0], part.along[1]};
}

void add_dead_areas(std::vector<DeadPart> const& parts, HitSource& source) {
  for (int layer = 0; layer < std::ssize(source.sensors); ++layer) {
    auto const first = static_cast<int>(source.dead_areas.size());
    for (DeadPart const& part : parts) {
      if (part.layer == layer) {
        source.dead_areas.push_back(area_of(part));
      }
    }
    source.sensors[layer].dead_areas = {first, static_cast<int>(source.dead_areas.size())};
  }
}

}  // namespace

Direction<float> direction_of(double angle) {
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

Ring Ring::of(int sectors, float first_deg) {
  Ring ring{.sectors = sectors, .first_deg = first_deg};
  ring.first_azimuth = static_cast<float>(ring.azimuth(0));
  return ring;
}

int Ring::sector_at(double angle) const {
  double const turns = (angle - azimuth(0)) / (2 * std::numbers::pi);
  return static_cast<int>(std::lround((turns + 2) * sectors)) % sectors;
}

double Ring::azimuth(int sector) const {
  return std::numbers::pi * (first_deg / 180.0 + 2.0 * sector / sectors);
}

Direction<float> Ring::frame(int sector) const { return direction_of(azimuth(sector)); }

double Ring::radius_of(double x, double y) const {
  double const angle = std::atan2(y, x);
  return std::sqrt(x * x + y * y) * (is_round() ? 1 : std::cos(angle - azimuth(sector_at(angle))));
}

Surface Surface::of(Material const& material) {
  float const lengths = material.thickness / material.radiation_length;
  return {.shape = material.is_cylinder ? SurfaceShape::cylinder : SurfaceShape::disk,
          .position = material.position,
          .low = material.low,
          .high = material.high,
          .matter = {.thickness = material.thickness,
                     .radiation_length = material.radiation_length,
                     .lengths = lengths,
                     .scattering = square(highland_angle(lengths)) / material.radiation_length,
                     .loss = loss_per_gram * material.density}};
}

Sensor Sensor::of(Layer const& layer) {
  return {Surface::of(layer.material()),
          layer.depth,
          layer.sigma_u,
          layer.sigma_v,
          layer.thickness,
          usual_stray,
          layer.dead,
          direction_of(layer.stereo),
          layer.strip_length};
}

BeamSpot beam_of(Detector const& detector, Conditions const& conditions) {
  BeamSpot beam{conditions.beam_x,       conditions.beam_y,
                conditions.beam_z,       conditions.beam_sigma_z.value_or(detector.beam_sigma_z),
                conditions.beam_slope_x, conditions.beam_slope_y};
  BeamLine const& usual = detector.beam;
  // A tilted line counts from its own z.
  if (!conditions.states_beam_z && beam.z == 0 && !beam.is_tilted()) {
    beam.z = usual.z;
  }
  if (conditions.states_beam_line || beam.x != 0 || beam.y != 0 || beam.is_tilted()) {
    return beam;
  }
  return {usual.x + usual.slope_x * (beam.z - usual.z),
          usual.y + usual.slope_y * (beam.z - usual.z),
          beam.z,
          beam.sigma_z,
          usual.slope_x,
          usual.slope_y};
}

void state_beam(BeamSpot const& beam, Conditions& conditions) {
  conditions.beam_x = beam.x;
  conditions.beam_y = beam.y;
  conditions.beam_z = beam.z;
  conditions.beam_slope_x = beam.slope_x;
  conditions.beam_slope_y = beam.slope_y;
  conditions.states_beam_line = conditions.states_beam_z = true;
}

Geometry compile(Detector const& detector, Conditions const& conditions) {
  Geometry geometry;
  geometry.has_chamber = detector.kind == DetectorKind::tpc;
  geometry.chamber = ChamberTable(detector.tpc, conditions);
  geometry.resolution = detector.tpc.resolution;
  geometry.mip_dedx = detector.tpc.mip_dedx;
  float const scale = detector.material_scale;
  geometry.gas = {detector.tpc.gas.radiation_length / scale, detector.tpc.gas.mip_loss * scale};
  for (auto const& [plane, shift, turn_deg] : detector.tpc.sector_shifts) {
    geometry.plane_shifts.resize(detector.tpc.plane_count());
    geometry.plane_shifts[plane] = {shift[0], shift[1], shift[2], turn_deg * (pi / 180)};
  }
  geometry.silicon = with_sensors({.sensors = {}, .pairs = detector.silicon.pairs},
                                  detector.silicon.layers, 0, scale);
  add_dead_areas(detector.silicon.dead, geometry.silicon);
  TrdGeometry const& trd = detector.trd;
  geometry.matched[its_source] = {.sensors = {}, .time_error = detector.its.time_error};
  geometry.matched[trd_source] = {.sensors = {},
                                  .ring = Ring::of(trd.sectors, trd.first_sector_deg),
                                  .sigma_slope = trd.sigma_slope,
                                  .time_error = trd.time_error};
  for (Source const& source : sources) {
    HitSource& own = geometry.matched[source];
    own = with_sensors(own, source.layers(detector), stray_sigmas, scale);
  }
  for (Material material : detector.material) {
    material.thickness *= scale;
    geometry.passive.push_back(Surface::of(material));
  }
  geometry.extent = detector.extent();
  geometry.beam = beam_of(detector, conditions);
  return geometry;
}

void scale_losses(Geometry& geometry, float factor) {
  auto const scale_all = [factor](auto& surfaces) {
    for (Surface& surface : surfaces) {
      surface.matter.loss *= factor;
    }
  };
  geometry.gas.mip_loss *= factor;
  scale_all(geometry.passive);
  scale_all(geometry.silicon.sensors);
  for (Source const& source : sources) {
    scale_all(geometry.matched[source].sensors);
  }
}

}  // namespace sagitta
