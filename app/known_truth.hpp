#pragma once

#include "pairing.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta::app {

/// Where the truth of some tracks is, and what it tells.
struct KnownTruth {
  explicit KnownTruth(Pairing const& pair);

  /// Whether the hits name their particles.
  [[nodiscard]] bool has_ids() const { return events.file().has(events.table() + "/particle"); }

  EventFile events;       ///< The events again, with the table that has the truth.
  bool is_of_other_hits;  ///< The tracks name clusters of their own file.
  TruthContext context;
};

/// Gives space points that state no layers the nearest, so that two hits in one layer count once.
void add_layers(Detector const& detector, HitTable& hits);

}  // namespace sagitta::app
