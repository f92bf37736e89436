#include "marks.hpp"

#include <algorithm>

#include "core/tables/events.hpp"

namespace sagitta::app {

void keep_marks(std::span<std::uint8_t const> status, Tracks& tracks) {
  if (count_marks(status) == 0) {
    return;
  }
  Tracks kept;
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    bool const is_marked = status[event] != event_status::done;
    if (!is_marked) {
      append_content(tracks, event, kept);
    }
    end_event(kept, tracks.rejected_hits[event], is_marked ? status[event] : tracks.status[event]);
  }
  tracks = std::move(kept);
}

std::uint64_t count_marks(std::span<std::uint8_t const> status) {
  return status.size() - std::ranges::count(status, event_status::done);
}

}  // namespace sagitta::app
