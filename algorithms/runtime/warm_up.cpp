// What a GPU would otherwise do in the first call: its driver loads each kernel at its first
// launch, and streams, stages and workspaces are made when they are first needed.
#include "algorithms/runtime/reconstructor_state.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"

namespace sagitta {
namespace {

/// Enough tracks for each kernel of a chain to have work.
constexpr Collisions small_event{.dn_deta = 10, .per_event = 2};

}  // namespace

void Reconstructor::warm_up(std::span<std::uint64_t const> offsets) {
  if (!state_->engine->is_remote() || state_->is_resident || state_->engine->has_run()) {
    return;
  }
  if (state_->memory_limit == no_limit) {
    check_offsets(offsets, offsets.empty() ? 0 : offsets.back(), "offsets");
    auto const batches = state_->batches_in_turn(Batch<SpacePoints>{{.offsets = offsets}, 0});
    compute_or_clear([] {}, [&] { state_->engine->run({task::Reserve{batches}}, {}); });
  }
  try {
    Detector const& detector = state_->detector;
    Conditions const plain{.bz = state_->bz, .readout = state_->readout};
    Random random = event_random(1, 0);
    HitTable hits;
    MatchingTables matching;
    Truth truth;
    simulate_event(detector, plain, generate_particles(detector, plain, small_event, random),
                   usual_response(detector), random, hits, truth, &matching);
    Tracks tracks;
    sagitta::reconstruct(*this, hits, tracks, 0, matching.view());
  } catch (InputError const&) {   // NOLINT(bugprone-empty-catch): the caller's own hits may pass
  } catch (ConfigError const&) {  // NOLINT(bugprone-empty-catch): or will be told the cause
  }
  state_->engine->forget_runs();
}

}  // namespace sagitta
