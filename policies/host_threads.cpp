#include "policies/host_threads.hpp"

#include <atomic>

#include "core/support/workers.hpp"
#include "policies/runtime.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

thread_local int solos = 1;

bool may_bypass_kokkos() {
  return backend == Backend::openmp && !Kokkos::Tools::profileLibraryLoaded();
}

struct RunChunk {
  std::function<void(int)> const* run;

  void operator()(int chunk) const { (*run)(chunk); }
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
  // Even a team of one costs OpenMP a call to the system, which adds 4% to a small event.
  if (solos > 1 || (may_bypass_kokkos() && host_threads() == 1)) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      run(chunk);
    }
    return;
  }
#ifndef SAGITTA_ON_DEVICE
  Kokkos::RangePolicy<Space, Kokkos::Schedule<Kokkos::Dynamic>, Kokkos::IndexType<int>> range(
      space, 0, chunks);
  Kokkos::parallel_for(label, range.set_chunk_size(1), RunChunk{&run});
#endif
}

}  // namespace sagitta::SAGITTA_BACKEND
