// The silicon chain: the stages in their order.
#include "algorithms/chains/input.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

struct Chain {
  static constexpr std::size_t bytes_per_hit = pixel_workspace_per_hit;
  Setup setup;

  Chain(Stream& stream, Detector const& detector, Conditions const& conditions,
        Settings const& settings)
      : setup(make_setup(stream, detector, conditions, settings)) {}

  TrackTable operator()(Stream& stream, Input<SpacePoints> const& input) const {
    Model const& model = setup.model;
    Hits hits = index_hits(stream, input.hits, input.first_event, model);
    SpacePoints const& columns = input.hits.resident;
    survey_layers(stream, hits, !columns.sigma_u.empty() || !columns.sigma_v.empty(), model);
    std::vector<Candidates> found;
    for (Pass const& pass : setup.passes) {
      auto doublets = find_doublets(stream, hits, pass, model);
      auto const cells = connect_cells(stream, std::move(doublets), hits, pass, model);
      auto candidates = fit_paths(stream, cells, hits, pass, model);
      found.push_back(select_tracks(stream, std::move(candidates), hits, model));
    }
    Paths paths = collect_paths(stream, found, hits);
    fit_tracks(stream, paths, hits, {}, model);
    VertexTable vertices = find_vertices(stream, paths.tracks, hits.events, model);
    TrackTable table = write_tracks(stream, paths, hits, model);
    table.vertices = std::move(vertices);
    return table;
  }

  TrackTable refit(Stream& stream, Input<SpacePoints> const& input, StoredTracks const& stored,
                   Refit const& options) const {
    Model const& model = setup.model;
    Hits const hits = index_hits(stream, input.hits, input.first_event, model);
    Paths paths = collect_paths(stream, stored, hits, input.hits.host.offsets);
    fit_tracks(stream, paths, hits, options, model);
    VertexTable vertices = find_vertices(stream, paths.tracks, hits.events, model);
    Buffer<Keyed> order;
    TrackTable table = write_refitted(stream, paths.tracks, stored, model.bend != 0, order);
    table.vertices = std::move(vertices);
    return table;
  }
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND::pixel

template <>
std::unique_ptr<sagitta::Engine> sagitta::make_pixel_engine<sagitta::SAGITTA_BACKEND::backend>(
    Detector const& detector, Conditions const& conditions, Settings const& settings,
    Execution const& execution) {
  using namespace SAGITTA_BACKEND;
  return std::make_unique<ChainEngine<pixel::Chain>>(detector, conditions, settings, execution);
}
