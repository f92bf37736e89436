#pragma once

#include <cmath>
#include <cstring>

#include "core/simd/portable.hpp"

// The vocabulary of kernels for one number. pack.hpp repeats it for a register full of them, with
// the same rounding, so that code written over either gives the same bits.
namespace sagitta {

/// What belongs to a number type: its lanes, its integer and the result of comparing it.
template <class T>
struct Lanes {
  static constexpr int count = 1;
  using Int = int;
  using Mask = bool;

  SAGITTA_INLINE static T load(T const* from) { return *from; }
  SAGITTA_INLINE static int index() { return 0; }
};

template <class T>
using MaskOf = typename Lanes<T>::Mask;

SAGITTA_INLINE float select(bool mask, float a, float b) { return mask ? a : b; }
SAGITTA_INLINE int select(bool mask, int a, int b) { return mask ? a : b; }
SAGITTA_INLINE float min(float a, float b) { return a < b ? a : b; }
SAGITTA_INLINE float max(float a, float b) { return a > b ? a : b; }
SAGITTA_INLINE int min(int a, int b) { return a < b ? a : b; }
SAGITTA_INLINE int max(int a, int b) { return a > b ? a : b; }
SAGITTA_INLINE float abs(float a) { return ::fabsf(a); }
SAGITTA_INLINE int abs(int a) { return a < 0 ? -a : a; }
SAGITTA_INLINE float sqrt(float a) { return ::sqrtf(a); }
SAGITTA_INLINE int truncate(float a) { return static_cast<int>(a); }
SAGITTA_INLINE float to_float(int a) { return static_cast<float>(a); }
/// It costs a pack nothing.
SAGITTA_INLINE int minus_one_if(bool mask) { return mask ? -1 : 0; }
SAGITTA_INLINE bool any(bool mask) { return mask; }
/// One bit for each lane in which the mask holds.
SAGITTA_INLINE unsigned lane_bits(bool mask) { return mask ? 1U : 0U; }
SAGITTA_INLINE int min_of_lanes(int a) { return a; }
/// Each lane gets the value of the one before, and the first gets `first`.
SAGITTA_INLINE int shifted_in(int first, int /*others*/) { return first; }
SAGITTA_INLINE int sum_of_lanes(int a) { return a; }
SAGITTA_INLINE float lane(float a, int /*lane*/) { return a; }
SAGITTA_INLINE int lane(int a, int /*lane*/) { return a; }
SAGITTA_INLINE void set_lane(float& a, int /*lane*/, float value) { a = value; }
SAGITTA_INLINE void set_lane(int& a, int /*lane*/, int value) { a = value; }

template <class T>
SAGITTA_INLINE MaskOf<T> all_lanes() {
  return T(0.F) < T(1.F);
}

/// One value for each lane of T, written one by one and then read as a whole.
template <class T>
struct PerLane : Array<float, Lanes<T>::count> {
  [[nodiscard]] SAGITTA_INLINE T all() const { return Lanes<T>::load(this->values); }
};

/// From `value(lane)`.
template <class T, class Value>
SAGITTA_INLINE T from_lanes(Value const& value) {
  if constexpr (Lanes<T>::count == 1) {
    return value(0);
  } else if constexpr (requires { typename T::Half; }) {
    using Half = typename T::Half;
    return {from_lanes<Half>(value),
            from_lanes<Half>([&](int l) { return value(l + Lanes<Half>::count); })};
  } else {
    decltype(T::v) made{};
    SAGITTA_UNROLL
    for (int l = 0; l < Lanes<T>::count; ++l) {
      made[l] = value(l);
    }
    return T(made);
  }
}

/// Loads `count` lanes, at least one, from memory that may end there. The others are zero.
template <class T>
SAGITTA_INLINE T load_some(float const* from, int count) {
  if (count == Lanes<T>::count) {
    return Lanes<T>::load(from);
  }
  PerLane<T> some{};
  for (int l = 0; l < min(count, Lanes<T>::count); ++l) {
    some[l] = from[l];
  }
  return some.all();
}

/// For each lane the four floats from `address_of(lane)` on. On a GPU, that must be a multiple
/// of 16. Packs of a machine's own width have quicker ones.
template <class T>
struct Fours {
  template <class AddressOf>
  SAGITTA_INLINE static Array<T, 4> load(AddressOf const& address_of) {
    Array<T, 4> loaded;
    SAGITTA_UNROLL
    for (int k = 0; k < 4; ++k) {
      PerLane<T> own;
      SAGITTA_UNROLL
      for (int l = 0; l < Lanes<T>::count; ++l) {
        own[l] = address_of(l)[k];
      }
      loaded[k] = own.all();
    }
    return loaded;
  }
};

#ifdef __CUDA_ARCH__
template <>
struct Fours<float> {
  template <class AddressOf>
  SAGITTA_INLINE static Array<float, 4> load(AddressOf const& address_of) {
    float4 const four = *reinterpret_cast<float4 const*>(address_of(0));
    return {four.x, four.y, four.z, four.w};
  }
  template <class AddressOf>
  SAGITTA_INLINE static void store(Array<float, 4> const& fours, AddressOf const& address_of) {
    *reinterpret_cast<float4*>(address_of(0)) = {fours[0], fours[1], fours[2], fours[3]};
  }
};
#endif

/// The reverse, for `count` lanes.
template <class T, class AddressOf>
SAGITTA_INLINE void store_fours(Array<T, 4> const& fours, int count, AddressOf const& address_of) {
  if constexpr (requires { Fours<T>::store(fours, address_of); }) {
    if (count == Lanes<T>::count) {
      Fours<T>::store(fours, address_of);
      return;
    }
  }
  for (int l = 0; l < count; ++l) {
    Array<float, 4> const own{lane(fours[0], l), lane(fours[1], l), lane(fours[2], l),
                              lane(fours[3], l)};
    ::memcpy(address_of(l), &own, sizeof own);
  }
}

/// For each lane the four floats from `from[4 · index]` on.
template <class T, class Index>
SAGITTA_INLINE Array<T, 4> load_fours(float const* from, Index index) {
  return Fours<T>::load(
      [&](int l) { return from + 4 * static_cast<std::ptrdiff_t>(lane(index, l)); });
}

SAGITTA_INLINE int bits_of(float a) {
  int bits = 0;
  ::memcpy(&bits, &a, sizeof bits);
  return bits;
}

SAGITTA_INLINE float from_bits(int bits) {
  float a = 0;
  ::memcpy(&a, &bits, sizeof a);
  return a;
}

/// The number of lanes in `bits`, which `lane_bits` gave.
template <class T>
SAGITTA_INLINE int count_lanes(unsigned bits) {
  if constexpr (Lanes<T>::count > 1) {
    return __builtin_popcount(bits);
  } else {
    return static_cast<int>(bits);
  }
}

/// Removes the lowest lane from `bits`, which `lane_bits` gave, and returns it.
template <class T>
SAGITTA_INLINE int pop_lane(unsigned& bits) {
  int first = 0;
  if constexpr (Lanes<T>::count > 1) {
    first = __builtin_ctz(bits);
  }
  bits &= bits - 1;
  return first;
}

}  // namespace sagitta
