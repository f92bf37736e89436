#include "options.hpp"

#include <fmt/format.h>

#include "sagitta/io/config.hpp"

namespace sagitta::app {

void ComputeOptions::add_to(CLI::App& command) {
  command.add_option("--backend", backend,
                     "serial, openmp, cuda or hip; default: the GPU, else OpenMP");
  command.add_option("--threads", threads, "Default: all that the process may use")
      ->check(CLI::Range(1, 4096));
  command.add_option("--detector", detector, "A preset or a TOML file, in place of the input's");
  command.add_option("--bz", bz, "The field in tesla, in place of the input's");
  command.add_option("--config", config, "A TOML file of settings");
  command.add_option("--set", assignments, "One setting, KEY=VALUE; 'sagitta info' lists them")
      ->allow_extra_args(false);
  command.add_option("--min-pt", min_pt, "The lowest pT that is looked for, in GeV");
  command.add_option("--policies", policies, "A TOML file of launch settings");
  command.add_flag("--strict", strict, "An invalid hit is an error, not a warning");
}

Settings ComputeOptions::settings() const {
  Settings settings = config.empty() ? Settings{} : load_settings(config);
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
  return settings;
}

Execution ComputeOptions::execution() const {
  return {.backend = backend.empty() ? std::nullopt : std::optional(parse_backend(backend)),
          .threads = threads,
          .policies = policies.empty() ? Policies{} : load_policies(policies)};
}

Detector ComputeOptions::detector_of(EventFile const& file) const {
  return detector.empty() ? file.detector() : load_detector(detector);
}

void check_distinct(std::string const& output, std::string const& other) {
  std::error_code ignored;
  if (!output.empty() && (output == other || std::filesystem::equivalent(output, other, ignored))) {
    throw ConfigError(fmt::format("{}: writing it would destroy {}", output, other));
  }
}

}  // namespace sagitta::app
