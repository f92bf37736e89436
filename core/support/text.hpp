#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace sagitta {

/// Joins its arguments as a stream prints them. Unlike fmt, this compiles under nvcc.
template <class... Parts>
std::string text(Parts const&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

/// "unknown WHAT 'NAME'; the nearest is '...'".
std::string unknown_name(std::string_view what, std::string_view name,
                         std::vector<std::string> const& known);

/// Throws ConfigError, naming `key`, unless low <= value <= high.
void check_range(std::string_view key, double value, double low, double high);

}  // namespace sagitta
