#pragma once

#include "algorithms/tables/resident.hpp"
#include "core/geometry/alignment.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// The alignment of every table of space points, where kernels can read it.
struct Aligner {
  Aligner(Stream& stream, Geometry const& geometry);

  RunTables tables;
  Alignment own;
  PerSource<Alignment> matched;
};

/// The hits where they were made. The result reads all columns that do not move from `given`.
Staged<SpacePoints> aligned(Stream& stream, Staged<SpacePoints> const& given,
                            Alignment const& alignment);

/// Clusters move with the distortions.
inline Staged<TpcClusters> aligned(Stream& /*stream*/, Staged<TpcClusters> const& given,
                                   Alignment const& /*alignment*/) {
  return {given.host, given.resident, {}, given.rows};
}

}  // namespace sagitta::SAGITTA_BACKEND
