#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "sagitta/core/errors.hpp"

namespace sagitta {

/// The whole of a file, plain or gzipped, with UTF-16 turned into UTF-8. Throws ConfigError.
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
