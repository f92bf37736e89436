#include "io/csv/event_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <regex>

namespace sagitta {
namespace {

/// Whether a heading such as "EventNo", "i_evt" or "Run ID" names the event, the run or a part of
/// a run.
bool stands_for(EventColumn column, std::string heading) {
  static auto const form = [](char const* words) {
    return std::regex(
        fmt::format(
            "(i|n|f|m|mc|sim|gen|global)?({})(id|no|nr|nb|num|number|n|idx|index|count|counter)?",
            words),
        std::regex::icase);
  };
  static std::array const forms{form("event|evnt|evt|ev|trigger(?=.)|trig(?=.)"), form("run"),
                                form("subrun|spill|lumi|lumiblock|lumisection|luminosityblock")};
  std::erase_if(heading, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return std::regex_match(heading, forms.at(column));
}

}  // namespace

std::vector<CsvColumn> event_columns() {
  return {{"event", {"event", "event_id", "eventid", "event_number", "evt"}, false},
          {"run", {}, false},
          {"subrun", {}, false}};
}

EventNumbers::EventNumbers(CsvReader& table, ColumnNames const& named) : table_(table) {
  for (EventColumn const column : {event_column, run_column, subrun_column}) {
    if (!table.has(column) && !named.contains(table.name(column))) {
      find_by_form(column);
    }
  }
}

void EventNumbers::find_by_form(EventColumn column) {
  std::vector<CsvReader::Unused> found = table_.unused();
  // In a table from uproot, the event is the entry and its hits are the subentries.
  bool const by_entry = column == event_column &&
                        std::ranges::count(found, "subentry", &CsvReader::Unused::name) > 0 &&
                        std::ranges::none_of(found, [](auto const& one) {
                          return stands_for(event_column, one.name);
                        });
  std::erase_if(found, [&](auto const& one) {
    return by_entry ? one.name != "entry" : !stands_for(column, one.name);
  });
  if (found.size() > 1 && column == event_column) {
    table_.fail(fmt::format("{} and {} could both be the event; choose with --columns event=NAME",
                            found[0].name, found[1].name));
  }
  if (!found.empty()) {
    table_.assign(column, found.front().place);
  }
}

EventKey::Label EventNumbers::label(EventColumn column) {
  auto const number = table_.has(column) ? table_.whole_number(column) : 0;
  return number ? EventKey::Label(*number) : std::string(table_.cell(column));
}

std::uint32_t EventNumbers::of_row() {
  Run const run{label(run_column), label(subrun_column)};
  std::int64_t const event = table_.has(event_column) ? table_.integer(event_column) : 0;
  if (keys_.empty() || event != keys_[last_].second || run != *keys_[last_].first) {
    auto& [kept_run, events] = *numbers_.try_emplace(run).first;
    auto const [known, is_new] = events.emplace(event, keys_.size());
    if (is_new) {
      keys_.emplace_back(&kept_run, event);
    }
    is_in_pieces_ = is_in_pieces_ || !is_new;
    last_ = known->second;
  }
  return last_;
}

EventKey EventNumbers::key(std::uint32_t number) const {
  auto const& [run, event] = keys_[number];
  return {run->first, run->second, event};
}

std::optional<std::uint32_t> EventNumbers::find(EventKey const& key) const {
  auto const run = numbers_.find({key.run, key.subrun});
  if (run == numbers_.end() || !run->second.contains(key.event)) {
    return {};
  }
  return run->second.at(key.event);
}

std::vector<std::uint32_t> EventNumbers::order() const {
  std::vector<std::uint32_t> all;
  for (auto const& [run, events] : numbers_) {
    for (auto const& [event, number] : events) {
      all.push_back(is_in_pieces_ ? number : static_cast<std::uint32_t>(all.size()));
    }
  }
  return all;
}

}  // namespace sagitta
