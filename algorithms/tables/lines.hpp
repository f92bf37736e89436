#pragma once

#include "algorithms/tables/resident.hpp"
#include "core/support/workers.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Stages many clusters for a GPU. If they are pinned, the columns `sector` and `row` mostly stay
/// off the bus: while the others are copied, the host's threads find the blocks that have one line,
/// and a kernel then reads only the rest.
class LineStager {
 public:
  explicit LineStager(int threads) : workers_(threads) {}

  Staged<TpcClusters> stage(Stream& stream, TpcClusters const& clusters);

 private:
  /// The blocks that are left when `is_late` is set count as mixed.
  void find_lines(TpcClusters const& clusters, std::atomic<bool> const& is_late);

  Workers workers_;
  Column<std::uint32_t> lines_;  ///< By block.
};

}  // namespace sagitta::SAGITTA_BACKEND
