#include "io/csv/particles.hpp"

#include <fmt/format.h>

#include <cmath>

#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

using IdKind = ParticleId::Kind;

/// A particle that starts within this many cm of the beam line is a primary.
constexpr double primary_radius = 0.1;

/// The columns of a table of particles, as `columns_of_particles` lists them.
namespace listed {
enum Column : std::size_t {
  px = event_column_count,
  py,
  pz,
  pt,
  eta,
  phi,
  vx,
  vy,
  vz,
  charge,
  pdg,
  primary,
  particle_id,
};
}  // namespace listed

std::vector<CsvColumn> columns_of_particles(ImportOptions const& options) {
  std::vector<CsvColumn> all = event_columns();
  for (char const* const name : {"px", "py", "pz", "pt"}) {
    all.push_back({name, {}, false, 0, {}, true});
  }
  all.insert(all.end(), {{"eta", {}, false},
                         {"phi", {}, false},
                         {"vx", {"vx", "vertex_x"}, false},
                         {"vy", {"vy", "vertex_y"}, false},
                         {"vz", {"vz", "vertex_z"}, false},
                         {"charge", {"charge", "q"}},
                         {"pdg", {"pdg", "pdg_id", "pdgid", "pdg_code", "particle_type"}, false},
                         {"primary", {"primary", "is_primary"}, false}});
  std::ranges::copy(particle_id_columns(true), std::back_inserter(all));
  all[listed::particle_id].fallbacks.emplace_back("id");
  // What the hits call a column, the particles may too.
  for (CsvColumn& column : all) {
    if (auto const named = options.columns.find(column.name); named != options.columns.end()) {
      column.fallbacks.insert(column.fallbacks.begin(), lower_case(named->second));
    }
  }
  return renamed(all, listed::particle_id + 1, options.particle_columns);
}

ParticleId id_of(std::int64_t number) {
  return {number < 0 ? IdKind::negative : IdKind::number, 0, static_cast<std::uint64_t>(number)};
}

/// Whether an id is said to be that of noise, whatever particles there are.
bool is_stated_noise(ParticleId const& id, ImportOptions const& options) {
  return id.kind == IdKind::blank || (options.noise_id && id == id_of(*options.noise_id));
}

/// The same for an id that no table lists. Counts it if it is.
bool count_as_noise(ParticleId const& id, ImportOptions const& options, LabelCounts& counts) {
  if (options.noise_id || id.kind == IdKind::blank) {
    return is_stated_noise(id, options);
  }
  counts.zero += id == id_of(0) ? 1 : 0;
  counts.negative += id.kind == IdKind::negative ? 1 : 0;
  return id == id_of(0) || id.kind == IdKind::negative;
}

std::span<ParticleId const> ids_in(Imported const& events, std::size_t event) {
  Column<std::uint64_t> const& offsets = events.hits.offsets;
  return std::span(events.particle_id).subspan(offsets[event], offsets[event + 1] - offsets[event]);
}

}  // namespace

std::vector<CsvColumn> particle_id_columns(bool required) {
  return {{"particle_id",
           {"particle_id"},
           required,
           0,
           {"particleid", "particle id", "particle_id_pv"}},
          {"particle_id_sv", {}, false},
          {"particle_id_part", {}, false},
          {"particle_id_gen", {}, false},
          {"particle_id_subpart", {}, false}};
}

bool settle_particle_id(CsvReader& table, std::size_t first) {
  bool const is_barcode = table.heading(first) == "particle_id_pv";
  for (std::size_t part = first + 1; part < first + particle_column_count; ++part) {
    if (!is_barcode) {
      table.drop(part);
    } else if (!table.has(part)) {
      table.fail(fmt::format("particle_id_pv needs the column {} too", table.name(part)));
    }
  }
  return is_barcode;
}

ParticleId read_particle_id(CsvReader& table, std::size_t first, bool is_barcode) {
  if (is_barcode) {
    auto const part = [&](std::size_t which, std::int64_t most) {
      return static_cast<std::uint64_t>(table.integer(first + which, 0, most));
    };
    ParticleId const id{
        IdKind::barcode,
        part(0, UINT16_MAX) << 48U | part(1, UINT16_MAX) << 32U | part(2, UINT32_MAX),
        part(3, UINT32_MAX) << 32U | part(4, UINT32_MAX)};
    return id.high == 0 && id.low == 0 ? id_of(0) : id;
  }
  std::string_view const cell = table.cell(first);
  if (auto const bits = table.identifier(first)) {
    return std::isdigit(static_cast<unsigned char>(cell.front())) != 0
               ? ParticleId{IdKind::number, 0, *bits}
               : id_of(static_cast<std::int64_t>(*bits));
  }
  constexpr std::array blanks{"",    "-",    "nan",  "-nan", "na",   "<na>",
                              "n/a", "#n/a", "null", "none", "noise"};
  if (std::ranges::count(blanks, lower_case(cell)) > 0) {
    return {};
  }
  if (cell.starts_with('#')) {
    table.refuse(first, "must be a whole number or a name");
  }
  return {IdKind::name, 0, std::hash<std::string_view>()(cell)};
}

void number_particles(Imported& events, ImportOptions const& options, LabelCounts& counts) {
  Truth& truth = events.truth;
  for (std::size_t event = 0; event < events.keys.size(); ++event) {
    std::map<ParticleId, std::int32_t> numbers;
    for (ParticleId const& id : ids_in(events, event)) {
      if (!count_as_noise(id, options, counts)) {
        numbers.emplace(id, 0);
        ++counts.of_particles;
      }
    }
    for (std::int32_t last = 0; auto& [id, number] : numbers) {
      number = ++last;
    }
    for (ParticleId const& id : ids_in(events, event)) {
      auto const found = numbers.find(id);
      truth.hit_particle.push_back(found != numbers.end() ? found->second : 0);
    }
  }
}

ParticleTable::ParticleTable(std::filesystem::path const& path, Imported const& hits,
                             ImportOptions const& options)
    : options_(options),
      table_(open_text_file(path), columns_of_particles(options)),
      events_(table_, options.particle_columns),
      rows_(options.scratch_beside) {
  bool const is_barcode = settle_particle_id(table_, listed::particle_id);
  settle_columns(hits);
  while (table_.next()) {
    rows_.add(read_row(is_barcode, hits.unit));
  }
  std::vector<std::uint32_t> order(events_.size());
  std::iota(order.begin(), order.end(), 0);
  rows_.arrange(order);
  is_taken_.resize(order.size());
}

void ParticleTable::settle_columns(Imported const& hits) {
  auto const has_three = [&](std::size_t first) {
    return table_.has(first) && table_.has(first + 1) && table_.has(first + 2);
  };
  if (!has_three(listed::px) && !has_three(listed::pt)) {
    table_.fail("the particles need px, py and pz, or pt, eta and phi (see --particle-columns)");
  }
  std::size_t const unneeded = has_three(listed::px) ? listed::pt : listed::px;
  for (std::size_t column = unneeded; column < unneeded + 3; ++column) {
    table_.drop(column);
  }
  if (table_.has(listed::vx) != table_.has(listed::vy)) {
    table_.fail("the particles need both vx and vy, or neither");
  }
  for (auto const& [column, is_in_hits] :
       {std::pair(run_column, hits.has_run), {subrun_column, hits.has_subrun}}) {
    if (!is_in_hits) {
      table_.drop(column);
    }
  }
}

ParticleTable::Row ParticleTable::read_row(bool is_barcode, double unit) {
  // Three columns that belong together share the unit that one of them states.
  auto const value = [&](std::size_t first, std::size_t axis, double usual) {
    for (std::size_t column = first; column < first + 3; ++column) {
      usual = table_.unit(column).value_or(usual);
    }
    std::size_t const column = first + axis;
    double const number = table_.has(column) ? table_.number(column) : 0;
    if (!std::isfinite(number)) {
      table_.refuse(column, "must be finite");
    }
    bool const is_angle = first == listed::pt && axis > 0;
    return is_angle ? number : number * table_.unit(column).value_or(usual);
  };
  Row row{};
  row.line = table_.line();
  row.event = events_.of_row();
  row.id = read_particle_id(table_, listed::particle_id, is_barcode);
  if (row.id.kind == IdKind::blank) {
    table_.refuse(listed::particle_id, "each particle needs one");
  }
  std::array<double, 3> momentum{value(listed::px, 0, 1), value(listed::px, 1, 1),
                                 value(listed::px, 2, 1)};
  if (table_.has(listed::pt)) {
    double const pt = value(listed::pt, 0, 1);
    double const phi = value(listed::pt, 2, 1);
    if (std::abs(phi) > 6.3) {
      table_.refuse(listed::phi, "must be in radians");
    }
    momentum = {pt * std::cos(phi), pt * std::sin(phi), pt * std::sinh(value(listed::pt, 1, 1))};
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    row.momentum[axis] = static_cast<float>(momentum[axis]);
    row.place[axis] = static_cast<float>(value(listed::vx, axis, unit));
  }
  row.charge = static_cast<std::int8_t>(table_.integer(listed::charge, INT8_MIN, INT8_MAX));
  row.pdg = static_cast<std::int32_t>(
      table_.has(listed::pdg) ? table_.integer(listed::pdg, INT32_MIN, INT32_MAX) : 0);
  if (table_.has(listed::primary)) {
    std::string const word = lower_case(table_.cell(listed::primary));
    row.is_primary =
        word == "true" || (word != "false" && table_.integer(listed::primary, 0, 1) == 1);
  } else {
    Conditions const& beam = options_.conditions;
    float const along = row.place[2] - beam.beam_z;
    row.is_primary =
        !table_.has(listed::vx) ||
        std::hypot(row.place[0] - beam.beam_x - beam.beam_slope_x * along,
                   row.place[1] - beam.beam_y - beam.beam_slope_y * along) < primary_radius;
  }
  return row;
}

std::vector<ParticleTable::Row> ParticleTable::rows_of(Imported const& events, std::size_t event) {
  EventKey key = events.keys[event];
  key.run = table_.has(run_column) ? key.run : 0;
  key.subrun = table_.has(subrun_column) ? key.subrun : 0;
  if (!table_.has(event_column)) {
    key.event = 0;
  } else if (!events.event_id.empty()) {
    key.event = events.event_id[event];
  } else if (events_.size() > 1) {
    throw ConfigError("has several events, but the hits have no column event");
  } else if (events_.size() == 1) {
    key.event = events_.key(0).event;
  }
  auto const number = events_.find(key);
  if (!number) {
    return {};
  }
  if (is_taken_[*number]) {
    throw ConfigError(
        "two events of hits would have the same particles; it needs the columns that tell them "
        "apart, such as event and run, or give a table for each file of hits");
  }
  is_taken_[*number] = true;
  return rows_.rows(*number, *number + 1);
}

std::map<ParticleId, std::int32_t> ParticleTable::append_event(std::vector<Row> const& rows,
                                                               Truth& truth) const {
  std::map<ParticleId, std::int32_t> numbers;
  for (Row const& row : rows) {
    if (!numbers.emplace(row.id, numbers.size() + 1).second) {
      throw ConfigError(fmt::format("line {}: its particle_id is that of an earlier line{}",
                                    row.line,
                                    table_.has(event_column) ? " of the same event" : ""));
    }
    std::array const momentum{&truth.px, &truth.py, &truth.pz};
    std::array const place{&truth.vx, &truth.vy, &truth.vz};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      momentum[axis]->push_back(row.momentum[axis]);
      place[axis]->push_back(row.place[axis]);
    }
    truth.t0.push_back(0);
    truth.charge.push_back(row.charge);
    truth.pdg.push_back(row.pdg);
    truth.primary.push_back(row.is_primary ? 1 : 0);
  }
  truth.offsets.push_back(truth.px.size());
  return numbers;
}

void ParticleTable::add_truth(Imported& events, LabelCounts& counts) {
  Truth& truth = events.truth;
  events.has_particles = true;
  for (std::size_t event = 0; event < events.keys.size(); ++event) {
    auto const numbers = append_event(rows_of(events, event), truth);
    for (ParticleId const& id : ids_in(events, event)) {
      auto const found = is_stated_noise(id, options_) ? numbers.end() : numbers.find(id);
      truth.hit_particle.push_back(found != numbers.end() ? found->second : 0);
      if (found != numbers.end()) {
        ++counts.of_particles;
      } else if (!count_as_noise(id, options_, counts)) {
        ++counts.unlisted;
      }
    }
  }
  for (auto const& column : events.layout == Imported::Layout::acts
                                ? std::vector<CsvReader::Unused>()
                                : table_.unused()) {
    events.ignored_truth.push_back(column.name);
  }
}

}  // namespace sagitta
