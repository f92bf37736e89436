#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "io/tracks/track_file.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/settings.hpp"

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
  bool displaced = false;
  bool residuals = false;
  bool v0s = false;
  bool identify = false;

  void add_to(CLI::App& command);

  /// `base`, then --config, then the other flags.
  [[nodiscard]] Settings settings(Settings const& base = {}) const;
  [[nodiscard]] Execution execution() const;
  [[nodiscard]] Detector detector_of(EventFile const& file) const;
  /// The file's, with the flags on top.
  [[nodiscard]] Conditions conditions_of(EventFile const& file, Detector const& chamber) const;
  /// The map that a file's pages were written with; empty if that is not known.
  [[nodiscard]] ChannelMap channels_of(EventFile const& file, Detector const& chamber) const;
  [[nodiscard]] HeldMaps given_maps() const { return {!field_map.empty(), !calibration.empty()}; }
  /// What the flags name to be read; empty for one that is not given.
  [[nodiscard]] std::vector<std::string> files() const {
    return {detector, config, policies, channel_map, calibration, field_map};
  }
};

/// Whether the charges of a file's clusters are corrected already.
bool has_gains_applied(hdf5::Reader const& file);

/// Gives `conditions` the field map of a file, and its value in the middle as `bz`.
void use_field_map(std::filesystem::path const& path, Detector const& detector,
                   Conditions& conditions);

/// Throws ConfigError if writing `output` would destroy `other`, which need not exist yet, or a
/// file in which `other` keeps data.
void check_distinct(std::string const& output, std::string const& other);

}  // namespace sagitta::app
