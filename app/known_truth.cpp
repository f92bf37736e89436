#include "known_truth.hpp"

#include "core/geometry/geometry.hpp"

namespace sagitta::app {

KnownTruth::KnownTruth(Pairing const& pair)
    : events(pair.events.path(), pair.events.is_raw() && pair.events.file().has(true_cluster_table)
                                     ? true_cluster_table
                                     : pair.events.table()),
      is_of_other_hits(pair.own.has_value()) {
  hdf5::Reader const& file = events.file();
  auto const in_effect = [&](char const* name) {
    auto const own = pair.tracks.file().number(name);
    return static_cast<float>(own ? *own : file.number(name).value_or(0));
  };
  context.has_momenta = file.has("/particles");
  context.has_vertices =
      file.has("/particles/vx") && file.has("/particles/vy") && file.has("/particles/vz");
  context.run.bz = in_effect("bz");
  context.run.beam_x = in_effect("beam_x");
  context.run.beam_y = in_effect("beam_y");
  context.run.beam_z = in_effect("beam_z");
  context.run.beam_slope_x = in_effect("beam_slope_x");
  context.run.beam_slope_y = in_effect("beam_slope_y");
}

void add_layers(Detector const& detector, HitTable& hits) {
  if (hits.is_clusters || !hits.row.empty()) {
    return;
  }
  Geometry const geometry = compile(detector);
  Chamber const chamber = geometry.chamber.view();
  for (std::size_t i = 0; i < hits.x.size(); ++i) {
    hits.row.push_back(static_cast<std::uint16_t>(
        geometry.has_chamber ? chamber.locate(hits.x[i], hits.y[i], hits.z[i], no_layer).row
                             : nearest_sensor(geometry.silicon.sensors,
                                              std::hypot(hits.x[i], hits.y[i]), hits.z[i])));
  }
}

}  // namespace sagitta::app
