#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace sagitta {

/// Starts Kokkos unless the host program has, and then also stops it at exit. `threads` is 0 for
/// all that the process may use. Throws MachineError if a GPU build finds no GPU.
void start_runtime(int threads);

/// Whether Kokkos has started, and has not been finalised.
bool is_runtime_running();

/// Leaves an object to the end of the process, where leak checkers still see it.
void abandon(void const* object);

/// The threads of the host's parallel back end.
int host_threads();

/// Does not start Kokkos.
std::vector<std::string> describe_devices();

/// Lets this thread compute while it is held. Before Kokkos 4.4 that is one thread at a time, since
/// instances of the host's back ends share their scratch memory.
[[nodiscard]] std::unique_lock<std::mutex> claim_runtime();

/// Lets this thread compute for the one that has started it, and holds the claim.
void join_claim();

/// If `address` is in a large Column, has the GPU's driver pin that.
void pin_for_gpu(void const* address);
/// Where a GPU's kernels find pinned memory of the host; null if they cannot, as with SYCL.
void const* address_on_gpu(void const* pinned);

}  // namespace sagitta
