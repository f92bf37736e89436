#pragma once

#include "algorithms/runtime/engine.hpp"
#include "core/support/arena.hpp"
#include "core/support/text.hpp"
#include "policies/runtime.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/execution.hpp"

// What every public class needs to compute on the back end of a caller's choice.
namespace sagitta {

/// Destroys an engine, unless Kokkos has stopped: that of a global object may outlive it, and
/// Kokkos aborts if an instance or a view is destroyed then.
struct Retire {
  void operator()(Engine* engine) const {
    if (is_runtime_running()) {
      std::default_delete<Engine>()(engine);
    } else {
      abandon(engine);
    }
  }
};

using OwnedEngine = std::unique_ptr<Engine, Retire>;

/// Starts Kokkos, and makes an engine on the chosen back end. Throws ConfigError for one that is
/// not built, or a value out of range.
OwnedEngine start_engine(Execution const& execution);

/// Calls `work`. Returns false if it does not fit the memory limit, or has too many combinations.
template <class Work>
[[nodiscard]] bool fits(Work const& work) {
  try {
    work();
    return true;
  } catch (OverLimit const&) {
    return false;
  }
}

/// Calls `clear`, and then `work` with a claim on the runtime. If that fails, it calls `clear`
/// again and throws an Error.
template <class Clear, class Work>
void compute_or_clear(Clear const& clear, Work const& work) {
  clear();
  auto const claim = claim_runtime();
  try {
    work();
  } catch (Error const&) {
    clear();
    throw;
  } catch (std::exception const& error) {
    clear();
    throw MachineError(text("computing failed: ", error.what()));
  }
}

}  // namespace sagitta
