#pragma once

#include <functional>

#include "policies/backend.hpp"

// The two ways in which a CPU's threads share work. Either all of them share each kernel, or each
// goes *solo*: it takes a batch of its own, and runs all its kernels as plain loops. Small events
// then stay in that thread's cache, and need no locks and no barriers.
namespace sagitta::SAGITTA_BACKEND {

/// The threads that can go solo. It is 1 unless the back end is OpenMP, and also while a tool of
/// Kokkos is loaded, which would not see their kernels.
int most_solos();

/// Calls `work(item, thread)` for the items from 0 up to `count`, on `most_solos()` threads. If any
/// throw, it throws what the lowest of them did.
void for_each_solo(std::size_t count, std::function<void(std::size_t, int)> const& work);

/// The threads that are solo, if this is one of them; else 1.
int solos_at_work();

/// Whether this thread's kernels run on one thread of the host.
bool is_one_thread();

/// On a CPU, runs a kernel's chunks. Those of unequal cost are handed out as threads become free.
void run_chunks(Space const& space, char const* label, int chunks,
                std::function<void(int)> const& run);

}  // namespace sagitta::SAGITTA_BACKEND
