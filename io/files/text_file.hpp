#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "sagitta/core/errors.hpp"

namespace sagitta {

/// Each call gives some more whole lines of a text, and nothing once it has ended.
using TextPieces = std::function<std::string()>;

/// A file, plain or gzipped, a megabyte at a time, with UTF-16 turned into UTF-8. Opening and
/// reading throw ConfigError.
TextPieces open_text_file(std::filesystem::path const& path);
/// The whole of such a file.
std::string read_text_file(std::filesystem::path const& path);

/// Calls `read`, and puts `source` before the message of any ConfigError.
template <class Read>
auto with_source(std::string_view source, Read const& read) {
  try {
    return read();
  } catch (ConfigError const& error) {
    throw ConfigError(std::string(source) + ": " + error.what());
  }
}

}  // namespace sagitta
