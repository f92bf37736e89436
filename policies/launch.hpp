#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>

#include "policies/runtime.hpp"
#include "policies/stream.hpp"

// The one way to start a kernel. A kernel is a functor with a `label`, and one of these forms:
//   void operator()(int item)                flat work
//   void operator()(Range items)             a thread that spreads a chunk of items over its pack
//   void operator()(Team const&, int item)   the vector lanes of a team's thread share one item's
//                                            long loops, with ThreadVectorRange
//   void operator()(Team const&, Tile)       a whole team shares some items and its scratch memory,
//                                            with TeamThreadRange
namespace sagitta::SAGITTA_BACKEND {

using Team = Kokkos::TeamPolicy<Space>::member_type;

/// A team's share of the items, and its scratch memory.
struct Tile {
  Range items;
  Kokkos::View<float*, Space::scratch_memory_space, Kokkos::MemoryUnmanaged> scratch;
};

namespace launching {

template <class Kernel>
inline constexpr policy::Launch table_entry = policy::launch_for<Architecture>(Kernel::label);

template <class Kernel>
inline constexpr bool takes_tile = std::is_invocable_v<Kernel const&, Team const&, Tile>;
template <class Kernel>
inline constexpr bool takes_vector = std::is_invocable_v<Kernel const&, Team const&, int>;

SAGITTA_INLINE Range chunk_of(int chunk, int size, int items) {
  return {chunk * size, chunk * size + min(size, items - chunk * size)};
}

template <class Kernel>
struct EachChunk {
  Kernel kernel;
  int size;
  int items;

  SAGITTA_FUNCTION void operator()(int chunk) const {
    Range const range = chunk_of(chunk, size, items);
    if constexpr (std::is_invocable_v<Kernel const&, Range>) {
      kernel(range);
    } else if constexpr (on_device) {
      kernel(chunk);
    } else {
      Kernel const local = kernel;  // The compiler can tell that no store changes a local copy.
      for (int item = range.begin; item < range.end; ++item) {
        local(item);
      }
    }
  }
};

template <class Kernel>
struct EachOfTeam {
  Kernel kernel;
  int size;
  int items;

  SAGITTA_FUNCTION void operator()(Team const& team) const {
    Range const range = chunk_of(team.league_rank(), size, items);
    // On a CPU a copy, as in EachChunk.
    std::conditional_t<on_device, Kernel const&, Kernel const> local = kernel;
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, range.begin, range.end),
                         [&](int item) { local(team, item); });
  }
};

template <class Kernel>
struct EachTile {
  Kernel kernel;
  int size;
  int items;
  int scratch_bytes;

  SAGITTA_FUNCTION void operator()(Team const& team) const {
    kernel(team,
           Tile{chunk_of(team.league_rank(), size, items),
                decltype(Tile::scratch)(team.team_scratch(0), scratch_bytes / sizeof(float))});
  }
};

/// Kernel arguments go with the launch, not through constant memory, which would wait.
template <class Policy>
auto light(Policy const& policy) {
  return Kokkos::Experimental::require(policy,
                                       Kokkos::Experimental::WorkItemProperty::HintLightWeight);
}

/// Calls `enqueue`. At a kernel's first launch on a GPU, Kokkos fills a table of its attributes
/// with no lock, so the threads of other streams wait until that is over.
template <class Enqueue>
void alone_at_first(Enqueue const& enqueue) {
  if constexpr (on_device) {
    bool is_first = false;
    [[maybe_unused]] static bool const has_run = (enqueue(), is_first = true);
    if (is_first) {
      return;
    }
  }
  enqueue();
}

/// Chunks of unequal cost are handed out as threads become free.
using Schedule = Kokkos::Schedule<std::conditional_t<on_device, Kokkos::Static, Kokkos::Dynamic>>;

template <int TeamSize, int Occupancy, class Kernel>
void enqueue(Space const& space, int items, Kernel const& kernel, policy::Launch const& launch) {
  using Bounds = Kokkos::LaunchBounds<TeamSize, Occupancy>;
  using Teams = Kokkos::TeamPolicy<Space, Bounds, Schedule>;
  int const block = std::min(launch.team_size, TeamSize);
  int const vector =
      takes_vector<Kernel>
          ? std::min({launch.vector_length, Teams::vector_length_max(),
                      static_cast<int>(std::bit_floor(static_cast<unsigned>(block)))})
          : 1;
  int size = launch.chunk_size;
  if constexpr (!on_device) {
    constexpr int chunks_per_thread = 8;
    int const threads = backend == Backend::serial ? 1 : host_threads();
    size = threads == 1 ? size : std::min(size, 4 * lanes + items / (chunks_per_thread * threads));
  } else if constexpr (takes_vector<Kernel>) {
    size = block / vector;
  } else if constexpr (std::is_invocable_v<Kernel const&, int>) {
    size = 1;
  }
  int const chunks = (items - 1) / size + 1;
  if constexpr (takes_vector<Kernel>) {
    Teams teams(space, chunks, block / vector, vector);
    teams.set_chunk_size(1);
    Kokkos::parallel_for(Kernel::label, light(teams), EachOfTeam<Kernel>{kernel, size, items});
  } else if constexpr (takes_tile<Kernel>) {
    Teams teams(space, chunks, block);
    constexpr int alignment = 8;
    teams.set_scratch_size(0, Kokkos::PerTeam(launch.scratch + alignment));
    Kokkos::parallel_for(Kernel::label, light(teams),
                         EachTile<Kernel>{kernel, size, items, launch.scratch});
  } else {
    Kokkos::RangePolicy<Space, Bounds, Schedule, Kokkos::IndexType<int>> range(space, 0, chunks);
    // On SYCL, that is the size of a work-group.
    range.set_chunk_size(backend == Backend::sycl ? block : 1);
    Kokkos::parallel_for(Kernel::label, light(range), EachChunk<Kernel>{kernel, size, items});
  }
}

/// Launches with the tuning bounds that `launch` asks for, from the given one on; else with the
/// table's.
template <std::size_t Choice, class Kernel>
void enqueue_bounded(Space const& space, int items, Kernel const& kernel,
                     policy::Launch const& launch) {
#ifdef SAGITTA_TUNING
  static constexpr auto choices = policy::tuning_bounds(backend);
  if constexpr (Choice < choices.size()) {
    constexpr policy::Launch bounds = choices[Choice];
    if (launch.team_size == bounds.team_size &&
        policy::occupancy_bound(launch, backend) == policy::occupancy_bound(bounds, backend)) {
      alone_at_first([&] {
        enqueue<choices[Choice].team_size, policy::occupancy_bound(choices[Choice], backend)>(
            space, items, kernel, launch);
      });
    } else {
      enqueue_bounded<Choice + 1>(space, items, kernel, launch);
    }
  } else
#endif
  {
    alone_at_first([&] {
      enqueue<table_entry<Kernel>.team_size, policy::occupancy_bound(table_entry<Kernel>, backend)>(
          space, items, kernel, launch);
    });
  }
}

}  // namespace launching

template <class Kernel>
void launch(Stream& stream, int items, Kernel const& kernel) {
  if (items > 0) {
    auto settings = stream.settings(Kernel::label, launching::table_entry<Kernel>);
    if constexpr (requires { Kernel::least_scratch; }) {
      settings.scratch = std::max(settings.scratch, int{Kernel::least_scratch});
    }
    stream.record(Kernel::label,
                  [&] { launching::enqueue_bounded<0>(stream.space(), items, kernel, settings); });
  }
}

/// Runs an integer prefix sum, `kernel(item, sum, is_final)`, and waits for its total.
template <class Kernel>
typename Kernel::value_type launch_scan(Stream& stream, int items, Kernel const& kernel) {
  typename Kernel::value_type total = 0;
  if (items > 0) {
    Kokkos::RangePolicy<Space, Kokkos::IndexType<int>> const range(stream.space(), 0, items);
    stream.record(Kernel::label, [&] {
      launching::alone_at_first(
          [&] { Kokkos::parallel_scan(Kernel::label, range, kernel, total); });
    });
  }
  return total;
}

using Extremes = Kokkos::MinMax<float>::value_type;

/// Finds the least and the largest of some floats, `kernel(item, extremes)`, and waits for them.
template <class Kernel>
Extremes launch_extremes(Stream& stream, int items, Kernel const& kernel) {
  Extremes found{};
  Kokkos::RangePolicy<Space, Kokkos::IndexType<int>> const range(stream.space(), 0, items);
  stream.record(Kernel::label, [&] {
    launching::alone_at_first([&] {
      Kokkos::parallel_reduce(Kernel::label, range, kernel, Kokkos::MinMax<float>(found));
    });
  });
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND
