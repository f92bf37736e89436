#pragma once

#include <tuple>

#include "sample.hpp"

namespace sagitta::test {

/// Sector, row, pad, time and charge.
using DigitRow = std::tuple<int, int, int, std::uint32_t, float>;
using DigitRows = std::vector<DigitRow>;

/// One event.
Digits digits_of(DigitRows const& rows);
DigitRows sorted_rows(Digits const& digits);

/// The response under which a sample's clusters can be digitised.
inline constexpr Response unmerged{.merge_distance = 0};
Digits digitised(Sample const& sample);

}  // namespace sagitta::test
