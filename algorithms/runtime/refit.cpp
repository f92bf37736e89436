// The Reconstructor's way from stored tracks to refitted or extrapolated ones.
#include <numeric>

#include "algorithms/runtime/reconstructor_state.hpp"
#include "core/tables/gather.hpp"

namespace sagitta {
namespace {

/// The workspace that a hit needs at most.
constexpr std::size_t refit_workspace_per_hit = 96;

/// Throws InputError unless each track's list names rows of its event.
void check_list(std::string const& name, Tracks const& tracks,
                std::span<std::uint64_t const> offsets, std::span<std::uint32_t const> index,
                std::span<std::uint64_t const> rows) {
  check_column({(name + "_offsets").c_str()}, offsets.size(), tracks.offsets.back() + 1);
  check_offsets(offsets, index.size(), name + "_offsets");
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    std::uint64_t const size = rows.empty() ? 0 : rows[event + 1] - rows[event];
    for (std::uint64_t i = offsets[tracks.offsets[event]]; i < offsets[tracks.offsets[event + 1]];
         ++i) {
      if (index[i] >= size) {
        throw InputError(text(name, "_index names row ", index[i], " of an event that has ", size));
      }
    }
  }
}

/// A caller's tracks, checked, with the columns that they may lack filled in.
Tracks with_all_columns(Tracks tracks, std::size_t count, bool needs_state, bool needs_time) {
  check_offsets(tracks.offsets, count, "the tracks' offsets");
  for_each_track_column(
      [&](std::string_view name, std::size_t width, auto& column) {
        bool const is_state =
            name == "x" || name == "alpha" || name == "state" || name == "covariance";
        bool const is_required = (needs_state && is_state) || (needs_time && name == "t0");
        check_column({std::string(name).c_str(), is_required, width}, column.size(), count);
        column.resize(width * count, name == "vertex" ? -1 : 0);
      },
      tracks);
  return tracks;
}

/// The same for a refit, with their lists.
template <class Hits>
Tracks completed(Tracks const& given, Batch<Hits> const& all, bool needs_state, bool needs_time) {
  std::size_t const count = std::max<std::size_t>(given.hit_offsets.size(), 1) - 1;
  Tracks tracks =
      with_all_columns(given, given.x.empty() ? count : given.x.size(), needs_state, needs_time);
  if (tracks.offsets.size() != all.hits.offsets.size()) {
    throw InputError(text("the tracks have ", tracks.events(), " events, but the hits have ",
                          all.hits.offsets.size() - 1));
  }
  check_list("hit", tracks, tracks.hit_offsets, tracks.hit_index, all.hits.offsets);
  for (Source const& source : sources) {
    auto& offsets = tracks.*source.offsets;
    offsets.resize(offsets.size() == 1 ? count + 1 : offsets.size(), 0);
    check_list(source.key, tracks, offsets, tracks.*source.index,
               (all.matching.*source.hits).offsets);
  }
  return tracks;
}

/// Groups a TPC's refitted tracks into the events that `offsets` say. A refit rejects no hits
/// and makes no cuts there.
void join_pieces(Tracks& tracks, Column<std::uint64_t> const& offsets) {
  tracks.offsets = offsets;
  tracks.rejected_hits.assign(tracks.events(), 0);
  tracks.status.assign(tracks.events(), event_status::done);
  tracks.cut_offsets.assign(offsets.size(), 0);
  for_each_event_table([&](auto, auto& table) { table.offsets.assign(offsets.size(), 0); }, tracks);
}

}  // namespace

// A TPC's track is fitted on its own hits alone, so pieces give what the whole event would.
template <class Hits>
void Reconstructor::State::refit_in_pieces(Batch<Hits> const& event, Tracks& stored,
                                           Refit const& options, Tracks& refitted) const {
  // Each piece takes the place of the event in `stored`, with its hits numbered from 0.
  auto const range = std::span(stored.offsets).subspan(event.first_event, 2);
  std::uint64_t const begin = range[0];
  std::uint64_t const end = range[1];
  std::conditional_t<OfClusters<Hits>, Clusters, PointTable> hits;
  std::size_t most_hits = memory_limit / refit_workspace_per_hit;
  for (std::uint64_t first = begin; first < end;) {
    std::uint64_t last = first + 1;
    while (last < end && stored.hit_offsets[last + 1] - stored.hit_offsets[first] <= most_hits) {
      ++last;
    }
    auto const index = std::span(stored.hit_index)
                           .first(stored.hit_offsets[last])
                           .subspan(stored.hit_offsets[first]);
    Column<std::uint32_t> const rows(index.begin(), index.end());
    gather_rows(*workers, event.hits, rows, hits);
    std::iota(index.begin(), index.end(), 0);
    range[0] = first;
    range[1] = last;
    Batch<Hits> const piece{hits.view(), event.first_event, event.matching};
    try {
      engine->run({task::RefitTracks<Hits>{{&piece, 1}, &stored, options}, memory_limit},
                  {.tracks = &refitted});
      std::ranges::copy(rows, refitted.hit_index.end() - std::ssize(rows));
      first = last;
    } catch (OverLimit const&) {
      if (last == first + 1) {
        throw;
      }
      most_hits = rows.size() / 2;
    }
    std::ranges::copy(rows, index.begin());
  }
  range[0] = begin;
  range[1] = end;
}

template <class Hits>
Tracks Reconstructor::State::refit(Batch<Hits> const& all, Tracks const& given,
                                   Refit const& options) const {
  Tracks stored = completed(given, all, options.from_state, readout == Readout::continuous);
  Tracks refitted;
  auto const cut =
      batches(all, std::min(engine->batch_hits(), memory_limit / (2 * refit_workspace_per_hit)));
  auto const refit_whole = [&](std::span<Batch<Hits> const> some) {
    engine->run({task::RefitTracks<Hits>{some, &stored, options}, memory_limit},
                {.tracks = &refitted});
  };
  try {
    // In silicon, the vertices need all tracks of an event.
    if (memory_limit == no_limit || detector.kind != DetectorKind::tpc || is_resident) {
      refit_whole(cut);
    } else {
      for (Batch<Hits> const& batch : cut) {
        std::size_t const hits = batch.hits.offsets.back() - batch.hits.offsets.front();
        if (hits * refit_workspace_per_hit > memory_limit || !fits([&] {
              refit_whole({&batch, 1});
            })) {
          for (Batch<Hits> const& event : batches(batch, 0)) {
            refit_in_pieces(event, stored, options, refitted);
          }
        }
      }
      join_pieces(refitted, stored.offsets);
    }
    if (detector.kind == DetectorKind::tpc && readout == Readout::triggered) {
      for_each_event_table([](auto, auto& table) { clear_table(table); }, refitted);
      engine->run({task::FindVertices{}, memory_limit}, {.tracks = &refitted});
    }
  } catch (OverLimit const& error) {
    throw MachineError(text("the refit of an event does not fit the memory limit: ", error.what()));
  }
  // What a fit does not change.
  auto const keep = [&](auto Tracks::*part, std::size_t size, std::size_t wanted) {
    if (size == wanted) {
      refitted.*part = stored.*part;
    }
  };
  keep(&Tracks::rejected_hits, stored.rejected_hits.size(), stored.events());
  keep(&Tracks::status, stored.status.size(), stored.events());
  keep(&Tracks::cut_offsets, stored.cut_offsets.size(), stored.offsets.size());
  keep(&Tracks::cut_times, stored.cut_offsets.size(), stored.offsets.size());
  return refitted;
}

Tracks Reconstructor::refit(TpcClusters const& clusters, MatchingHits const& matching,
                            Tracks const& tracks, Refit const& options) {
  Tracks refitted;
  compute_or_clear([] {},
                   [&] {
                     state_->require_pads();
                     refitted =
                         state_->refit(state_->checked(for_tracking(clusters), matching, 0).all(),
                                       tracks, options);
                   });
  return refitted;
}

Tracks Reconstructor::refit(SpacePoints const& points, MatchingHits const& matching,
                            Tracks const& tracks, Refit const& options) {
  Tracks refitted;
  compute_or_clear([] {},
                   [&] {
                     refitted =
                         state_->refit(state_->checked(points, matching, 0).all(), tracks, options);
                   });
  return refitted;
}

Extrapolated Reconstructor::extrapolate(Tracks const& tracks, Target const& target) {
  constexpr double farthest = 1e5;  // cm
  check_range("the position of the surface", target.position,
              target.shape == Target::Shape::cylinder ? 0 : -farthest, farthest);
  check_range("the azimuth of the surface", target.azimuth, -7, 7);
  Extrapolated there;
  compute_or_clear([] {},
                   [&] {
                     Tracks const stored = with_all_columns(tracks, tracks.x.size(), true, false);
                     if (!fits([&] {
                           state_->engine->run(
                               {task::Extrapolate{&stored, target}, state_->memory_limit},
                               {.extrapolated = &there});
                         })) {
                       throw MachineError("the tracks of an event do not fit the memory limit");
                     }
                   });
  return there;
}

}  // namespace sagitta
