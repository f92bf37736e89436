#pragma once

#include <functional>

#include "algorithms/tables/batch.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A batch, where kernels can read it.
template <class Hits>
struct Input {
  Staged<Hits> hits;
  std::size_t first_event;
  bool gains_applied = false;
  PerSource<Staged<SpacePoints>> matching{};
  bool with_dedx = true;
  /// If set, the charges may still be on their way until this returns. The lists of hits are final.
  std::function<void(TrackTable const&)> await_charges{};
};

template <class Hits>
Input<Hits> stage_batch(Stream& stream, Batch<Hits> const& batch) {
  Input<Hits> input{stage(stream, batch.hits), batch.first_event, batch.gains_applied};
  for (Source const& source : sources) {
    if (SpacePoints const& hits = batch.matching.*source.hits; !hits.offsets.empty()) {
      input.matching[source] = stage(stream, hits);
    }
  }
  return input;
}

}  // namespace sagitta::SAGITTA_BACKEND
