#include "options.hpp"

#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "core/geometry/geometry.hpp"
#include "io/hdf5/linked_files.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

/// Bytes from a text such as "1.5G", "500MB" or "2GiB".
std::size_t parse_size(std::string const& size) {
  std::smatch parts;
  std::regex const form(R"((\d{1,15}(?:\.\d{1,9})?) ?(?:([KMGT])(i?))?B?)", std::regex::icase);
  double bytes = 0;
  if (std::regex_match(size, parts, form)) {
    auto const power =
        parts[2].matched
            ? std::string_view(" KMGT").find(static_cast<char>(std::toupper(*parts[2].first)))
            : 0;
    bytes = std::stod(parts[1]) * std::pow(parts[3].length() > 0 ? 1024 : 1000, power);
  }
  if (bytes < 1e6 || bytes > 1e18) {
    throw ConfigError(fmt::format(
        "--memory-limit takes a size of 1M or more, such as 500M or 2G, not '{}'", size));
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

void ComputeOptions::add_to(CLI::App& command) {
  command.add_option("--backend", backend,
                     "serial, openmp, cuda, hip or sycl; default: the GPU, else OpenMP");
  command.add_option("--threads", threads, "Default: all that the process may use")
      ->check(CLI::Range(1, 4096));
  command.add_option("--detector", detector, "A preset or a TOML file, in place of the input's");
  auto* const uniform =
      command.add_option("--bz", bz, "A uniform field in tesla, in place of the input's");
  command.add_option("--field-map", field_map, "An HDF5 file of the field on a grid")
      ->excludes(uniform);
  command.add_option("--config", config, "A TOML file of settings");
  command.add_option("--set", assignments, "One setting, KEY=VALUE; 'sagitta info' lists them")
      ->allow_extra_args(false);
  command.add_option("--min-pt", min_pt, "The pT above which efficiency is full, in GeV");
  command.add_flag("--displaced", displaced,
                   "In silicon, also find tracks that do not come from the beam line");
  command.add_flag("--residuals", residuals,
                   "Write each hit's residual from its track fitted without it");
  command.add_flag("--v0s", v0s, "Find the decays of K0s and Lambda, and conversions");
  command.add_flag("--identify", identify,
                   "In a TPC, fit each track with the mass that its dE/dx favours");
  command.add_option("--policies", policies, "A TOML file of launch settings");
  command.add_option("--channel-map", channel_map,
                     "A CSV file of the pads' addresses, for link-based pages");
  command.add_option(
      "--calibration", calibration,
      "An HDF5 file of gains, dead pads, drift velocity, time offset and distortions");
  command.add_option_function<std::string>(
      "--memory-limit", [this](std::string const& size) { memory_limit = parse_size(size); },
      "Bounds the workspace, such as 500M or 2G; longer frames are cut in time");
  command.add_flag("--strict", strict, "An invalid hit is an error, not a warning");
}

Settings ComputeOptions::settings(Settings const& base) const {
  Settings settings = config.empty() ? base : load_settings(config, base);
  for (std::string_view const assignment : assignments) {
    auto const equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw ConfigError(fmt::format("--set takes KEY=VALUE, not '{}'", assignment));
    }
    settings.set(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  if (!min_pt.empty()) {
    settings.set("min_pt", min_pt);
  }
  settings.strict = settings.strict || strict;
  settings.displaced = settings.displaced || displaced;
  settings.residuals = settings.residuals || residuals;
  settings.v0s = settings.v0s || v0s;
  settings.identify = settings.identify || identify;
  return settings;
}

Execution ComputeOptions::execution() const {
  return {.backend = backend.empty() ? std::nullopt : std::optional(parse_backend(backend)),
          .threads = threads,
          .memory_limit = memory_limit,
          .policies = policies.empty() ? Policies{} : load_policies(policies)};
}

Detector ComputeOptions::detector_of(EventFile const& file) const {
  return detector.empty() ? file.detector() : load_detector(detector);
}

Conditions ComputeOptions::conditions_of(EventFile const& file, Detector const& chamber) const {
  hdf5::Reader const& own = file.file();
  bool const has_map = !field_map.empty() || (!bz && own.has("/field/bz"));
  Conditions conditions = file.conditions(has_map ? std::optional(0.F) : bz);
  state_beam(beam_of(chamber, conditions), conditions);
  if (has_map) {
    use_field_map(field_map.empty() ? own.path().string() : field_map, chamber, conditions);
  }
  if (!calibration.empty()) {
    conditions.calibration = load_calibration(calibration, chamber);
  } else if (chamber.tpc.takes_clusters() && has_calibration(own)) {
    conditions.calibration = load_calibration(own.path(), chamber);
  }
  if (has_gains_applied(own)) {
    conditions.calibration.pad_gain.clear();
  }
  return conditions;
}

ChannelMap ComputeOptions::channels_of(EventFile const& file, Detector const& chamber) const {
  if (file.table() != page_table) {
    return {};
  }
  auto const order = file.file().text(channel_order, page_table);
  if (order == plain_order) {
    if (!channel_map.empty()) {
      fmt::print(
          stderr,
          "sagitta: warning: {} is in the plain channel order, so --channel-map is not used\n",
          file.file().path().string());
    }
    return plain_channel_map(chamber.tpc);
  }
  ChannelMap map = channel_map.empty() ? ChannelMap{} : load_channel_map(channel_map, chamber.tpc);
  if (order && !map.empty() && order != channel_order_of(map)) {
    file.file().fail(
        fmt::format("its pages were written with another channel map than {}", channel_map));
  }
  return map;
}

bool has_gains_applied(hdf5::Reader const& file) {
  return file.number("gains_applied").value_or(0) != 0;
}

void use_field_map(std::filesystem::path const& path, Detector const& detector,
                   Conditions& conditions) {
  FieldMap const& map = conditions.field = load_field_map(path, detector);
  auto const middle = [](Axis const& axis) {
    return std::clamp(
        std::lround(-axis.first / (axis.last - axis.first) * static_cast<float>(axis.nodes - 1)),
        0L, axis.nodes - 1L);
  };
  auto const column = map.is_spatial() ? middle(map.x) * map.y.nodes + middle(map.y) : 0;
  conditions.bz = map.bz.at(column * map.z.nodes + middle(map.z));
}

void check_distinct(std::string const& output, std::string const& other) {
  if (output.empty() || other.empty()) {
    return;
  }
  if (is_same_file(output, other)) {
    throw ConfigError(fmt::format("{}: writing it would destroy {}", output, other));
  }
  if (std::error_code ignored; !std::filesystem::exists(output, ignored)) {
    return;
  }
  for (std::filesystem::path const& linked : linked_files(other)) {
    if (is_same_file(output, linked)) {
      throw ConfigError(fmt::format("{}: writing it would destroy {}, which holds data of {}",
                                    output, linked.lexically_normal().string(), other));
    }
  }
}

}  // namespace sagitta::app
