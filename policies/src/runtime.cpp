#include "sagitta/policies/detail/runtime.hpp"

#include <Kokkos_Core.hpp>
#include <cstdlib>

#include "sagitta/core/detail/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// Kokkos starts every back end that it was built with, and aborts where a GPU is missing.
void require_gpu() {
  [[maybe_unused]] int devices = 0;
  char const* cause = nullptr;
#if defined(KOKKOS_ENABLE_CUDA)
  if (auto const status = cudaGetDeviceCount(&devices); status != cudaSuccess || devices == 0) {
    cause = cudaGetErrorString(status);
  }
#elif defined(KOKKOS_ENABLE_HIP)
  if (auto const status = hipGetDeviceCount(&devices); status != hipSuccess || devices == 0) {
    cause = hipGetErrorString(status);
  }
#endif
  if (cause != nullptr) {
    throw MachineError(text("this is a GPU build, which needs a GPU for every back end (", cause,
                            "); without one, use the CPU build: cmake --preset default"));
  }
}

void stop_runtime() {
  if (Kokkos::is_initialized()) {
    Kokkos::finalize();
  }
}

}  // namespace

void start_runtime(int threads) {
  if (Kokkos::is_initialized()) {
    return;
  }
  require_gpu();
#if KOKKOS_VERSION >= 30700
  auto settings = Kokkos::InitializationSettings().set_disable_warnings(true);
  if (threads > 0) {
    settings.set_num_threads(threads);
  }
#else
  Kokkos::InitArguments settings;
  settings.disable_warnings = true;
  settings.num_threads = threads > 0 ? threads : -1;
#endif
  try {
    Kokkos::initialize(settings);
  } catch (std::exception const& error) {
    throw MachineError(text("Kokkos did not start: ", error.what()));
  }
  std::atexit(stop_runtime);
}

// NOLINTNEXTLINE(readability-static-accessed-through-instance): it is static before Kokkos 4
int host_threads() { return Kokkos::DefaultHostExecutionSpace().concurrency(); }

std::mutex& runtime_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace sagitta
