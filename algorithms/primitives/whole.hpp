#pragma once

#include <cstdint>

#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A signed integer of 32 bits in each lane, whose arithmetic wraps. So it gives the same on every
/// machine, whatever the values.
struct Whole {
#ifdef SAGITTA_ON_DEVICE
  using Signed = int;
  using Unsigned = std::uint32_t;
#else
  using Signed = NativeInts;
  using Unsigned = std::uint32_t __attribute__((vector_size(4 * lanes)));
#endif

  Unsigned u;

  Whole() = default;
  SAGITTA_INLINE Whole(int value) : u(static_cast<std::uint32_t>(value) + Unsigned{}) {}

  /// From an Int or a native vector, signed or not.
  template <class Bits>
  SAGITTA_INLINE static Whole of(Bits bits) {
    static_assert(sizeof bits == sizeof(Unsigned));
    Whole made;
    ::memcpy(&made.u, &bits, sizeof bits);
    return made;
  }

  /// From `value(lane)`.
  template <class Value>
  SAGITTA_INLINE static Whole from_lanes(Value const& value) {
    Unsigned made{};
#ifdef SAGITTA_ON_DEVICE
    made = static_cast<Unsigned>(value(0));
#else
    SAGITTA_UNROLL
    for (int l = 0; l < lanes; ++l) {
      made[l] = static_cast<std::uint32_t>(value(l));
    }
#endif
    return of(made);
  }

  [[nodiscard]] SAGITTA_INLINE Signed s() const { return (Signed)u; }
  [[nodiscard]] SAGITTA_INLINE Int as_int() const { return Int(s()); }
  SAGITTA_INLINE int operator[](int l) const { return lane(as_int(), l); }
  SAGITTA_INLINE void set(int l, int value) {
    ::memcpy(reinterpret_cast<char*>(&u) + l * sizeof value, &value, sizeof value);
  }

  // As friends, these do not hide the functions of the same names for other types.
  friend SAGITTA_INLINE Whole select(Mask mask, Whole a, Whole b) {
    return of(sagitta::select(mask, a.as_int(), b.as_int()));
  }
  friend SAGITTA_INLINE Whole min(Whole a, Whole b) { return of(a.s() < b.s() ? a.s() : b.s()); }
  friend SAGITTA_INLINE Whole max(Whole a, Whole b) { return of(a.s() > b.s() ? a.s() : b.s()); }
  friend SAGITTA_INLINE Whole clamp(Whole a, int low, int high) { return min(max(a, low), high); }
  friend SAGITTA_INLINE Whole abs(Whole a) { return max(a, of(0U - a.u)); }
};

SAGITTA_INLINE Whole whole(Int a) { return Whole::of(a); }

SAGITTA_INLINE Whole operator+(Whole a, Whole b) { return Whole::of(a.u + b.u); }
SAGITTA_INLINE Whole operator-(Whole a, Whole b) { return Whole::of(a.u - b.u); }
SAGITTA_INLINE Whole operator-(Whole a) { return 0 - a; }
SAGITTA_INLINE Whole operator*(Whole a, Whole b) { return Whole::of(a.u * b.u); }
SAGITTA_INLINE Whole operator&(Whole a, Whole b) { return Whole::of(a.u & b.u); }
SAGITTA_INLINE Whole operator|(Whole a, Whole b) { return Whole::of(a.u | b.u); }
SAGITTA_INLINE Whole operator^(Whole a, Whole b) { return Whole::of(a.u ^ b.u); }
/// Shifts are by 0 to 31 bits. To the right they round down.
SAGITTA_INLINE Whole operator<<(Whole a, Whole bits) { return Whole::of(a.u << bits.u); }
SAGITTA_INLINE Whole operator>>(Whole a, Whole bits) { return Whole::of(a.s() >> bits.s()); }
SAGITTA_INLINE Whole as_unsigned_right(Whole a, Whole bits) { return Whole::of(a.u >> bits.u); }
SAGITTA_INLINE Mask operator<(Whole a, Whole b) { return Mask{a.s() < b.s()}; }
SAGITTA_INLINE Mask operator>(Whole a, Whole b) { return Mask{a.s() > b.s()}; }
SAGITTA_INLINE Mask equal(Whole a, Whole b) { return Mask{a.s() == b.s()}; }
/// Whether 0 <= a < limit.
SAGITTA_INLINE Mask is_below(Whole a, Whole limit) { return Mask{a.u < limit.u}; }
SAGITTA_INLINE Whole one_if(Mask mask) { return select(mask, Whole(1), Whole(0)); }

// A float holds every integer up to 2^24, so for those the next two are exact.

/// The bits that a number from 0 to 2^24 takes.
SAGITTA_INLINE Whole length_in_bits(Whole a) {
  return max((whole(bits_of(to_float(a.as_int()))) >> 23) - 126, 0);
}

/// Rounded towards 0, for |a| and 0 < |b| under 2^24.
SAGITTA_INLINE Whole quotient(Whole a, Whole b) {
  if constexpr (on_device) {
    return Whole::of(a.s() / b.s());
  } else {
    return whole(truncate(to_float(a.as_int()) / to_float(b.as_int())));
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
