#include "policies/stream.hpp"

#include <algorithm>
#include <memory>

#include "core/simd/math.hpp"
#include "core/support/text.hpp"
#include "core/tables/column_memory.hpp"
#include "policies/runtime.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

void* allocate(std::size_t bytes) {
  try {
    void* const block = Kokkos::kokkos_malloc<Memory>("sagitta::arena", bytes);
    if constexpr (!on_device) {
      // A track touches a page in every row, more than the address cache holds of small ones.
      ask_for_huge_pages(block, bytes);
    }
    return block;
  } catch (std::exception const&) {
    throw MachineError(text("the ", on_device ? "GPU" : "host", " has no ", bytes / 1000000 + 1,
                            " MB of memory left for the workspace; set a memory limit "
                            "(--memory-limit) below what is free"));
  }
}

/// A host program may have finalised Kokkos first.
template <class From>
void release(void* block) {
  if (Kokkos::is_initialized()) {
    Kokkos::kokkos_free<From>(block);
  }
}

}  // namespace

Space Stream::separate_instance() {
#if defined(SAGITTA_ON_DEVICE) || KOKKOS_VERSION >= 40400
  return Kokkos::Experimental::partition_space(Space(), std::vector{1})[0];
#else
  return {};
#endif
}

// NOLINTNEXTLINE(modernize-pass-by-value): an instance is a handle
Stream::Stream(Space const& space, Policies policies, bool time_kernels)
    : space_(space),
      policies_(std::move(policies)),
      clock_(time_kernels ? std::make_unique<QueueClock>(space) : nullptr),
      threads_(backend == Backend::serial ? 1 : host_threads()),
      arena_({allocate, release<Memory>}),
      staging_(is_remote() ? static_cast<char*>(Kokkos::kokkos_malloc<StagingMemory>(
                                 "sagitta::staging", 2 * stage_bytes + sizeof(std::uint64_t)))
                           : nullptr,
               release<StagingMemory>) {}

int Stream::batch_hits() const {
  // One thread is fastest on what fits its cache. Many need enough to make up for each launch.
  return policies_.batch_hits.value_or(policy::Table<Architecture>::batch_hits *
                                       std::min(square(on_device ? 1 : threads_), 256));
}

int Stream::fragment_bins() const {
  return policies_.fragment_bins.value_or(policy::Table<Architecture>::fragment_bins);
}

int Stream::streams() const {
  // Before Kokkos 4.4, the instances of a GPU are not safe among threads.
  constexpr bool can_share = !on_device || KOKKOS_VERSION >= 40400;
  return can_share ? policies_.streams.value_or(policy::Table<Architecture>::streams) : 1;
}

void Stream::expect_column(void const* values) const {
  if (pins_ && is_remote()) {
    pin_for_gpu(values);
  }
}

void const* Stream::readable(void const* values) const {
  expect_column(values);
  if (is_remote() && !is_in_pinned_column(values)) {
    return nullptr;
  }
  return on_device ? address_on_gpu(values) : values;
}

std::unique_lock<std::mutex> Stream::take_turn() const {
  static std::mutex mutex;
  return !on_device && is_remote() ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
}

Usage Stream::usage() const {
  Usage used{backend, threads_, arena_.peak_in_use(), on_device ? arena_.peak_allocated() : 0,
             kernels_};
  for (std::size_t account = 0; clock_ && account < kernels_.size(); ++account) {
    used.kernels[account].seconds = clock_->seconds(account);
  }
  return used;
}

void Stream::forget_kernels() {
  kernels_.clear();
  if (clock_) {
    clock_->clear();
  }
}

void Stream::wait() { clock_ ? clock_->wait() : space_.fence(); }

policy::Launch Stream::settings(std::string_view label, policy::Launch table) const {
  auto const found = policies_.kernels.find(label);
  if (found == policies_.kernels.end()) {
    return table;
  }
  KernelPolicy const& own = found->second;
  return {.team_size = own.team_size.value_or(table.team_size),
          .vector_length = own.vector_length.value_or(table.vector_length),
          .min_blocks = own.min_blocks.value_or(table.min_blocks),
          .chunk_size = own.chunk_size.value_or(table.chunk_size),
          .scratch = own.scratch.value_or(table.scratch),
          .min_waves = own.min_waves.value_or(table.min_waves),
          .least_threads = own.least_threads.value_or(table.least_threads)};
}

void Stream::book(std::string_view label) {
  auto found = std::ranges::find(kernels_, label, &KernelTime::name);
  if (found == kernels_.end()) {
    found = kernels_.insert(found, {std::string(label), 0, 0});
  }
  ++found->calls;
  if (clock_) {
    clock_->stop(found - kernels_.begin());
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
