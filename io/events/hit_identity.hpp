#pragma once

#include <string>

#include "core/support/workers.hpp"
#include "core/tables/events.hpp"
#include "sagitta/core/maps.hpp"

// What tells the hits and maps that tracks were made from, from any others. Track files store these
// checksums, so their definition must not change.
namespace sagitta {

/// For each event, a checksum of the places of its hits in their order; 0 if it has none.
using Checksums = Column<std::uint32_t>;

/// A column is empty where nothing is known.
struct HitChecksums {
  Checksums hits;  ///< Of the points, clusters, digits or pages.
  PerSource<Checksums> matched;
};

Checksums checksums_of(TpcClusters const& clusters);
/// Packed clusters get none: their track file holds the clusters themselves.
HitChecksums checksums_of(EventData const& data, Workers& workers);

/// The checksum of maps that are empty.
inline constexpr char const* no_map = "none";
std::string checksum_of(FieldMap const& map);
/// Of the gains and the distortions.
std::string checksum_of(Calibration const& calibration);

/// Whether the clusters `found` of an event can have been made from the rows `known` of the same
/// event, in whatever order: most must have one within half a pad and half a time bin.
bool stem_from(TpcClusters const& found, TpcClusters const& known, std::size_t event);
bool stem_from(TpcClusters const& found, TpcDigits const& known, std::size_t event);

}  // namespace sagitta
