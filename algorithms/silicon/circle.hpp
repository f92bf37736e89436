#pragma once

#include "core/simd/math.hpp"
#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

SAGITTA_INLINE Direction<Real> between(Direction<Real> from, Direction<Real> to) {
  return {to.cos - from.cos, to.sin - from.sin};
}
SAGITTA_INLINE Real length2(Direction<Real> v) { return square(v.cos) + square(v.sin); }

/// The circle through three points, at the first; without a field, the line through two.
struct Reference {
  Direction<Real> start;
  Direction<Real> heading;
  Real k;

  SAGITTA_INLINE Reference(Direction<Real> a, Direction<Real> b, Direction<Real> c, bool bends)
      : start(a) {
    Direction<Real> const far = between(a, c);
    Real const length = sqrt(length2(far));
    k = bends ? 2.F * turn_between(between(a, b), far).sin /
                    (length * sqrt(length2(between(a, b)) * length2(between(b, c))))
              : Real(0.F);
    Real const sin = clamp(0.5F * k * length, -1.F, 1.F);
    heading = turned<Real>({far.cos / length, far.sin / length}, {sqrt(1.F - square(sin)), -sin});
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
