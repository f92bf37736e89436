#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/runtime/streams.hpp"
#include "algorithms/tables/lines.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Takes a batch of clusters that has no neighbours to overlap with through `compute`, and appends
/// its tracks. Only the last kernel, for dE/dx, reads the charges, and it changes no list of hits.
/// So a second thread copies the charges in beside all other kernels, and the lists out beside that
/// one. They are two fifths of the input and two thirds of the output.
template <class Compute>
void overlap_within(StreamPair& pair, LineStager& lines, Batch<TpcClusters> const& batch,
                    Compute const& compute, Tracks& tracks) {
  TpcClusters places = batch.hits;
  places.q_max = places.q_tot = {};
  Input<TpcClusters> input = stage_around(pair.copies, batch);
  input.hits = lines.stage(pair.copies, places);
  std::vector<Copy> copies;
  Staged<TpcClusters> const charges = stage_later(
      pair.copies, TpcClusters{.q_max = batch.hits.q_max, .q_tot = batch.hits.q_tot}, copies);
  input.hits.resident.q_max = charges.resident.q_max;
  input.hits.resident.q_tot = charges.resident.q_tot;
  pair.copies.wait();

  auto const beside = [&pair](auto const& copy) {
    return std::async(std::launch::async, [&pair, copy] {
      join_claim();
      copy();
      pair.copies.wait();
    });
  };
  std::future<void> copied = beside([&] { pair.copies.copy_in(copies); });
  input.await_charges = [&](TrackTable const& table) {
    copied.get();
    copies = {appending(pair.copies, tracks.hit_index, values_of(table.hits.index))};
    pair.kernels.wait();
    copied = beside([&] { pair.copies.copy_out(copies); });
  };

  TrackTable table;
  try {
    table = compute(pair.kernels, batch, input);
  } catch (...) {
    copied = {};  // It waits.
    tracks.hit_index.resize(tracks.hit_offsets.back());
    throw;
  }
  pair.kernels.wait();
  copied.get();
  table.hits.index = {};
  append_tracks(pair.copies, table, tracks);
}

}  // namespace sagitta::SAGITTA_BACKEND
