#include "algorithms/chains/silicon.hpp"

#include "algorithms/silicon/tracks.hpp"
#include "algorithms/vertex/peaks.hpp"

namespace sagitta::SAGITTA_BACKEND {

TrackTable SiliconChain::track(Stream& stream, Input<SpacePoints> const& input) const {
  silicon::Model const& model = setup_.model;
  Phases phases("sagitta::silicon");

  phases.begin("index");
  silicon::Hits hits = index_hits(stream, input.hits, input.first_event, model);
  auto const& columns = input.hits.resident;
  survey_layers(
      stream, hits,
      is_given(columns.sigma_u) || is_given(columns.sigma_v) || is_given(hits.view.turned), model);

  phases.begin("find");
  auto const found = find_tracks(stream, hits, setup_);

  phases.begin("final_fit");
  silicon::Paths paths = collect_paths(stream, found, hits);
  fit_tracks(stream, paths, hits, {}, model);
  drop_continuations(stream, paths, hits, setup_);

  phases.begin("vertices");
  auto vertices =
      vertex::find_vertices(stream, paths.tracks, hits.events, model.beam_z, model.cuts);

  phases.begin("write");
  TrackTable table = write_tracks(stream, paths, hits, model);
  table.vertices = std::move(vertices);
  return table;
}

TrackTable SiliconChain::refit(Stream& stream, Input<SpacePoints> const& input,
                               StoredTracks const& stored, Refit const& options) const {
  silicon::Model const& model = setup_.model;
  Phases phases("sagitta::silicon_refit");

  phases.begin("index");
  silicon::Hits const hits = index_hits(stream, input.hits, input.first_event, model);
  silicon::Paths paths = collect_paths(stream, stored, hits, input.hits.host.offsets);

  phases.begin("final_fit");
  fit_tracks(stream, paths, hits, options, model);

  phases.begin("vertices");
  auto vertices =
      vertex::find_vertices(stream, paths.tracks, hits.events, model.beam_z, model.cuts);

  phases.begin("write");
  Buffer<Keyed> order;
  TrackTable table = write_refitted(stream, paths.tracks, stored, model.bend != 0, order);
  table.vertices = std::move(vertices);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND
