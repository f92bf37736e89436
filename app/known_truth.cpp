#include "known_truth.hpp"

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

}  // namespace sagitta::app
