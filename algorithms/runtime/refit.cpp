// The Reconstructor's way from stored tracks to refitted ones.
#include "algorithms/runtime/reconstructor_state.hpp"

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

/// A caller's tracks, checked, with what a refit can do without filled in.
template <class Hits>
Tracks completed(Tracks tracks, Batch<Hits> const& all) {
  std::size_t const count = tracks.x.size();
  check_offsets(tracks.offsets, count, "the tracks' offsets");
  if (tracks.offsets.size() != all.hits.offsets.size()) {
    throw InputError(text("the tracks have ", tracks.events(), " events, but the hits have ",
                          all.hits.offsets.size() - 1));
  }
  for_each_track_column(
      [count](std::string_view name, std::size_t width, auto& column) {
        bool const is_required = name == "alpha" || name == "state" || name == "covariance";
        check_column({std::string(name).c_str(), is_required, width}, column.size(), count);
        column.resize(width * count, name == "vertex" ? -1 : 0);
      },
      tracks);
  check_list("hit", tracks, tracks.hit_offsets, tracks.hit_index, all.hits.offsets);
  for (Source const& source : sources) {
    auto& offsets = tracks.*source.offsets;
    offsets.resize(offsets.size() == 1 ? count + 1 : offsets.size(), 0);
    check_list(source.key, tracks, offsets, tracks.*source.index,
               (all.matching.*source.hits).offsets);
  }
  return tracks;
}

}  // namespace

template <class Hits>
Tracks Reconstructor::State::refit(Batch<Hits> const& all, Tracks const& given,
                                   Refit const& options) const {
  Tracks const stored = completed(given, all);
  Tracks refitted;
  auto const cut =
      batches(all, std::min(engine->batch_hits(), memory_limit / (2 * refit_workspace_per_hit)));
  try {
    engine->run({task::RefitTracks<Hits>{cut, &stored, options}, memory_limit},
                {.tracks = &refitted});
  } catch (OverLimit const& error) {
    throw MachineError(text("an event is refitted whole, and one does not fit: ", error.what()));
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
  if (detector.kind == DetectorKind::tpc) {
    keep(&Tracks::vertices, stored.vertices.offsets.size(), stored.offsets.size());
  }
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

}  // namespace sagitta
