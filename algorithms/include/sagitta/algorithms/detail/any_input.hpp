#pragma once

#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/algorithms/unpacker.hpp"

namespace sagitta {

/// Reconstructs whichever kind of hits a table holds.
inline void reconstruct(Reconstructor& reconstructor, HitTable const& hits, Tracks& tracks,
                        std::size_t first_event = 0, MatchingHits const& matching = {}) {
  if (hits.is_clusters) {
    reconstructor.reconstruct(hits.clusters(), matching, tracks, first_event);
  } else {
    reconstructor.reconstruct(hits.points(), matching, tracks, first_event);
  }
}

/// The clusters of just the events that are meant.
inline void unpack(Unpacker& unpacker, PackedEvents const& packed, Clusters& clusters,
                   ClusterFilter const& filter = {}) {
  unpacker.decompress(packed.bytes, clusters, filter, packed.first_unit);
  if (clusters.offsets.size() != packed.offsets.size()) {
    auto const offsets = std::span(clusters.offsets).subspan(packed.skipped, packed.offsets.size());
    TpcClusters const rows = rows_of(clusters.view(), offsets.front(), offsets.back());
    Clusters meant;
    for_each_column([](ColumnInfo, auto& to, auto from) { to.assign(from.begin(), from.end()); },
                    meant, rows);
    for (std::uint64_t const offset : offsets.subspan(1)) {
      meant.offsets.push_back(offset - offsets.front());
    }
    clusters = std::move(meant);
  }
}

/// Reconstructs any input. Hits give only the tracks of `result`. Packed clusters must have been
/// unpacked into `result.clusters`.
inline void reconstruct(Reconstructor& reconstructor, EventData const& input, RawResult& result,
                        std::size_t first_event = 0) {
  MatchingHits const matching = input.matching.view();
  switch (input.kind) {
    case EventData::Kind::hits:
      reconstruct(reconstructor, input.hits, result.tracks, first_event, matching);
      break;
    case EventData::Kind::packed:
      reconstructor.reconstruct(result.clusters.view(), matching, result.tracks, first_event);
      break;
    case EventData::Kind::digits:
      reconstructor.reconstruct(input.digits.view(), result, first_event, matching);
      break;
    case EventData::Kind::pages:
      reconstructor.reconstruct(input.pages.view(input.channels), result, first_event, matching);
      break;
  }
}

}  // namespace sagitta
