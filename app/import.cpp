#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "commands.hpp"
#include "io/csv/layer_finding.hpp"
#include "io/csv/point_files.hpp"
#include "io/events/misfit.hpp"
#include "io/events/table_io.hpp"
#include "options.hpp"
#include "proposal.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct ImportFlags {
  std::vector<std::string> inputs;
  std::vector<std::string> particles;
  std::string output;
  std::string detector;
  std::string proposal;
  std::string units;
  std::vector<std::string> columns;
  std::vector<std::string> particle_columns;
  std::optional<std::int64_t> noise_id;
  Conditions conditions;
  bool states_beam = false;
};

ColumnNames names_in(std::vector<std::string> const& entries, char const* flag) {
  ColumnNames names;
  std::size_t place = 0;
  for (std::string const& entry : entries) {
    std::size_t const equals = entry.find('=');
    std::string const name = entry.substr(0, equals);
    std::string const heading =
        equals == std::string::npos ? std::to_string(++place) : entry.substr(equals + 1);
    if (name != "_" && !names.emplace(name, heading).second) {
      throw ConfigError(fmt::format("{} gives {} twice", flag, name));
    }
  }
  return names;
}

/// The inputs without those that are read along with another.
std::vector<std::string> files_of_hits(std::vector<std::string> const& inputs) {
  std::set<std::filesystem::path> companions;
  for (std::string const& input : inputs) {
    for (std::filesystem::path const name : companions_of(input)) {
      companions.insert(name.lexically_normal());
    }
  }
  std::vector<std::string> files = inputs;
  std::erase_if(files, [&](std::filesystem::path const& path) {
    return companions.contains(path.lexically_normal());
  });
  return files;
}

void check_suits(std::string const& path, Imported const& events, Detector const& detector) {
  if (auto const problem = misfit(events.hits.view(), detector)) {
    throw InputError(fmt::format("{}: {} ({})", path, problem->text,
                                 problem->is_of_layers
                                     ? "with --columns layer=_ each hit takes the nearest layer"
                                     : "see --units and --detector"));
  }
  if (events.hits.x.empty() && events.left_out > 0) {
    throw InputError(
        fmt::format("{}: none of its {} hits is in the detector {} (see --units and --detector)",
                    path, events.left_out, detector.name));
  }
}

void append(Imported const& events, EventWriter& writer) {
  hdf5::Writer& file = writer.file();
  write_table(file, point_table, events.hits.view());
  if (!events.hit_id.empty()) {
    file.append(std::string(point_table) + "/id", events.hit_id);
  }
  if (!events.its.offsets.empty()) {
    write_table(file, its_source.table, events.its.view());
  }
  if (events.has_particles) {
    writer.append_truth(point_table, events.truth);
  } else if (events.has_particle_ids) {
    file.append(std::string(point_table) + "/particle", events.truth.hit_particle);
  }
}

/// The columns of /events, which are written once all are known.
struct Labels {
  Column<std::int64_t> id, run, subrun;

  void add(Imported const& some) {
    for (std::size_t event = 0; event + 1 < some.hits.offsets.size(); ++event) {
      id.push_back(some.event_id.empty() ? std::ssize(id) : some.event_id[event]);
    }
    for (EventKey const& key : some.keys) {
      if (some.has_run && std::holds_alternative<std::int64_t>(key.run)) {
        run.push_back(std::get<std::int64_t>(key.run));
      }
      if (some.has_subrun && std::holds_alternative<std::int64_t>(key.subrun)) {
        subrun.push_back(std::get<std::int64_t>(key.subrun));
      }
    }
  }

  void write(hdf5::Writer& file) const {
    write_ids(file, {id.begin(), id.end()},
              std::ranges::any_of(id, [](auto one) { return one < 0; }));
    for (auto const& [name, column] :
         {std::pair("/events/run", &run), {"/events/subrun", &subrun}}) {
      if (!id.empty() && column->size() == id.size()) {
        file.append(name, *column);
      }
    }
  }
};

/// Names the columns that are ignored, unless an earlier file had the same.
void warn_of_ignored(std::string const& path, Imported const& events, std::set<std::string>& said) {
  auto const warn = [&](std::vector<std::string> const& names, char const* whose,
                        char const* hint) {
    std::string const text =
        fmt::format("these columns{} are ignored: {}{}", whose, fmt::join(names, ", "), hint);
    if (!names.empty() && said.insert(text).second) {
      fmt::print(stderr, "sagitta: warning: {}: {}\n", path, text);
    }
  };
  bool const may_hide_events = events.event_id.empty() && events.layout == Imported::Layout::plain;
  warn(events.ignored, "",
       may_hide_events ? ". If one of them tells events apart, name it with --columns event=NAME"
                       : "");
  warn(events.ignored_truth, " of its truth and particles", "");
}

void warn_of_labels(LabelCounts const& counts, bool has_ids) {
  if (counts.unlisted > 0 && counts.of_particles == 0) {
    throw InputError(
        "no hit has the particle_id of a particle of its event; do the hits and the particles "
        "number their events and their particles alike?");
  }
  if (has_ids && counts.of_particles == 0) {
    fmt::print(stderr, "sagitta: warning: by their particle_id, all hits are noise\n");
  }
  if (counts.unlisted > 0) {
    fmt::print(stderr,
               "sagitta: warning: {} hits are taken for noise, since the table of particles lacks "
               "their particle_id\n",
               counts.unlisted);
  }
  if (counts.zero > 0 && counts.negative > 0) {
    fmt::print(stderr,
               "sagitta: warning: {} hits with a particle_id of 0 and {} with a negative one are "
               "all taken for noise; if only one id means that, give it as --noise-id\n",
               counts.zero, counts.negative);
  }
}

/// What all files of one command must agree in.
std::string content_of(Imported const& events) {
  if (!events.has_particles) {
    return events.columns + (events.has_particle_ids && events.layout == Imported::Layout::acts
                                 ? " and truth without particles"
                                 : "");
  }
  return events.columns + " and truth" + (events.truth.hit_weight.empty() ? "" : " with weights");
}

/// A file that states no beam line takes that of its detector.
void leave_beam_open(hdf5::Writer& file, bool states_line) {
  file.remove("beam_sigma_z");
  if (!states_line) {
    for (char const* const name : {"beam_x", "beam_y", "beam_z"}) {
      file.remove(name);
    }
  }
}

void write_events(ImportFlags const& options, std::vector<std::string> const& files,
                  Detector const& detector, ImportOptions const& how) {
  EventWriter writer(options.output, detector, options.conditions);
  leave_beam_open(writer.file(), options.states_beam);
  PointFiles reader(&detector, how);
  std::string first_content;
  Labels labels;
  std::set<std::string> said;
  std::uint64_t hits = 0;
  std::uint64_t left_out = 0;
  bool has_ids = false;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::string const& path = files[i];
    std::string const particles =
        options.particles.empty() ? "" : options.particles[i % options.particles.size()];
    reader.read(path, particles, [&](Imported& some) {
      if (some.is_first) {
        warn_of_ignored(path, some, said);
        check_suits(path, some, detector);
        first_content = i == 0 ? content_of(some) : first_content;
        if (content_of(some) != first_content) {
          throw InputError(fmt::format("{}: has {}, but {} has {}", path, content_of(some),
                                       files.front(), first_content));
        }
        left_out += some.left_out;
        has_ids = has_ids || !some.particle_id.empty();
      }
      // A particle is scored by the layers that it crosses, and may have two hits in one.
      if (some.has_particle_ids && some.hits.layer.empty() &&
          detector.kind == DetectorKind::silicon) {
        some.hits.layer = nearest_layers(some.hits.view(), detector);
      }
      append(some, writer);
      labels.add(some);
      hits += some.hits.x.size() + some.its.x.size();
      return true;
    });
  }
  warn_of_labels(reader.counts(), has_ids);
  labels.write(writer.file());
  writer.commit();
  std::size_t const events = labels.id.size();
  if (left_out > 0) {
    fmt::print(stderr,
               "sagitta: warning: {} hits lie outside the layers of {}, and were left out\n",
               left_out, detector.name);
  }
  fmt::print(stderr, "{} hits in {} event{}, from {}\n", hits, events, events == 1 ? "" : "s",
             first_content);
}

void check_outputs(ImportFlags const& options) {
  std::vector<std::string> read = options.particles;
  read.push_back(options.detector);
  for (std::string const& input : options.inputs) {
    read.push_back(input);
    std::ranges::copy(companions_of(input), std::back_inserter(read));
  }
  for (std::string const& path : read) {
    check_distinct(options.output, path);
    check_distinct(options.proposal, path);
  }
  check_distinct(options.output, options.proposal);
}

void run(ImportFlags const& options) {
  if (options.proposal.empty() && (options.output.empty() || options.detector.empty())) {
    throw ConfigError(options.detector.empty()
                          ? "--detector is required, or for silicon --propose-detector FILE.toml"
                          : "--output is required");
  }
  check_outputs(options);
  options.conditions.validate();
  std::vector<std::string> const files = files_of_hits(options.inputs);
  if (options.particles.size() > 1 && options.particles.size() != files.size()) {
    throw ConfigError(fmt::format(
        "--particles names {} tables for {} files of hits; give one for all, or one for each",
        options.particles.size(), files.size()));
  }
  ImportOptions how{cm_in(options.units),
                    names_in(options.columns, "--columns"),
                    names_in(options.particle_columns, "--particle-columns"),
                    options.noise_id,
                    options.conditions,
                    options.output.empty() ? options.proposal : options.output};
  if (!options.proposal.empty()) {
    PendingFile file(options.proposal);
    Proposal const proposal = propose_detector(files, how);
    file.commit(proposal.toml);
    if (proposal.spoils_numbers) {
      fmt::print(stderr,
                 "sagitta: warning: the column layer does not count the layers of {} from 0; with "
                 "that file, import with --columns layer=_\n",
                 options.proposal);
      how.columns["layer"] = "_";
    }
  }
  if (!options.output.empty()) {
    write_events(options, files,
                 load_detector(options.proposal.empty() ? options.detector : options.proposal),
                 how);
  }
}

}  // namespace

void add_import(CLI::App& app) {
  auto const o = std::make_shared<ImportFlags>();
  CLI::App& command = *app.add_subcommand("import", "Turn CSV files of space points into events");
  command.add_option("inputs", o->inputs, "Text tables, plain or gzipped")->required();
  command.add_option("-o,--output", o->output, "The HDF5 file of events");
  command
      .add_option("--propose-detector", o->proposal,
                  "Write this TOML file of a silicon detector from the hits, and use it for -o")
      ->excludes(command.add_option("--detector", o->detector, "A preset or a TOML file"));
  command.add_option("--bz", o->conditions.bz, "The field along z, in tesla")->required();
  command.add_option("--beam-x", o->conditions.beam_x,
                     "The place of the beam line in cm; default: 0");
  command.add_option("--beam-y", o->conditions.beam_y, "The same along y");
  command.add_option("--beam-slope-x", o->conditions.beam_slope_x, "Its dx/dz; default: 0");
  command.add_option("--beam-slope-y", o->conditions.beam_slope_y, "Its dy/dz");
  command.add_option("--beam-z", o->conditions.beam_z,
                     "The middle of the beam spot, or the target, in cm");
  command
      .add_option("--units", o->units,
                  "Of lengths; default: the heading's, mm for TrackML, else cm")
      ->check(CLI::IsMember({"um", "mm", "cm", "m"}));
  command
      .add_option("--columns", o->columns,
                  "What the file calls x, y, z, event, run, subrun, layer, volume, id, "
                  "particle_id, sigma_u, sigma_v, stereo or q_tot, as "
                  "x=NAME,..., or as layer=_ to ignore one; without a heading, their order, with _ "
                  "for one to skip")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--particles", o->particles,
                     "A table of the true particles, or one for each file of hits");
  command
      .add_option("--particle-columns", o->particle_columns,
                  "As --columns, for event, run, subrun, particle_id, px, py, pz, pt, eta, phi, "
                  "vx, vy, vz, charge, pdg and primary")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--noise-id", o->noise_id,
                     "The particle_id of noise; default: 0 and all that are negative");
  command.footer(
      "Examples:\n"
      "  sagitta import points.csv -o events.h5 --detector mine.toml --bz 2 --units mm\n"
      "  sagitta import hits.txt -o events.h5 --detector cms-pixel --bz 3.8 --columns "
      "x=gx,y=gy,z=gz\n"
      "  sagitta import event*-hits.csv.gz -o events.h5 --detector trackml --bz 2\n"
      "  sagitta import hits.csv --particles particles.csv -o events.h5 --propose-detector "
      "mine.toml --bz 2");
  command.callback([o, &command] {
    o->states_beam = std::ranges::any_of(command.get_options(), [](CLI::Option const* flag) {
      return flag->get_name().starts_with("--beam-") && flag->count() > 0;
    });
    run(*o);
  });
}

}  // namespace sagitta::app
