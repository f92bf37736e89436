#pragma once

#include "core/track/helix.hpp"
#include "policies/backend.hpp"

// Where a track meets a row that is an arc.
namespace sagitta::SAGITTA_BACKEND::tpc {

template <class T>
struct OnArc {
  MaskOf<T> is_reached;
  Direction<T> place;  ///< x and y, in the frame of the track's circle.
};

/// The nearest place, ahead or behind, where a circle crosses a radius about the z axis on its way
/// outwards. With the curvature k and the path s, the condition is a quadratic in
/// u = 2 tan(k s / 2) / k.
template <class T>
SAGITTA_INLINE OnArc<T> meet_arc(CircleOf<T> const& circle, T radius) {
  T const k = circle.curvature;
  Direction<T> const own = turn_between<T>(circle.heading, {circle.x, circle.y});
  T const rise = square(radius) - square(circle.x) - square(circle.y);
  T const discriminant = square(own.cos) + (1.F + k * own.sin - 0.25F * rise * square(k)) * rise;
  T const divisor = own.cos + sqrt(max(discriminant, T(0.F)));
  MaskOf<T> const is_reached = discriminant > T(0.F) && divisor > T(0.F);
  T const u = select(is_reached, rise / divisor, T(0.F));
  T const ahead = u / (1.F + 0.25F * square(k * u));
  Direction<T> const step = turned<T>({ahead, 0.5F * k * u * ahead}, circle.heading);
  return {is_reached, {circle.x + step.cos, circle.y + step.sin}};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
