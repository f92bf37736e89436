#include "io/events/event_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/events/table_io.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

/// A page is about as much to read and to hold as this many hits.
constexpr std::uint64_t hits_per_page = 512;

Column<std::uint64_t> offsets_of(hdf5::Reader const& file, std::string const& table) {
  if (table == point_table) {
    return checked_offsets<SpacePoints>(file, table);
  }
  if (table == digit_table) {
    return checked_offsets<TpcDigits>(file, table);
  }
  return table == page_table ? checked_offsets<TpcPages>(file, table)
                             : checked_offsets<TpcClusters>(file, table);
}

void swap_columns(PointTable& points, HitTable& hits) {
  points.x.swap(hits.x);
  points.y.swap(hits.y);
  points.z.swap(hits.z);
  points.layer.swap(hits.row);
  points.sigma_u.swap(hits.sigma_u);
  points.sigma_v.swap(hits.sigma_v);
  points.stereo.swap(hits.stereo);
  points.q_tot.swap(hits.q_tot);
}

/// Makes a particle of each id in an event, and numbers them from 1 in the order of their ids.
void read_ids_alone(EventFile const& input, Events events, Truth& truth) {
  std::string const name = input.table() + "/particle";
  Column<std::int64_t> with_sign;
  Column<std::uint64_t> ids;
  Column<std::uint64_t> offsets;
  hdf5::Rows const rows = slice_offsets(input.offsets(), events, offsets);
  input.file().read(name, rows, with_sign);
  if (!with_sign.empty() && std::ranges::min(with_sign) < 0) {
    input.fail(fmt::format("{} has {}, but particles count from 1, and noise is 0", name,
                           std::ranges::min(with_sign)));
  }
  input.file().read(name, rows, ids);
  for (std::uint64_t event = 0; event < events.size(); ++event) {
    auto const own = std::span(ids).subspan(offsets[event], offsets[event + 1] - offsets[event]);
    std::vector<std::uint64_t> known(own.begin(), own.end());
    known.push_back(0);
    std::ranges::sort(known);
    known.erase(std::unique(known.begin(), known.end()), known.end());
    for (std::uint64_t const id : own) {
      truth.hit_particle.push_back(
          static_cast<std::int32_t>(std::ranges::lower_bound(known, id) - known.begin()));
    }
    truth.offsets.push_back(truth.offsets.back() + known.size() - 1);
  }
  for_each_particle_column(
      [&](auto /*name*/, auto& column) { column.assign(truth.offsets.back(), 0); }, truth);
}

}  // namespace

void check_format(hdf5::Reader const& file) {
  if (double const version = file.number("format_version").value_or(format_version);
      version != format_version) {
    file.fail(fmt::format("format_version is {}, but this program reads version {}", version,
                          format_version));
  }
}

Detector read_detector(hdf5::Reader const& file) {
  auto const name = file.text("detector");
  try {
    if (auto const toml = file.text("detector_toml")) {
      Detector detector = parse_detector(*toml, "the attribute detector_toml");
      detector.name = name.value_or("unnamed");
      return detector;
    }
    if (!name) {
      file.fail("the attribute detector is missing; name one with --detector");
    }
    auto const presets = detector_presets();
    if (std::ranges::find(presets, *name) == presets.end()) {
      file.fail(
          fmt::format("the attribute detector names the unknown detector '{}'; the presets "
                      "are {}, and --detector takes a file",
                      *name, fmt::join(presets, ", ")));
    }
    return load_detector(*name);
  } catch (ConfigError const& error) {
    file.fail(error.what());
  }
}

hdf5::Rows slice_offsets(Column<std::uint64_t> const& offsets, Events events,
                         Column<std::uint64_t>& into) {
  into.resize(events.size() + 1);
  for (std::uint64_t i = 0; i <= events.size(); ++i) {
    into[i] = offsets.at(events.begin + i) - offsets[events.begin];
  }
  return {offsets[events.begin], offsets[events.end]};
}

EventFile::EventFile(std::filesystem::path const& path, std::string table) try : file_(path) {
  path_ = path.string();
  check_format(file_);
  std::vector<std::string> known{cluster_table, point_table, packed_table, digit_table, page_table};
  if (!table.empty()) {
    known = {std::move(table)};
  }
  auto const found =
      std::ranges::find_if(known, [this](auto const& name) { return file_.has(name); });
  if (found == known.end()) {
    file_.fail(fmt::format("has {} {}; it holds: {}", known.size() > 1 ? "neither" : "no",
                           fmt::join(known, " nor "), fmt::join(file_.members("/"), ", ")));
  }
  table_ = *found;
  offsets_ = table_ == packed_table ? packed_.emplace(file_).offsets : offsets_of(file_, table_);
  if (packed_) {
    unit_events_ = packed_->unit_events;
  }
  for (std::uint64_t event = 0; event < events(); ++event) {
    if (std::uint64_t const rows = offsets_[event + 1] - offsets_[event]; rows > max_event_rows) {
      file_.fail(fmt::format("{}: event {} has {} rows, but the limit is {}", table_, event, rows,
                             max_event_rows));
    }
  }
} catch (InputError const&) {
  explain_damage(path);
}

Conditions EventFile::conditions(std::optional<float> bz) const {
  Conditions conditions;
  auto const read_into = [this](char const* name, float& value) {
    value = static_cast<float>(file_.number(name).value_or(value));
  };
  if (bz) {
    conditions.bz = *bz;
  } else if (file_.number("bz")) {
    read_into("bz", conditions.bz);
  } else {
    file_.fail("the attribute bz is missing; give the field with --bz");
  }
  read_into("beam_x", conditions.beam_x);
  read_into("beam_y", conditions.beam_y);
  read_into("beam_z", conditions.beam_z);
  read_into("beam_slope_x", conditions.beam_slope_x);
  read_into("beam_slope_y", conditions.beam_slope_y);
  conditions.states_beam_line = file_.number("beam_x") || file_.number("beam_y");
  conditions.states_beam_z = file_.number("beam_z").has_value();
  conditions.beam_sigma_z = file_.number("beam_sigma_z");
  std::string const readout = file_.text("readout").value_or("triggered");
  if (readout != "triggered" && readout != "continuous") {
    file_.fail(
        fmt::format("the attribute readout is '{}', but must be triggered or continuous", readout));
  }
  conditions.readout = readout == "continuous" ? Readout::continuous : Readout::triggered;
  try {
    conditions.validate();
  } catch (ConfigError const& error) {
    file_.fail(error.what());
  }
  return conditions;
}

void EventIndex::fail(std::string const& problem) const {
  throw InputError(fmt::format("{}: {}", path_, problem));
}

Events EventIndex::batch(std::uint64_t first, std::uint64_t end, std::uint64_t hits) const {
  hits /= table_ == page_table ? hits_per_page : 1;
  std::uint64_t last = std::min(first + 1, end);
  while (last < end && offsets_[last + 1] - offsets_[first] + (last - first) <= hits) {
    ++last;
  }
  if (table_ == packed_table) {  // A unit is decoded whole.
    last = std::min(*std::ranges::lower_bound(unit_events_, last), end);
  }
  return {first, last};
}

void EventFile::read(Events events, HitTable& hits, bool with_widths,
                     hdf5::Transfers* later) const {
  hits.is_clusters = table_ != point_table;
  hdf5::Rows const rows = slice_offsets(offsets_, events, hits.offsets);
  if (hits.is_clusters) {
    read_columns(
        file_, table_, rows, hits,
        [&](std::string_view name) { return with_widths || !name.starts_with("sigma"); }, later);
  } else {
    PointTable points;
    swap_columns(points, hits);
    read_columns(
        file_, table_, rows, points,
        [](std::string_view name) { return name != "time" && name != "slope"; }, later);
    swap_columns(points, hits);
  }
}

void EventFile::read(Events events, EventData& data, bool with_widths,
                     hdf5::Transfers* later) const {
  if (table_ == digit_table) {
    data.kind = EventData::Kind::digits;
    read_columns(file_, table_, slice_offsets(offsets_, events, data.digits.offsets), data.digits,
                 all_columns, later);
  } else if (packed_) {
    data.kind = EventData::Kind::packed;
    packed_->read(file_, events, data.packed);
  } else if (table_ == page_table) {
    data.kind = EventData::Kind::pages;
    read_pages(events, data.pages, later);
  } else {
    data.kind = EventData::Kind::hits;
    read(events, data.hits, with_widths, later);
  }
}

void EventFile::read_pages(Events events, Pages& pages, hdf5::Transfers* later) const {
  read_columns(file_, table_, slice_offsets(offsets_, events, pages.offsets), pages, all_columns,
               later);
  std::vector<double> const orbits = file_.numbers("first_orbit", table_);
  if (orbits.size() > 1 && orbits.size() != this->events()) {
    file_.fail(fmt::format("first_orbit has {} values, but there are {} events", orbits.size(),
                           this->events()));
  }
  pages.first_orbit.clear();
  for (std::uint64_t event = events.begin; event < events.end && !orbits.empty(); ++event) {
    double const orbit = orbits[orbits.size() > 1 ? event : 0];
    if (!(orbit >= 0 && orbit <= UINT32_MAX) || orbit != std::floor(orbit)) {
      file_.fail(fmt::format("first_orbit is {}, but must be a whole number of 32 bits", orbit));
    }
    pages.first_orbit.push_back(static_cast<std::uint32_t>(orbit));
  }
}

void EventFile::read_matching(Events events, Detector const& detector, MatchingTables& tables,
                              bool with_truth, hdf5::Transfers* later) const {
  auto const read_table = [&](std::string const& name, bool wanted, PointTable& table) {
    if (!wanted || !file_.has(name)) {
      table = {};
      return;
    }
    Column<std::uint64_t>& offsets = matching_offsets_[name];
    if (offsets.empty()) {
      offsets = checked_offsets<SpacePoints>(file_, name);
    }
    if (offsets.size() != offsets_.size()) {
      file_.fail(fmt::format("{} has {} events, but {} has {}", name, offsets.size() - 1, table_,
                             this->events()));
    }
    hdf5::Rows const rows = slice_offsets(offsets, events, table.offsets);
    read_columns(file_, name, rows, table, all_columns, later);
    if (with_truth && file_.has(name + "/particle")) {
      file_.read(name + "/particle", rows, table.particle);
    }
  };
  for (Source const& source : sources) {
    read_table(source.table, source.is_in(detector), tables[source]);
  }
}

IdRange EventFile::id_range() const {
  constexpr std::uint64_t piece = 1U << 20U;
  if (id_range_ || !file_.has("/events/id")) {
    return id_range_.value_or(IdRange{});
  }
  IdRange range;
  Column<std::int64_t> with_sign;
  Column<std::uint64_t> without;
  Column<double> real;
  for (std::uint64_t first = 0; first < events(); first += piece) {
    Events const some{first, std::min(first + piece, events())};
    file_.read("/events/id", some, with_sign);
    file_.read("/events/id", some, without);
    file_.read("/events/id", some, real);
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (real[i] != std::floor(real[i]) || real[i] < -0x1p63 || real[i] > 0x1p64) {
        fail(fmt::format("/events/id of event {} is {}, but must be a whole number of 64 bits",
                         first + i, real[i]));
      }
      range.needs_signed = range.needs_signed || with_sign[i] < 0;
      range.needs_unsigned = range.needs_unsigned || (with_sign[i] > 0 && without[i] > INT64_MAX);
    }
  }
  return id_range_.emplace(range);
}

Column<std::uint8_t> EventFile::read_status(Events events) const {
  Column<std::uint8_t> status(events.size(), event_status::done);
  if (file_.has("/events/status")) {
    file_.read("/events/status", events, status);
  }
  return status;
}

EventLabels EventFile::read_labels(Events events) const {
  EventLabels labels{Column<std::uint64_t>(events.size()), Column<std::int64_t>(events.size(), 0),
                     read_status(events)};
  std::iota(labels.id.begin(), labels.id.end(), events.begin);
  if (id_range().needs_signed) {
    Column<std::int64_t> ids;
    file_.read("/events/id", events, ids);
    labels.id.assign(ids.begin(), ids.end());
  } else if (file_.has("/events/id")) {
    file_.read("/events/id", events, labels.id);
  }
  if (file_.has("/events/time_origin")) {
    file_.read("/events/time_origin", events, labels.time_origin);
  }
  return labels;
}

hdf5::Rows EventFile::rows_in(std::string const& table, std::string const& column, Events events,
                              Column<std::uint64_t>& offsets) const {
  auto const all = file_.offsets(table + "/offsets", file_.stored_rows(table + "/" + column));
  if (all.size() != offsets_.size()) {
    file_.fail(fmt::format("{} has {} events, but {} has {}", table, all.size() - 1, table_,
                           this->events()));
  }
  return slice_offsets(all, events, offsets);
}

Truth EventFile::read_truth(Events events) const {
  Truth truth;
  if (file_.has(table_ + "/weight")) {
    file_.read(table_ + "/weight", {offsets_[events.begin], offsets_[events.end]},
               truth.hit_weight);
  }
  if (!file_.has("/particles")) {
    read_ids_alone(*this, events, truth);
    return truth;
  }
  hdf5::Rows const rows = rows_in("/particles", "px", events, truth.offsets);
  for_each_particle_column(
      [&](std::string const& name, auto& column) {
        bool const needed =
            name == "px" || name == "py" || name == "pz" || name == "charge" || name == "primary";
        column.assign(rows.size(), 0);
        if (needed || file_.has("/particles/" + name)) {
          file_.read("/particles/" + name, rows, column);
        }
      },
      truth);
  file_.read(table_ + "/particle", {offsets_[events.begin], offsets_[events.end]},
             truth.hit_particle);
  if (file_.has("/true_vertices") && file_.has("/particles/collision")) {
    TrueVertices& vertices = truth.vertices;
    hdf5::Rows const own = rows_in("/true_vertices", "z", events, vertices.offsets);
    file_.read("/true_vertices/x", own, vertices.x);
    file_.read("/true_vertices/y", own, vertices.y);
    file_.read("/true_vertices/z", own, vertices.z);
  }
  return truth;
}

ReferenceTracks EventFile::read_reference(Events events) const {
  ReferenceTracks known;
  hdf5::Rows const rows = rows_in("/reference_tracks", "pt", events, known.offsets);
  file_.read("/reference_tracks/pt", rows, known.pt);
  file_.read("/reference_tracks/eta", rows, known.eta);
  file_.read("/reference_tracks/phi", rows, known.phi);
  file_.read("/reference_tracks/charge", rows, known.charge);
  return known;
}

}  // namespace sagitta
