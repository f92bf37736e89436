#pragma once

#include <array>
#include <vector>

#include "core/geometry/field.hpp"

namespace sagitta {

using CurvePoint = std::array<float, 3>;

/// Points along a track, for drawing: its fitted state, carried through the field but through no
/// material, back to where it passes `from` and on to where it passes `to`. Their z may be NaN,
/// where it is not known. Each way takes at most one turn.
std::vector<CurvePoint> fitted_curve(Tracks const& tracks, std::size_t track, Field const& field,
                                     CurvePoint const& from, CurvePoint const& to);

}  // namespace sagitta
