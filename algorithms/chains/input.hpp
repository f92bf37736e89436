#pragma once

#include <functional>

#include "algorithms/tables/aligner.hpp"
#include "algorithms/tables/batch.hpp"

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

/// All of a batch but its own hits.
template <class Hits>
Input<Hits> stage_around(Stream& stream, Batch<Hits> const& batch) {
  Input<Hits> input{{}, batch.first_event, batch.gains_applied};
  for (Source const& source : sources) {
    if (SpacePoints const& hits = batch.matching.*source.hits; !hits.offsets.empty()) {
      input.matching[source] = stage(stream, hits);
    }
  }
  return input;
}

template <class Hits>
Input<Hits> stage_batch(Stream& stream, Batch<Hits> const& batch) {
  Staged<Hits> own = stage(stream, batch.hits);
  Input<Hits> input = stage_around(stream, batch);
  input.hits = std::move(own);
  return input;
}

/// A batch with all its space points where they were made. `given` must outlive it.
template <class Hits>
Input<Hits> aligned(Stream& stream, Input<Hits> const& given, Aligner const& aligner) {
  Input<Hits> input{.hits = aligned(stream, given.hits, aligner.own),
                    .first_event = given.first_event,
                    .gains_applied = given.gains_applied,
                    .with_dedx = given.with_dedx,
                    .await_charges = given.await_charges};
  for (Source const& source : sources) {
    input.matching[source] = aligned(stream, given.matching[source], aligner.matched[source]);
  }
  return input;
}

}  // namespace sagitta::SAGITTA_BACKEND
