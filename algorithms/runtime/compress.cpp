// The Reconstructor's way to packed clusters.
#include "algorithms/compression/headers.hpp"
#include "algorithms/runtime/reconstructor_state.hpp"

namespace sagitta {
namespace {

/// Small events share a unit, and with it its tables, up to this many clusters. It is no policy,
/// since it shows in the result.
constexpr std::size_t unit_clusters = std::size_t{1} << 20U;
/// The workspace that a cluster needs at most, tracking included.
constexpr std::size_t workspace_per_cluster = 112;

}  // namespace

void Reconstructor::compress(TpcClusters const& clusters, Packed& packed,
                             Compression const& options, Tracks* tracks, std::size_t first_event) {
  auto const clear = [&] {
    packed.bytes.clear();
    packed.unit_offsets = packed.unit_events = packed.offsets = {0};
    if (tracks != nullptr) {
      tracks->clear();
    }
  };
  compute_or_clear(clear, [&] {
    state_->require_pads();
    state_->require_host_columns("clusters to compress");
    check_range("drop_below_pt", options.drop_below_pt, 0, 100);
    Checked const checked(clusters, first_event);
    auto const units = state_->batches(
        checked.all(), std::min(unit_clusters, state_->memory_limit / workspace_per_cluster));
    try {
      state_->engine->run(
          {task::Compress{units, packed::start_header(state_->chamber.view(), options)},
           state_->memory_limit},
          {.tracks = tracks, .packed = &packed});
    } catch (OverLimit const& error) {
      throw MachineError(
          text("an event is compressed whole, and one does not fit: ", error.what()));
    }
  });
}

}  // namespace sagitta
