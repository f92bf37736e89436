#include "io/csv/point_import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>
#include <variant>

#include "core/geometry/geometry.hpp"
#include "core/support/text.hpp"
#include "core/tables/columns.hpp"
#include "io/csv/csv.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

using Layout = Imported::Layout;

/// The columns, as `known_columns` lists them. Those from `volume` on mark a layout.
enum Key : std::size_t {
  x,
  y,
  z,
  event,
  run,
  subrun,
  layer,
  id,
  sigma_u,
  sigma_v,
  stereo,
  q_tot,
  volume,
  alice_detector,
  alice_module,
};

std::vector<CsvColumn> known_columns() {
  return {{"x", {"x", "fv.fx"}},
          {"y", {"y", "fv.fy"}},
          {"z", {"z", "fv.fz"}},
          {"event", {"event", "event_id", "eventid", "event_number", "evt"}, false},
          {"run", {}, false},
          {"subrun", {}, false},
          {"layer", {"layer", "layer_id", "row"}, false},
          {"id", {"id", "hit_id"}, false},
          {"sigma_u", {}, false},
          {"sigma_v", {}, false},
          {"stereo", {}, false},
          {"q_tot", {}, false},
          {"volume_id", {}, false},
          {"fDetId", {"fdetid"}, false},
          {"fSubdetId", {"fsubdetid"}, false}};
}

std::vector<CsvColumn> columns_for(ImportOptions const& options) {
  std::vector<CsvColumn> columns = known_columns();
  std::vector<std::string> names(volume);
  for (std::size_t key = 0; key < volume; ++key) {
    names[key] = columns[key].name;
  }
  for (auto [name, heading] : options.columns) {
    std::size_t const key = std::ranges::find(names, name) - names.begin();
    if (key == names.size()) {
      throw ConfigError(unknown_name("column", name, names));
    }
    if (heading == "_" && !columns[key].required) {
      columns[key].headings = {"\n"};
      continue;
    }
    std::ranges::transform(heading, heading.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    for (CsvColumn& other : columns) {  // It no longer stands for what it usually does.
      std::ranges::replace(other.headings, heading, std::string("\n"));
    }
    bool const is_place = !heading.empty() && heading.size() < 6 &&
                          heading.find_first_not_of("0123456789") == std::string::npos;
    columns[key] = {name, {heading}, true, is_place ? std::stoul(heading) : 0};
  }
  if (std::ranges::any_of(columns, &CsvColumn::place) &&
      std::ranges::any_of(columns, [](auto const& c) { return c.required && c.place == 0; })) {
    throw ConfigError(
        "columns that are given by their place, from 1, must all be, with x, y and z");
  }
  return columns;
}

/// Whether a heading such as "EventNo", "i_evt" or "Run ID" names the event, the run or a part of
/// a run.
bool stands_for(Key key, std::string heading) {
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
  return std::regex_match(heading, forms.at(key - event));
}

/// What tells an event from the others of its file. A run may have a name in place of a number.
struct EventKey {
  using Label = std::variant<std::int64_t, std::string_view>;

  Label run;
  Label subrun;
  std::int64_t event = 0;

  auto operator<=>(EventKey const&) const = default;
};

/// ALICE numbers the 63 rows of its 36 inner chambers first, and then the 96 of the outer ones.
std::uint16_t alice_row(std::int64_t module) {
  return static_cast<std::uint16_t>(module < 2268 ? module % 63 : 63 + (module - 2268) % 96);
}

/// Groups the rows of a table by event, in the order of `events`, and returns their old places.
std::vector<std::size_t> group(PointTable& table, std::vector<std::size_t> const& event_of,
                               std::vector<std::size_t> const& events) {
  std::vector<std::vector<std::size_t>> rows(events.size());
  for (std::size_t row = 0; row < event_of.size(); ++row) {
    rows[event_of[row]].push_back(row);
  }
  std::vector<std::size_t> order;
  table.offsets = {0};
  for (std::size_t const one : events) {
    order.insert(order.end(), rows[one].begin(), rows[one].end());
    table.offsets.push_back(order.size());
  }
  return order;
}

template <class Values>
void reorder(Values& column, std::vector<std::size_t> const& order) {
  if (!column.empty()) {
    std::ranges::transform(order, column.begin(), [old = column](auto row) { return old[row]; });
  }
}

class Parser {
 public:
  Parser(std::string_view text, Detector const& detector, ImportOptions const& options)
      : detector_(detector), columns_(columns_for(options)), table_(text, columns_) {
    if (table_.has(alice_detector) && table_.has(alice_module)) {
      out_.layout = Layout::alice;
    } else if (table_.has(volume) && table_.has(layer) && table_.has(id) &&
               !options.columns.contains("layer")) {
      out_.layout = Layout::trackml;
    }
    if (out_.layout != Layout::plain &&
        (out_.layout == Layout::alice) != (detector.kind == DetectorKind::tpc)) {
      table_.fail(fmt::format("this is the layout of {}, which does not suit the detector {}",
                              out_.layout == Layout::alice ? "ALICE's TPC" : "TrackML's silicon",
                              detector.name));
    }
    settle_columns(options);
    std::optional<double> unit = options.unit;
    for (Key const key : {x, y, z}) {
      if (unit && table_.unit(key) && unit != table_.unit(key)) {
        table_.fail("the heading's unit differs from another column's, or from --units");
      }
      unit = unit ? unit : table_.unit(key);
    }
    out_.unit = unit.value_or(out_.layout == Layout::trackml ? 0.1 : 1);
    for (std::size_t key = layer; key < columns_.size(); ++key) {
      out_.columns += table_.has(key) ? ", " + columns_[key].name : "";
    }
    out_.columns.insert(0, "x, y, z");
  }

  Imported parse() && {
    while (table_.next()) {
      add_row();
    }
    settle_events();
    return std::move(out_);
  }

 private:
  /// Finds the events under other names, and notes what is left over.
  void settle_columns(ImportOptions const& options) {
    for (Key const key : {event, run, subrun}) {
      if (!table_.has(key) && !options.columns.contains(columns_[key].name)) {
        find_by_form(key);
      }
    }
    if (out_.layout != Layout::trackml) {
      table_.drop(volume);
    }
    if (out_.layout == Layout::alice) {
      table_.drop(layer);
    } else {
      table_.drop(alice_detector);
      table_.drop(alice_module);
    }
    for (CsvReader::Unused const& column : table_.unused()) {
      out_.ignored.push_back(column.name);
    }
  }

  void find_by_form(Key key) {
    std::vector<CsvReader::Unused> found = table_.unused();
    // In a table from uproot, the event is the entry and its hits are the subentries.
    bool const by_entry =
        key == event && std::ranges::count(found, "subentry", &CsvReader::Unused::name) > 0 &&
        std::ranges::none_of(found,
                             [](auto const& column) { return stands_for(event, column.name); });
    std::erase_if(found, [&](auto const& column) {
      return by_entry ? column.name != "entry" : !stands_for(key, column.name);
    });
    if (found.size() > 1 && key == event) {
      table_.fail(fmt::format("{} and {} could both be the event; choose with --columns event=NAME",
                              found[0].name, found[1].name));
    }
    if (!found.empty()) {
      table_.assign(key, found.front().place);
    }
  }

  EventKey::Label label(Key key) {
    auto const number = table_.has(key) ? table_.whole_number(key) : 0;
    return number ? EventKey::Label(*number) : table_.cell(key);
  }

  /// The place of the row's event among those seen so far.
  std::size_t event_of_row() {
    EventKey const key{label(run), label(subrun), table_.has(event) ? table_.integer(event) : 0};
    if (keys_.empty() || key != keys_[last_]) {
      auto const [known, is_new] = places_.emplace(key, keys_.size());
      if (is_new) {
        keys_.push_back(key);
      }
      is_in_pieces_ = is_in_pieces_ || !is_new;
      last_ = known->second;
    }
    return last_;
  }

  float length(Key key) {
    return static_cast<float>(table_.number(key) * table_.unit(key).value_or(out_.unit));
  }

  /// A place that is not finite is kept, and is counted as invalid later.
  [[nodiscard]] bool is_astray(float r, float z) const {
    return is_finite(r + z) && valid_layer(geometry_.silicon.sensors, no_layer, r, z) == no_layer;
  }

  void add_row() {
    std::size_t const own = event_of_row();
    std::array const place{length(x), length(y), length(z)};
    float const r = std::hypot(place[0], place[1]);
    auto const add = [&](PointTable& to, std::vector<std::size_t>& events) {
      to.x.push_back(place[0]);
      to.y.push_back(place[1]);
      to.z.push_back(place[2]);
      events.push_back(own);
    };
    auto const nearest = [&](HitSource const& source) {
      return static_cast<std::uint16_t>(nearest_sensor(source.sensors, r, place[2]));
    };
    std::int64_t const part = out_.layout == Layout::alice ? table_.integer(alice_detector) : 1;
    if (part == 0) {
      add(out_.its, its_events_);
      if (HitSource const& inner = geometry_.matched[its_source]; !inner.sensors.empty()) {
        out_.its.layer.push_back(nearest(inner));
      }
    } else if (part != 1 || (out_.layout == Layout::trackml && is_astray(r, place[2]))) {
      ++out_.left_out;
    } else {
      add(out_.hits, hit_events_);
      if (out_.layout == Layout::trackml) {
        out_.hits.layer.push_back(nearest(geometry_.silicon));
      }
      add_details();
    }
  }

  void add_details() {
    PointTable& hits = out_.hits;
    if (out_.layout == Layout::alice) {
      hits.layer.push_back(alice_row(table_.integer(alice_module, 0, 36 * 159 - 1)));
    } else if (out_.layout == Layout::plain && table_.has(layer)) {
      hits.layer.push_back(table_.small_integer(layer));
    }
    if (table_.has(id)) {
      out_.hit_id.push_back(table_.integer(id));
    }
    for (auto const& [key, column] :
         {std::pair(sigma_u, &hits.sigma_u), {sigma_v, &hits.sigma_v}}) {
      if (table_.has(key)) {
        column->push_back(length(key));
      }
    }
    for (auto const& [key, column] : {std::pair(stereo, &hits.stereo), {q_tot, &hits.q_tot}}) {
      if (table_.has(key)) {
        column->push_back(static_cast<float>(table_.number(key)));
      }
    }
  }

  /// Events keep the file's order if each is in one piece, and are otherwise sorted by run and
  /// number.
  void settle_events() {
    if (keys_.empty() && !table_.has(event)) {
      keys_.emplace_back();
    }
    std::vector<std::size_t> events(keys_.size());
    std::iota(events.begin(), events.end(), 0);
    if (is_in_pieces_) {
      std::ranges::sort(events, {}, [this](std::size_t one) { return keys_[one]; });
    }
    auto const sort = [&](PointTable& table, std::vector<std::size_t> const& event_of) {
      auto order = group(table, event_of, events);
      for_each_column([&](ColumnInfo, auto& column) { reorder(column, order); }, table);
      return order;
    };
    reorder(out_.hit_id, sort(out_.hits, hit_events_));
    if (out_.layout == Layout::alice) {
      sort(out_.its, its_events_);
    }
    for (std::size_t const one : table_.has(event) ? events : std::vector<std::size_t>()) {
      out_.event_id.push_back(keys_[one].event);
    }
    out_.run = numbers_of(run, &EventKey::run, events);
    out_.subrun = numbers_of(subrun, &EventKey::subrun, events);
  }

  /// Empty unless each event has a number there.
  [[nodiscard]] Column<std::int64_t> numbers_of(Key key, EventKey::Label EventKey::*part,
                                                std::vector<std::size_t> const& events) const {
    Column<std::int64_t> numbers;
    for (std::size_t const one : events) {
      auto const* const number = std::get_if<std::int64_t>(&(keys_[one].*part));
      if (!table_.has(key) || number == nullptr) {
        return {};
      }
      numbers.push_back(*number);
    }
    return numbers;
  }

  Detector const& detector_;
  Geometry geometry_ = compile(detector_);
  std::vector<CsvColumn> columns_;
  CsvReader table_;
  Imported out_;
  std::vector<EventKey> keys_;              ///< In the order in which they first appear.
  std::map<EventKey, std::size_t> places_;  ///< In `keys_`.
  std::size_t last_ = 0;
  bool is_in_pieces_ = false;  ///< Whether an event came back after another.
  std::vector<std::size_t> hit_events_;
  std::vector<std::size_t> its_events_;
};

}  // namespace

std::optional<double> cm_in(std::string_view unit) {
  for (auto const& [name, cm] : {std::pair("um", 1e-4), {"mm", 0.1}, {"cm", 1}, {"m", 100}}) {
    if (unit == name) {
      return cm;
    }
  }
  return {};
}

Imported parse_points(std::string_view text, Detector const& detector,
                      ImportOptions const& options) {
  return Parser(text, detector, options).parse();
}

}  // namespace sagitta
