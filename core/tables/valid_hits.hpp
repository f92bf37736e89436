#pragma once

#include "core/simd/scalar.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/raw.hpp"

namespace sagitta {

/// A float holds whole time bins up to here.
inline constexpr float max_time = 16777216;

inline constexpr int max_time_bin = 1 << 24;
/// A digit with more ADC counts than this, of either sign, is invalid.
inline constexpr float max_charge = 1e9F;

/// The pad coordinate of the middle of a row.
SAGITTA_INLINE float middle_pad(int pads) { return 0.5F * to_float(pads - 1); }

/// A cluster's centre may be up to one pad beyond the outermost.
SAGITTA_INLINE bool is_on_pads(float pad, float middle) { return abs(pad - middle) <= middle + 1; }

/// The error for the invalid hit at `index`, which is row `row` of its event.
InputError invalid_hit(TpcClusters const& hits, std::size_t index, std::size_t row,
                       std::size_t event);
InputError invalid_hit(TpcDigits const& hits, std::size_t index, std::size_t row,
                       std::size_t event);
InputError invalid_hit(SpacePoints const& hits, std::size_t index, std::size_t row,
                       std::size_t event);

InputError duplicate_digits(std::size_t event);

}  // namespace sagitta
