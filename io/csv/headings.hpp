#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the columns of a text table may be called.
namespace sagitta {

struct CsvColumn {
  std::string name;  ///< In messages.
  std::vector<std::string>
      headings{};  ///< What a file may call it, in lower case; default: `name`.
  bool required = true;
  std::size_t place = 0;  ///< From 1, for a table whose heading, if it has any, is not read.
  /// Headings that count only in a table that has none of `headings`, the likeliest first.
  std::vector<std::string> fallbacks{};
  bool is_momentum = false;  ///< Its heading may state GeV or MeV, and no unit of length.
};

/// For some of our columns, the name in the heading or the place from 1; "_" to ignore it.
using ColumnNames = std::map<std::string, std::string>;

/// `columns` under the names that a user gives, who may name the first `public_count` of them.
std::vector<CsvColumn> renamed(std::vector<CsvColumn> columns, std::size_t public_count,
                               ColumnNames const& names);

/// The centimetres in "um", "mm", "cm" or "m"; empty for any other word.
std::optional<double> cm_in(std::string_view unit);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text, std::string_view junk);

/// A heading's name in lower case, and the unit that it may end with, in cm or in GeV.
std::pair<std::string, std::optional<double>> name_and_unit(std::string_view cell,
                                                            bool is_momentum);

struct HeadingMatch {
  std::size_t place;  ///< From 0.
  std::optional<double> unit;
};

/// The cells of a heading that could be a column.
std::vector<HeadingMatch> matches(CsvColumn const& column, std::span<std::string_view const> cells);

}  // namespace sagitta
