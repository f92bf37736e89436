#pragma once

#include "sagitta/algorithms/detail/evaluation.hpp"
#include "scene_points.hpp"

namespace sagitta::app {

/// The truth of one event.
struct SceneTruth {
  Truth particles;
  TruthContext context;
  Column<std::int32_t> labels;  ///< Of the hits that the tracks name.
  MatchedEvent matched;
  int min_rows;  ///< A particle with fewer is not shown as missed.
};

/// Gives a scene the particle of each track, and the particles without one. `hits` are those that
/// have the labels.
void add_truth(SceneTruth const& truth, Points const& hits, Tracks const& tracks, Json& scene);

}  // namespace sagitta::app
