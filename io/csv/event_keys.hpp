#pragma once

#include <map>
#include <variant>

#include "io/csv/csv.hpp"

// The columns that tell the events of a text table apart.
namespace sagitta {

/// They are the first of the table's.
enum EventColumn : std::size_t { event_column, run_column, subrun_column, event_column_count };

std::vector<CsvColumn> event_columns();

/// What tells an event from the others of its file. A column that the file lacks counts as 0.
struct EventKey {
  /// A run may have a name in place of a number.
  using Label = std::variant<std::int64_t, std::string>;

  Label run;
  Label subrun;
  std::int64_t event = 0;
};

/// Numbers the events of a table from 0, in the order in which they first appear.
class EventNumbers {
 public:
  /// Also finds the columns under other headings, such as "EventNo", unless the user has `named`
  /// them.
  EventNumbers(CsvReader& table, ColumnNames const& named);

  /// That of the table's present row.
  std::uint32_t of_row();
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] EventKey key(std::uint32_t number) const;
  [[nodiscard]] std::optional<std::uint32_t> find(EventKey const& key) const;
  /// That of the file if each event is in one piece, and otherwise by run and number.
  [[nodiscard]] std::vector<std::uint32_t> order() const;

 private:
  using Run = std::pair<EventKey::Label, EventKey::Label>;

  void find_by_form(EventColumn column);
  EventKey::Label label(EventColumn column);

  CsvReader& table_;
  std::map<Run, std::map<std::int64_t, std::uint32_t>> numbers_;
  std::vector<std::pair<Run const*, std::int64_t>> keys_;
  std::uint32_t last_ = 0;
  bool is_in_pieces_ = false;  ///< Whether an event came back after another.
};

}  // namespace sagitta
