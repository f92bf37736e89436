#pragma once

#include "algorithms/runtime/streams.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// As `Streams::deal`, but each item goes to the next thread of a CPU that is free, which has a
/// `workspace` of so many bytes. No thread waits for its turn to copy out: whichever completes the
/// next output in order copies all that are ready.
template <class Item, class CopyIn, class Compute, class CopyOut>
void share_among_solos(Streams& streams, std::size_t workspace, std::span<Item const> items,
                       CopyIn const& copy_in, Compute const& compute, CopyOut const& copy_out) {
  using Input = std::invoke_result_t<CopyIn const&, Stream&, Item const&>;
  using Output = std::invoke_result_t<Compute, Stream&, Item const&, Input const&>;
  // An output lies in the workspace of its thread, which alone may free it.
  std::vector<std::deque<std::pair<std::size_t, Output>>> held(streams.solos());
  for (std::size_t thread = 0; thread < held.size(); ++thread) {
    streams[thread].kernels.arena().reserve(workspace);
  }
  std::mutex copying;
  std::vector<Output const*> ready(items.size());
  std::size_t copied = 0;
  for_each_solo(items.size(), [&](std::size_t i, int thread) {
    auto& [kernels, copies] = streams[thread];
    auto& own = held[thread];
    own.emplace_back(i, compute(kernels, items[i], copy_in(copies, items[i])));
    std::unique_lock lock(copying);
    ready[i] = &own.back().second;
    for (; copied < items.size() && ready[copied] != nullptr; ++copied) {
      copy_out(copies, items[copied], *ready[copied]);
    }
    std::size_t const done = copied;
    lock.unlock();
    while (!own.empty() && own.front().first < done) {
      own.pop_front();
    }
  });
}

}  // namespace sagitta::SAGITTA_BACKEND
