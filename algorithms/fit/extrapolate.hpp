#pragma once

#include "algorithms/fit/track_table.hpp"
#include "core/track/navigator.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Carries stored tracks along their flight to a surface.
ExtrapolatedColumns<Buffer> extrapolate(Stream& stream, StoredTracks const& stored,
                                        Target const& target, Navigator const& navigator);

}  // namespace sagitta::SAGITTA_BACKEND
