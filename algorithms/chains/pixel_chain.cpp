// The silicon chain: the stages in their order.
#include "chain_engine.hpp"
#include "sagitta/algorithms/detail/pixel/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

struct Chain {
  static constexpr std::size_t bytes_per_hit = pixel_workspace_per_hit;
  Setup setup;

  Chain(Stream& stream, Detector const& detector, Conditions const& conditions,
        Settings const& settings)
      : setup(make_setup(stream, detector, conditions, settings)) {}

  TrackTable operator()(Stream& stream, Staged<SpacePoints> const& input,
                        std::size_t first_event) const {
    Model const& model = setup.model;
    Hits hits = index_hits(stream, input, first_event, model);
    std::vector<Candidates> found;
    for (Pass const& pass : setup.passes) {
      auto doublets = find_doublets(stream, hits, pass, model);
      auto const cells = connect_cells(stream, std::move(doublets), hits, pass, model);
      auto candidates = fit_paths(stream, cells, hits, pass, model);
      found.push_back(select_tracks(stream, std::move(candidates), hits, model));
    }
    return write_tracks(stream, found, hits, model);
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
