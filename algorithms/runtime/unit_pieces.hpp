#pragma once

#include "algorithms/runtime/engine.hpp"
#include "core/support/workers.hpp"

// A packed unit that does not fit a memory limit, taken some blocks at a time. The model starts
// afresh in each block, so a run of them is a unit in its own right, but for its place in the
// whole. Both functions throw OverLimit if not even a few blocks fit.
namespace sagitta {

/// The workspace that a cluster needs at most to be compressed, tracking included.
inline constexpr std::size_t compress_workspace_per_hit = 112;

/// Appends one event as one unit, which starts as `header`. Its tracks are the last event of
/// `tracks`.
void pack_in_pieces(Engine& engine, Workers& workers, std::size_t memory_limit,
                    Batch<TpcClusters> const& event, Tracks const& tracks, packed::Header header,
                    Packed& packed);

/// Appends the events of a unit, as `task::Decompress` would.
void unpack_in_pieces(Engine& engine, Workers& workers, std::size_t memory_limit,
                      packed::Unit const& unit, ClusterFilter const& filter, Clusters& clusters);

}  // namespace sagitta
