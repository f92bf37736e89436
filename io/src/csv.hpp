#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sagitta {

/// Reads some columns of a text table by their names, in any order or letter case. Its heading is
/// the first line that has them all, and shows whether a comma, a semicolon, a tab or spaces part
/// the cells. Empty lines and those that start with # are skipped. Failures are ConfigErrors that
/// name the line.
class CsvReader {
 public:
  /// `text` must outlive the reader.
  CsvReader(std::string_view text, std::vector<std::string> columns);

  /// Moves to the next row, and tells whether there is one.
  bool next();
  /// The row's value in one of the columns, by its place in the constructor's list.
  [[nodiscard]] std::uint16_t small_integer(std::size_t column) const;

 private:
  bool next_line();
  void split();

  std::string_view rest_;
  std::string_view line_;
  int line_number_ = 0;
  char separator_ = ',';
  std::vector<std::string> columns_;
  std::vector<std::size_t> places_;
  std::size_t width_ = 0;
  std::vector<std::string_view> cells_;
};

}  // namespace sagitta
