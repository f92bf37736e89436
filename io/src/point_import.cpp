#include "sagitta/io/detail/point_import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "csv.hpp"
#include "sagitta/core/detail/columns.hpp"
#include "sagitta/core/detail/layers.hpp"
#include "sagitta/core/detail/text.hpp"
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
  layer,
  id,
  sigma_u,
  sigma_v,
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
          {"layer", {"layer", "layer_id", "row"}, false},
          {"id", {"id", "hit_id"}, false},
          {"sigma_u", {}, false},
          {"sigma_v", {}, false},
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

/// ALICE numbers the 63 rows of its 36 inner chambers first, and then the 96 of the outer ones.
std::uint16_t alice_row(std::int64_t module) {
  return static_cast<std::uint16_t>(module < 2268 ? module % 63 : 63 + (module - 2268) % 96);
}

/// Groups the rows of a table by event, in the order of `ids`, and returns their old places.
std::vector<std::size_t> group(PointTable& table, Column<std::uint64_t> const& event_of,
                               Column<std::uint64_t> const& ids) {
  std::map<std::uint64_t, std::vector<std::size_t>> rows;
  for (std::size_t row = 0; row < event_of.size(); ++row) {
    rows[event_of[row]].push_back(row);
  }
  std::vector<std::size_t> order;
  table.offsets = {0};
  for (std::uint64_t const event_id : ids) {
    order.insert(order.end(), rows[event_id].begin(), rows[event_id].end());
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

  Imported run() && {
    while (table_.next()) {
      add_row();
    }
    settle_events();
    return std::move(out_);
  }

 private:
  float length(Key key) {
    return static_cast<float>(table_.number(key) * table_.unit(key).value_or(out_.unit));
  }

  void add_row() {
    std::uint64_t const event_id = table_.has(event) ? table_.integer(event, 0) : 0;
    if (runs_.empty() || runs_.back() != event_id) {
      runs_.push_back(event_id);
    }
    std::array const place{length(x), length(y), length(z)};
    float const r = std::hypot(place[0], place[1]);
    auto const add = [&](PointTable& to, Column<std::uint64_t>& events) {
      to.x.push_back(place[0]);
      to.y.push_back(place[1]);
      to.z.push_back(place[2]);
      events.push_back(event_id);
    };
    auto const nearest = [&](std::vector<Layer> const& layers) {
      return static_cast<std::uint16_t>(
          nearest_layer(layers.data(), static_cast<int>(layers.size()), r, place[2]));
    };
    std::int64_t const part = out_.layout == Layout::alice ? table_.integer(alice_detector) : 1;
    auto const& layers = detector_.silicon.layers;
    if (part == 0) {
      add(out_.its, its_events_);
      if (!detector_.its.layers.empty()) {
        out_.its.layer.push_back(nearest(detector_.its.layers));
      }
    } else if (part != 1 || (out_.layout == Layout::trackml &&
                             distance_to(layers[nearest(layers)], r, place[2]) >= max_stray)) {
      ++out_.left_out;
    } else {
      add(out_.hits, hit_events_);
      if (out_.layout == Layout::trackml) {
        out_.hits.layer.push_back(nearest(layers));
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
    if (table_.has(q_tot)) {
      hits.q_tot.push_back(static_cast<float>(table_.number(q_tot)));
    }
  }

  /// Events keep the file's order if each is in one piece, and are otherwise sorted by number.
  void settle_events() {
    Column<std::uint64_t> ids = table_.has(event) ? runs_ : Column<std::uint64_t>{0};
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    ids = ids.size() == runs_.size() ? runs_ : ids;
    auto const sort = [&](PointTable& table, Column<std::uint64_t> const& events) {
      auto order = group(table, events, ids);
      for_each_column([&](ColumnInfo, auto& column) { reorder(column, order); }, table);
      return order;
    };
    reorder(out_.hit_id, sort(out_.hits, hit_events_));
    if (out_.layout == Layout::alice) {
      sort(out_.its, its_events_);
    }
    if (table_.has(event)) {
      out_.event_id = ids;
    }
  }

  Detector const& detector_;
  std::vector<CsvColumn> columns_;
  CsvReader table_;
  Imported out_;
  Column<std::uint64_t> runs_;  ///< The event of each stretch of rows.
  Column<std::uint64_t> hit_events_;
  Column<std::uint64_t> its_events_;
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
  return Parser(text, detector, options).run();
}

}  // namespace sagitta
