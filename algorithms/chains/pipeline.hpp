#pragma once

#include <future>
#include <optional>

#include "sagitta/algorithms/detail/engine.hpp"
#include "sagitta/algorithms/detail/transfer.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Takes batches through `compute(input, first_event)`, which queues its work on `main`. On a GPU,
/// a second thread meanwhile copies the batch before out and the batch after in, on the instance
/// of `copies`.
template <class Hits, class Compute>
void run_pipeline(Stream& main, Stream& copies, std::span<Batch<Hits> const> batches,
                  Compute const& compute, Tracks& tracks) {
  std::optional<Staged<Hits>> input;
  std::optional<Staged<Hits>> next_input;
  std::optional<TrackTable> output;
  // Step 0 only copies in, and the last only copies out.
  for (std::size_t step = 0; step <= batches.size() + 1; ++step) {
    auto const copy = [&] {
      if (output) {
        append_tracks(copies, *output, tracks);
      }
      if (step < batches.size()) {
        next_input = stage(copies, batches[step].hits);
      }
      copies.space().fence();
    };
    std::future<void> copied;
    if (on_device && input && batches.size() > 1) {
      copied = std::async(std::launch::async, copy);
    } else {
      copy();
      output.reset();
    }
    std::optional<TrackTable> next_output;
    if (input) {
      next_output = compute(*input, batches[step - 1].first_event);
      main.space().fence();
    }
    if (copied.valid()) {
      copied.get();
    }
    input = std::exchange(next_input, std::nullopt);
    output = std::move(next_output);
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
