#pragma once

#include <vector>

#include "algorithms/clustering/fragment.hpp"
#include "algorithms/raw/pages.hpp"
#include "algorithms/tables/batch.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {

struct Setup {
  /// Both tables are where kernels can read them.
  Setup(Chamber const& pads, std::span<float const> pad_gains, Settings const& settings);

  Chamber chamber;
  std::span<float const> gains;  ///< Empty if all are 1.
  int drift_bins;
  ClusterSettings cuts;
  bool strict;
};

/// The clusters of a part, sorted by event, sector, row and time, and what was wrong with its
/// input.
struct Found {
  ClusterTable table;
  RawLog log;
};

Found find_clusters(Stream& stream, Staged<TpcDigits> const& digits, PartPlace const& place,
                    Setup const& setup);
Found find_clusters(Stream& stream, raw::PageIndex const& pages, PartPlace const& place,
                    Setup const& setup);

/// Sorts the clusters of all fragments, which are in `times`, into columns.
ClusterTable gather_clusters(Stream& stream, std::vector<Appended<FoundCluster>> fragments,
                             Range times, Volumes const& volumes, int rows);

}  // namespace sagitta::SAGITTA_BACKEND::clustering
