#pragma once

#include "core/simd/math.hpp"
#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

template <class T>
SAGITTA_INLINE Direction<T> between(Direction<T> from, Direction<T> to) {
  return {to.cos - from.cos, to.sin - from.sin};
}
template <class T>
SAGITTA_INLINE T length2(Direction<T> v) {
  return square(v.cos) + square(v.sin);
}

/// The circle through three points, at the first; without a field, the line through two.
template <class T>
struct Reference {
  Direction<T> start;
  Direction<T> heading;
  T k;

  SAGITTA_INLINE Reference(Direction<T> a, Direction<T> b, Direction<T> c, bool bends) : start(a) {
    Direction<T> const far = between(a, c);
    T const length = sqrt(length2(far));
    k = bends ? 2.F * turn_between(between(a, b), far).sin /
                    (length * sqrt(length2(between(a, b)) * length2(between(b, c))))
              : T(0.F);
    T const sin = clamp(0.5F * k * length, -1.F, 1.F);
    heading = turned<T>({far.cos / length, far.sin / length}, {sqrt(1.F - square(sin)), -sin});
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
