#include "core/support/text.hpp"

#include <algorithm>
#include <numeric>

#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> cost(b.size() + 1);
  std::iota(cost.begin(), cost.end(), 0);
  for (char const letter : a) {
    std::size_t diagonal = cost[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      std::size_t const replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = cost[j];
      cost[j] = std::min({replace, cost[j] + 1, cost[j - 1] + 1});
    }
  }
  return cost.back();
}

}  // namespace

std::string unknown_name(std::string_view what, std::string_view name,
                         std::vector<std::string> const& known) {
  std::string message = text("unknown ", what, " '", name, "'");
  if (!known.empty()) {
    auto const distance = [name](std::string const& other) {
      return !name.empty() && other.ends_with(name) ? 0 : edit_distance(name, other);
    };
    message += text("; the nearest is '", *std::ranges::min_element(known, {}, distance), "'");
  }
  return message;
}

void check_range(std::string_view key, double value, double low, double high) {
  // Limits are compared as floats, which is how the values are held.
  auto const held = static_cast<float>(value);
  if (!(held >= static_cast<float>(low) && held <= static_cast<float>(high))) {
    throw ConfigError(text(key, " is ", value, ", but must be from ", low, " to ", high));
  }
}

}  // namespace sagitta
