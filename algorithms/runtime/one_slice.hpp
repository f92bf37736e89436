#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/runtime/engine.hpp"
#include "algorithms/runtime/streams.hpp"
#include "algorithms/tables/slice.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Fills a slice's columns. If they come from the host's memory, the charges are still on their way
/// on the stream of copies.
inline Staged<TpcClusters> fetch_slice(StreamPair& pair, task::TrackSlice const& task,
                                       FrameSlice& slice) {
  TpcClusters const& given = task.copy ? *task.copy : task.frame.hits;
  auto const own = in_place(pair.copies, given);
  // The workspace is free until the tracker starts.
  Staged<TpcClusters> const uploaded = own ? Staged<TpcClusters>{} : stage(pair.kernels, given);
  FrameSlice::Source const source{own.value_or(uploaded.resident), task.copy.has_value()};
  Staged<TpcClusters> columns = slice.make_columns(pair.copies, source);
  slice.fetch_places(pair.kernels, source);
  pair.kernels.wait();  // They have the bus to themselves.
  slice.fetch_charges(own ? pair.copies : pair.kernels, source);
  return columns;
}

/// Takes one slice of a frame through `compute`, and appends its tracks. Unless the tracker
/// `needs_charges_early`, they arrive beside all kernels but the last.
template <class Compute>
void track_slice(StreamPair& pair, task::TrackSlice const& task, TakenRows const& taken,
                 bool needs_charges_early, Compute const& compute, Result const& result) {
  Input<TpcClusters> input = stage_around(pair.copies, task.frame);
  FrameSlice slice(pair.copies, task.picked, taken);
  pair.copies.wait();
  input.hits = fetch_slice(pair, task, slice);
  input.await_charges = [&](TrackTable const& /*table*/) { pair.copies.wait(); };
  if (needs_charges_early) {
    pair.copies.wait();
  }
  try {
    TrackTable const table = compute(pair.kernels, input);
    auto const is_kept = slice.keep_tracks(pair.kernels, table.hits, task.cut);
    result.is_kept->resize(is_kept.size());
    pair.kernels.download(result.is_kept->data(), is_kept.data(), is_kept.size());
    append_tracks(pair.copies, table, *result.tracks);
  } catch (...) {
    pair.copies.wait();  // It reads the caller's memory.
    throw;
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
