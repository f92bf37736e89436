#pragma once

#include "core/tables/events.hpp"
#include "page.hpp"
#include "sagitta/core/detector.hpp"
#include "scene_truth.hpp"

namespace sagitta::app {

/// What only some files have.
struct SceneExtras {
  std::optional<Conditions> fitted_in;  ///< With the field, for the tracks' curves.
  std::optional<SceneTruth> truth;
};

/// One event, as the display's scripts draw it. `tracks` may have no event. Throws InputError if
/// they name hits that it lacks.
Json scene_of(Detector const& detector, Conditions const& conditions, HitTable const& hits,
              MatchingTables const& matching, Tracks const& tracks, SceneExtras const& extras);

}  // namespace sagitta::app
