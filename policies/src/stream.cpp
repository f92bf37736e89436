#include "sagitta/policies/detail/stream.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "sagitta/core/detail/text.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/policies/detail/runtime.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// A GPU copies pinned memory six times as fast as pageable memory. So the host's threads move a
/// caller's data through two pinned stages, filling one while the other is on its way.
constexpr std::size_t stage_bytes = std::size_t{16} << 20U;
constexpr std::size_t slice_bytes = std::size_t{128} << 10U;

template <class In>
using Bytes = Kokkos::View<char*, In, Kokkos::MemoryUnmanaged>;

/// A track touches a page in every row, more than the address cache holds of small ones.
[[maybe_unused]] void ask_for_huge_pages([[maybe_unused]] void* block,
                                         [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (std::align(huge_page, huge_page, block, bytes) != nullptr) {
    madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

void* allocate(std::size_t bytes) {
  try {
    void* const block = Kokkos::kokkos_malloc<Memory>("sagitta::arena", bytes);
    if constexpr (!on_device) {
      ask_for_huge_pages(block, bytes);
    }
    return block;
  } catch (std::exception const&) {
    throw MachineError(text("the ", on_device ? "GPU" : "host", " has no ", bytes / 1000000 + 1,
                            " MB of memory left for the workspace"));
  }
}

void release(void* block) {
  if (Kokkos::is_initialized()) {
    Kokkos::kokkos_free<Memory>(block);
  }
}

/// Copies bytes, or without a source sets them.
struct WriteSlice {
  char* to;
  char const* from;
  std::size_t bytes;
  unsigned char byte;

  void operator()(std::size_t slice) const {
    std::size_t const at = slice * slice_bytes;
    std::size_t const size = std::min(slice_bytes, bytes - at);
    if (from != nullptr) {
      std::memcpy(to + at, from + at, size);
    } else {
      std::memset(to + at, byte, size);
    }
  }
};

}  // namespace

void Stream::write_on_host(void* to, void const* from, std::size_t bytes,
                           unsigned char byte) const {
  using Host = std::conditional_t<on_device, Kokkos::DefaultHostExecutionSpace, Space>;
  WriteSlice const write{static_cast<char*>(to), static_cast<char const*>(from), bytes, byte};
  std::size_t const slices = (bytes + slice_bytes - 1) / slice_bytes;
  if (slices > 2 && std::this_thread::get_id() == owner_) {
    Kokkos::parallel_for("sagitta::stream::write", Kokkos::RangePolicy<Host>(0, slices), write);
    return;
  }
  for (std::size_t slice = 0; slice < slices; ++slice) {
    write(slice);
  }
}

Space Stream::separate_instance() {
#ifdef SAGITTA_ON_DEVICE
  return Kokkos::Experimental::partition_space(Space(), std::vector{1})[0];
#else
  return {};
#endif
}

// NOLINTNEXTLINE(modernize-pass-by-value): an instance is a handle
Stream::Stream(Space const& space, Policies policies, bool time_kernels)
    : space_(space),
      policies_(std::move(policies)),
      time_kernels_(time_kernels),
      arena_({allocate, release}),
      staging_(Kokkos::view_alloc(Kokkos::WithoutInitializing, "sagitta::staging"),
               on_device ? 2 * stage_bytes : 0) {}

int Stream::batch_hits() const {
  return policies_.batch_hits.value_or(policy::Table<Architecture>::batch_hits *
                                       (backend == Backend::openmp ? host_threads() : 1));
}

Usage Stream::usage() const {
  return {backend, backend == Backend::serial ? 1 : host_threads(), arena_.peak_in_use(),
          on_device ? arena_.peak_allocated() : 0, kernels_};
}

policy::Launch Stream::settings(std::string_view label, policy::Launch table) const {
  auto const found = policies_.kernels.find(label);
  if (found == policies_.kernels.end()) {
    return table;
  }
  KernelPolicy const& own = found->second;
  return {own.team_size.value_or(table.team_size), own.min_blocks.value_or(table.min_blocks),
          own.chunk_size.value_or(table.chunk_size), own.scratch.value_or(table.scratch)};
}

void Stream::book(std::string_view label, Stopwatch const& watch) {
  auto found = std::ranges::find(kernels_, label, &KernelTime::name);
  if (found == kernels_.end()) {
    found = kernels_.insert(found, {std::string(label), 0, 0});
  }
  ++found->calls;
  if (time_kernels_) {
    space_.fence();
    found->seconds += watch.seconds();
  }
}

char* Stream::next_stage() {
  second_stage_ = !second_stage_;
  return staging_.data() + (second_stage_ ? stage_bytes : 0);
}

void Stream::fill_bytes(void* to, std::size_t bytes, unsigned char byte) {
  record("sagitta::stream::fill", [&] {
    if constexpr (on_device) {
      // Whole words, for speed: the arena pads every piece.
      Kokkos::View<unsigned*, Memory, Kokkos::MemoryUnmanaged> const words(
          static_cast<unsigned*>(to), (bytes + 3) / 4);
      Kokkos::deep_copy(space_, words, byte * 0x01010101U);
    } else {
      write_on_host(to, nullptr, bytes, byte);
    }
  });
}

void Stream::upload_bytes(void* to, void const* from, std::size_t bytes) {
  record("sagitta::stream::upload", [&] {
    if constexpr (on_device) {
      for (std::size_t at = 0; at < bytes; at += stage_bytes) {
        std::size_t const size = std::min(stage_bytes, bytes - at);
        char* const stage = next_stage();
        write_on_host(stage, static_cast<char const*>(from) + at, size);
        space_.fence();  // The other stage is free from here on.
        Kokkos::deep_copy(space_, Bytes<Memory>(static_cast<char*>(to) + at, size),
                          Bytes<StagingMemory>(stage, size));
      }
    } else {
      write_on_host(to, from, bytes);
    }
  });
}

void Stream::download_bytes(void* to, void const* from, std::size_t bytes) {
  record("sagitta::stream::download", [&] {
    if constexpr (on_device) {
      auto* const source = static_cast<char*>(const_cast<void*>(from));
      auto const request = [&](std::size_t at) {
        std::size_t const size = std::min(stage_bytes, bytes - at);
        char* const stage = next_stage();
        Kokkos::deep_copy(space_, Bytes<StagingMemory>(stage, size),
                          Bytes<Memory>(source + at, size));
        return stage;
      };
      char const* arriving = bytes > 0 ? request(0) : nullptr;
      for (std::size_t at = 0; at < bytes; at += stage_bytes) {
        space_.fence();
        char const* const arrived = arriving;
        arriving = at + stage_bytes < bytes ? request(at + stage_bytes) : nullptr;
        write_on_host(static_cast<char*>(to) + at, arrived, std::min(stage_bytes, bytes - at));
      }
    } else {
      write_on_host(to, from, bytes);
    }
  });
}

}  // namespace sagitta::SAGITTA_BACKEND
