#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "sagitta/core/execution.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/io/detail/event_file.hpp"

namespace sagitta::app {

/// The flags of every command that computes.
struct ComputeOptions {
  std::string backend;
  int threads = 0;
  std::string detector;
  std::optional<float> bz;
  std::string config;
  std::vector<std::string> assignments;
  std::string min_pt;
  std::string policies;
  std::string channel_map;
  std::string calibration;
  std::string field_map;
  std::size_t memory_limit = 0;
  bool strict = false;

  void add_to(CLI::App& command);

  /// The defaults, then --config, then the other flags.
  [[nodiscard]] Settings settings() const;
  [[nodiscard]] Execution execution() const;
  [[nodiscard]] Detector detector_of(EventFile const& file) const;
  /// The file's, with the flags on top.
  [[nodiscard]] Conditions conditions_of(EventFile const& file, Detector const& chamber) const;
  /// The map that a file's pages were written with; empty if that is not known.
  [[nodiscard]] ChannelMap channels_of(EventFile const& file, Detector const& chamber) const;
};

/// Gives `conditions` the field map of a file, and its value in the middle as `bz`.
void use_field_map(std::filesystem::path const& path, Detector const& detector,
                   Conditions& conditions);

/// Throws ConfigError if writing `output` would destroy `other`.
void check_distinct(std::string const& output, std::string const& other);

}  // namespace sagitta::app
