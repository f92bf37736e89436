#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "policies/crew.hpp"
#include "policies/host_threads.hpp"
#include "policies/runtime.hpp"
#include "policies/stream.hpp"

// The one way to start a kernel. A kernel is a functor with a `label`, and one of these forms:
//   void operator()(int item)                  flat work
//   void operator()(Range items)               a thread that spreads a chunk of items over its pack
//   void operator()(Crew const&, int item)     vector lanes that share one item's long loops
//   void operator()(Crew const&, Range items)  both: packs on a CPU, and vector lanes on a GPU
//   void operator()(Neighbourhood const&, Range items)   threads that append their results together
//   void operator()(Tile const&)               a whole team shares some items and scratch memory
namespace sagitta::SAGITTA_BACKEND {

/// A team with its share of the items, and its scratch memory. On a CPU the team is one thread.
struct Tile {
  Range items;
  Kokkos::View<float*, Space::scratch_memory_space, Kokkos::MemoryUnmanaged> scratch;
  Team const* team = nullptr;

  [[nodiscard]] SAGITTA_INLINE int threads() const { return on_device ? team->team_size() : 1; }
  [[nodiscard]] SAGITTA_INLINE int thread() const { return on_device ? team->team_rank() : 0; }

  /// Waits for all threads, and shows them what the others have stored.
  SAGITTA_INLINE void meet() const {
    if constexpr (on_device) {
      team->team_barrier();
    }
  }

  /// Calls `visit(step)` for this thread's share of the steps.
  template <class Visit>
  SAGITTA_INLINE void share(Range steps, Visit const& visit) const {
    if constexpr (on_device) {
      Kokkos::parallel_for(Kokkos::TeamThreadRange(*team, steps.begin, steps.end), visit);
    } else {
      for (int step = steps.begin; step < steps.end; ++step) {
        visit(step);
      }
    }
  }
};

namespace launching {

template <class Kernel>
inline constexpr policy::Launch table_entry = policy::launch_for<Architecture>(Kernel::label);

template <class Kernel>
inline constexpr bool takes_tile = std::is_invocable_v<Kernel const&, Tile const&>;
template <class Kernel>
inline constexpr bool takes_crew = std::is_invocable_v<Kernel const&, Crew const&, int> ||
                                   std::is_invocable_v<Kernel const&, Crew const&, Range>;
template <class Kernel>
inline constexpr bool takes_neighbours =
    std::is_invocable_v<Kernel const&, Neighbourhood const&, Range>;
template <class Kernel>
inline constexpr bool takes_item =
    std::is_invocable_v<Kernel const&, int> || std::is_invocable_v<Kernel const&, Crew const&, int>;

SAGITTA_INLINE Range chunk_of(int chunk, int size, int items) {
  return {chunk * size, chunk * size + min(size, items - chunk * size)};
}

/// Calls a kernel for some items. On a GPU, one that takes them singly gets just one.
template <class Kernel, class... Company>
SAGITTA_INLINE void call(Kernel const& kernel, Range range, Company const&... company) {
  if constexpr (!takes_item<Kernel>) {
    kernel(company..., range);
  } else if constexpr (on_device) {
    kernel(company..., range.begin);
  } else {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): plainly no store changes a copy
    Kernel const local = kernel;
    for (int item = range.begin; item < range.end; ++item) {
      local(company..., item);
    }
  }
}

template <class Kernel>
struct EachChunk {
  Kernel kernel;
  int size;
  int items;

  SAGITTA_FUNCTION void operator()(int chunk) const {
    Range const range = chunk_of(chunk, size, items);
    if constexpr (takes_crew<Kernel>) {
      call(kernel, range, Crew());
    } else if constexpr (takes_neighbours<Kernel>) {
      call(kernel, range, Neighbourhood{});
    } else {
      call(kernel, range);
    }
  }
};

/// On a GPU: a chunk for each thread of a team, or for each vector lane of a neighbourhood.
template <class Kernel>
struct EachOfTeam {
  Kernel kernel;
  int size;
  int items;
  int chunks;
  int vector_length;

  SAGITTA_FUNCTION void operator()(Team const& team) const {
    Crew const crew(team, vector_length);
    int const number = team.league_rank() * team.team_size() + team.team_rank();
    if constexpr (takes_neighbours<Kernel>) {
      int const chunk = number * vector_length + crew.member();
      call(kernel, chunk < chunks ? chunk_of(chunk, size, items) : Range{items, items},
           Neighbourhood{crew});
    } else if (number < chunks) {
      call(kernel, chunk_of(number, size, items), crew);
    }
  }
};

template <class Kernel>
struct EachTile {
  static constexpr int alignment = 16;  ///< As `load_group` needs it.
  Kernel kernel;
  int size;
  int items;
  int scratch_bytes;

  SAGITTA_FUNCTION void operator()(Team const& team) const {
    auto* const scratch =
        static_cast<float*>(team.team_scratch(0).get_shmem_aligned(scratch_bytes, alignment));
    kernel(Tile{chunk_of(team.league_rank(), size, items),
                decltype(Tile::scratch)(scratch, scratch_bytes / sizeof(float)), &team});
  }

  void run_on_host(int chunk) const {
    alignas(64) std::array<float, policy::most_scratch / sizeof(float)> scratch;
    kernel(Tile{chunk_of(chunk, size, items),
                decltype(Tile::scratch)(scratch.data(), scratch_bytes / sizeof(float))});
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

/// The vector lanes for each of so many chunks, `most` at most.
inline int vector_length_for(int chunks, policy::Launch const& launch, int most) {
  auto const spare = static_cast<unsigned>(launch.least_threads / chunks);
  return std::min(std::max(launch.vector_length, static_cast<int>(std::bit_floor(spare))), most);
}

template <class Kernel>
void run_on_host(Space const& space, int items, Kernel const& kernel,
                 policy::Launch const& launch) {
  constexpr int chunks_per_thread = 8;
  int const size =
      is_one_thread()
          ? launch.chunk_size
          : std::min(launch.chunk_size, 4 * lanes + items / (chunks_per_thread * host_threads()));
  int const chunks = (items - 1) / size + 1;
  if constexpr (takes_tile<Kernel>) {
    EachTile<Kernel> const each{kernel, size, items, launch.scratch};
    run_chunks(space, Kernel::label, chunks, [&each](int chunk) { each.run_on_host(chunk); });
  } else {
    EachChunk<Kernel> const each{kernel, size, items};
    run_chunks(space, Kernel::label, chunks, std::cref(each));
  }
}

template <int TeamSize, int Occupancy, class Kernel>
void enqueue(Space const& space, int items, Kernel const& kernel, policy::Launch const& launch) {
  using Bounds = Kokkos::LaunchBounds<TeamSize, Occupancy>;
  using Teams = Kokkos::TeamPolicy<Space, Bounds>;
  int const block = std::min(launch.team_size, TeamSize);
  int size = launch.chunk_size;
  if constexpr (takes_item<Kernel>) {
    size = 1;
  } else if (launch.least_threads > 0 && !takes_tile<Kernel>) {
    size = std::clamp(items / launch.least_threads, 1, size);
  }
  int const chunks = (items - 1) / size + 1;
  if constexpr (takes_crew<Kernel> || takes_neighbours<Kernel>) {
    int const most = std::min({policy::Table<Architecture>::warp, Teams::vector_length_max(),
                               static_cast<int>(std::bit_floor(static_cast<unsigned>(block)))});
    int const vector = takes_crew<Kernel> ? vector_length_for(chunks, launch, most) : most;
    int const per_team = block / vector * (takes_crew<Kernel> ? 1 : vector);
    Teams const teams(space, (chunks - 1) / per_team + 1, block / vector, vector);
    Kokkos::parallel_for(Kernel::label, light(teams),
                         EachOfTeam<Kernel>{kernel, size, items, chunks, vector});
  } else if constexpr (takes_tile<Kernel>) {
    Teams teams(space, chunks, block);
    teams.set_scratch_size(0, Kokkos::PerTeam(launch.scratch + EachTile<Kernel>::alignment));
    Kokkos::parallel_for(Kernel::label, light(teams),
                         EachTile<Kernel>{kernel, size, items, launch.scratch});
  } else {
    Kokkos::RangePolicy<Space, Bounds, Kokkos::IndexType<int>> range(space, 0, chunks);
    // On SYCL, that is the size of a work-group.
    range.set_chunk_size(backend == Backend::sycl ? block : 1);
    Kokkos::parallel_for(Kernel::label, light(range), EachChunk<Kernel>{kernel, size, items});
  }
}

/// A prefix sum that also stores its total.
template <class Kernel>
struct WithTotal {
  using value_type = typename Kernel::value_type;
  Kernel kernel;
  int last;
  value_type* total;

  SAGITTA_INLINE void operator()(int item, value_type& sum, bool is_final) const {
    kernel(item, sum, is_final);
    if (is_final && item == last) {
      *total = sum;
    }
  }
};

/// Calls `kernel(item, value, more...)` for all items in their order, on one thread of the host.
template <class Kernel, class Value, class... More>
void fold_on_host(Stream& stream, int items, Kernel const& kernel, Value& value, More... more) {
  stream.record(Kernel::label, [&] {
    run_chunks(stream.space(), Kernel::label, 1, [&](int /*chunk*/) {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): as in `call`
      Kernel const local = kernel;
      Value own = value;
      for (int item = 0, end = items; item < end; ++item) {
        local(item, own, more...);
      }
      value = own;
    });
  });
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

/// A kernel may state its `least_scratch`, and by `breadth()` how many times as long as usual the
/// loops are that its crews share, up to 64.
template <class Kernel>
void launch(Stream& stream, int items, Kernel const& kernel) {
  if (items > 0) {
    auto settings = stream.settings(Kernel::label, launching::table_entry<Kernel>);
    if constexpr (requires { Kernel::least_scratch; }) {
      settings.scratch = std::max(settings.scratch, int{Kernel::least_scratch});
    }
    if constexpr (requires { kernel.breadth(); }) {
      settings.least_threads *= kernel.breadth();
    }
    stream.record(Kernel::label, [&] {
      if constexpr (on_device) {
        launching::enqueue_bounded<0>(stream.space(), items, kernel, settings);
      } else {
        launching::run_on_host(stream.space(), items, kernel, settings);
      }
    });
  }
}

/// Runs an integer prefix sum, `kernel(item, sum, is_final)`, and waits for its total.
template <class Kernel>
typename Kernel::value_type launch_scan(Stream& stream, int items, Kernel const& kernel) {
  typename Kernel::value_type total = 0;
  if (items <= 0) {
    return total;
  }
  using Items = Kokkos::RangePolicy<Space, Kokkos::IndexType<int>>;
  if constexpr (on_device) {
    launching::WithTotal<Kernel> const whole{kernel, items - 1,
                                             static_cast<decltype(&total)>(stream.mailbox())};
    Items const range(stream.space(), 0, items);
    stream.record(Kernel::label, [&] {
      launching::alone_at_first(
          [&] { Kokkos::parallel_scan(Kernel::label, launching::light(range), whole); });
    });
    stream.wait();
    total = *whole.total;
  } else if (is_one_thread()) {
    // Kokkos' own scan would call the kernel twice for each item.
    launching::fold_on_host(stream, items, kernel, total, true);
  } else {
    Items const range(stream.space(), 0, items);
    stream.record(Kernel::label,
                  [&] { Kokkos::parallel_scan(Kernel::label, range, kernel, total); });
  }
  return total;
}

using Extremes = Kokkos::MinMax<float>::value_type;

/// Finds the least and the largest of some floats, `kernel(item, extremes)`, and waits for them.
template <class Kernel>
Extremes launch_extremes(Stream& stream, int items, Kernel const& kernel) {
  Extremes found{};
  if constexpr (!on_device) {
    if (is_one_thread()) {
      Kokkos::MinMax<float>{found}.init(found);
      launching::fold_on_host(stream, items, kernel, found);
      return found;
    }
  }
  Kokkos::RangePolicy<Space, Kokkos::IndexType<int>> const range(stream.space(), 0, items);
  stream.record(Kernel::label, [&] {
    launching::alone_at_first([&] {
      Kokkos::parallel_reduce(Kernel::label, range, kernel, Kokkos::MinMax<float>(found));
    });
  });
  stream.wait();
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND
