// Detectors by their names and paths, with the line of whatever is wrong in them.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <regex>

#include "io/toml/detector_keys.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

struct Preset {
  std::string_view name;
  std::string_view toml;
};

constexpr std::array presets{
#include "presets.inc"
};

toml::node const* run_of_row(toml::table const& table, std::int64_t row) {
  for (std::size_t run = 0; table["rows"][run]; ++run) {
    if ((row -= table["rows"][run]["count"].value_or(0)) < 0) {
      return table["rows"][run].node();
    }
  }
  return nullptr;
}

/// The value that a message without a line speaks of: the first row or key that it names.
toml::node const* subject_of(std::string message, toml::table const& table) {
  message.resize(std::min<std::size_t>(message.size(), 200));
  if (message.starts_with("line ") || message.starts_with("the key ")) {
    return nullptr;
  }
  if (std::smatch row; std::regex_search(message, row, std::regex(R"(\brow (\d{1,4})\b)"))) {
    return run_of_row(table, std::stoi(row[1]));
  }
  std::regex const key(R"([a-z_]+(\[\d{1,6}\]|\.[a-z_]+)*)");
  for (std::sregex_iterator word(message.begin(), message.end(), key), end; word != end; ++word) {
    std::string const path = word->str();
    // A layer's key may stand before the list, for all layers.
    std::string const common = std::regex_replace(path, std::regex(R"(layers\[\d+\]\.)"), "");
    for (std::string const& place : {path, common, path.substr(0, path.rfind('.'))}) {
      if (toml::node const* const node = table.at_path(place).node()) {
        return node;
      }
    }
  }
  return message.starts_with("unknown preset") ? table.get("base") : nullptr;
}

}  // namespace

std::vector<std::string> detector_presets() {
  std::vector<std::string> names;
  names.reserve(presets.size());
  for (Preset const& preset : presets) {
    names.emplace_back(preset.name);
  }
  return names;
}

Detector parse_detector(std::string_view toml, std::string_view name) {
  return with_source(name, [&] {
    toml::table const table = parse_toml(toml);
    try {
      Detector detector = detector_of(table);
      detector.name = name;
      detector.toml = toml;
      return detector;
    } catch (ConfigError const& error) {
      toml::node const* const node = subject_of(error.what(), table);
      if (node == nullptr) {
        throw;
      }
      throw ConfigError(fmt::format("line {}: {}", node->source().begin.line, error.what()));
    }
  });
}

Detector load_detector(std::string_view preset_or_path) {
  for (Preset const& preset : presets) {
    if (preset.name == preset_or_path) {
      Detector detector = parse_detector(preset.toml, preset.name);
      detector.toml.clear();
      return detector;
    }
  }
  std::filesystem::path const path(preset_or_path);
  std::error_code ignored;
  if (path.extension() != ".toml" && !std::filesystem::exists(path, ignored)) {
    throw ConfigError(fmt::format("unknown detector '{}': it is no file and none of the presets {}",
                                  preset_or_path, fmt::join(detector_presets(), ", ")));
  }
  Detector detector = parse_detector(
      with_source(preset_or_path, [&] { return read_text_file(path); }), preset_or_path);
  detector.name = path.stem().string();
  return detector;
}

}  // namespace sagitta
