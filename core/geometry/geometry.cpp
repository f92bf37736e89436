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

HitSource with_sensors(HitSource source, std::vector<Layer> const& layers, float sigmas) {
  for (Layer const& layer : layers) {
    Sensor& sensor = source.sensors.emplace_back(Sensor::of(layer));
    sensor.ring = source.ring;
    sensor.max_stray += sigmas * layer.sigma_v;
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

Geometry compile(Detector const& detector, Conditions const& conditions) {
  Geometry geometry;
  geometry.has_chamber = detector.kind == DetectorKind::tpc;
  geometry.chamber = ChamberTable(detector.tpc, conditions);
  geometry.resolution = detector.tpc.resolution;
  geometry.gas = detector.tpc.gas;
  geometry.silicon =
      with_sensors({.sensors = {}, .pairs = detector.silicon.pairs}, detector.silicon.layers, 0);
  add_dead_areas(detector.silicon.dead, geometry.silicon);
  TrdGeometry const& trd = detector.trd;
  geometry.matched[its_source] = {.sensors = {}, .time_error = detector.its.time_error};
  geometry.matched[trd_source] = {.sensors = {},
                                  .ring = Ring::of(trd.sectors, trd.first_sector_deg),
                                  .sigma_slope = trd.sigma_slope,
                                  .time_error = trd.time_error};
  for (Source const& source : sources) {
    HitSource& own = geometry.matched[source];
    own = with_sensors(own, source.layers(detector), stray_sigmas);
  }
  for (Material const& material : detector.material) {
    geometry.passive.push_back(Surface::of(material));
  }
  geometry.extent = detector.extent();
  geometry.beam = {conditions.beam_x,       conditions.beam_y,
                   conditions.beam_z,       conditions.beam_sigma_z.value_or(detector.beam_sigma_z),
                   conditions.beam_slope_x, conditions.beam_slope_y};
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
