#pragma once

#include <optional>

#include "sagitta/core/raw.hpp"
#include "sagitta/core/refit.hpp"

// The one list of each table's columns, whatever holds them.
namespace sagitta {

struct ColumnInfo {
  char const* name;
  bool required = true;
  std::size_t width = 1;  ///< Values in a row.
};

template <class Table>
concept OfClusters = requires {
  &Table::q_max;
};
template <class Table>
concept OfPoints = requires {
  &Table::layer;
};
template <class Table>
concept OfDigits = requires {
  &Table::charge;
};
template <class Table>
concept OfPages = requires {
  &Table::endpoint;
};
template <class Table>
concept OfVertices = requires {
  &Table::z_error;
};
template <class Table>
concept OfV0s = requires {
  &Table::mass_k0s;
};
template <class Table>
concept OfTrackHits = requires {
  &Table::in_fit;
};
template <class Table>
concept OfExtrapolated = requires {
  &Table::reached;
};

/// Each calls `visit(info, column of each table...)` for each column but the offsets.
template <class Visit, OfClusters... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"sector"}, tables.sector...);
  visit(ColumnInfo{"row"}, tables.row...);
  visit(ColumnInfo{"pad"}, tables.pad...);
  visit(ColumnInfo{"time"}, tables.time...);
  visit(ColumnInfo{"sigma_pad", false}, tables.sigma_pad...);
  visit(ColumnInfo{"sigma_time", false}, tables.sigma_time...);
  visit(ColumnInfo{"q_max", false}, tables.q_max...);
  visit(ColumnInfo{"q_tot", false}, tables.q_tot...);
  visit(ColumnInfo{"flags", false}, tables.flags...);
}

template <class Visit, OfPoints... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"x"}, tables.x...);
  visit(ColumnInfo{"y"}, tables.y...);
  visit(ColumnInfo{"z"}, tables.z...);
  visit(ColumnInfo{"layer", false}, tables.layer...);
  visit(ColumnInfo{"sigma_u", false}, tables.sigma_u...);
  visit(ColumnInfo{"sigma_v", false}, tables.sigma_v...);
  visit(ColumnInfo{"q_tot", false}, tables.q_tot...);
  visit(ColumnInfo{"time", false}, tables.time...);
  visit(ColumnInfo{"slope", false}, tables.slope...);
  visit(ColumnInfo{"stereo", false}, tables.stereo...);
}

template <class Visit, OfDigits... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"sector"}, tables.sector...);
  visit(ColumnInfo{"row"}, tables.row...);
  visit(ColumnInfo{"pad"}, tables.pad...);
  visit(ColumnInfo{"time"}, tables.time...);
  visit(ColumnInfo{"charge"}, tables.charge...);
}

template <class Visit, OfPages... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"sector"}, tables.sector...);
  visit(ColumnInfo{"endpoint"}, tables.endpoint...);
  visit(ColumnInfo{"pages", true, page_bytes}, tables.pages...);
}

template <class Visit, OfVertices... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"z"}, tables.z...);
  visit(ColumnInfo{"z_error"}, tables.z_error...);
  visit(ColumnInfo{"tracks"}, tables.tracks...);
  visit(ColumnInfo{"x", false}, tables.x...);
  visit(ColumnInfo{"y", false}, tables.y...);
  visit(ColumnInfo{"covariance", false, 6}, tables.covariance...);
}

template <class Visit, OfV0s... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"positive"}, tables.positive...);
  visit(ColumnInfo{"negative"}, tables.negative...);
  visit(ColumnInfo{"x"}, tables.x...);
  visit(ColumnInfo{"y"}, tables.y...);
  visit(ColumnInfo{"z"}, tables.z...);
  visit(ColumnInfo{"px"}, tables.px...);
  visit(ColumnInfo{"py"}, tables.py...);
  visit(ColumnInfo{"pz"}, tables.pz...);
  visit(ColumnInfo{"mass_k0s"}, tables.mass_k0s...);
  visit(ColumnInfo{"mass_lambda"}, tables.mass_lambda...);
  visit(ColumnInfo{"mass_antilambda"}, tables.mass_antilambda...);
  visit(ColumnInfo{"mass_photon"}, tables.mass_photon...);
  visit(ColumnInfo{"chi2"}, tables.chi2...);
}

template <class Visit, OfTrackHits... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"residual", true, 2}, tables.residual...);
  visit(ColumnInfo{"sigma", true, 2}, tables.sigma...);
  visit(ColumnInfo{"in_fit"}, tables.in_fit...);
}

template <class Visit, OfExtrapolated... Tables>
void for_each_column(Visit&& visit, Tables&... tables) {
  visit(ColumnInfo{"reached"}, tables.reached...);
  visit(ColumnInfo{"x"}, tables.x...);
  visit(ColumnInfo{"y"}, tables.y...);
  visit(ColumnInfo{"z"}, tables.z...);
  visit(ColumnInfo{"pt"}, tables.pt...);
  visit(ColumnInfo{"eta"}, tables.eta...);
  visit(ColumnInfo{"phi"}, tables.phi...);
  visit(ColumnInfo{"path"}, tables.path...);
  visit(ColumnInfo{"covariance", true, covariance_size}, tables.covariance...);
}

/// Removes all events of an owned table, and keeps its memory.
template <class Table>
void clear_table(Table& table) {
  for_each_column([](ColumnInfo, auto& column) { column.clear(); }, table);
  table.offsets.assign(1, 0);
}

/// Appends the events of one owned table to another.
template <class Table>
void append_table(Table const& from, Table& to) {
  for_each_column([](ColumnInfo, auto const& source,
                     auto& target) { target.insert(target.end(), source.begin(), source.end()); },
                  from, to);
  std::uint64_t const before = to.offsets.back();
  for (std::uint64_t const offset : std::span(from.offsets).subspan(1)) {
    to.offsets.push_back(before + offset);
  }
}

/// A view's rows from `first` up to `end`, counted from the start of its columns.
template <class View>
View rows_of(View view, std::size_t first, std::size_t end) {
  for_each_column(
      [&](ColumnInfo info, auto& column) {
        if (!column.empty()) {
          column = column.subspan(first * info.width, (end - first) * info.width);
        }
      },
      view);
  return view;
}

/// Throws InputError unless a column has `rows` rows, or is absent and may be.
void check_column(ColumnInfo info, std::size_t values, std::size_t rows);

/// Checks that a view's columns are equally long, and returns that length.
template <class View>
std::size_t checked_rows(View const& view) {
  std::optional<std::size_t> rows;
  for_each_column(
      [&](ColumnInfo info, auto const& column) {
        rows = rows.value_or(column.size());
        check_column(info, column.size(), *rows);
      },
      view);
  return rows.value_or(0);
}

}  // namespace sagitta
