#pragma once

#include <array>
#include <vector>

#include "core/geometry/field.hpp"

namespace sagitta {

/// Points along a track, for drawing: its fitted state, carried through the field but through no
/// material, back to where it passes `from` and on to where it passes `to`, which are x and y. Each
/// way takes at most one turn.
std::vector<std::array<float, 3>> fitted_curve(Tracks const& tracks, std::size_t track,
                                               Field const& field, Direction<float> from,
                                               Direction<float> to);

}  // namespace sagitta
