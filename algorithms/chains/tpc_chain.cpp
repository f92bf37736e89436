// The TPC chain: the stages in their order.
#include <algorithm>

#include "pipeline.hpp"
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

class TpcEngine final : public Engine {
 public:
  TpcEngine(TpcGeometry const& geometry, Conditions const& conditions, Settings const& settings,
            Execution const& execution)
      : stream_(Stream::separate_instance(), execution.policies, execution.time_kernels),
        copies_(Stream::separate_instance(), {}, execution.time_kernels),
        setup_(make_tpc_setup(stream_, geometry, conditions, settings)) {}

  void run(std::span<Batch<TpcClusters> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }
  void run(std::span<Batch<SpacePoints> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }
  void set_memory_limit(std::size_t bytes) override { stream_.arena().set_limit(bytes); }
  [[nodiscard]] std::size_t batch_hits() const override { return stream_.batch_hits(); }

  [[nodiscard]] Usage usage() const override {
    Usage all = stream_.usage();
    Usage const copying = copies_.usage();
    all.peak_device_bytes += copying.peak_device_bytes;
    for (KernelTime const& copy : copying.kernels) {
      all.kernels.push_back({copy.name + "_table", copy.calls, copy.seconds});
    }
    return all;
  }

 private:
  template <class Hits>
  void run_batches(std::span<Batch<Hits> const> batches, Tracks& tracks) {
    auto const compute = [this](Staged<Hits> const& input, std::size_t first_event) {
      constexpr std::size_t least_bytes = std::size_t{1} << 22U;
      auto const offsets = input.host.offsets;
      stream_.arena().reserve(least_bytes + workspace_per_hit * (offsets.back() - offsets.front()));
      return find_tracks(stream_, index_points(stream_, input, first_event, setup_.model), setup_);
    };
    run_pipeline(stream_, copies_, batches, compute, tracks);
  }

  Stream stream_;
  Stream copies_;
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
