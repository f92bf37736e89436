#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/headings.hpp"
#include "io/files/text_file.hpp"

namespace sagitta {

/// Reads some columns of a text table by their names, in any order or letter case. Its heading is
/// the first line that has all required ones, or else the last such comment, and shows what parts
/// the cells. Titles before it, comments and empty lines are skipped. Failures are ConfigErrors
/// that name the line.
class CsvReader {
 public:
  /// The heading must be in the first piece. Functions take a column by its index in `columns`.
  CsvReader(TextPieces text, std::vector<CsvColumn> columns);
  CsvReader(CsvReader const&) = delete;
  CsvReader& operator=(CsvReader const&) = delete;

  [[nodiscard]] bool has(std::size_t column) const { return layout_.places[column] != absent; }
  [[nodiscard]] std::string const& name(std::size_t column) const { return columns_[column].name; }
  /// What the table calls a column, in lower case; empty if it lacks the column or a heading.
  [[nodiscard]] std::string heading(std::size_t column) const;
  /// The cm, or the GeV, in the unit that a heading such as "x [mm]" states.
  [[nodiscard]] std::optional<double> unit(std::size_t column) const {
    return layout_.units[column];
  }

  /// A column of the table that none of `columns` stands for.
  struct Unused {
    std::size_t place;  ///< From 0.
    std::string name;   ///< As the heading has it; without one, such as "column 3".
  };
  [[nodiscard]] std::vector<Unused> unused() const;
  /// Lets a column that the table lacked stand for an unused one.
  void assign(std::size_t column, std::size_t place) { layout_.places[column] = place; }
  /// Makes a column unused.
  void drop(std::size_t column) { layout_.places[column] = absent; }

  /// Moves to the next row, and tells whether there is one.
  bool next();
  [[nodiscard]] std::string_view cell(std::size_t column) const {
    return cells_[layout_.places[column]];
  }
  double number(std::size_t column);
  /// Empty if the cell holds anything else.
  std::optional<std::int64_t> whole_number(std::size_t column);
  std::int64_t integer(std::size_t column, std::int64_t low = INT64_MIN,
                       std::int64_t high = INT64_MAX);
  std::uint16_t small_integer(std::size_t column) {
    return static_cast<std::uint16_t>(integer(column, 0, UINT16_MAX));
  }

  /// The 64 bits of a whole number of either sign, all of whose digits must be there. Empty if the
  /// cell holds no number.
  std::optional<std::uint64_t> identifier(std::size_t column);

  [[nodiscard]] std::uint64_t line() const { return at_.number; }
  [[noreturn]] void fail(std::string_view problem) const;
  /// Fails with the column's name and its cell, followed by "but" and the problem.
  [[noreturn]] void refuse(std::size_t column, std::string_view problem) const;

 private:
  static constexpr std::size_t absent = SIZE_MAX;

  struct Position {
    std::string_view rest;
    std::string_view line{};
    std::uint64_t number = 0;
    bool is_comment = false;
  };

  struct Layout {
    char separator = ',';
    std::size_t width = 0;
    std::vector<std::size_t> places{};
    std::vector<std::optional<double>> units{};
    std::string_view heading{};
    std::vector<std::string_view> names{};  ///< The cells of the heading.
  };

  bool next_line();
  void split(char separator);
  [[nodiscard]] std::size_t filled_cells() const;
  std::optional<Layout> as_heading(char separator);
  std::optional<Layout> as_first_row(char separator);
  void find_layout();
  bool next_piece();

  std::vector<CsvColumn> columns_;
  std::string first_piece_;  ///< It is kept for the heading.
  std::string piece_;
  TextPieces more_;  ///< Once the heading is found.
  Position at_;
  Layout layout_;
  std::vector<std::string_view> cells_;
  char decimal_mark_ = 0;
};

}  // namespace sagitta
