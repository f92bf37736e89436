#include "sagitta/io/detail/event_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

constexpr char const* cluster_table = "/tpc_clusters";
constexpr char const* point_table = "/hits";

/// Calls `visit(path, column)` for each column of a table of hits; for an optional one, only if
/// `is_there(path, column)`.
template <class Table, class IsThere, class Visit>
void for_each_hit_column(Table& hits, IsThere const& is_there, Visit const& visit) {
  if (hits.is_clusters) {
    visit("/tpc_clusters/sector", hits.sector);
    visit("/tpc_clusters/row", hits.row);
    visit("/tpc_clusters/pad", hits.pad);
    visit("/tpc_clusters/time", hits.time);
    return;
  }
  visit("/hits/x", hits.x);
  visit("/hits/y", hits.y);
  visit("/hits/z", hits.z);
  auto const optional = [&](char const* name, auto& column) {
    if (is_there(name, column)) {
      visit(name, column);
    }
  };
  optional("/hits/layer", hits.row);
  optional("/hits/sigma_u", hits.sigma_u);
  optional("/hits/sigma_v", hits.sigma_v);
}

auto is_in(hdf5::Reader const& file) {
  return [&file](char const* name, auto const& /*column*/) { return file.has(name); };
}

}  // namespace

void check_format(hdf5::Reader const& file) {
  if (double const version = file.number("format_version").value_or(format_version);
      version != format_version) {
    file.fail(fmt::format("format_version is {}, but this program reads version {}", version,
                          format_version));
  }
}

void write_run(hdf5::Writer& file, Detector const& detector, Conditions const& conditions) {
  // The shortest decimal that gives the float, so that 0.2 reads as 0.2.
  auto const as_given = [](float value) { return std::stod(fmt::to_string(value)); };
  file.set("format_version", format_version);
  file.set("detector", detector.name);
  file.remove("detector_toml");
  if (!detector.toml.empty()) {
    file.set("detector_toml", detector.toml);
  }
  file.set("bz", as_given(conditions.bz));
  file.set("readout", conditions.readout == Readout::continuous ? "continuous" : "triggered");
  file.set("beam_x", as_given(conditions.beam_x));
  file.set("beam_y", as_given(conditions.beam_y));
  file.set("beam_sigma_z", as_given(conditions.beam_sigma_z.value_or(detector.beam_sigma_z)));
}

hdf5::Rows slice_offsets(Column<std::uint64_t> const& offsets, Events events,
                         Column<std::uint64_t>& into) {
  into.resize(events.size() + 1);
  for (std::uint64_t i = 0; i <= events.size(); ++i) {
    into[i] = offsets.at(events.begin + i) - offsets[events.begin];
  }
  return {offsets[events.begin], offsets[events.end]};
}

EventFile::EventFile(std::filesystem::path const& path)
    : file_(path), table_(file_.has(cluster_table) ? cluster_table : point_table) {
  check_format(file_);
  if (!file_.has(table_)) {
    file_.fail(fmt::format("has neither {} nor {}; it holds: {}", cluster_table, point_table,
                           fmt::join(file_.members("/"), ", ")));
  }
  HitTable hits;
  hits.is_clusters = table_ == cluster_table;
  std::string first;
  std::uint64_t size = 0;
  for_each_hit_column(hits, is_in(file_), [&](char const* name, auto const&) {
    std::uint64_t const rows = file_.rows(name);
    if (first.empty()) {
      first = name;
      size = rows;
    } else if (rows != size) {
      file_.fail(fmt::format("{} has {} rows, but {} has {}", name, rows, first, size));
    }
  });
  offsets_ = file_.has(table_ + "/offsets") ? file_.offsets(table_ + "/offsets", size)
                                            : Column<std::uint64_t>{0, size};
}

Detector EventFile::detector() const {
  auto const name = file_.text("detector");
  try {
    if (auto const toml = file_.text("detector_toml")) {
      Detector detector = parse_detector(*toml, "the attribute detector_toml");
      detector.name = name.value_or("unnamed");
      return detector;
    }
    if (!name) {
      file_.fail("the attribute detector is missing; name one with --detector");
    }
    auto const presets = detector_presets();
    if (std::ranges::find(presets, *name) == presets.end()) {
      file_.fail(
          fmt::format("the attribute detector names the unknown detector '{}'; the presets "
                      "are {}, and --detector takes a file",
                      *name, fmt::join(presets, ", ")));
    }
    return load_detector(*name);
  } catch (ConfigError const& error) {
    file_.fail(error.what());
  }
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

Events EventFile::batch(std::uint64_t first, std::uint64_t end, std::uint64_t hits) const {
  std::uint64_t last = first + 1;
  while (last < end && offsets_[last + 1] - offsets_[first] + (last - first) <= hits) {
    ++last;
  }
  return {first, last};
}

void EventFile::read(Events events, HitTable& hits) const {
  hits.is_clusters = table_ == cluster_table;
  hits.row.clear();
  hits.sigma_u.clear();
  hits.sigma_v.clear();
  hdf5::Rows const rows = slice_offsets(offsets_, events, hits.offsets);
  for_each_hit_column(hits, is_in(file_),
                      [&](char const* name, auto& column) { file_.read(name, rows, column); });
}

EventLabels EventFile::read_labels(Events events) const {
  EventLabels labels{Column<std::uint64_t>(events.size()), Column<std::int64_t>(events.size(), 0)};
  std::iota(labels.id.begin(), labels.id.end(), events.begin);
  if (file_.has("/events/id")) {
    file_.read("/events/id", events, labels.id);
  }
  if (file_.has("/events/time_origin")) {
    file_.read("/events/time_origin", events, labels.time_origin);
  }
  return labels;
}

hdf5::Rows EventFile::rows_in(std::string const& table, std::string const& column, Events events,
                              Column<std::uint64_t>& offsets) const {
  auto const all = file_.offsets(table + "/offsets", file_.rows(table + "/" + column));
  if (all.size() != offsets_.size()) {
    file_.fail(fmt::format("{} has {} events, but {} has {}", table, all.size() - 1, table_,
                           this->events()));
  }
  return slice_offsets(all, events, offsets);
}

Truth EventFile::read_truth(Events events) const {
  Truth truth;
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

EventWriter::EventWriter(std::filesystem::path const& path, Detector const& detector,
                         Conditions const& conditions)
    : pending_(path), file_(pending_.temporary()) {
  write_run(file_, detector, conditions);
}

void EventWriter::append(HitTable const& hits, Truth const& truth) {
  std::string const table = hits.is_clusters ? cluster_table : point_table;
  file_.append_offsets(table + "/offsets", hits.offsets);
  for_each_hit_column(
      hits,
      [&](char const* name, auto const& column) {
        return !column.empty() || name == std::string_view("/hits/layer");
      },
      [&](char const* name, auto const& column) { file_.append(name, column); });
  file_.append(table + "/particle", truth.hit_particle);
  file_.append_offsets("/particles/offsets", truth.offsets);
  for_each_particle_column([&](std::string const& name,
                               auto const& column) { file_.append("/particles/" + name, column); },
                           truth);
}

void EventWriter::commit() {
  file_.close();
  pending_.commit();
}

}  // namespace sagitta
