#pragma once

#include <array>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/execution.hpp"
#include "policies/runtime.hpp"

// What every public class needs to compute on the back end of a caller's choice.
namespace sagitta {

inline constexpr std::array built{
#include "backends.inc"
};

inline constexpr std::size_t no_limit = ~std::size_t{0};

/// Throws ConfigError for a back end that is not built, or a value out of range.
void check_execution(Execution const& execution);

/// Destroys an engine, unless Kokkos has stopped: that of a global object may outlive it, and
/// Kokkos aborts if an instance or a view is destroyed then.
struct Retire {
  template <class Held>
  void operator()(Held* engine) const {
    if (is_runtime_running()) {
      std::default_delete<Held>()(engine);
    } else {
      abandon(engine);
    }
  }
};

template <class Held>
using Owned = std::unique_ptr<Held, Retire>;

/// Starts Kokkos, and returns `make.template operator()<Backend>()` for the chosen back end.
template <std::size_t I = 0, class Make>
auto make_for(Execution const& execution, Make const& make) {
  if constexpr (I + 1 < built.size()) {
    if (execution.backend.value_or(built.front()) != built[I]) {
      return make_for<I + 1>(execution, make);
    }
  }
  check_execution(execution);
  start_runtime(execution.threads);
  auto const claim = claim_runtime();
  return make.template operator()<built[I]>();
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
