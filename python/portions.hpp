#pragma once

#include <algorithm>
#include <vector>

#include "algorithms/tables/batches.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

// A long call is made of several, between which Python can show progress and take Ctrl-C.
namespace sagitta {

/// Cuts checked events into portions that each keep a reconstructor busy.
template <class Hits>
std::vector<Batch<Hits>> portions_of(Batch<Hits> const& all, Reconstructor const& reconstructor) {
  constexpr std::uint64_t hits_for_an_empty_event = 16;
  return cut_into_batches(all, reconstructor.batch_hits(), hits_for_an_empty_event);
}

/// The tracks of one portion, in place of what `tracks` held.
template <class Hits>
void reconstruct_portion(Reconstructor& reconstructor, Batch<Hits> portion, Tracks& tracks) {
  std::vector<std::vector<std::uint64_t>> kept;
  auto const count_from_zero = [&](std::span<std::uint64_t const>& offsets) {
    auto& moved = kept.emplace_back(offsets.size());
    std::ranges::transform(offsets, moved.begin(), [&](auto one) { return one - offsets.front(); });
    offsets = moved;
  };
  count_from_zero(portion.hits.offsets);
  for (Source const& source : sources) {
    count_from_zero((portion.matching.*source.hits).offsets);
  }
  reconstructor.reconstruct(portion.hits, portion.matching, tracks, portion.first_event);
}

/// Appends all events of `from`, a column at a time.
inline void append_events(Tracks const& from, Tracks& to) {
  auto const extend = [](auto const& source, auto& target) {
    target.insert(target.end(), source.begin(), source.end());
  };
  auto const extend_offsets = [](auto const& source, auto& target) {
    std::uint64_t const before = target.back();
    for (std::uint64_t const offset : std::span(source).subspan(1)) {
      target.push_back(before + offset);
    }
  };
  extend_offsets(from.offsets, to.offsets);
  extend(from.rejected_hits, to.rejected_hits);
  extend(from.status, to.status);
  extend_offsets(from.cut_offsets, to.cut_offsets);
  extend(from.cut_times, to.cut_times);
  for_each_track_column(
      [&](auto, auto, auto const& source, auto& target) { extend(source, target); }, from, to);
  for_each_hit_list(
      [&](auto, auto source, auto target) {
        extend_offsets(source.offsets, target.offsets);
        extend(source.index, target.index);
      },
      from, to);
  for_each_column([&](ColumnInfo, auto const& source, auto& target) { extend(source, target); },
                  from.track_hits, to.track_hits);
  for_each_event_table([](auto, auto const& source, auto& target) { append_table(source, target); },
                       from, to);
}

}  // namespace sagitta
