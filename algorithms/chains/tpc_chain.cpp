// The TPC chain: the stages in their order.
#include "sagitta/algorithms/detail/engine.hpp"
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

void find_tracks(Stream& stream, Points points, TpcSetup const& setup, Tracks& tracks) {
  TpcModel const& model = setup.model;
  auto const segments = find_segments(stream, points, setup);
  points.drop_grid();
  auto const ends = fit_segments(stream, segments, points, model);
  auto const links = link_segments(stream, segments, ends, points.events, model);
  auto const chains = build_chains(stream, segments, ends, links, model);
  auto const fits = fit_chains(stream, chains, segments, ends, links, points, model);
  write_tracks(stream, chains, fits, segments, links, points, model, tracks);
}

class TpcEngine final : public Engine {
 public:
  TpcEngine(TpcGeometry const& geometry, Conditions const& conditions, Settings const& settings,
            Execution const& execution)
      : stream_({}, execution.policies, execution.time_kernels),
        setup_(make_tpc_setup(stream_, geometry, conditions, settings)) {}

  void run(TpcClusters const& batch, std::size_t first_event, Tracks& tracks) override {
    run_batch(batch, first_event, tracks);
  }
  void run(SpacePoints const& batch, std::size_t first_event, Tracks& tracks) override {
    run_batch(batch, first_event, tracks);
  }
  [[nodiscard]] std::size_t batch_hits() const override { return stream_.batch_hits(); }
  [[nodiscard]] Usage usage() const override { return stream_.usage(); }

 private:
  template <class Hits>
  void run_batch(Hits const& batch, std::size_t first_event, Tracks& tracks) {
    // What a usual event needs. The arena grows if this one needs more.
    constexpr std::size_t bytes_per_hit = 56;
    constexpr std::size_t least_bytes = std::size_t{1} << 22U;
    stream_.arena().reserve(least_bytes +
                            bytes_per_hit * (batch.offsets.back() - batch.offsets.front()));
    find_tracks(stream_, index_points(stream_, batch, first_event, setup_.model), setup_, tracks);
  }

  Stream stream_;
  TpcSetup setup_;
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND

template <>
std::unique_ptr<sagitta::Engine> sagitta::make_tpc_engine<sagitta::SAGITTA_BACKEND::backend>(
    TpcGeometry const& geometry, Conditions const& conditions, Settings const& settings,
    Execution const& execution) {
  return std::make_unique<SAGITTA_BACKEND::TpcEngine>(geometry, conditions, settings, execution);
}
