#include "algorithms/runtime/running.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "policies/tables.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta {
namespace {

constexpr std::array built{
#include "backends.inc"
};

template <std::size_t I = 0>
std::unique_ptr<Engine> make_chosen_engine(Execution const& execution) {
  if constexpr (I + 1 < built.size()) {
    if (execution.backend.value_or(built.front()) != built[I]) {
      return make_chosen_engine<I + 1>(execution);
    }
  }
  return make_engine<built[I]>(execution);
}

void check_execution(Execution const& execution) {
  if (execution.backend && std::ranges::find(built, *execution.backend) == built.end()) {
    std::string names;
    for (Backend const backend : built) {
      names += text(names.empty() ? "" : ", ", to_string(backend));
    }
    throw ConfigError(text("this build has no ", to_string(*execution.backend),
                           " back end; it has ", names,
                           ". Choose one of those, or build against a Kokkos that has it"));
  }
  if (execution.instance && !execution.backend) {
    throw ConfigError("an instance needs its back end");
  }
  check_range("threads", execution.threads, 0, 4096);
  check_range("batch_hits", execution.policies.batch_hits.value_or(1), 1, 1 << 28);
  check_range("fragment_bins", execution.policies.fragment_bins.value_or(1), 1, 60000);
  check_range("streams", execution.policies.streams.value_or(1), 1, 8);
  for (auto const& [label, policy] : execution.policies.kernels) {
    check_range(text("team_size of ", label), policy.team_size.value_or(1), 1, 1024);
    check_range(text("min_blocks of ", label), policy.min_blocks.value_or(1), 1, 32);
    check_range(text("min_waves of ", label), policy.min_waves.value_or(1), 1, 10);
    check_range(text("chunk_size of ", label), policy.chunk_size.value_or(1), 1, 1 << 24);
    check_range(text("least_threads of ", label), policy.least_threads.value_or(0), 0, 1 << 24);
    check_range(text("scratch of ", label), policy.scratch.value_or(0), 0,
                sagitta::policy::most_scratch);
    if (int const length = policy.vector_length.value_or(1);
        !std::has_single_bit(static_cast<unsigned>(length)) || length > 64 || length < 1) {
      throw ConfigError(text("vector_length of ", label, " is ", length,
                             ", but must be a power of 2 from 1 to 64"));
    }
  }
}

}  // namespace

std::vector<Backend> built_backends() { return {built.begin(), built.end()}; }

std::vector<std::string> visible_devices() { return describe_devices(); }

OwnedEngine start_engine(Execution const& execution) {
  check_execution(execution);
  start_runtime(execution.threads);
  auto const claim = claim_runtime();
  return OwnedEngine(make_chosen_engine(execution).release());
}

}  // namespace sagitta
