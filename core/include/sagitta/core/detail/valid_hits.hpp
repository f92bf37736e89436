#pragma once

#include "sagitta/core/detail/scalar.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// A float holds whole time bins up to here.
inline constexpr float max_time = 16777216;

/// The pad coordinate of the middle of a row.
SAGITTA_INLINE float middle_pad(int pads) { return 0.5F * to_float(pads - 1); }

/// A cluster's centre may be up to one pad beyond the outermost.
SAGITTA_INLINE bool is_on_pads(float pad, float middle) { return abs(pad - middle) <= middle + 1; }

/// The error for the invalid hit at `index`, which is row `row` of its event.
InputError invalid_hit(TpcClusters const& hits, std::size_t index, std::size_t row,
                       std::size_t event);
InputError invalid_hit(SpacePoints const& hits, std::size_t index, std::size_t row,
                       std::size_t event);

}  // namespace sagitta
