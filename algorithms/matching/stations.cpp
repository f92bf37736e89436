// The stations of a detector, and their hits.
#include "algorithms/matching/stations.hpp"

#include <algorithm>

#include "algorithms/tables/hit_errors.hpp"
#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

struct LocateHits {
  static constexpr char const* label = "sagitta::matching::locate_hits";
  Columns<SpacePoints> in;
  ErrorColumns errors;
  bool has_time;
  Stations stations;
  EventsView events;
  View<Hit> hits;

  SAGITTA_INLINE void operator()(int i) const {
    constexpr float least_radius = 0.01F;  // cm. Nearer the axis, no frame points at a hit.
    float const x = in.x[i];
    float const y = in.y[i];
    float const r = sqrt(square(x) + square(y));
    Hit hit{.frame = {x / r, y / r}, .x = r, .z = in.z[i], .time = has_time ? in.time[i] : 0};
    bool valid = r > least_radius && is_finite(r + hit.z) && abs(hit.time) < max_time;
    if (valid && !stations.ring.is_round()) {
      hit.frame = stations.frames[stations.ring.sector_at(x, y)];
      auto const local = turn_between<float>(hit.frame, {x, y});
      hit.x = local.cos;
      hit.y = local.sin;
      hit.slope = is_given(in.slope) ? in.slope[i] : no_match;
      valid = is_finite(hit.slope);
    }
    int const layer =
        valid ? valid_layer(stations.terrain.layers, in.stated_layer(i), hit.x, hit.z) : no_layer;
    if (layer != no_layer && errors.check(i, stations.terrain.layers[layer], events)) {
      hit.layer = layer;
      hit.var_u = square(errors.u(i, stations.terrain.layers[layer]));
      hit.var_v = square(errors.v(i, stations.terrain.layers[layer]));
    } else {
      events.reject(i);
    }
    hits[i] = hit;
  }
};

Stations stations_of(HitSource const& source, Geometry const& geometry, Navigator const& navigator,
                     int min_hits, RunTables& tables) {
  std::vector<Direction<float>> frames(source.ring.sectors);
  for (int sector = 0; sector < source.ring.sectors; ++sector) {
    frames[sector] = source.ring.frame(sector);
  }
  following::Terrain terrain{};
  terrain.field = navigator.field;
  terrain.bend = navigator.field.bend;
  terrain.mass2 = navigator.mass2;
  // A TPC measures the curvature well.
  terrain.qpt2_per_curvature2 = terrain.bend != 0 ? 1 / square(terrain.bend) : 0;
  terrain.least_qpt2 = navigator.least_qpt2;
  following::Course const course = lay_out(tables, source, geometry, terrain);
  return {.terrain = terrain,
          .course = course,
          .ring = source.ring,
          .frames = tables(frames),
          .slope_variance = square(source.sigma_slope),
          .time_variance = square(source.time_error),
          .min_hits = min_hits};
}

}  // namespace

Setup::Setup(Stream& stream, Geometry const& geometry, Conditions const& conditions,
             Settings const& settings)
    : tables(stream) {
  std::vector<Surface> cylinders;
  std::vector<Surface> disks;
  for (Surface const& surface : geometry.passive) {
    (surface.is_cylinder() ? cylinders : disks).push_back(surface);
  }
  geometry.for_each_sensor([&](Sensor const& sensor, Source const* /*source*/, int /*layer*/) {
    if (sensor.is_cylinder() && sensor.radiation_lengths > 0) {
      cylinders.push_back(sensor);
    }
  });
  std::ranges::stable_sort(cylinders, {}, &Surface::position);
  FieldTable const table(geometry, conditions);
  Field const field = table.view(tables);
  field_variation = table.variation();
  model.navigator = {.field = field,
                     .cylinders = tables(cylinders),
                     .disks = tables(disks),
                     .mass2 = square(settings.mass),
                     .least_qpt2 = least_qpt2_in(field.bend)};

  for (Source const& source : sources) {
    stations[source] = stations_of(geometry.matched[source], geometry, model.navigator,
                                   settings.matching.*source.min_hits, tables);
  }
  Chamber const chamber = geometry.chamber.view();
  model.beam_x = geometry.beam.x;
  model.beam_y = geometry.beam.y;
  model.drift_per_bin = chamber.is_continuous ? chamber.drift_per_bin : 0;
  model.alignment2 = square(geometry.resolution.alignment);
  model.cuts = settings.matching;
  model.branching = settings.follow;
  model.strict = settings.strict;
}

Hits locate_hits(Stream& stream, Staged<SpacePoints> const& input, Stations const& stations,
                 Model const& model, char const* name, std::size_t first_event) {
  BatchEvents events(stream, input.host.offsets);
  ErrorCheck const errors(stream, input);
  auto all = stream.buffer<Hit>(events.hits());
  launch(stream, all.count(),
         LocateHits{input.resident, errors.columns(),
                    model.drift_per_bin > 0 && is_given(input.resident.time), stations,
                    events.view(), all});
  errors.finish(stream, name, first_event);
  if (model.strict && events.has_rejected(stream)) {
    throw InputError(
        text("among the ", name, ", ", events.first_error(stream, input.host, first_event).what()));
  }
  return {stations, std::move(all), events.take_offsets(), events.take_rejected(), events.count()};
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
