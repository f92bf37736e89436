#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/raw.hpp"
#include "sagitta/core/settings.hpp"

// Detectors, settings, launch policies and maps from files. Each function throws ConfigError, with
// the file and the key, for text that it cannot use; an unknown key is never ignored.
namespace sagitta {

/// The names of the detectors that are built in.
std::vector<std::string> detector_presets();

/// A preset by its name, or a detector file by its path.
Detector load_detector(std::string_view preset_or_path);
/// A detector from the text of a file. Messages call it `name`.
Detector parse_detector(std::string_view toml, std::string_view name);
/// The text of a whole detector file, with every value that `detector` has now.
std::string to_toml(Detector const& detector);

/// `base` with the values of a file on top.
Settings load_settings(std::filesystem::path const& path, Settings base = {});
/// The same from the text of a file. Messages call it `name`.
Settings parse_settings(std::string_view toml, std::string_view name, Settings base = {});
/// The text of a file that `load_settings` reads.
std::string to_toml(Settings const& settings);

/// From a file as `sagitta tune` writes it.
Policies load_policies(std::filesystem::path const& path);
/// The text of such a file.
std::string to_toml(Policies const& policies);

/// From a text table with the columns row, pad, region, fec and channel.
ChannelMap load_channel_map(std::filesystem::path const& path, TpcGeometry const& geometry);

/// From an HDF5 file, as docs/calibration.md lays it out. Throws InputError for one that it cannot
/// use.
Calibration load_calibration(std::filesystem::path const& path, Detector const& detector);
/// The same for a map of the field.
FieldMap load_field_map(std::filesystem::path const& path, Detector const& detector);

}  // namespace sagitta
