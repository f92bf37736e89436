#pragma once

#include <limits>
#include <vector>

#include "sagitta/core/tables.hpp"

namespace sagitta {

/// What compression may lose, beyond rounding to the storage grid. Both are recorded.
struct Compression {
  bool truncate = false;    ///< Keep four significant bits of charges, and three of widths.
  float drop_below_pt = 0;  ///< GeV. The clusters of softer tracks are left out, in all their legs.
};

/// Compressed clusters: a row of *units*, each of whole events and complete in itself.
struct Packed {
  Column<std::uint8_t> bytes;
  Column<std::uint64_t> unit_offsets{0};  ///< Each unit's range in `bytes`.
  Column<std::uint64_t> unit_events{0};   ///< Each unit's range of events.
  Column<std::uint64_t> offsets{0};       ///< Each event's range of clusters, once decompressed.
};

/// The clusters that decompression gives.
struct ClusterFilter {
  std::vector<std::uint16_t> sectors{};  ///< Empty for all.
  double first_time = -std::numeric_limits<double>::infinity();
  double end_time = std::numeric_limits<double>::infinity();  ///< Clusters are before this.
};

}  // namespace sagitta
