#pragma once

#include <cstdint>

#include "core/simd/pack.hpp"
#include "core/track/units.hpp"

// Functions from + − × ÷ √ alone: a maths library rounds differently from machine to machine.
namespace sagitta {

template <class T>
SAGITTA_INLINE T square(T a) {
  return a * a;
}

/// A NaN gives `low`.
template <class T, class Bound>
SAGITTA_INLINE T clamp(T a, Bound low, Bound high) {
  return min(max(a, T(low)), T(high));
}

SAGITTA_INLINE bool is_finite(float a) { return abs(a) < 3e38F; }

/// The largest integer that is not above `a`.
SAGITTA_INLINE int floor_to_int(float a) {
  int const whole = truncate(a);
  return whole - (to_float(whole) > a ? 1 : 0);
}

/// An integer that sorts as the float does.
SAGITTA_INLINE std::uint32_t sortable(float a) {
  auto const bits = static_cast<std::uint32_t>(bits_of(a));
  return (bits >> 31U) != 0 ? ~bits : bits | 0x80000000U;
}

/// The float that `sortable` gave this key for.
SAGITTA_INLINE float from_sortable(std::uint32_t key) {
  return from_bits(static_cast<int>((key >> 31U) != 0 ? key & 0x7FFFFFFFU : ~key));
}

/// An angle within ±3π, brought into ±π.
template <class T>
SAGITTA_INLINE T wrapped(T angle) {
  return angle - select(angle > T(pi), T(2 * pi), T(0.F)) +
         select(angle < T(-pi), T(2 * pi), T(0.F));
}

/// The angle of (x, y) in [−π, π], to 4e-7.
template <class T>
SAGITTA_INLINE T angle_of(T x, T y) {
  T const large = max(abs(x), abs(y));
  T const small = min(abs(x), abs(y));
  // Above tan(π/8), measure from the diagonal, so that Gregory's series converges quickly.
  MaskOf<T> const diagonal = small > 0.41421356F * large;
  T const t = select(diagonal, small - large, small) /
              select(diagonal, small + large, max(large, T(1e-37F)));
  T const u = t * t;
  T const tail = 1.F / 9 - u * (1.F / 11 - u * (1.F / 13 - u * (1.F / 15)));
  T angle = t - t * u * (1.F / 3 - u * (1.F / 5 - u * (1.F / 7 - u * tail)));
  angle += select(diagonal, T(pi / 4), T(0.F));
  angle = select(abs(y) > abs(x), pi / 2 - angle, angle);
  angle = select(x < T(0.F), pi - angle, angle);
  return select(y < T(0.F), -angle, angle);
}

SAGITTA_INLINE float atan2(float y, float x) {
#ifdef SAGITTA_ON_DEVICE
  return angle_of(x, y);
#else
  return lane(angle_of<Pack>(x, y), 0);  // A compiler turns the choices on a float into branches.
#endif
}

template <class T>
requires(Lanes<T>::count > 1) SAGITTA_INLINE T atan2(T y, T x) { return angle_of(x, y); }

/// sin(a) / a, for |a| up to 1.
template <class T>
SAGITTA_INLINE T sinc(T a) {
  T const u = a * a;
  return 1.F - u * (1.F / 6 - u * (1.F / 120 - u * (1.F / 5040 - u * (1.F / 362880))));
}

/// asin(a) / a, to 1e-5 for |a| up to 0.5.
template <class T>
SAGITTA_INLINE T asinc(T a) {
  T const u = a * a;
  return 1.F + u * (1.F / 6 + u * (3.F / 40 + u * (15.F / 336 + u * 0.0385F)));
}

/// The natural logarithm of a positive, normal number.
template <class T>
SAGITTA_INLINE T log_of(T a) {
  // a = m · 2^exponent with m in [√½, √2), and ln m = 2 artanh((m − 1) / (m + 1)).
  auto const exponent = (bits_of(a) + -0x3F3504F3) >> 23;
  T const m = from_bits(bits_of(a) + exponent * -(1 << 23));
  T const t = (m - 1.F) / (m + 1.F);
  T const u = t * t;
  T const series = 1.F + u * (1.F / 3 + u * (1.F / 5 + u * (1.F / 7 + u * (1.F / 9))));
  return to_float(exponent) * 0.69314718F + 2.F * t * series;
}

SAGITTA_INLINE float log(float a) { return log_of(a); }

/// At least e^a, and at most 6% more, for |a| up to 80.
template <class T>
SAGITTA_INLINE T exp_bound(T a) {
  // A float's bits are its logarithm at the powers of two, and a chord in between.
  return from_bits(truncate(a * ((1 << 23) / 0.69314718F)) + (127 << 23));
}

/// e^a, to 1e-5 of it. Beyond ±80 it stays as it is there.
template <class T>
SAGITTA_INLINE T exp_of(T a) {
  constexpr float ln2 = 0.69314718F;
  a = clamp(a, -80.F, 80.F);
  auto const biased = truncate(a * (1 / ln2) + 127.5F);
  T const x = a - (to_float(biased) - 127.F) * ln2;
  T const series = 1.F + x * (1.F + x * (0.5F + x * (1.F / 6 + x * (1.F / 24 + x * (1.F / 120)))));
  return series * from_bits(biased * (1 << 23));
}

template <class T>
SAGITTA_INLINE T asinh_of(T a) {
  T const size = log_of(abs(a) + sqrt(1.F + a * a));
  return select(a < T(0.F), -size, size);
}

SAGITTA_INLINE float asinh(float a) { return asinh_of(a); }

/// A direction in the transverse plane, or a turn by that angle.
template <class T>
struct Direction {
  T cos;
  T sin;
};

/// The turn that leads from one direction to another.
template <class T>
SAGITTA_INLINE Direction<T> turn_between(Direction<T> from, Direction<T> to) {
  return {to.cos * from.cos + to.sin * from.sin, to.sin * from.cos - to.cos * from.sin};
}

template <class T>
SAGITTA_INLINE Direction<T> turned(Direction<T> from, Direction<T> by) {
  return {from.cos * by.cos - from.sin * by.sin, from.sin * by.cos + from.cos * by.sin};
}

}  // namespace sagitta
