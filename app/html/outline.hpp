#pragma once

#include "core/geometry/geometry.hpp"
#include "scene_points.hpp"

namespace sagitta::app {

/// The views in x–y, in z–r and in space, each with its range and the detector's outline. With
/// `by_time`, the times of `points` take the place of z.
Json views_of(Geometry const& geometry, Points const& points, bool by_time);

}  // namespace sagitta::app
