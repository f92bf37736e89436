// The TPC chain: the stages in their order.
#include "chain_engine.hpp"
#include "sagitta/algorithms/detail/tpc/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

Segments find_segments(Stream& stream, Points& points, TpcSetup const& setup) {
  TpcModel const& model = setup.model;
  auto const occupancy = map_occupancy(stream, points, model);
  Claims claims{stream.filled<std::uint32_t>(points.count, 0), {}, {}, 0};
  for (Pass const& pass : setup.passes) {
    auto const seeds = find_seeds(stream, points, pass, model);
    auto candidates = follow(stream, seeds, points, occupancy.view, pass.cuts, model);
    select_segments(stream, candidates, pass.cuts, model, points, claims);
  }
  return settle_shared_hits(stream, std::move(claims));
}

TrackTable find_tracks(Stream& stream, Points points, TpcSetup const& setup) {
  TpcModel const& model = setup.model;
  auto const segments = find_segments(stream, points, setup);
  points.drop_grid();
  auto const ends = fit_segments(stream, segments, points, model);
  auto const links = link_segments(stream, segments, ends, points.events, model);
  auto const chains = build_chains(stream, segments, ends, links, model);
  auto const fits = fit_chains(stream, chains, segments, ends, links, points, model);
  return write_tracks(stream, chains, fits, segments, links, points, model);
}

struct TpcChain {
  static constexpr std::size_t bytes_per_hit = tpc_workspace_per_hit;
  TpcSetup setup;

  TpcChain(Stream& stream, Detector const& detector, Conditions const& conditions,
           Settings const& settings)
      : setup(make_tpc_setup(stream, detector, conditions, settings)) {}

  template <class Hits>
  TrackTable operator()(Stream& stream, Staged<Hits> const& input, std::size_t first_event) const {
    return find_tracks(stream, index_points(stream, input, first_event, setup.model), setup);
  }
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND

template <>
std::unique_ptr<sagitta::Engine> sagitta::make_tpc_engine<sagitta::SAGITTA_BACKEND::backend>(
    Detector const& detector, Conditions const& conditions, Settings const& settings,
    Execution const& execution) {
  using namespace SAGITTA_BACKEND;
  return std::make_unique<ChainEngine<TpcChain>>(detector, conditions, settings, execution);
}
