// The stations of a detector, and their hits.
#include "algorithms/matching/stations.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "algorithms/tables/hit_errors.hpp"
#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

struct LocateHits {
  static constexpr char const* label = "sagitta::matching::locate_hits";
  float const* x;
  float const* y;
  float const* z;
  std::uint16_t const* layer;
  ErrorColumns errors;
  float const* slope;
  float const* time;
  Stations stations;
  EventsView events;
  Hit* hits;

  SAGITTA_INLINE void operator()(int i) const {
    float const r = sqrt(square(x[i]) + square(y[i]));
    Hit hit{{x[i] / r, y[i] / r}, r, 0, z[i], 0, 0, no_match, time != nullptr ? time[i] : 0, -1};
    bool valid = r > 0.01F && is_finite(r + hit.z) && abs(hit.time) < max_time;
    if (valid && stations.frames != nullptr) {
      hit.frame = stations.frames[sector_at(x[i], y[i], stations.first_azimuth, stations.sectors)];
      auto const local = turn_between<float>(hit.frame, {x[i], y[i]});
      hit.x = local.cos;
      hit.y = local.sin;
      hit.slope = slope != nullptr ? slope[i] : no_match;
      valid = is_finite(hit.slope);
    }
    int const number =
        layer != nullptr ? layer[i] : nearest_layer(stations.layers, stations.count, hit.x, hit.z);
    if (valid && number < stations.count &&
        distance_to(stations.layers[number], hit.x, hit.z) <
            max_stray + 4 * stations.layers[number].sigma_v &&
        errors.check(i, stations.layers[number], events)) {
      hit.layer = number;
      hit.var_u = square(errors.u(i, stations.layers[number]));
      hit.var_v = square(errors.v(i, stations.layers[number]));
    } else {
      events.reject(i);
    }
    hits[i] = hit;
  }
};

}  // namespace

Setup::Setup(Stream& stream, Detector const& detector, Conditions const& conditions,
             Settings const& settings) {
  auto const keep = [&]<class T>(std::vector<T> const& values) -> T const* {
    return values.empty()
               ? nullptr
               : reinterpret_cast<T const*>(
                     tables.emplace_back(stream.upload(std::as_bytes(std::span(values)))).data());
  };
  FieldTable const field(detector, conditions);
  field_variation = field.variation;
  auto const as_surface = [&](Material const& material) {
    return surface_of(material, settings.mass, field.view.bend != 0);
  };
  std::vector<Surface> cylinders;
  std::vector<Surface> disks;
  for (Material const& material : detector.all_material()) {
    (material.is_cylinder ? cylinders : disks).push_back(as_surface(material));
  }
  std::ranges::stable_sort(cylinders, {}, &Surface::position);
  model.navigator = {field.view, keep(cylinders), static_cast<int>(cylinders.size()), keep(disks),
                     static_cast<int>(disks.size())};
  model.navigator.field.cells = keep(field.cells);

  auto const stations_of = [&](std::vector<Layer> const& layers, float time_error) {
    return Stations{keep(layers),      static_cast<int>(layers.size()), nullptr, 0, 0, 0,
                    square(time_error)};
  };
  model.silicon = stations_of(detector.its.layers, detector.its.time_error);
  TrdGeometry const& trd = detector.trd;
  model.trd = stations_of(trd.layers, trd.time_error);
  std::vector<Direction<float>> frames(trd.layers.empty() ? 0 : trd.sectors);
  for (std::size_t sector = 0; sector < frames.size(); ++sector) {
    double const azimuth = std::numbers::pi * (trd.first_sector_deg / 180.0 +
                                               2.0 * static_cast<double>(sector) / trd.sectors);
    frames[sector] = {static_cast<float>(std::cos(azimuth)), static_cast<float>(std::sin(azimuth))};
  }
  model.trd.frames = keep(frames);
  model.trd.sectors = trd.sectors;
  model.trd.first_azimuth = trd.first_sector_deg * (pi / 180);
  model.trd.slope_variance = square(trd.sigma_slope);

  model.beam_x = conditions.beam_x;
  model.beam_y = conditions.beam_y;
  model.drift_per_bin = conditions.readout == Readout::continuous ? detector.tpc.drift_per_bin : 0;
  model.alignment2 = square(detector.tpc.resolution.alignment);
  model.cuts = settings.matching;
  model.strict = settings.strict;
}

Hits locate_hits(Stream& stream, Staged<SpacePoints> const& input, Stations const& stations,
                 Model const& model, char const* name, std::size_t first_event) {
  SpacePoints const& p = input.resident;
  BatchEvents events(stream, input.host.offsets);
  ErrorCheck const errors(stream, input);
  auto all = stream.buffer<Hit>(events.hits());
  launch(stream, all.count(),
         LocateHits{p.x.data(), p.y.data(), p.z.data(), p.layer.data(), errors.columns(),
                    p.slope.data(), model.drift_per_bin > 0 ? p.time.data() : nullptr, stations,
                    events.view(), all.data()});
  errors.finish(stream, name, first_event);
  if (model.strict && stream.read(events.view().first_invalid) < all.count()) {
    throw InputError(
        text("among the ", name, ", ", events.first_error(stream, input.host, first_event).what()));
  }
  return {stations, std::move(all), events.take_offsets(), events.take_rejected(), events.count()};
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
