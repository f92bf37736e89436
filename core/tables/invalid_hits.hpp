#pragma once

#include "sagitta/core/errors.hpp"
#include "sagitta/core/raw.hpp"

namespace sagitta {

/// The error for the invalid hit at `index`, which is row `row` of its event.
InputError invalid_hit(TpcClusters const& hits, std::size_t index, std::size_t row,
                       std::size_t event);
InputError invalid_hit(TpcDigits const& hits, std::size_t index, std::size_t row,
                       std::size_t event);
InputError invalid_hit(SpacePoints const& hits, std::size_t index, std::size_t row,
                       std::size_t event);

InputError duplicate_digits(std::size_t event);

}  // namespace sagitta
