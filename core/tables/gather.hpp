#pragma once

#include <array>

#include "core/support/workers.hpp"
#include "core/tables/column_memory.hpp"
#include "core/tables/columns.hpp"

// Picking rows and tracks from the host's tables, on all its threads.
namespace sagitta {

/// The rows that a thread takes at a time.
inline constexpr std::size_t stretch_rows = std::size_t{1} << 14U;

/// Replaces `rows` with those under `count` for which `keep(row)` holds, in rising order.
template <class Keep>
void select_rows(Workers& workers, std::size_t count, Keep const& keep,
                 Column<std::uint32_t>& rows) {
  std::vector<Column<std::uint32_t>> found(count / stretch_rows + 1);
  workers.for_stretches(count, stretch_rows, [&](std::size_t begin, std::size_t end) {
    // Without a branch, which a CPU would often guess wrongly.
    std::array<std::uint32_t, stretch_rows> own;
    std::size_t kept = 0;
    for (std::size_t row = begin; row < end; ++row) {
      own[kept] = static_cast<std::uint32_t>(row);
      kept += keep(row) ? 1 : 0;
    }
    found[begin / stretch_rows].assign(own.begin(), own.begin() + kept);
  });
  std::vector<std::size_t> starts{0};
  for (auto const& some : found) {
    starts.push_back(starts.back() + some.size());
  }
  rows.clear();
  resize_with_room(rows, starts.back());
  workers.for_each(found.size(),
                   [&](std::size_t i) { std::ranges::copy(found[i], rows.data() + starts[i]); });
}

/// Makes an owned table one event of so many rows, with the columns of a view.
template <class View, class Table>
void make_room(View const& like, Table& table, std::size_t rows) {
  for_each_column(
      [&](ColumnInfo, auto source, auto& target) {
        target.clear();
        resize_with_room(target, source.empty() ? 0 : rows);
      },
      like, table);
  table.offsets = {0, rows};
}

/// Copies some rows of a view to an owned table, from its row `first` on.
template <class View, class Table>
void copy_rows(View const& from, std::span<std::uint32_t const> rows, Table& to,
               std::size_t first) {
  for_each_column(
      [&](ColumnInfo, auto source, auto& target) {
        if (!source.empty()) {
          std::ranges::transform(rows, target.data() + first,
                                 [source](std::uint32_t row) { return source[row]; });
        }
      },
      from, to);
}

/// Makes an owned table one event with these `rows` of a view.
template <class View, class Table>
void gather_rows(Workers& workers, View const& from, std::span<std::uint32_t const> rows,
                 Table& to) {
  make_room(from, to, rows.size());
  workers.for_stretches(rows.size(), stretch_rows, [&](std::size_t begin, std::size_t end) {
    copy_rows(from, rows.subspan(begin, end - begin), to, begin);
  });
}

/// Appends some tracks with their lists of hits, in the given order.
void gather_tracks(Workers& workers, Tracks const& from, std::span<std::size_t const> tracks,
                   Tracks& to);
/// Takes back what that has appended after the first `kept` tracks.
void drop_tracks(Tracks& tracks, std::size_t kept);

}  // namespace sagitta
