#include "marks.hpp"

#include <algorithm>

#include "core/tables/events.hpp"

namespace sagitta::app {
namespace {

/// Appends an event's tracks, vertices and cuts.
void append_content(Tracks const& from, std::size_t event, Tracks& to) {
  for (std::size_t track = from.offsets[event]; track < from.offsets[event + 1]; ++track) {
    append_track(from, track, to);
  }
  auto const append = [event](auto const& offsets, auto const& source, auto& target) {
    target.insert(target.end(), source.data() + offsets[event], source.data() + offsets[event + 1]);
  };
  append(from.cut_offsets, from.cut_times, to.cut_times);
  for_each_vertex_column([&](auto, auto const& source,
                             auto& target) { append(from.vertices.offsets, source, target); },
                         from.vertices, to.vertices);
}

}  // namespace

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
