#pragma once

#include "sagitta/algorithms/detail/primitives/key_sort.hpp"
#include "sagitta/algorithms/detail/transfer.hpp"
#include "sagitta/core/detail/helix.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// All that the output says of a track, from either tracker, but for its hits.
struct FittedTrack {
  FramedState first;  ///< At the first hit, in the direction of flight.
  TrackState<float> perigee;
  float chi2;
  int hits_fitted;
  int hits;
  int flags;
  float t0;
  float t0_error;
  int vertex;
};

/// Writes the tracks into columns in the given order, and makes room for their hits.
TrackTable write_columns(Stream& stream, Buffer<FittedTrack> const& tracks,
                         Buffer<Keyed> const& order, bool has_field);

}  // namespace sagitta::SAGITTA_BACKEND
