#include <fmt/format.h>

#include "io/toml/toml_reader.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

/// A value as `Settings::set` takes it.
std::string as_word(toml::node const& node, std::string_view key) {
  if (node.is_string() && key == "stop_after") {
    return node.value_or(std::string());
  }
  if (node.is_boolean()) {
    return fmt::to_string(node.value_or(false));
  }
  return fmt::to_string(TomlReader::value_of<double>(node, key));
}

void apply(toml::table const& table, std::string const& prefix, Settings& settings) {
  for (auto const& [name, node] : table) {
    std::string const key = prefix + std::string(name.str());
    if (node.is_table()) {
      apply(*node.as_table(), key + ".", settings);
    } else {
      std::string const word = as_word(node, key);
      with_source(fmt::format("line {}", node.source().begin.line),
                  [&] { settings.set(key, word); });
    }
  }
}

/// Calls `visit(key, value)` for each value of a kernel's policy.
template <class Policy, class Visit>
void for_each_value(Policy& policy, Visit const& visit) {
  visit("team_size", policy.team_size);
  visit("min_blocks", policy.min_blocks);
  visit("min_waves", policy.min_waves);
  visit("chunk_size", policy.chunk_size);
  visit("scratch", policy.scratch);
  visit("vector_length", policy.vector_length);
  visit("least_threads", policy.least_threads);
}

}  // namespace

Settings parse_settings(std::string_view toml, std::string_view name, Settings base) {
  with_source(name, [&] { apply(parse_toml(toml), "", base); });
  return base;
}

Settings load_settings(std::filesystem::path const& path, Settings base) {
  return parse_settings(with_source(path.string(), [&] { return read_text_file(path); }),
                        path.string(), std::move(base));
}

std::string to_toml(Settings const& settings) {
  std::string toml;
  for (SettingInfo const& setting : settings.list()) {
    char const* const quote = setting.key == "stop_after" ? "\"" : "";
    toml +=
        fmt::format("{0} = {3}{1}{3}  # {2}\n", setting.key, setting.value, setting.meaning, quote);
  }
  return toml;
}

Policies load_policies(std::filesystem::path const& path) {
  return with_source(path.string(), [&] {
    toml::table const table = parse_toml(read_text_file(path));
    TomlReader root(table, "");
    Policies policies{.batch_hits = root.optional<int>("batch_hits"),
                      .fragment_bins = root.optional<int>("fragment_bins"),
                      .streams = root.optional<int>("streams")};
    if (toml::node const* const kernels = root.find("kernels")) {
      TomlReader const all(*kernels, "kernels");
      for (auto const& [label, node] : *kernels->as_table()) {
        TomlReader kernel(node, all.path_of(label));
        for_each_value(policies.kernels[std::string(label.str())],
                       [&](char const* key, auto& value) { value = kernel.optional<int>(key); });
        kernel.finish();
      }
    }
    root.finish();
    return policies;
  });
}

std::string to_toml(Policies const& policies) {
  std::string toml;
  if (policies.batch_hits) {
    toml += fmt::format("batch_hits = {}\n", *policies.batch_hits);
  }
  if (policies.fragment_bins) {
    toml += fmt::format("fragment_bins = {}\n", *policies.fragment_bins);
  }
  if (policies.streams) {
    toml += fmt::format("streams = {}\n", *policies.streams);
  }
  for (auto const& [label, policy] : policies.kernels) {
    toml += fmt::format("\n[kernels.\"{}\"]\n", label);
    for_each_value(policy, [&](char const* key, auto const& value) {
      toml += value ? fmt::format("{} = {}\n", key, *value) : "";
    });
  }
  return toml;
}

}  // namespace sagitta
