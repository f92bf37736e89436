#include "io/csv/headings.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// No cell has this text.
constexpr char const* no_heading = "\n";

std::optional<double> gev_in(std::string_view unit) {
  if (unit == "gev" || unit == "mev") {
    return unit == "gev" ? 1 : 1e-3;
  }
  return {};
}

}  // namespace

std::optional<double> cm_in(std::string_view unit) {
  for (auto const& [name, cm] : {std::pair("um", 1e-4), {"mm", 0.1}, {"cm", 1}, {"m", 100}}) {
    if (unit == name) {
      return cm;
    }
  }
  return {};
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::string_view trimmed(std::string_view text, std::string_view junk) {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

std::pair<std::string, std::optional<double>> name_and_unit(std::string_view cell,
                                                            bool is_momentum) {
  std::string name = lower_case(cell);
  if (std::size_t const at = name.find("ev/c"); is_momentum && at != std::string::npos) {
    name.erase(at + 2, 2);
  }
  if (std::size_t const at = name.find_last_of("[(_/ "); at != std::string::npos) {
    std::string_view const word = trimmed(std::string_view(name).substr(at + 1), "]) ");
    if (auto const unit = is_momentum ? gev_in(word) : cm_in(word)) {
      return {std::string(trimmed(std::string_view(name).substr(0, at), " \t/")), unit};
    }
  }
  return {name, std::nullopt};
}

std::vector<HeadingMatch> matches(CsvColumn const& column,
                                  std::span<std::string_view const> cells) {
  std::vector<HeadingMatch> found;
  auto const look_for = [&](std::span<std::string const> names) {
    for (std::size_t place = 0; place < cells.size(); ++place) {
      if (auto const [name, unit] = name_and_unit(cells[place], column.is_momentum);
          std::ranges::count(names, name) > 0) {
        found.push_back({place, unit});
      }
    }
  };
  look_for(column.headings);
  for (std::size_t i = 0; i < column.fallbacks.size() && found.empty(); ++i) {
    look_for(std::span(column.fallbacks).subspan(i, 1));
  }
  return found;
}

std::vector<CsvColumn> renamed(std::vector<CsvColumn> columns, std::size_t public_count,
                               ColumnNames const& names) {
  std::vector<std::string> known;
  for (CsvColumn& column : columns) {
    known.push_back(column.name);
    if (column.headings.empty()) {
      column.headings.push_back(column.name);
    }
  }
  known.resize(public_count);
  for (auto const& [name, given] : names) {
    std::size_t const key = std::ranges::find(known, name) - known.begin();
    if (key == known.size()) {
      throw ConfigError(unknown_name("column", name, known));
    }
    if (given == "_" && !columns[key].required) {
      columns[key] = {name, {no_heading}, false};
      continue;
    }
    bool const is_momentum = columns[key].is_momentum;
    std::string const heading = name_and_unit(given, is_momentum).first;
    for (CsvColumn& other : columns) {  // It no longer stands for what it usually does.
      std::ranges::replace(other.headings, heading, std::string(no_heading));
      std::erase(other.fallbacks, heading);
    }
    bool const is_place = !heading.empty() && heading.size() < 6 &&
                          heading.find_first_not_of("0123456789") == std::string::npos;
    columns[key] = {name, {heading}, true, is_place ? std::stoul(heading) : 0, {}, is_momentum};
  }
  if (std::ranges::any_of(columns, &CsvColumn::place)) {
    for (CsvColumn const& column : columns) {
      if (column.required && column.place == 0) {
        throw ConfigError("columns that are given by their place, from 1, must all be, and " +
                          column.name + " is not");
      }
    }
  }
  return columns;
}

}  // namespace sagitta
