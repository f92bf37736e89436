#include "sagitta/core/tables.hpp"

#include <algorithm>
#include <numeric>

#include "core/support/text.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "core/tables/gather.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// Appends the rows of a table that some offsets give an item. An absent column stays so.
template <class Table>
void append_rows_of(Table const& from, std::span<std::uint64_t const> offsets, std::size_t item,
                    Table& to) {
  for_each_column(
      [&](ColumnInfo info, auto const& source, auto& target) {
        if (!source.empty()) {
          target.insert(target.end(), source.data() + info.width * offsets[item],
                        source.data() + info.width * offsets[item + 1]);
        }
      },
      from, to);
}

/// Makes V0s name the same tracks, and keep their order, when track `order[i]` becomes track i.
void renumber(V0s& v0s, std::span<std::uint64_t const> offsets,
              std::span<std::size_t const> order) {
  if (v0s.positive.empty()) {
    return;
  }
  std::vector<std::size_t> place(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    place[order[i]] = i;
  }
  std::vector<std::size_t> rows(v0s.positive.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (std::size_t event = 0; event + 1 < offsets.size(); ++event) {
    for (std::size_t row = v0s.offsets[event]; row < v0s.offsets[event + 1]; ++row) {
      for (std::uint32_t* track : {&v0s.positive[row], &v0s.negative[row]}) {
        *track = static_cast<std::uint32_t>(place[offsets[event] + *track] - offsets[event]);
      }
    }
    std::ranges::sort(
        rows.data() + v0s.offsets[event], rows.data() + v0s.offsets[event + 1], {},
        [&](std::size_t row) { return std::pair(v0s.positive[row], v0s.negative[row]); });
  }
  for_each_column(
      [&](ColumnInfo, auto& column) {
        std::ranges::transform(rows, column.begin(),
                               [before = column](std::size_t row) { return before[row]; });
      },
      v0s);
}

}  // namespace

void Tracks::clear() {
  offsets.assign(1, 0);

  cut_offsets.assign(1, 0);
  cut_times.clear();
  status.clear();
  for_each_event_table([](auto, auto& table) { clear_table(table); }, *this);
  for_each_column([](ColumnInfo, auto& column) { column.clear(); }, track_hits);
  rejected_hits.clear();
  for_each_hit_list(
      [](auto, auto list) {
        list.offsets.assign(1, 0);
        list.index.clear();
      },
      *this);
  for_each_track_column([](auto, auto, auto& column) { column.clear(); }, *this);
}

void append_track(Tracks const& from, std::size_t track, Tracks& to) {
  for_each_track_column(
      [track](auto, std::size_t width, auto const& source, auto& target) {
        target.insert(target.end(), source.data() + track * width,
                      source.data() + (track + 1) * width);
      },
      from, to);
  for_each_hit_list(
      [track](auto, auto source, auto target) {
        target.index.insert(target.index.end(), source.index.data() + source.offsets[track],
                            source.index.data() + source.offsets[track + 1]);
        target.offsets.push_back(target.index.size());
      },
      from, to);
  append_rows_of(from.track_hits, from.hit_offsets, track, to.track_hits);
}

void append_content(Tracks const& from, std::size_t event, Tracks& to) {
  for (std::size_t track = from.offsets[event]; track < from.offsets[event + 1]; ++track) {
    append_track(from, track, to);
  }
  to.cut_times.insert(to.cut_times.end(), from.cut_times.data() + from.cut_offsets[event],
                      from.cut_times.data() + from.cut_offsets[event + 1]);
  for_each_event_table(
      [event](auto, auto const& source, auto& target) {
        append_rows_of(source, source.offsets, event, target);
      },
      from, to);
}

void sort_tracks(Tracks& tracks, bool by_time) {
  std::vector<std::size_t> order(tracks.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    std::ranges::stable_sort(
        order.data() + tracks.offsets[event], order.data() + tracks.offsets[event + 1], {},
        [&](std::size_t track) { return by_time ? tracks.t0[track] : -tracks.pt[track]; });
  }
  Tracks sorted;
  Workers one_thread;
  gather_tracks(one_thread, tracks, order, sorted);
  for_each_track_column([](auto, auto, auto& a, auto& b) { a.swap(b); }, tracks, sorted);
  for_each_hit_list(
      [](auto, auto a, auto b) {
        a.offsets.swap(b.offsets);
        a.index.swap(b.index);
      },
      tracks, sorted);
  tracks.track_hits = std::move(sorted.track_hits);
  renumber(tracks.v0s, tracks.offsets, order);
}

void end_event(Tracks& tracks, std::uint32_t rejected_hits, std::uint8_t status) {
  tracks.offsets.push_back(tracks.size());
  tracks.cut_offsets.push_back(tracks.cut_times.size());
  tracks.rejected_hits.push_back(rejected_hits);
  for_each_event_table([](auto, auto& table) { table.offsets.push_back(table.z.size()); }, tracks);
  tracks.status.push_back(status);
}

void check_column(ColumnInfo info, std::size_t values, std::size_t rows) {
  if (values != rows * info.width && (info.required || values > 0)) {
    throw InputError(
        info.width == 1
            ? text("the column ", info.name, " has ", values, " rows, but the first has ", rows)
            : text("the column ", info.name, " has ", values, " values, but ", rows, " rows need ",
                   info.width, " each"));
  }
}

void check_offsets(std::span<std::uint64_t const> offsets, std::uint64_t rows,
                   std::string_view place) {
  if (offsets.empty()) {
    throw InputError(text(place, " is empty, but must hold one value more than there are events"));
  }
  if (offsets.front() != 0) {
    throw InputError(text(place, " starts at ", offsets.front(), ", not at 0"));
  }
  if (auto const fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
    throw InputError(text(place, " falls from ", *(fall - 1), " to ", *fall, " at position ",
                          fall - offsets.begin()));
  }
  if (offsets.back() != rows) {
    throw InputError(text(place, " ends at ", offsets.back(), ", but there are ", rows, " rows"));
  }
}

}  // namespace sagitta
