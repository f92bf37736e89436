#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/text_file.hpp"

namespace sagitta {

toml::table parse_toml(std::string_view text);

/// Reads typed values from a table, and remembers the keys asked for so as to refuse the others.
class TomlReader {
 public:
  /// `prefix` goes before keys in messages. Throws unless `node` is a table.
  TomlReader(toml::node const& node, std::string prefix);

  /// Null if the key is absent.
  toml::node const* find(std::string_view key);
  toml::node const& require(std::string_view key);
  [[nodiscard]] std::string path_of(std::string_view key) const;

  template <class T>
  std::optional<T> optional(std::string_view key) {
    toml::node const* const node = find(key);
    return node != nullptr ? std::optional(value_of<T>(*node, path_of(key))) : std::nullopt;
  }

  template <class T>
  T required(std::string_view key) {
    return value_of<T>(require(key), path_of(key));
  }

  /// Leaves `value` alone if the key is absent.
  template <class T>
  void read(std::string_view key, T& value) {
    value = optional<T>(key).value_or(value);
  }

  /// Throws for a key that nobody asked for.
  void finish() const;

  /// For int, float, double and std::string.
  template <class T>
  static T value_of(toml::node const& node, std::string_view path);

 private:
  toml::table const* table_;
  std::string prefix_;
  std::vector<std::string> known_;
};

}  // namespace sagitta
