#pragma once

#include <optional>

#include "sagitta/core/execution.hpp"

// All that the module needs of Kokkos, kept apart so that pybind11 does not go through nvcc.
namespace sagitta {

/// `execution` on the first back end's default instance, where columns are read in place. Kokkos
/// must be running.
Execution on_default_instance(Execution const& execution);

/// The number of the GPU that Kokkos runs on, if it tells.
std::optional<int> device_number();

}  // namespace sagitta
