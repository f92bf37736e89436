#pragma once

#include "core/tables/columns.hpp"
#include "io/hdf5/hdf5.hpp"

// Any table of columns.hpp, as an HDF5 group.
namespace sagitta {

inline bool all_columns(std::string_view /*name*/) { return true; }

/// Reads some rows into an owned table. An optional column that the group lacks, or for which
/// `wanted(name)` fails, is left empty.
template <class Table, class Wanted = decltype(all_columns)>
void read_columns(hdf5::Reader const& file, std::string const& group, hdf5::Rows rows, Table& table,
                  Wanted const& wanted = all_columns, hdf5::Transfers* later = nullptr) {
  for_each_column(
      [&](ColumnInfo info, auto& column) {
        column.clear();
        if (std::string const name = group + "/" + info.name;
            info.required || (wanted(info.name) && file.has(name))) {
          file.read(name, rows, column, info.width, later);
        }
      },
      table);
}

/// Checks that the columns of a group are equally long, and returns its offsets.
template <class View>
Column<std::uint64_t> checked_offsets(hdf5::Reader const& file, std::string const& group) {
  std::string first;
  std::uint64_t size = 0;
  View const kind;
  for_each_column(
      [&](ColumnInfo info, auto /*column*/) {
        std::string const name = group + "/" + info.name;
        if (!info.required && !file.has(name)) {
          return;
        }
        std::uint64_t const rows = file.stored_rows(name, info.width);
        if (first.empty()) {
          first = name;
          size = rows;
        } else if (rows != size) {
          file.fail(name + " has " + std::to_string(rows) + " rows, but " + first + " has " +
                    std::to_string(size));
        }
      },
      kind);
  return file.has(group + "/offsets") ? file.offsets(group + "/offsets", size)
                                      : Column<std::uint64_t>{0, size};
}

/// Appends the events of a view, which it lends to the file. An optional column is made when it
/// first has rows.
template <class View>
void write_table(hdf5::Writer& file, std::string const& group, View const& view) {
  file.append_offsets(group + "/offsets", view.offsets);
  for_each_column(
      [&](ColumnInfo info, auto column) {
        if (info.required || !column.empty()) {
          file.lend(group + "/" + info.name, column, info.width);
        }
      },
      view);
}

}  // namespace sagitta
