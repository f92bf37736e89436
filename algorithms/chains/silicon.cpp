#include "algorithms/chains/silicon.hpp"

#include "algorithms/silicon/tracks.hpp"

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
  follow_beam_line(stream, paths.tracks, vertices_.model);
  auto vertices = find_vertices(stream, paths.tracks, hits.events, vertices_.model);

  phases.begin("write");
  Buffer<Keyed> order;
  TrackTable table = write_tracks(stream, paths, hits, model, order);
  table.vertices = std::move(vertices);
  find_v0s(stream, paths.tracks, order, table, vertices_.model);
  if (wants_residuals_) {
    phases.begin("residuals");
    write_residuals(stream, paths, hits, order, table, model);
  }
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
  follow_beam_line(stream, paths.tracks, vertices_.model);
  auto vertices = find_vertices(stream, paths.tracks, hits.events, vertices_.model);

  phases.begin("write");
  Buffer<Keyed> order;
  TrackTable table = write_refitted(stream, paths.tracks, stored, model.bend != 0, order);
  table.vertices = std::move(vertices);
  find_v0s(stream, paths.tracks, order, table, vertices_.model);
  if (wants_residuals_) {
    phases.begin("residuals");
    write_residuals(stream, paths, hits, order, table, model);
  }
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND
