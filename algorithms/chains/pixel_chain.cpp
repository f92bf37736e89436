// The silicon chain: the stages in their order.
#include "chain_engine.hpp"
#include "sagitta/algorithms/detail/matching/stations.hpp"
#include "sagitta/algorithms/detail/pixel/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

struct Chain {
  static constexpr std::size_t bytes_per_hit = pixel_workspace_per_hit;
  matching::Setup around;
  Setup setup;

  Chain(Stream& stream, Detector const& detector, Conditions const& conditions,
        Settings const& settings)
      : around(stream, detector, conditions, settings),
        setup(make_setup(stream, detector, conditions, settings,
                         around.model.navigator.field.bend)) {}

  TrackTable operator()(Stream& stream, Input<SpacePoints> const& input) const {
    Model const& model = setup.model;
    Hits hits = index_hits(stream, input.hits, input.first_event, model);
    std::vector<Candidates> found;
    for (Pass const& pass : setup.passes) {
      auto doublets = find_doublets(stream, hits, pass, model);
      auto const cells = connect_cells(stream, std::move(doublets), hits, pass, model);
      auto candidates = fit_paths(stream, cells, hits, pass, model);
      found.push_back(select_tracks(stream, std::move(candidates), hits, model));
    }
    return write_tracks(stream, found, hits, model);
  }

  TrackTable refit(Stream& stream, Input<SpacePoints> const& input, StoredTracks const& stored,
                   Refit const& options) const {
    matching::Model const& model = around.model;
    auto tracks = stream.upload<FittedTrack>(stored.tracks);
    auto const hits =
        locate_hits(stream, input.hits, model.silicon, model, "hits", input.first_event);
    run_refit(stream, tracks, options, model,
              [&](Buffer<FittedTrack>& some, matching::Way way, bool /*is_first*/) {
                filter_through(stream, some, hits, stored.hits, way, model);
              });
    Buffer<Keyed> order;
    return write_refitted(stream, tracks, stored, setup.model.bend != 0, order);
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
