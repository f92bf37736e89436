#pragma once

#include <mutex>

namespace sagitta {

/// Starts Kokkos unless the host program has, and then also stops it at exit. `threads` is 0 for
/// all that the process may use. Throws MachineError if a GPU build finds no GPU.
void start_runtime(int threads);

/// The threads of the host's parallel back end.
int host_threads();

/// Held while computing: an execution space serves one caller at a time.
std::mutex& runtime_mutex();

}  // namespace sagitta
