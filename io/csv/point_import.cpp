#include "io/csv/point_import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/geometry/geometry.hpp"
#include "io/csv/event_rows.hpp"
#include "io/csv/particles.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

using Layout = Imported::Layout;

/// The columns, as `point_columns` lists them. A user may name those up to `particle`.
enum Key : std::size_t {
  x = event_column_count,
  y,
  z,
  layer,
  id,
  sigma_u,
  sigma_v,
  stereo,
  q_tot,
  volume,
  particle,
  barcode_sv,
  barcode_part,
  barcode_gen,
  barcode_subpart,
  trackml_volume,
  alice_detector,
  alice_module,
  acts_surface,
  acts_measurement,
  acts_second_measurement,
  acts_variance,
};
static_assert(trackml_volume == particle + particle_column_count);

std::vector<CsvColumn> point_columns() {
  std::vector<CsvColumn> all = event_columns();
  auto const add = [&](std::vector<CsvColumn> const& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  add({{"x", {"x", "fv.fx"}, true, 0, {"global_x", "tx"}},
       {"y", {"y", "fv.fy"}, true, 0, {"global_y", "ty"}},
       {"z", {"z", "fv.fz"}, true, 0, {"global_z", "tz"}},
       {"layer", {"layer", "layer_id", "row"}, false},
       {"id", {"id", "hit_id"}, false},
       {"sigma_u", {}, false},
       {"sigma_v", {}, false},
       {"stereo", {}, false},
       {"q_tot", {}, false},
       {"volume", {}, false}});
  add(particle_id_columns(false));
  add({{"volume_id", {}, false},
       {"fDetId", {"fdetid"}, false},
       {"fSubdetId", {"fsubdetid"}, false},
       {"geometry_id", {"geometry_id", "geometry_id_1"}, false},
       {"measurement_id", {"measurement_id", "measurement_id_1"}, false},
       {"measurement_id_2", {}, false},
       {"var_r", {}, false}});
  return all;
}

/// ALICE numbers the 63 rows of its 36 inner chambers first, and then the 96 of the outer ones.
std::uint16_t alice_row(std::int64_t module) {
  return static_cast<std::uint16_t>(module < 2268 ? module % 63 : 63 + (module - 2268) % 96);
}

/// The volume is in the highest 8 bits of a geometry_id of ACTS, and the layer in bits 36 to 47.
constexpr std::uint64_t acts_volume_and_layer = 0xFF00'FFF0'0000'0000U;

struct PointRow {
  ParticleId particle;
  std::int64_t id, second_id;
  std::uint64_t layer;
  float x, y, z, sigma_u, sigma_v, stereo, q_tot;
  std::uint32_t event;
  bool is_its;
};

class PointParser {
 public:
  PointParser(TextPieces text, Detector const* detector, ImportOptions const& options)
      : table_(std::move(text), renamed(point_columns(), particle + 1, options.columns)),
        events_(table_, options.columns),
        rows_(options.scratch_beside),
        geometry_(detector != nullptr ? compile(*detector) : Geometry()),
        has_detector_(detector != nullptr) {
    recognise_layout(detector, options.columns);
    settle_columns();
    settle_unit(options.unit);
  }

  void parse(ImportSink const& take) {
    while (table_.next()) {
      add_row();
    }
    // A table without rows is one empty event, unless it numbers its events.
    std::vector<std::uint32_t> order = events_.order();
    order.resize(order.empty() && !file_.has_event ? 1 : order.size());
    rows_.arrange(order);
    file_.file_events = order.size();
    std::vector<std::uint64_t> const& offsets = rows_.offsets();
    std::size_t first = 0;
    Imported part;  // Its columns keep their memory: new ones would fragment the heap.
    for (bool wanted = true; wanted; file_.is_first = false) {
      std::size_t end = first;
      while (end < order.size() && offsets[end] - offsets[first] < rows_at_a_time) {
        ++end;
      }
      fill(part, order, first, end);
      wanted = take(part) && end < order.size();
      first = end;
    }
  }

 private:
  void recognise_layout(Detector const* detector, ColumnNames const& named) {
    bool const is_renamed = named.contains("x");
    if (table_.has(alice_detector) && table_.has(alice_module)) {
      file_.layout = Layout::alice;
    } else if (table_.has(trackml_volume) && table_.has(layer) && table_.has(id) &&
               !named.contains("layer")) {
      file_.layout = Layout::trackml;
    } else if ((table_.has(acts_surface) && !is_renamed &&
                (table_.heading(x) == "tx" || table_.heading(x) == "global_x")) ||
               (table_.has(acts_measurement) && table_.has(acts_variance))) {
      file_.layout = Layout::acts;
    }
    if (file_.layout != Layout::acts && !is_renamed && table_.heading(x) == "tx") {
      table_.fail("no column is x; if tx, ty and tz are the hits, give --columns x=tx,y=ty,z=tz");
    }
    if (file_.layout != Layout::plain && (file_.layout == Layout::alice) != geometry_.has_chamber) {
      table_.fail(fmt::format(
          "this is the layout of {}, which does not suit {}",
          file_.layout == Layout::alice     ? "ALICE's TPC"
          : file_.layout == Layout::trackml ? "TrackML's silicon"
                                            : "silicon from ACTS",
          detector != nullptr ? "the detector " + detector->name : "a silicon detector"));
    }
  }

  /// Drops the columns that mean nothing in this layout, and notes what is left.
  void settle_columns() {
    auto const keep_if = [&](bool wanted, std::initializer_list<Key> keys) {
      for (Key const key : wanted ? std::initializer_list<Key>() : keys) {
        table_.drop(key);
      }
    };
    bool const is_acts = file_.layout == Layout::acts;
    keep_if(file_.layout == Layout::alice, {alice_detector, alice_module});
    keep_if(file_.layout != Layout::alice, {layer, particle});
    keep_if(is_acts, {acts_surface, acts_measurement, acts_second_measurement});
    keep_if(table_.has(layer) && !geometry_.has_chamber, {volume, trackml_volume});
    table_.drop(acts_variance);
    is_barcode_ = settle_particle_id(table_, particle);
    file_.has_event = table_.has(event_column);
    file_.has_run = table_.has(run_column);
    file_.has_subrun = table_.has(subrun_column);
    file_.has_ids = table_.has(id) || table_.has(acts_measurement);
    file_.has_particle_ids = table_.has(particle);
    file_.has_volumes = is_acts || table_.has(volume) || table_.has(trackml_volume);
    file_.columns = "x, y, z";
    for (std::size_t key = layer; key < acts_second_measurement; ++key) {
      bool const is_shown = table_.has(key) && (key <= particle || key >= trackml_volume);
      file_.columns += is_shown ? ", " + table_.name(key) : "";
    }
    // The layouts of ACTS are fixed, and their other columns are no surprise.
    for (auto const& column : is_acts ? std::vector<CsvReader::Unused>() : table_.unused()) {
      file_.ignored.push_back(column.name);
    }
  }

  void settle_unit(std::optional<double> unit) {
    for (Key const key : {x, y, z}) {
      if (unit && table_.unit(key) && unit != table_.unit(key)) {
        table_.fail("the heading's unit differs from another column's, or from --units");
      }
      unit = unit ? unit : table_.unit(key);
    }
    file_.is_unit_known = unit || file_.layout != Layout::plain;
    file_.unit = unit.value_or(is_whole_experiment() ? 0.1 : 1);
  }

  /// Files of these layouts are in mm, and may have hits of more than our detector.
  [[nodiscard]] bool is_whole_experiment() const {
    return file_.layout == Layout::trackml || file_.layout == Layout::acts;
  }

  float length(Key key) {
    return table_.has(key)
               ? static_cast<float>(table_.number(key) * table_.unit(key).value_or(file_.unit))
               : 0;
  }

  void add_row() {
    PointRow row{};
    row.event = events_.of_row();
    row.x = length(x);
    row.y = length(y);
    row.z = length(z);
    float const r = std::hypot(row.x, row.y);
    if (file_.layout == Layout::acts && std::isnan(r)) {
      table_.refuse(x, "must be a number; ACTS gives measurements a place only with clusters");
    }
    std::int64_t const part = file_.layout == Layout::alice ? table_.integer(alice_detector) : 1;
    // A place that is not finite is kept, and is counted as invalid later.
    bool const is_astray = is_whole_experiment() && has_detector_ && is_finite(r + row.z) &&
                           valid_layer(geometry_.silicon.sensors, no_layer, r, row.z) == no_layer;
    if (is_astray || (part != 0 && part != 1)) {
      ++file_.left_out;
      return;
    }
    row.is_its = part == 0;
    if (row.is_its) {
      row.layer = nearest_sensor(geometry_.matched[its_source].sensors, r, row.z);
    } else {
      row.layer = has_detector_ ? layer_at(r, row.z) : layer_key();
      read_details(row);
    }
    rows_.add(row);
  }

  std::uint64_t layer_at(float r, float at_z) {
    if (file_.layout == Layout::alice) {
      return alice_row(table_.integer(alice_module, 0, 36 * 159 - 1));
    }
    if (!file_.has_volumes) {
      return table_.has(layer) ? table_.small_integer(layer) : 0;
    }
    // A table with volumes may yet count its layers through the whole detector.
    std::vector<Sensor> const& sensors = geometry_.silicon.sensors;
    std::int64_t const stated = file_.layout == Layout::plain ? table_.integer(layer) : -1;
    bool const is_there =
        stated >= 0 && stated < std::ssize(sensors) && sensors[stated].distance_to(r, at_z) <= 0;
    return is_there ? stated : nearest_sensor(sensors, r, at_z);
  }

  std::uint64_t layer_key() {
    if (table_.has(acts_surface)) {
      return table_.identifier(acts_surface).value_or(0) & acts_volume_and_layer;
    }
    std::uint64_t key = table_.has(layer) ? table_.integer(layer) : 0;
    for (Key const column : {volume, trackml_volume}) {
      key += table_.has(column) ? std::hash<std::string_view>()(table_.cell(column)) : 0;
    }
    return key;
  }

  void read_details(PointRow& row) {
    if (file_.has_ids) {
      row.id = table_.integer(table_.has(acts_measurement) ? acts_measurement : id);
    }
    if (table_.has(acts_second_measurement)) {  // Where there is none, all its bits are set.
      row.second_id =
          static_cast<std::int64_t>(table_.identifier(acts_second_measurement).value_or(-1));
    }
    if (file_.has_particle_ids) {
      row.particle = read_particle_id(table_, particle, is_barcode_);
    }
    row.sigma_u = length(sigma_u);
    row.sigma_v = length(sigma_v);
    row.stereo = table_.has(stereo) ? static_cast<float>(table_.number(stereo)) : 0;
    row.q_tot = table_.has(q_tot) ? static_cast<float>(table_.number(q_tot)) : 0;
  }

  void fill(Imported& part, std::vector<std::uint32_t> const& order, std::size_t first,
            std::size_t end) const {
    part = file_;
    std::vector<PointRow> const rows = rows_.rows(first, end);
    auto const end_event = [&] {
      part.hits.offsets.push_back(part.hits.x.size());
      if (file_.layout == Layout::alice) {
        part.its.offsets.push_back(part.its.x.size());
      }
    };
    end_event();
    for (std::size_t row = 0, event = first; event < end; ++event) {
      for (; row < rows_.offsets()[event + 1] - rows_.offsets()[first]; ++row) {
        append(rows[row], part);
      }
      end_event();
      part.keys.push_back(events_.size() > 0 ? events_.key(order[event]) : EventKey());
      if (file_.has_event) {
        part.event_id.push_back(part.keys.back().event);
      }
    }
  }

  void append(PointRow const& row, Imported& part) const {
    auto const add_if = [](bool is_given, auto& column, auto value) {
      if (is_given) {
        column.push_back(value);
      }
    };
    PointTable& to = row.is_its ? part.its : part.hits;
    to.x.push_back(row.x);
    to.y.push_back(row.y);
    to.z.push_back(row.z);
    auto const number = static_cast<std::uint16_t>(row.layer);
    if (row.is_its) {
      add_if(!geometry_.matched[its_source].sensors.empty(), to.layer, number);
      return;
    }
    add_if(has_detector_ && (table_.has(layer) || file_.layout != Layout::plain), to.layer, number);
    add_if(!has_detector_ && (table_.has(layer) || table_.has(acts_surface)), part.layer_key,
           row.layer);
    add_if(file_.has_ids, part.hit_id, row.id);
    add_if(table_.has(acts_second_measurement), part.second_id, row.second_id);
    add_if(file_.has_particle_ids, part.particle_id, row.particle);
    add_if(table_.has(sigma_u), to.sigma_u, row.sigma_u);
    add_if(table_.has(sigma_v), to.sigma_v, row.sigma_v);
    add_if(table_.has(stereo), to.stereo, row.stereo);
    add_if(table_.has(q_tot), to.q_tot, row.q_tot);
  }

  CsvReader table_;
  EventNumbers events_;
  EventRows<PointRow> rows_;
  bool is_barcode_ = false;
  Geometry geometry_;
  bool has_detector_;
  Imported file_;  ///< What holds for all its parts.
};

}  // namespace

void read_points(TextPieces text, Detector const* detector, ImportOptions const& options,
                 ImportSink const& take) {
  PointParser(std::move(text), detector, options).parse(take);
}

Imported parse_points(std::string_view text, Detector const& detector,
                      ImportOptions const& options) {
  Imported all;
  read_points([&] { return std::string(std::exchange(text, {})); }, &detector, options,
              [&](Imported& part) {
                all = std::move(part);
                return false;
              });
  return all;
}

}  // namespace sagitta
