#pragma once

#include "algorithms/matching/station_grid.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

/// When a track was made, in a TPC's time bins.
struct Timing {
  float time;
  float variance;

  /// The share of its distance to a hit's time by which the time moves there.
  [[nodiscard]] SAGITTA_INLINE float gain(Stations const& stations) const {
    return variance / (variance + stations.time_variance);
  }
  /// A track takes its time from its first hit, if hits have one.
  [[nodiscard]] SAGITTA_INLINE Timing with(Hit const& hit, Stations const& stations) const {
    return {time + gain(stations) * (hit.time - time), gain(stations) * stations.time_variance};
  }
};

/// One round of the search: the tracks that still lack a match, and the hits that none has.
struct Search {
  ConstView<FittedTrack> tracks;
  ConstView<int> open;
  ConstView<Hit> hits;
  ConstView<std::uint8_t> is_taken;
  StationGrid grid;
  Stations stations;
};

/// Follows each open track through the stations. Links name hits by their rows.
following::Followed follow(Stream& stream, Search const& search, Way way, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::matching
