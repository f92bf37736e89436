// The Reconstructor's way to packed clusters.
#include "algorithms/compression/headers.hpp"
#include "algorithms/runtime/reconstructor_state.hpp"
#include "algorithms/runtime/unit_pieces.hpp"

namespace sagitta {
namespace {

/// Small events share a unit, and with it its tables, up to this many clusters. It is no policy,
/// since it shows in the result.
constexpr std::size_t unit_clusters = std::size_t{1} << 20U;

}  // namespace

void Reconstructor::State::compress(Batch<TpcClusters> const& batch, packed::Header const& header,
                                    Result const& result) const {
  auto const offsets = batch.hits.offsets;
  if ((offsets.back() - offsets.front()) * tpc_workspace_per_hit <= memory_limit && fits([&] {
        engine->run({task::Compress{{&batch, 1}, header}, memory_limit}, result);
      })) {
    return;
  }
  if (offsets.size() > 2) {
    for (Batch<TpcClusters> const& event : batches(batch, 0)) {
      compress(event, header, result);
    }
    return;
  }
  Tracks own;
  Tracks& tracks = result.tracks != nullptr ? *result.tracks : own;
  if (!try_batch(Batch<TpcClusters>{for_tracking(batch.hits), batch.first_event}, tracks)) {
    throw OverLimit(text("event ", batch.first_event, " cannot be cut any further"));
  }
  *slicer = Slicer(*engine, *workers, memory_limit);  // The pieces take the place of its slices.
  pack_in_pieces(*engine, *workers, memory_limit, batch, tracks, header, *result.packed);
}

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
        checked.all(), std::min(unit_clusters, state_->memory_limit / compress_workspace_per_hit));
    packed::Header const header = packed::start_header(state_->chamber.view(), options);
    Result const result{.tracks = tracks, .packed = &packed};
    try {
      if (state_->memory_limit == no_limit) {
        state_->engine->run({task::Compress{units, header}}, result);
      } else {
        std::ranges::for_each(units,
                              [&](auto const& unit) { state_->compress(unit, header, result); });
      }
    } catch (OverLimit const& error) {
      throw MachineError(text(
          "an event does not fit the memory limit, or has too many combinations: ", error.what()));
    }
  });
}

}  // namespace sagitta
