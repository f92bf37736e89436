#pragma once

#include <vector>

#include "algorithms/clustering/fragment.hpp"
#include "algorithms/runtime/engine.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {

struct Setup {
  Setup(Stream& stream, TpcGeometry const& geometry, float const* pad_gains,
        Settings const& settings);

  PadSetup pads;
  float const* gains;  ///< Where kernels can read them; null if all are 1.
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
Found find_clusters(Stream& stream, Staged<TpcPages> const& pages, PartPlace const& place,
                    Setup const& setup);

/// Sorts the clusters of all fragments, which are in `times`, into columns.
ClusterTable gather_clusters(Stream& stream, std::vector<Appended<FoundCluster>> fragments,
                             Range times, Volumes const& volumes, int rows);

}  // namespace sagitta::SAGITTA_BACKEND::clustering
