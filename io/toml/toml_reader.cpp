#include "io/toml/toml_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/support/text.hpp"

namespace sagitta {

toml::table parse_toml(std::string_view text) {
  try {
    return toml::parse(text);
  } catch (toml::parse_error const& error) {
    throw ConfigError(fmt::format("line {}: {}", error.source().begin.line, error.description()));
  }
}

TomlReader::TomlReader(toml::node const& node, std::string prefix)
    : table_(node.as_table()), prefix_(std::move(prefix)) {
  if (table_ == nullptr) {
    throw ConfigError(
        fmt::format("line {}: {} must be a table", node.source().begin.line, prefix_));
  }
}

toml::node const* TomlReader::find(std::string_view key) {
  known_.push_back(path_of(key));
  return table_->get(key);
}

toml::node const& TomlReader::require(std::string_view key) {
  toml::node const* const node = find(key);
  if (node == nullptr) {
    throw ConfigError(
        fmt::format("{}the key '{}' is missing",
                    prefix_.empty() ? "" : fmt::format("line {}: ", table_->source().begin.line),
                    path_of(key)));
  }
  return *node;
}

std::string TomlReader::path_of(std::string_view key) const {
  return prefix_.empty() ? std::string(key) : fmt::format("{}.{}", prefix_, key);
}

void TomlReader::finish() const {
  for (auto const& [key, node] : *table_) {
    if (std::ranges::find(known_, path_of(key)) == known_.end()) {
      throw ConfigError(fmt::format("line {}: {}", node.source().begin.line,
                                    unknown_name("key", path_of(key), known_)));
    }
  }
}

template <class T>
T TomlReader::value_of(toml::node const& node, std::string_view path) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  auto const value = node.value<Wide>();
  if (!value || node.is_boolean()) {
    char const* const kind = std::is_integral_v<T>         ? "a whole number"
                             : std::is_floating_point_v<T> ? "a number"
                                                           : "a string";
    throw ConfigError(fmt::format("line {}: {} must be {}", node.source().begin.line, path, kind));
  }
  return static_cast<T>(*value);
}

template int TomlReader::value_of<int>(toml::node const&, std::string_view);
template float TomlReader::value_of<float>(toml::node const&, std::string_view);
template double TomlReader::value_of<double>(toml::node const&, std::string_view);
template std::string TomlReader::value_of<std::string>(toml::node const&, std::string_view);

}  // namespace sagitta
