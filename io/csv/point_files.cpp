#include "io/csv/point_files.hpp"

#include <fmt/format.h>

#include <regex>
#include <unordered_map>

namespace sagitta {
namespace {

/// TrackML and ACTS keep an event in several files, named STEM-KIND.csv. Of these kinds of hits,
/// each is made from those after it.
constexpr std::array<std::string_view, 3> kinds_of_hits{"spacepoint", "measurements", "hits"};
/// The fullest table of particles first: the last has none that the detector made.
constexpr std::array kinds_of_particles{"particles_simulated", "particles_initial", "particles"};
constexpr char const* acts_links = "measurement-simhit-map";

struct EventFileName {
  std::string stem;
  std::size_t kind;  ///< In `kinds_of_hits`.
};

std::optional<EventFileName> parts_of_name(std::string const& path) {
  for (std::size_t kind = 0; kind < kinds_of_hits.size(); ++kind) {
    for (char const* const packing : {"", ".gz"}) {
      if (std::string const end = fmt::format("-{}.csv{}", kinds_of_hits[kind], packing);
          path.ends_with(end)) {
        return {{path.substr(0, path.size() - end.size()), kind}};
      }
    }
  }
  return {};
}

/// Empty if there is none.
std::string companion(std::string const& stem, std::string_view kind) {
  for (char const* const end : {"", ".gz"}) {
    std::error_code ignored;
    if (auto path = fmt::format("{}-{}.csv{}", stem, kind, end);
        std::filesystem::exists(path, ignored)) {
      return path;
    }
  }
  return {};
}

[[noreturn]] void lack(std::string const& stem, std::string_view kind, std::string const& needer) {
  throw ConfigError(fmt::format("{}-{}.csv is missing, which {} needs", stem, kind, needer));
}

/// From TrackML's file of truth, which has a line for each hit.
void read_trackml_ids(std::string const& path, Imported& event) {
  std::unordered_map<std::int64_t, std::pair<ParticleId, float>> of_hit;
  CsvReader table(open_text_file(path), {{"hit_id"}, {"particle_id"}, {"weight", {}, false}});
  for (CsvReader::Unused const& column : table.unused()) {
    event.ignored_truth.push_back(column.name);
  }
  while (table.next()) {
    of_hit[table.integer(0)] = {read_particle_id(table, 1, false),
                                static_cast<float>(table.has(2) ? table.number(2) : 0)};
  }
  Truth& truth = event.truth;
  event.particle_id.clear();
  for (std::int64_t const id : event.hit_id) {
    if (!of_hit.contains(id)) {
      throw ConfigError(fmt::format("has no line for hit {}", id));
    }
    event.particle_id.push_back(of_hit[id].first);
    if (table.has(2)) {
      truth.hit_weight.push_back(of_hit[id].second);
    }
  }
  event.has_particle_ids = true;
}

std::vector<ParticleId> particles_of_simulated_hits(std::string const& path) {
  CsvReader table(open_text_file(path), particle_id_columns(true));
  bool const is_barcode = settle_particle_id(table, 0);
  std::vector<ParticleId> ids;
  while (table.next()) {
    ids.push_back(read_particle_id(table, 0, is_barcode));
  }
  return ids;
}

/// ACTS links each measurement to rows of its file of simulated hits. A hit is of the particle that
/// has most of those, among the ones that are in both measurements of a pair of strips.
void read_acts_ids(std::string const& links, std::vector<ParticleId> const& of_row,
                   Imported& event) {
  std::unordered_map<std::int64_t, std::vector<ParticleId>> of_measurement;
  for (CsvReader table(open_text_file(links), {{"measurement_id"}, {"hit_id"}}); table.next();) {
    std::int64_t const row = table.integer(1, 0);
    if (row >= std::ssize(of_row)) {
      table.refuse(1, fmt::format("the event has only {} simulated hits", of_row.size()));
    }
    of_measurement[table.integer(0)].push_back(of_row[row]);
  }
  for (std::size_t hit = 0; hit < event.hit_id.size(); ++hit) {
    std::vector<ParticleId> const& own = of_measurement[event.hit_id[hit]];
    bool const is_pair = !event.second_id.empty() && event.second_id[hit] >= 0;
    std::vector<ParticleId> const& other = is_pair ? of_measurement[event.second_id[hit]] : own;
    ParticleId best;
    std::ptrdiff_t most = 0;
    for (ParticleId const& id : own) {
      if (auto const votes = std::ranges::count(own, id) * std::ranges::count(other, id);
          votes > most) {
        best = id;
        most = votes;
      }
    }
    event.particle_id.push_back(best);
  }
  event.has_particle_ids = true;
}

/// Reads the ids that lie beside the file of one event, and finds its particles if none are given.
void use_companions(std::string const& stem, std::string& particles, Imported& event) {
  if (std::smatch number; std::regex_search(stem, number, std::regex(R"(event(\d{1,18})$)"))) {
    event.event_id = {std::stoll(number[1])};
  }
  if (event.layout == Imported::Layout::trackml) {
    std::string const labels = companion(stem, "truth");
    particles = particles.empty() ? companion(stem, "particles") : particles;
    if (!labels.empty() && particles.empty()) {
      lack(stem, "particles", labels);
    }
    if (!labels.empty()) {
      with_source(labels, [&] { read_trackml_ids(labels, event); });
    } else if (!particles.empty() && !event.has_particle_ids) {
      lack(stem, "truth", particles);
    }
    return;
  }
  if (std::string const links = companion(stem, acts_links), hits = companion(stem, "hits");
      !event.has_particle_ids && event.has_ids && !links.empty() && !hits.empty()) {
    auto const of_row = with_source(hits, [&] { return particles_of_simulated_hits(hits); });
    with_source(links, [&] { read_acts_ids(links, of_row, event); });
  }
  for (char const* const kind : kinds_of_particles) {
    particles = particles.empty() && event.has_particle_ids ? companion(stem, kind) : particles;
  }
}

/// The message of a table that cannot be read, with advice for one of ACTS that has no places.
std::string explained(std::string const& path, std::string const& message) {
  bool const is_local = message.starts_with("no line names") &&
                        message.find("geometry_id,local_key,local0") != std::string::npos;
  return fmt::format("{}: {}{}", path, message,
                     is_local ? ". Before version 43.3, the measurements of ACTS have no place in "
                                "space: import its spacepoint.csv or hits.csv"
                              : "");
}

}  // namespace

void PointFiles::read(std::string const& hits, std::string particles, ImportSink const& take) {
  bool is_read = false;  // Later failures name their own files.
  try {
    read_points(open_text_file(hits), detector_, options_, [&](Imported& part) {
      is_read = true;
      if (detector_ != nullptr) {
        add_truth(hits, particles, part);
      }
      return take(part);
    });
  } catch (ConfigError const& error) {
    throw is_read ? error : ConfigError(explained(hits, error.what()));
  }
}

void PointFiles::add_truth(std::string const& hits, std::string& particles, Imported& part) {
  bool const has_companions =
      part.layout == Imported::Layout::trackml || part.layout == Imported::Layout::acts;
  if (auto const name = parts_of_name(hits);
      name && has_companions && !part.has_event && part.file_events == 1) {
    use_companions(name->stem, particles, part);
  }
  if (particles.empty()) {
    if (part.has_particle_ids) {
      number_particles(part, options_, counts_);
    }
    return;
  }
  if (!part.has_particle_ids) {
    throw ConfigError(fmt::format(
        "{}: has no column particle_id, which {} needs; name it with --columns particle_id=NAME",
        hits, particles));
  }
  with_source(particles, [&] {
    if (particles != table_path_) {
      table_ = std::make_unique<ParticleTable>(particles, part, options_);
      table_path_ = particles;
    }
    table_->add_truth(part, counts_);
  });
}

std::vector<std::string> companions_of(std::filesystem::path const& hits) {
  std::vector<std::string> names;
  if (auto const name = parts_of_name(hits)) {
    std::vector<std::string_view> kinds{"truth", "cells", "particles_final", acts_links};
    kinds.insert(kinds.end(), kinds_of_particles.begin(), kinds_of_particles.end());
    kinds.insert(kinds.end(), kinds_of_hits.begin() + name->kind + 1, kinds_of_hits.end());
    for (std::string_view const kind : kinds) {
      for (char const* const end : {"", ".gz"}) {
        names.push_back(fmt::format("{}-{}.csv{}", name->stem, kind, end));
      }
    }
  }
  return names;
}

}  // namespace sagitta
