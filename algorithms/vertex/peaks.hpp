#pragma once

#include "algorithms/fit/track_table.hpp"
#include "sagitta/core/settings.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {

/// Clusters the tracks of some events along z, and gives each its vertex.
VertexTable find_vertices(Stream& stream, Buffer<FittedTrack>& tracks, int event_count,
                          float beam_z, PixelSettings const& cuts);

}  // namespace sagitta::SAGITTA_BACKEND::vertex
