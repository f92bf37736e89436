// The public face: checks what a caller passes, picks the back end and cuts the events into
// batches.
#include "sagitta/algorithms/reconstructor.hpp"

#include <algorithm>
#include <array>

#include "sagitta/algorithms/detail/engine.hpp"
#include "sagitta/core/detail/events.hpp"
#include "sagitta/core/detail/text.hpp"
#include "sagitta/policies/detail/runtime.hpp"

namespace sagitta {
namespace {

constexpr std::array built{
#include "backends.inc"
};
/// Kernels count hits in 32 bits.
constexpr std::uint64_t max_event_hits = 2'000'000'000;

template <std::size_t I = 0>
std::unique_ptr<Engine> make_engine(Backend backend, auto const&... arguments) {
  if constexpr (I < built.size()) {
    return backend == built[I] ? make_tpc_engine<built[I]>(arguments...)
                               : make_engine<I + 1>(backend, arguments...);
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
  return p.x.size();
}

template <class T>
std::span<T> rows_of(std::span<T> column, std::span<std::uint64_t const> offsets) {
  return column.empty() ? column
                        : column.subspan(offsets.front(), offsets.back() - offsets.front());
}

TpcClusters batch_of(TpcClusters const& c, std::span<std::uint64_t const> offsets) {
  return {rows_of(c.sector, offsets), rows_of(c.row, offsets), rows_of(c.pad, offsets),
          rows_of(c.time, offsets), offsets};
}

SpacePoints batch_of(SpacePoints const& p, std::span<std::uint64_t const> offsets) {
  return {rows_of(p.x, offsets), rows_of(p.y, offsets), rows_of(p.z, offsets),
          rows_of(p.layer, offsets), offsets};
}

}  // namespace

std::vector<Backend> built_backends() { return {built.begin(), built.end()}; }

struct Reconstructor::State {
  Detector detector;
  Conditions conditions;
  std::unique_ptr<Engine> engine;

  /// The event after the last that shares a batch with `first`.
  [[nodiscard]] std::size_t batch_end(std::span<std::uint64_t const> offsets,
                                      std::size_t first) const {
    // Even an empty event has a grid.
    std::uint64_t const least = detector.tpc.sectors * detector.tpc.rows.size() / 2;
    auto const cost = [&](std::size_t event) {
      return std::max(least, offsets[event + 1] - offsets[event]);
    };
    std::size_t end = first + 1;
    for (std::uint64_t sum = cost(first);
         end + 1 < offsets.size() && (sum += cost(end)) <= engine->batch_hits();) {
      ++end;
    }
    return end;
  }

  template <class Hits>
  void run(Hits const& hits, Tracks& tracks, std::size_t first_event) {
    std::array<std::uint64_t, 2> const one_event{0, checked_rows(hits)};
    auto const offsets = hits.offsets.empty() ? std::span(one_event) : hits.offsets;
    check_offsets(offsets, one_event[1], "offsets");
    std::scoped_lock const lock(runtime_mutex());
    try {
      for (std::size_t first = 0, end = 0; first + 1 < offsets.size(); first = end) {
        end = batch_end(offsets, first);
        if (offsets[end] - offsets[first] > max_event_hits) {
          throw InputError(text("event ", first_event + first, " has ",
                                offsets[end] - offsets[first], " hits, but the limit is ",
                                max_event_hits));
        }
        engine->run(batch_of(hits, offsets.subspan(first, end - first + 1)), first_event + first,
                    tracks);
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
      std::make_unique<State>(State{detector, conditions,
                                    make_engine(execution.backend.value_or(built.front()),
                                                detector.tpc, conditions, settings, execution)});
}

Reconstructor::Reconstructor(Reconstructor&& other) noexcept = default;
Reconstructor& Reconstructor::operator=(Reconstructor&& other) noexcept = default;
Reconstructor::~Reconstructor() = default;

void Reconstructor::reconstruct(TpcClusters const& clusters, Tracks& tracks,
                                std::size_t first_event) {
  tracks.clear();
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

std::size_t Reconstructor::batch_hits() const { return state_->engine->batch_hits(); }

Usage Reconstructor::usage() const { return state_->engine->usage(); }

}  // namespace sagitta
