#include "sagitta/core/execution.hpp"

#include <algorithm>
#include <array>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

constexpr std::array<std::string_view, 5> names{"serial", "openmp", "cuda", "hip", "sycl"};

}  // namespace

std::string_view to_string(Backend backend) { return names.at(static_cast<std::size_t>(backend)); }

Backend parse_backend(std::string_view name) {
  auto const* const found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw ConfigError(unknown_name("back end", name, {names.begin(), names.end()}));
  }
  return static_cast<Backend>(found - names.begin());
}

}  // namespace sagitta
