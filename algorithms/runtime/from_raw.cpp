// The Reconstructor's way from digits or pages.
#include "algorithms/runtime/reconstructor_state.hpp"

namespace sagitta {
namespace {

void clear_result(RawResult& result) {
  clear_table(result.clusters);
  result.tracks.clear();
  result.log = {};
}

}  // namespace

template <class Raw>
void Reconstructor::State::from_raw(Raw const& raw, MatchingHits const& matching, RawResult& result,
                                    std::size_t first_event) const {
  require_pads();
  require_host_columns("digits and pages");
  auto const checked = this->checked(raw, matching, first_event);
  std::size_t const events = checked.all().hits.offsets.size() - 1;
  auto const find = [&](Batch<Raw> const& some, bool with_tracks, RawResult& into) {
    clear_result(into);
    auto const parts = cut_into_parts(some, detector.tpc, batch_hits());
    return fits([&] {
      engine->run({task::FindClusters<Raw>{parts}, memory_limit},
                  {.tracks = with_tracks ? &into.tracks : nullptr,
                   .clusters = &into.clusters,
                   .log = &into.log});
    });
  };
  // Slicing, matching and the message for an invalid cluster go by the clusters on the host.
  bool const wants_tracks = settings.stop_after == StopAfter::tracks;
  bool const has_matching = std::ranges::any_of(sources, [&](Source const& source) {
    return !(checked.all().matching.*source.hits).offsets.empty();
  });
  if (wants_tracks && memory_limit == no_limit && !settings.strict && !has_matching &&
      find(checked.all(), true, result)) {
    return;
  }
  std::vector<std::size_t> failed;
  if (!find(checked.all(), false, result)) {
    clear_result(result);
    RawResult one;
    for (std::size_t event = 0; event < events; ++event) {
      if (!find(events_of(checked.all(), event, event + 1), false, one)) {
        clear_result(one);
        one.clusters.offsets.push_back(0);
        one.log = {
            .rejected_digits = {0}, .duplicate_digits = {0}, .page_faults = {}, .hot_pads = {}};
        failed.push_back(event);
      }
      append_table(one.clusters, result.clusters);
      append_log(one.log, result.log, false);
    }
  }
  if (wants_tracks) {
    track(Batch<TpcClusters>{for_tracking(result.clusters.view()), first_event,
                             checked.all().matching, true},
          result.tracks);
  }
  while (result.tracks.events() < events) {
    end_event(result.tracks, 0, event_status::done);
  }
  for (std::size_t const event : failed) {
    result.tracks.status[event] = event_status::over_memory_limit;
  }
}

void Reconstructor::reconstruct(TpcDigits const& digits, RawResult& result, std::size_t first_event,
                                MatchingHits const& matching) {
  compute_or_clear([&] { clear_result(result); },
                   [&] { state_->from_raw(digits, matching, result, first_event); });
}

void Reconstructor::reconstruct(TpcPages const& pages, RawResult& result, std::size_t first_event,
                                MatchingHits const& matching) {
  compute_or_clear([&] { clear_result(result); },
                   [&] { state_->from_raw(pages, matching, result, first_event); });
}

}  // namespace sagitta
