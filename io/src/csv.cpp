#include "csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

std::string_view trimmed(std::string_view text, std::string_view junk) {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

bool same_name(std::string_view cell, std::string_view name) {
  return std::ranges::equal(cell, name, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

}  // namespace

CsvReader::CsvReader(std::string_view text, std::vector<std::string> columns)
    : rest_(text), columns_(std::move(columns)) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw ConfigError("is UTF-16, but must be UTF-8");
  }
  rest_.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  while (next_line()) {
    for (char const separator : {',', ';', '\t', '|', ' '}) {
      separator_ = separator;
      split();
      places_.clear();
      for (std::string const& name : columns_) {
        places_.push_back(
            std::ranges::find_if(cells_,
                                 [&](std::string_view cell) { return same_name(cell, name); }) -
            cells_.begin());
      }
      if (width_ = cells_.size(); std::ranges::max(places_) < width_) {
        return;
      }
    }
  }
  throw ConfigError(fmt::format("no line names the columns {}", fmt::join(columns_, ", ")));
}

bool CsvReader::next_line() {
  while (!rest_.empty()) {
    std::size_t const end = std::min(rest_.find_first_of("\r\n"), rest_.size());
    line_ = rest_.substr(0, end);
    rest_.remove_prefix(
        std::min(end + (rest_.substr(end).starts_with("\r\n") ? 2 : 1), rest_.size()));
    ++line_number_;
    if (std::string_view const content = trimmed(line_, " \t,;\"");
        !content.empty() && content.front() != '#') {
      return true;
    }
  }
  return false;
}

void CsvReader::split() {
  cells_.clear();
  bool quoted = false;
  for (std::size_t start = 0, at = 0; at <= line_.size(); ++at) {
    if (at == line_.size() || (line_[at] == separator_ && !quoted)) {
      if (separator_ != ' ' || at > start) {
        cells_.push_back(trimmed(line_.substr(start, at - start), " \t\""));
      }
      start = at + 1;
    } else if (line_[at] == '"') {
      quoted = !quoted;
    }
  }
  while (!cells_.empty() && cells_.back().empty()) {
    cells_.pop_back();
  }
}

bool CsvReader::next() {
  if (!next_line()) {
    return false;
  }
  split();
  if (cells_.size() > width_ || cells_.size() <= std::ranges::max(places_)) {
    throw ConfigError(fmt::format("line {} has {} cells, but the heading has {}", line_number_,
                                  cells_.size(), width_));
  }
  return true;
}

std::uint16_t CsvReader::small_integer(std::size_t column) const {
  std::string_view const cell = cells_[places_[column]];
  double value = -1;
  auto const [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc{} || end != cell.end() || !(value >= 0 && value <= 0xFFFF) ||
      value != std::floor(value)) {
    throw ConfigError(fmt::format("line {}: {} is '{}', but must be a whole number from 0 to 65535",
                                  line_number_, columns_[column], cell));
  }
  return static_cast<std::uint16_t>(value);
}

}  // namespace sagitta
