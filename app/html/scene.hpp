#pragma once

#include "core/tables/events.hpp"
#include "page.hpp"
#include "sagitta/core/detector.hpp"

namespace sagitta::app {

/// One event, as display.js draws it. `tracks` may have no event. Throws InputError if they name
/// hits that it lacks.
Json scene_of(Detector const& detector, Conditions const& conditions, HitTable const& hits,
              MatchingTables const& matching, Tracks const& tracks);

}  // namespace sagitta::app
