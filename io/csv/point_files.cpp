// Files of space points, and the files of truth that TrackML keeps beside them.
#include <fmt/format.h>

#include <cmath>
#include <regex>
#include <unordered_map>

#include "io/csv/csv.hpp"
#include "io/csv/point_import.hpp"
#include "io/files/text_file.hpp"

namespace sagitta {
namespace {

/// A particle that starts within this many cm of the axis is a primary.
constexpr double primary_radius = 0.1;

/// The path up to "-hits.csv", if it is named so.
std::optional<std::string> stem_of(std::filesystem::path const& hits) {
  std::string const path = hits.string();
  for (std::string_view const end : {"-hits.csv", "-hits.csv.gz"}) {
    if (path.ends_with(end)) {
      return path.substr(0, path.size() - end.size());
    }
  }
  return {};
}

std::optional<std::string> companion(std::string const& stem, std::string_view kind) {
  for (char const* const end : {"", ".gz"}) {
    std::error_code ignored;
    if (auto path = fmt::format("{}-{}.csv{}", stem, kind, end);
        std::filesystem::exists(path, ignored)) {
      return path;
    }
  }
  return {};
}

void note_ignored(CsvReader const& table, Imported& event) {
  for (CsvReader::Unused const& column : table.unused()) {
    event.ignored_truth.push_back(column.name);
  }
}

/// Each particle's row from 1, by its id.
using Rows = std::unordered_map<std::int64_t, std::int32_t>;

Rows read_particles(std::string_view text, Imported& event, Truth& truth) {
  CsvReader table(text, {{"particle_id"},
                         {"px"},
                         {"py"},
                         {"pz"},
                         {"vx"},
                         {"vy"},
                         {"vz"},
                         {"q"},
                         {"particle_type", {}, false}});
  note_ignored(table, event);
  Rows rows;
  while (table.next()) {
    if (!rows.emplace(table.integer(0), rows.size() + 1).second) {
      table.fail("its particle_id is that of an earlier line");
    }
    std::size_t column = 1;
    for (auto* const values : {&truth.px, &truth.py, &truth.pz, &truth.vx, &truth.vy, &truth.vz}) {
      values->push_back(static_cast<float>(table.number(column) * (column > 3 ? event.unit : 1)));
      ++column;
    }
    truth.t0.push_back(0);
    truth.charge.push_back(static_cast<std::int8_t>(table.integer(7, INT8_MIN, INT8_MAX)));
    truth.pdg.push_back(
        static_cast<std::int32_t>(table.has(8) ? table.integer(8, INT32_MIN, INT32_MAX) : 0));
    truth.primary.push_back(std::hypot(truth.vx.back(), truth.vy.back()) < primary_radius ? 1 : 0);
  }
  truth.offsets.push_back(rows.size());
  return rows;
}

void read_labels(std::string_view text, Rows const& particles, Imported& event, Truth& truth) {
  std::unordered_map<std::int64_t, std::pair<std::int32_t, float>> of_hit;
  CsvReader table(text, {{"hit_id"}, {"particle_id"}, {"weight", {}, false}});
  note_ignored(table, event);
  while (table.next()) {
    auto const particle = particles.find(table.integer(1));
    of_hit[table.integer(0)] = {particle != particles.end() ? particle->second : 0,
                                static_cast<float>(table.has(2) ? table.number(2) : 0)};
  }
  for (std::int64_t const id : event.hit_id) {
    if (!of_hit.contains(id)) {
      throw ConfigError(fmt::format("has no line for hit {}", id));
    }
    truth.hit_particle.push_back(of_hit[id].first);
    if (table.has(2)) {
      truth.hit_weight.push_back(of_hit[id].second);
    }
  }
}

void add_truth(std::string const& stem, Imported& event) {
  auto const particles = companion(stem, "particles");
  auto const labels = companion(stem, "truth");
  if (particles.has_value() != labels.has_value()) {
    throw ConfigError(fmt::format("{}-{}.csv is missing, which {} needs", stem,
                                  particles ? "truth" : "particles",
                                  particles.value_or(labels.value_or(""))));
  }
  if (particles && labels) {
    Truth& truth = event.truth.emplace();
    Rows const rows = with_source(
        *particles, [&] { return read_particles(read_text_file(*particles), event, truth); });
    with_source(*labels, [&] { read_labels(read_text_file(*labels), rows, event, truth); });
  }
}

}  // namespace

Imported import_points(std::filesystem::path const& path, Detector const& detector,
                       ImportOptions const& options) {
  Imported events = with_source(
      path.string(), [&] { return parse_points(read_text_file(path), detector, options); });
  if (auto const stem = stem_of(path); stem && events.layout == Imported::Layout::trackml &&
                                       events.event_id.empty() && events.hits.offsets.size() == 2) {
    add_truth(*stem, events);
    if (std::smatch number; std::regex_search(*stem, number, std::regex(R"(event(\d{1,18})$)"))) {
      events.event_id = {std::stoll(number[1])};
    }
  }
  return events;
}

std::vector<std::string> companions_of(std::filesystem::path const& hits) {
  std::vector<std::string> names;
  if (auto const stem = stem_of(hits)) {
    for (char const* const kind : {"truth", "particles", "cells"}) {
      for (char const* const end : {"", ".gz"}) {
        names.push_back(fmt::format("{}-{}.csv{}", *stem, kind, end));
      }
    }
  }
  return names;
}

}  // namespace sagitta
