#pragma once

#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/core/detail/events.hpp"

namespace sagitta {

/// Reconstructs whichever kind of hits a table holds.
inline void reconstruct(Reconstructor& reconstructor, HitTable const& hits, Tracks& tracks,
                        std::size_t first_event = 0) {
  if (hits.is_clusters) {
    reconstructor.reconstruct(hits.clusters(), tracks, first_event);
  } else {
    reconstructor.reconstruct(hits.points(), tracks, first_event);
  }
}

/// The same for any input. Hits give only the tracks of `result`.
inline void reconstruct(Reconstructor& reconstructor, EventData const& input, RawResult& result,
                        std::size_t first_event = 0) {
  switch (input.kind) {
    case EventData::Kind::hits:
      reconstruct(reconstructor, input.hits, result.tracks, first_event);
      break;
    case EventData::Kind::digits:
      reconstructor.reconstruct(input.digits.view(), result, first_event);
      break;
    case EventData::Kind::pages:
      reconstructor.reconstruct(input.pages.view(input.channels), result, first_event);
      break;
  }
}

}  // namespace sagitta
