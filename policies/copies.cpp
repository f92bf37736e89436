// Copies between a caller's memory and that of the kernels. A GPU copies pinned memory six times as
// fast as pageable memory. So unless a column is pinned itself, the host's threads move it through
// two pinned stages, filling or emptying one while the other is on its way.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/tables/column_memory.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

constexpr std::size_t slice_bytes = std::size_t{64} << 10U;

template <class In>
auto bytes_at(void const* start, std::size_t size) {
  return Kokkos::View<char*, In, Kokkos::MemoryUnmanaged>(
      static_cast<char*>(const_cast<void*>(start)), size);
}

Copy part_of(Copy const& copy, std::size_t at, std::size_t most) {
  return {static_cast<char*>(copy.to) + at,
          copy.from != nullptr ? static_cast<char const*>(copy.from) + at : nullptr,
          std::min(most, copy.bytes - at)};
}

/// Copies a slice, or without a source sets it.
struct WriteSlice {
  Copy const* slices;
  unsigned char byte;

  void operator()(std::size_t i) const {
    if (slices[i].from != nullptr) {
      std::memcpy(slices[i].to, slices[i].from, slices[i].bytes);
    } else {
      std::memset(slices[i].to, byte, slices[i].bytes);
    }
  }
};

void write_on_host(std::span<Copy const> copies, unsigned char byte = 0) {
  std::vector<Copy> slices;
  std::size_t total = 0;
  for (Copy const& copy : copies) {
    total += copy.bytes;
    for (std::size_t at = 0; at < copy.bytes; at += slice_bytes) {
      slices.push_back(part_of(copy, at, slice_bytes));
    }
  }
  WriteSlice const write{slices.data(), byte};
  // Beside a GPU, any thread may copy, and one that is new has to start a team first.
  bool const is_large = total > (on_device ? 16 : 4) * slice_bytes;
  if constexpr (!on_device) {
    if (is_large) {
      run_chunks({}, "sagitta::stream::write", static_cast<int>(slices.size()), write);
      return;
    }
  }
  // Beside a GPU, half of the threads fill the memory bus, and leave a core to the one that
  // launches kernels. A Kokkos loop would take them all, and wait for whichever was put aside.
#if defined(SAGITTA_ON_DEVICE) && defined(_OPENMP)
#pragma omp parallel for schedule(dynamic, 2) num_threads((host_threads() + 1) / 2) if (is_large)
#endif
  for (std::size_t i = 0; i < slices.size(); ++i) {
    write(i);
  }
}

/// Cuts copies into loads that fill a stage each.
std::vector<std::vector<Copy>> loads_of(std::span<Copy const> copies) {
  std::vector<std::vector<Copy>> loads;
  std::size_t room = 0;
  for (Copy const& copy : copies) {
    for (std::size_t at = 0; at < copy.bytes;) {
      if (room == 0) {
        loads.emplace_back();
        room = Stream::stage_bytes;
      }
      std::size_t const bytes = loads.back().emplace_back(part_of(copy, at, room)).bytes;
      at += bytes;
      room -= bytes;
    }
  }
  return loads;
}

/// Returns the copies that take a load to a stage, and leaves in it those that take it on from
/// there.
std::vector<Copy> lead_through(char* stage, std::vector<Copy>& load) {
  std::vector<Copy> to_stage;
  for (Copy& copy : load) {
    to_stage.push_back({stage, copy.from, copy.bytes});
    copy.from = std::exchange(stage, stage + copy.bytes);
  }
  return to_stage;
}

struct Routes {
  std::vector<Copy> direct;
  std::vector<Copy> staged;
};

/// Sorts copies by whether their end `on_host` is pinned. Those that are go in short pieces, so
/// that the small copies of another stream need not wait long.
template <class Address>
Routes routes_of(std::span<Copy const> copies, Address Copy::*on_host) {
  Routes routes;
  for (Copy const& copy : copies) {
    // For the counts that kernels hand back, not even the look is worth it.
    if (copy.bytes < slice_bytes || !is_in_pinned_column(copy.*on_host)) {
      routes.staged.push_back(copy);
      continue;
    }
    for (std::size_t at = 0; at < copy.bytes; at += Stream::stage_bytes) {
      routes.direct.push_back(part_of(copy, at, Stream::stage_bytes));
    }
  }
  return routes;
}

template <class To, class From>
void enqueue_copies(Space const& space, std::span<Copy const> copies) {
  for (Copy const& copy : copies) {
    Kokkos::deep_copy(space, bytes_at<To>(copy.to, copy.bytes),
                      bytes_at<From>(copy.from, copy.bytes));
  }
}

struct alignas(16) Words {
  Array<unsigned, 4> values;
};

struct FillWords {
  static constexpr char const* label = "sagitta::stream::fill";
  Words* to;
  Words value;

  SAGITTA_INLINE void operator()(int i) const { to[i] = value; }
};

struct CopyBytes {
  static constexpr char const* label = "sagitta::stream::copy_bytes";
  char* to;
  char const* from;

  SAGITTA_INLINE void operator()(int i) const { to[i] = from[i]; }
};

/// Between a stage and the device. A GPU has few engines for copies, and a short copy would wait
/// there behind the long ones of all other streams. So, `by_kernel`, a kernel makes it.
template <class To, class From>
void enqueue_staged(Space const& space, std::span<Copy const> copies, bool by_kernel) {
  for (Copy const& copy : copies) {
    if (on_device && by_kernel && copy.bytes < slice_bytes) {
      launching::enqueue_bounded<0>(
          space, static_cast<int>(copy.bytes),
          CopyBytes{static_cast<char*>(copy.to), static_cast<char const*>(copy.from)},
          launching::table_entry<CopyBytes>);
    } else {
      enqueue_copies<To, From>(space, {&copy, 1});
    }
  }
}

}  // namespace

char* Stream::next_stage() {
  second_stage_ = !second_stage_;
  return staging_.get() + (second_stage_ ? stage_bytes : 0);
}

void Stream::fill_bytes(void* to, std::size_t bytes, unsigned char byte) {
  record("sagitta::stream::fill", [&] {
    if constexpr (on_device) {
      // The driver's own fill may wait for an engine that copies. The arena pads every piece.
      unsigned const word = byte * 0x01010101U;
      if (auto const count = static_cast<int>((bytes + sizeof(Words) - 1) / sizeof(Words))) {
        launching::enqueue_bounded<0>(
            space_, count, FillWords{static_cast<Words*>(to), {{word, word, word, word}}},
            launching::table_entry<FillWords>);
      }
    } else {
      write_on_host(std::array{Copy{to, nullptr, bytes}}, byte);
    }
  });
}

void Stream::copy_in_by_stages(std::span<Copy const> copies) {
  for (std::vector<Copy>& load : loads_of(copies)) {
    write_on_host(lead_through(next_stage(), load));
    wait();  // The other stage is free from here on.
    enqueue_staged<Memory, StagingMemory>(space_, load, !is_copier_);
  }
}

void Stream::copy_out_by_stages(std::span<Copy const> copies) {
  std::vector<Copy> arrived;
  for (std::vector<Copy>& load : loads_of(copies)) {
    enqueue_staged<StagingMemory, Memory>(space_, lead_through(next_stage(), load), !is_copier_);
    write_on_host(arrived);
    wait();
    arrived = load;
  }
  write_on_host(arrived);
}

void Stream::copy_in(std::span<Copy const> copies) {
  bool is_direct = false;
  record("sagitta::stream::upload", [&] {
    if (!is_remote()) {
      write_on_host(copies);
      return;
    }
    Routes const routes = routes_of(copies, &Copy::from);
    enqueue_copies<Memory, StagingMemory>(space_, routes.direct);
    copy_in_by_stages(routes.staged);
    is_direct = !routes.direct.empty();
  });
  if (is_direct) {
    wait();
  }
}

void Stream::copy_within(std::span<Copy const> copies) {
  record("sagitta::stream::copy", [&] {
    if constexpr (on_device) {
      enqueue_copies<Memory, Memory>(space_, copies);
    } else {
      write_on_host(copies);
    }
  });
}

void Stream::start_copy_out(std::span<Copy const> copies) {
  record("sagitta::stream::download", [&] {
    if (!is_remote()) {
      write_on_host(copies);
      return;
    }
    Routes const routes = routes_of(copies, &Copy::to);
    copy_out_by_stages(routes.staged);
    enqueue_copies<StagingMemory, Memory>(space_, routes.direct);
  });
}

void Stream::copy_out(std::span<Copy const> copies) {
  start_copy_out(copies);
  if (is_remote()) {
    wait();
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
