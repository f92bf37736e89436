#include "policies/host_threads.hpp"

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "core/support/workers.hpp"
#include "policies/runtime.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

thread_local int solos = 1;

bool may_bypass_kokkos() {
  return backend == Backend::openmp && !Kokkos::Tools::profileLibraryLoaded();
}

/// One thread's share of a kernel's chunks, in a line of the cache to itself.
struct alignas(64) Share {
  std::atomic<int> next;
  int end;
};

/// A thread runs its own share, whose data it may have from the kernel before, and then helps with
/// the others. The dynamic schedule of Kokkos 3 does that too, but its threads first wait for each
/// other, at every launch.
struct RunShares {
  std::span<Share> shares;
  std::function<void(int)> const* run;

  void operator()(std::size_t own) const {
    for (std::size_t k = 0; k < shares.size(); ++k) {
      Share& share = shares[(own + k) % shares.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        if (int const chunk = share.next++; chunk < share.end) {
          (*run)(chunk);
        }
      }
    }
  }
};

}  // namespace

int most_solos() { return may_bypass_kokkos() ? host_threads() : 1; }

int solos_at_work() { return solos; }

bool is_one_thread() {
  return !on_device && (backend == Backend::serial || solos > 1 || host_threads() == 1);
}

void for_each_solo(std::size_t count, std::function<void(std::size_t, int)> const& work) {
  int const threads = most_solos();
  std::atomic<int> started = 0;
  ItemQueue items(count);
  // These are the threads of Kokkos, in their places. In a loop of Kokkos itself, a workspace that
  // grows would wait for that loop to end.
#ifdef SAGITTA_FOR_OPENMP
#pragma omp parallel num_threads(threads)
#endif
  {
    solos = threads;
    items.take([&work, thread = started++](std::size_t item) { work(item, thread); });
    solos = 1;
  }
  items.rethrow();
}

void run_chunks([[maybe_unused]] Space const& space, [[maybe_unused]] char const* label, int chunks,
                std::function<void(int)> const& run) {
  int const threads = is_one_thread() ? 1 : std::min(host_threads(), chunks);
  // Even a team of one costs OpenMP a call to the system, which adds 4% to a small event.
  if (solos > 1 || (threads == 1 && may_bypass_kokkos())) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      run(chunk);
    }
    return;
  }
  std::vector<Share> shares(threads);
  for (std::int64_t i = 0; i < threads; ++i) {
    shares[i].next = static_cast<int>(chunks * i / threads);
    shares[i].end = static_cast<int>(chunks * (i + 1) / threads);
  }
#ifndef SAGITTA_ON_DEVICE
  Kokkos::parallel_for(label, Kokkos::RangePolicy<Space>(space, 0, threads).set_chunk_size(1),
                       RunShares{shares, &run});
#endif
}

}  // namespace sagitta::SAGITTA_BACKEND
