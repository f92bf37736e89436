#pragma once

#include "algorithms/runtime/engine.hpp"

namespace sagitta {

/// Reconstructs a time frame in overlapping slices that each fit `memory_limit`, and appends it
/// to `tracks` as one event. Throws OverLimit if one drift time alone does not fit.
void run_in_slices(Engine& engine, Batch<TpcClusters> const& frame, Chamber const& chamber,
                   bool strict, std::size_t memory_limit, Tracks& tracks);

}  // namespace sagitta
