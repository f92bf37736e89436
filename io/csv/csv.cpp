#include "io/csv/csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view minus_sign = "\xE2\x88\x92";
constexpr std::string_view comment_marks = "#%!/";
constexpr int most_title_lines = 1000;

/// A row that starts with a spreadsheet's error is no comment, and must not vanish as one.
bool starts_a_comment(std::string_view text) {
  constexpr std::array errors{"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return comment_marks.find(text.front()) != std::string::npos &&
         std::ranges::none_of(errors, [&](char const* error) { return text.starts_with(error); });
}

/// The start of a text, fit for a message.
std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 80));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' && letter != '\t'; }, '?');
  return shown;
}

std::string quoted(std::string_view text) { return fmt::format("'{}'", printable(text)); }

/// Also takes a decimal comma, a plus, a typographic minus, and Fortran's D before the exponent.
std::optional<double> parse_number(std::string_view cell) {
  bool const negated = cell.starts_with(minus_sign);
  cell.remove_prefix(negated ? minus_sign.size() : 0);
  cell.remove_prefix(cell.starts_with('+') && !cell.starts_with("+-") ? 1 : 0);
  std::array<char, 128> plain{};
  if (cell.size() > plain.size()) {
    return {};
  }
  char const* const last = std::ranges::transform(cell, plain.data(), [](char letter) {
                             if (letter == 'D' || letter == 'd') {
                               return 'e';
                             }
                             return letter == ',' ? '.' : letter;
                           }).out;
  double value = 0;
  auto const [end, error] = std::from_chars(plain.data(), last, value);
  if (error != std::errc{} || end != last) {
    return {};
  }
  return negated ? -value : value;
}

/// Whether a whole number has lost digits, as in 4.5036E+15. One such as 1e+05 is merely round.
bool is_rounded(std::string_view cell, double value) {
  std::size_t const exponent = cell.find_first_of("eEdD");
  auto const digits = static_cast<double>(std::ranges::count_if(
      cell.substr(0, exponent), [](unsigned char letter) { return std::isdigit(letter) != 0; }));
  constexpr double least_shortened = 1e11;  // By a spreadsheet.
  return exponent != std::string::npos && std::abs(value) >= std::pow(10, digits) &&
         (digits > 2 || std::abs(value) >= least_shortened);
}

/// A unit in brackets belongs to the name before it.
void join_units(std::vector<std::string_view>& cells) {
  for (std::size_t i = cells.size(); i-- > 1;) {
    if (cells[i].starts_with('[') || cells[i].starts_with('(')) {
      cells[i - 1] = {cells[i - 1].begin(), cells[i].end()};
      cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
}

/// The message for a file in which no line has the required columns.
std::string lack_of(std::vector<CsvColumn> const& columns, bool by_place) {
  std::vector<std::string> names;
  for (CsvColumn const& column : columns) {
    if (column.required) {
      names.push_back(by_place ? std::to_string(column.place) : column.headings.front());
    }
  }
  return fmt::format("no line {} the columns {}", by_place ? "has numbers in" : "names",
                     fmt::join(names, ", "));
}

}  // namespace

CsvReader::CsvReader(TextPieces text, std::vector<CsvColumn> columns)
    : columns_(std::move(columns)), first_piece_(text()), at_{first_piece_} {
  for (CsvColumn& column : columns_) {
    if (column.headings.empty()) {
      column.headings.push_back(column.name);
    }
  }
  find_layout();
  more_ = std::move(text);
  for (std::size_t a = 0; a < columns_.size(); ++a) {
    for (std::size_t b = 0; b < a && has(a); ++b) {
      if (layout_.places[a] == layout_.places[b]) {
        fail(fmt::format("{} and {} are the same column", columns_[b].name, columns_[a].name));
      }
    }
  }
}

void CsvReader::find_layout() {
  bool const by_place = std::ranges::any_of(columns_, &CsvColumn::place);
  std::optional<Position> after_comment;
  std::string first;
  for (int lines = 0; lines < most_title_lines; ++lines) {
    Position const before = at_;
    if (!next_line()) {
      break;
    }
    for (char const separator : {'\t', ';', '|', ',', ' '}) {
      if (auto layout = by_place ? as_first_row(separator) : as_heading(separator)) {
        layout_ = std::move(*layout);
        if (!at_.is_comment) {
          at_ = by_place ? before : at_;
          return;
        }
        after_comment = at_;
        break;
      }
    }
    if (first.empty() && !at_.is_comment) {
      first = fmt::format("; line {} is {}", at_.number, quoted(at_.line));
    }
    if (after_comment && !at_.is_comment && as_first_row(layout_.separator)) {
      break;
    }
  }
  if (after_comment) {
    at_ = *after_comment;
    return;
  }
  throw ConfigError(lack_of(columns_, by_place) + first);
}

std::optional<CsvReader::Layout> CsvReader::as_heading(char separator) {
  split(separator);
  if (separator == ' ') {
    join_units(cells_);
  }
  Layout layout{separator,
                filled_cells(),
                std::vector(columns_.size(), absent),
                std::vector<std::optional<double>>(columns_.size()),
                at_.line,
                cells_};
  for (std::size_t place = 1; place < layout.width && separator == '\t'; ++place) {
    if (cells_[place].empty()) {
      return {};  // The tabs only line up the columns.
    }
  }
  std::string twice;
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    std::vector<HeadingMatch> const found = matches(columns_[c], cells_);
    if (found.size() > 1) {
      twice = fmt::format("columns {} and {} could both be {}", found[0].place + 1,
                          found[1].place + 1, columns_[c].name);
    }
    if (!found.empty()) {
      layout.places[c] = found.front().place;
      layout.units[c] = found.front().unit;
    } else if (columns_[c].required) {
      return {};
    }
  }
  if (!twice.empty() && !at_.is_comment) {
    fail(twice);
  }
  return twice.empty() ? std::optional(layout) : std::nullopt;
}

std::optional<CsvReader::Layout> CsvReader::as_first_row(char separator) {
  split(separator);
  Layout layout{separator, filled_cells(), {}, std::vector<std::optional<double>>(columns_.size())};
  for (CsvColumn const& column : columns_) {
    if (column.place > layout.width ||
        (column.place > 0 && !parse_number(cells_[column.place - 1]))) {
      return {};
    }
    layout.places.push_back(column.place > 0 ? column.place - 1 : absent);
  }
  bool const has_number =
      std::ranges::any_of(cells_, [](auto cell) { return parse_number(cell).has_value(); });
  return has_number && !at_.is_comment ? std::optional(layout) : std::nullopt;
}

std::vector<CsvReader::Unused> CsvReader::unused() const {
  std::vector<Unused> all;
  for (std::size_t place = 0; place < layout_.width; ++place) {
    if (std::ranges::count(layout_.places, place) == 0) {
      bool const is_named = place < layout_.names.size() && !layout_.names[place].empty();
      all.push_back({place, is_named ? printable(layout_.names[place])
                                     : fmt::format("column {}", place + 1)});
    }
  }
  return all;
}

std::string CsvReader::heading(std::size_t column) const {
  std::size_t const place = layout_.places[column];
  return place < layout_.names.size() ? name_and_unit(layout_.names[place], false).first : "";
}

bool CsvReader::next_piece() {
  piece_ = more_ ? more_() : "";
  at_.rest = piece_;
  return !piece_.empty();
}

bool CsvReader::next_line() {
  auto& [rest, line, number, is_comment] = at_;
  while (!rest.empty() || next_piece()) {
    std::size_t const end =
        std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) - rest.begin();
    line = rest.substr(0, end);
    rest.remove_prefix(std::min(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1), rest.size()));
    ++number;
    line.remove_prefix(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    if (std::string_view const content = trimmed(line, " \t,;\"\x1A"); !content.empty()) {
      is_comment = starts_a_comment(content);
      line = is_comment ? trimmed(content, comment_marks) : line;
      return true;
    }
  }
  return false;
}

void CsvReader::split(char separator) {
  std::string_view const line = at_.line;
  cells_.clear();
  bool in_quotes = false;
  for (std::size_t start = 0, at = 0;; ++at) {
    bool const ends = at == line.size() || (line[at] == '#' && !in_quotes && at > 0 &&
                                            (line[at - 1] == ' ' || line[at - 1] == '\t'));
    if (ends || (!in_quotes && (line[at] == separator || (separator == ' ' && line[at] == '\t')))) {
      if (separator != ' ' || at > start) {
        cells_.push_back(trimmed(line.substr(start, at - start), " \t\"'"));
      }
      start = at + 1;
    }
    if (ends) {
      return;
    }
    in_quotes = in_quotes != (line[at] == '"');
  }
}

std::size_t CsvReader::filled_cells() const {
  std::size_t count = cells_.size();
  while (count > 0 && cells_[count - 1].empty()) {
    --count;
  }
  return count;
}

bool CsvReader::next() {
  do {
    if (!next_line()) {
      return false;
    }
  } while (at_.is_comment || at_.line == layout_.heading);
  split(layout_.separator);
  if (std::size_t const filled = filled_cells();
      filled > layout_.width || cells_.size() < layout_.width) {
    throw ConfigError(fmt::format(
        "line {} has {} cell{}, but the {} has {}{}", at_.number, filled, filled == 1 ? "" : "s",
        layout_.heading.empty() ? "first row" : "heading", layout_.width,
        filled > layout_.width && layout_.separator == ','
            ? "; between commas, a number with a decimal comma needs quotes"
            : ""));
  }
  return true;
}

double CsvReader::number(std::size_t column) {
  std::string_view const cell = cells_[layout_.places[column]];
  auto const value = parse_number(cell);
  if (!value) {
    refuse(column, "must be a number");
  }
  if (std::size_t const at = cell.find_first_of(".,"); at != std::string::npos) {
    if (decimal_mark_ != 0 && decimal_mark_ != cell[at]) {
      refuse(column, fmt::format("earlier numbers have a decimal '{}', so one of the two may part "
                                 "thousands",
                                 decimal_mark_));
    }
    decimal_mark_ = cell[at];
  }
  return *value;
}

std::optional<std::int64_t> CsvReader::whole_number(std::size_t column) {
  std::string_view const cell = cells_[layout_.places[column]];
  std::int64_t value = 0;
  auto const [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  bool is_whole = error == std::errc{} && end == cell.end();
  if (!is_whole && parse_number(cell)) {
    double const real = number(column);
    is_whole = std::abs(real) < 0x1p53 && real == std::floor(real);
    value = is_whole ? static_cast<std::int64_t>(real) : 0;
  }
  return is_whole ? std::optional(value) : std::nullopt;
}

std::int64_t CsvReader::integer(std::size_t column, std::int64_t low, std::int64_t high) {
  auto const value = whole_number(column);
  if (!value || *value < low || *value > high) {
    refuse(column, fmt::format("must be a whole number{}{}",
                               low > INT64_MIN ? fmt::format(" from {}", low) : "",
                               high < INT64_MAX ? fmt::format(" to {}", high) : ""));
  }
  return *value;
}

std::optional<std::uint64_t> CsvReader::identifier(std::size_t column) {
  std::string_view const text = cell(column);
  std::uint64_t value = 0;
  if (auto const [end, error] = std::from_chars(text.begin(), text.end(), value);
      error == std::errc{} && end == text.end()) {
    return value;
  }
  auto const real = parse_number(text);
  if (!real || std::isnan(*real)) {
    return {};
  }
  auto const whole = whole_number(column);
  if (!whole || is_rounded(text, *real)) {
    refuse(column, "must be a whole number with all its digits");
  }
  return static_cast<std::uint64_t>(*whole);
}

void CsvReader::refuse(std::size_t column, std::string_view problem) const {
  fail(fmt::format("{} is {}, but {}", columns_[column].name,
                   quoted(cells_[layout_.places[column]]), problem));
}

void CsvReader::fail(std::string_view problem) const {
  throw ConfigError(fmt::format("line {}: {}", at_.number, problem));
}

}  // namespace sagitta
