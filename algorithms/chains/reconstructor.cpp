// The public face: checks what a caller passes, picks the back end and cuts the events into
// batches.
#include "sagitta/algorithms/reconstructor.hpp"

#include <algorithm>
#include <array>

#include "sagitta/algorithms/detail/engine.hpp"
#include "sagitta/core/detail/arena.hpp"
#include "sagitta/core/detail/events.hpp"
#include "sagitta/core/detail/text.hpp"
#include "sagitta/policies/detail/runtime.hpp"
#include "slicing.hpp"

namespace sagitta {
namespace {

constexpr std::array built{
#include "backends.inc"
};
constexpr std::size_t no_limit = ~std::size_t{0};
/// Kernels count hits in 32 bits.
constexpr std::uint64_t max_event_hits = 2'000'000'000;

template <std::size_t I = 0>
std::unique_ptr<Engine> make_engine(Backend backend, Detector const& detector,
                                    auto const&... rest) {
  if constexpr (I < built.size()) {
    auto const make = detector.kind == DetectorKind::tpc ? make_tpc_engine<built[I]>
                                                         : make_pixel_engine<built[I]>;
    return backend == built[I] ? make(detector, rest...)
                               : make_engine<I + 1>(backend, detector, rest...);
  } else {
    return nullptr;
  }
}

void check(Execution const& execution) {
  if (execution.backend && std::ranges::find(built, *execution.backend) == built.end()) {
    std::string names;
    for (Backend const backend : built) {
      names += text(names.empty() ? "" : ", ", to_string(backend));
    }
    throw ConfigError(
        text("this build has no ", to_string(*execution.backend), " back end; it has ", names));
  }
  check_range("threads", execution.threads, 0, 4096);
  check_range("batch_hits", execution.policies.batch_hits.value_or(1), 1, 1 << 28);
  for (auto const& [label, policy] : execution.policies.kernels) {
    check_range(text("team_size of ", label), policy.team_size.value_or(1), 1, 1024);
    check_range(text("min_blocks of ", label), policy.min_blocks.value_or(1), 1, 32);
    check_range(text("chunk_size of ", label), policy.chunk_size.value_or(1), 1, 1 << 24);
    check_range(text("scratch of ", label), policy.scratch.value_or(0), 0, 32000);
  }
}

void check_length(std::string_view name, std::size_t length, std::size_t rows) {
  if (length != rows) {
    throw InputError(text("the column ", name, " has ", length, " rows, but the first has ", rows));
  }
}

/// Checks that the columns are equally long, and returns that length.
std::size_t checked_rows(TpcClusters const& c) {
  check_length("row", c.row.size(), c.sector.size());
  check_length("pad", c.pad.size(), c.sector.size());
  check_length("time", c.time.size(), c.sector.size());
  return c.sector.size();
}

std::size_t checked_rows(SpacePoints const& p) {
  check_length("y", p.y.size(), p.x.size());
  check_length("z", p.z.size(), p.x.size());
  check_length("layer", p.layer.empty() ? p.x.size() : p.layer.size(), p.x.size());
  check_length("sigma_u", p.sigma_u.empty() ? p.x.size() : p.sigma_u.size(), p.x.size());
  check_length("sigma_v", p.sigma_v.empty() ? p.x.size() : p.sigma_v.size(), p.x.size());
  return p.x.size();
}

/// The hits of some of the events, whose offsets are `part`.
template <class Hits>
Hits columns_of(Hits hits, std::span<std::uint64_t const> part, auto... columns) {
  auto const narrow = [&](auto& column) {
    if (!column.empty()) {
      column = column.subspan(part.front() - hits.offsets.front(), part.back() - part.front());
    }
  };
  (narrow(hits.*columns), ...);
  hits.offsets = part;
  return hits;
}

TpcClusters part_of(TpcClusters const& hits, std::span<std::uint64_t const> part) {
  return columns_of(hits, part, &TpcClusters::sector, &TpcClusters::row, &TpcClusters::pad,
                    &TpcClusters::time);
}

SpacePoints part_of(SpacePoints const& hits, std::span<std::uint64_t const> part) {
  return columns_of(hits, part, &SpacePoints::x, &SpacePoints::y, &SpacePoints::z,
                    &SpacePoints::layer, &SpacePoints::sigma_u, &SpacePoints::sigma_v);
}

}  // namespace

std::vector<Backend> built_backends() { return {built.begin(), built.end()}; }

struct Reconstructor::State {
  Detector detector;
  Conditions conditions;
  bool strict;
  std::size_t memory_limit;
  std::unique_ptr<Engine> engine;

  [[nodiscard]] std::size_t batch_hits() const {
    std::size_t const per_hit =
        detector.kind == DetectorKind::tpc ? tpc_workspace_per_hit : pixel_workspace_per_hit;
    return std::min(engine->batch_hits(), memory_limit / (2 * per_hit));
  }

  /// Cuts events into batches of at most `most` hits, or of one event.
  template <class Hits>
  [[nodiscard]] std::vector<Batch<Hits>> batches(Batch<Hits> const& all, std::size_t most) const {
    // Even an empty event has a grid.
    std::uint64_t const least =
        detector.tpc.sectors * detector.tpc.rows.size() / 2 + 64 * detector.silicon.layers.size();
    auto const offsets = all.hits.offsets;
    auto const cost = [&](std::size_t event) {
      std::uint64_t const hits = offsets[event + 1] - offsets[event];
      if (hits > max_event_hits) {
        throw InputError(text("event ", all.first_event + event, " has ", hits,
                              " hits, but the limit is ", max_event_hits));
      }
      return std::max(least, hits);
    };
    std::vector<Batch<Hits>> cut;
    for (std::size_t first = 0, end = 1; end < offsets.size(); first = end++) {
      for (std::uint64_t sum = cost(first);
           end + 1 < offsets.size() && (sum += cost(end)) <= most;) {
        ++end;
      }
      cut.push_back(
          {part_of(all.hits, offsets.subspan(first, end - first + 1)), all.first_event + first});
    }
    return cut;
  }

  /// Returns false if a batch has too many combinations or does not fit the memory limit.
  template <class Hits>
  bool try_batches(std::span<Batch<Hits> const> some, Tracks& tracks) {
    try {
      engine->set_memory_limit(memory_limit);
      engine->run(some, tracks);
      return true;
    } catch (OverLimit const&) {
      return false;
    }
  }

  /// The same for one batch, which is cut in time if that helps. On failure `tracks` is as it was.
  template <class Hits>
  bool try_batch(Batch<Hits> const& batch, Tracks& tracks) {
    auto const offsets = batch.hits.offsets;
    bool const can_cut = conditions.readout == Readout::continuous && offsets.size() == 2;
    if ((!can_cut || (offsets[1] - offsets[0]) * tpc_workspace_per_hit <= memory_limit) &&
        try_batches<Hits>({&batch, 1}, tracks)) {
      return true;
    }
    if constexpr (std::is_same_v<Hits, TpcClusters>) {
      try {
        if (can_cut) {
          run_in_slices(*engine, batch, detector.tpc, strict, memory_limit, tracks);
        }
        return can_cut;
      } catch (OverLimit const&) {
        return false;
      }
    }
    return false;
  }

  template <class Hits>
  void run_within_limit(Batch<Hits> const& batch, Tracks& tracks) {
    if (batch.hits.offsets.size() > 2 && try_batch(batch, tracks)) {
      return;
    }
    for (Batch<Hits> const& event : batches(batch, 0)) {
      if (!try_batch(event, tracks)) {
        end_event(tracks, 0, event_status::over_memory_limit);
      }
    }
  }

  template <class Hits>
  void run(Hits hits, Tracks& tracks, std::size_t first_event) {
    std::array<std::uint64_t, 2> const one_event{0, checked_rows(hits)};
    hits.offsets = hits.offsets.empty() ? std::span(one_event) : hits.offsets;
    check_offsets(hits.offsets, one_event[1], "offsets");
    auto const all = batches<Hits>({hits, first_event}, batch_hits());
    std::scoped_lock const lock(runtime_mutex());
    try {
      if (memory_limit == no_limit && try_batches(std::span(all), tracks)) {
        return;
      }
      tracks.clear();
      for (Batch<Hits> const& batch : all) {
        run_within_limit(batch, tracks);
      }
    } catch (Error const&) {
      tracks.clear();
      throw;
    } catch (std::exception const& error) {
      tracks.clear();
      throw MachineError(text("reconstruction failed: ", error.what()));
    }
  }
};

Reconstructor::Reconstructor(Detector const& detector, Conditions const& conditions,
                             Settings const& settings, Execution const& execution) {
  detector.validate();
  conditions.validate();
  settings.validate();
  check(execution);
  std::scoped_lock const lock(runtime_mutex());
  start_runtime(execution.threads);
  state_ =
      std::make_unique<State>(State{detector, conditions, settings.strict,
                                    execution.memory_limit > 0 ? execution.memory_limit : no_limit,
                                    make_engine(execution.backend.value_or(built.front()), detector,
                                                conditions, settings, execution)});
}

Reconstructor::Reconstructor(Reconstructor&& other) noexcept = default;
Reconstructor& Reconstructor::operator=(Reconstructor&& other) noexcept = default;
Reconstructor::~Reconstructor() = default;

void Reconstructor::reconstruct(TpcClusters const& clusters, Tracks& tracks,
                                std::size_t first_event) {
  tracks.clear();
  if (state_->detector.kind != DetectorKind::tpc) {
    throw ConfigError(
        text("the detector ", state_->detector.name, " is no TPC, and takes space points only"));
  }
  if (!state_->detector.tpc.takes_clusters()) {
    throw ConfigError(text("the detector ", state_->detector.name,
                           " takes space points only: clusters need drift_per_bin, and pads and "
                           "pad_width in every row"));
  }
  state_->run(clusters, tracks, first_event);
}

void Reconstructor::reconstruct(SpacePoints const& points, Tracks& tracks,
                                std::size_t first_event) {
  tracks.clear();
  if (state_->conditions.readout == Readout::continuous) {
    throw ConfigError("continuous readout needs clusters: a space point has no time");
  }
  state_->run(points, tracks, first_event);
}

Tracks Reconstructor::reconstruct(TpcClusters const& clusters) {
  Tracks tracks;
  reconstruct(clusters, tracks);
  return tracks;
}

Tracks Reconstructor::reconstruct(SpacePoints const& points) {
  Tracks tracks;
  reconstruct(points, tracks);
  return tracks;
}

std::size_t Reconstructor::batch_hits() const {
  // A GPU overlaps the copies of one batch with the kernels of another, and a caller who reads
  // files does well to read more than a CPU's batch at a time.
  constexpr std::size_t batches = 8;
  return batches * state_->batch_hits();
}

Usage Reconstructor::usage() const { return state_->engine->usage(); }

}  // namespace sagitta
