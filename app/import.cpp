#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "commands.hpp"
#include "io/csv/point_import.hpp"
#include "io/events/misfit.hpp"
#include "io/events/table_io.hpp"
#include "options.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct ImportFlags {
  std::vector<std::string> inputs;
  std::string output;
  std::string detector;
  std::string units;
  std::vector<std::string> columns;
  Conditions conditions;
};

ImportOptions how_to_read(ImportFlags const& options) {
  ImportOptions how{cm_in(options.units)};
  std::size_t place = 0;
  for (std::string const& entry : options.columns) {
    std::size_t const equals = entry.find('=');
    std::string const name = entry.substr(0, equals);
    std::string const heading =
        equals == std::string::npos ? std::to_string(++place) : entry.substr(equals + 1);
    if (name != "_" && !how.columns.emplace(name, heading).second) {
      throw ConfigError(fmt::format("--columns gives {} twice", name));
    }
  }
  return how;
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
  if (events.truth) {
    writer.append_truth(point_table, *events.truth);
  }
}

/// The columns of /events, which are written once all are known.
struct Labels {
  Column<std::int64_t> id, run, subrun;

  void add(Imported const& some) {
    for (std::size_t event = 0; event + 1 < some.hits.offsets.size(); ++event) {
      id.push_back(some.event_id.empty() ? std::ssize(id) : some.event_id[event]);
    }
    run.insert(run.end(), some.run.begin(), some.run.end());
    subrun.insert(subrun.end(), some.subrun.begin(), some.subrun.end());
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

void run(ImportFlags const& options) {
  check_distinct(options.output, options.detector);
  for (std::string const& input : options.inputs) {
    check_distinct(options.output, input);
    for (std::string const& companion : companions_of(input)) {
      check_distinct(options.output, companion);
    }
  }
  options.conditions.validate();
  Detector const detector = load_detector(options.detector);
  ImportOptions const how = how_to_read(options);
  EventWriter writer(options.output, detector, options.conditions);
  std::vector<std::string> const files = files_of_hits(options.inputs);
  std::string first_content;
  Labels labels;
  std::set<std::string> said;
  std::uint64_t hits = 0;
  std::uint64_t left_out = 0;
  for (std::string const& path : files) {
    Imported const some = import_points(path, detector, how);
    warn_of_ignored(path, some, said);
    check_suits(path, some, detector);
    std::string const content =
        some.columns + (some.truth ? " and truth" : "") +
        (some.truth && !some.truth->hit_weight.empty() ? " with weights" : "");
    first_content = first_content.empty() ? content : first_content;
    if (content != first_content) {
      throw InputError(
          fmt::format("{}: has {}, but {} has {}", path, content, files.front(), first_content));
    }
    append(some, writer);
    labels.add(some);
    hits += some.hits.x.size() + some.its.x.size();
    left_out += some.left_out;
  }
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

}  // namespace

void add_import(CLI::App& app) {
  auto const o = std::make_shared<ImportFlags>();
  CLI::App& command = *app.add_subcommand("import", "Turn CSV files of space points into events");
  command.add_option("inputs", o->inputs, "Text tables, plain or gzipped")->required();
  command.add_option("-o,--output", o->output, "The HDF5 file of events")->required();
  command.add_option("--detector", o->detector, "A preset or a TOML file")->required();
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
                  "What the file calls x, y, z, event, run, subrun, layer, id, sigma_u, sigma_v, "
                  "stereo or q_tot, as "
                  "x=NAME,..., or as layer=_ to ignore one; without a heading, their order, with _ "
                  "for one to skip")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.footer(
      "Examples:\n"
      "  sagitta import points.csv -o events.h5 --detector mine.toml --bz 2 --units mm\n"
      "  sagitta import hits.txt -o events.h5 --detector cms-pixel --bz 3.8 --columns "
      "x=gx,y=gy,z=gz\n"
      "  sagitta import event*-hits.csv.gz -o events.h5 --detector trackml --bz 2");
  command.callback([o] { run(*o); });
}

}  // namespace sagitta::app
