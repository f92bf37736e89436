#pragma once

#include <span>
#include <vector>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// For each hit, in a silicon detector.
Column<std::uint16_t> nearest_layers(SpacePoints const& hits, Detector const& detector);

struct FoundLayers {
  std::vector<Layer> layers;  ///< Only their places, extents and depths are set.
  bool are_by_keys = false;   ///< Whether the hits of each key made one surface.
  /// Whether the keys count the layers from 0. If not, the barrels come first, from the inside out.
  bool keeps_numbers = false;
};

/// The barrels and disks that silicon hits lie on. `keys` is empty, or has a value for each hit
/// that is equal for those of one layer.
FoundLayers find_layers(SpacePoints const& hits, std::span<std::uint64_t const> keys);

}  // namespace sagitta
