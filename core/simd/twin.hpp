#pragma once

#include "core/simd/pack.hpp"

// A filter's step is one long chain of operations that each wait for the last. Two packs that take
// turns fill those waits, with the same bits in each lane.
#ifndef SAGITTA_ON_DEVICE
namespace sagitta {

struct TwinMask {
  PackMask low;
  PackMask high;
};

struct TwinInt {
  using Half = IntPack;
  IntPack low;
  IntPack high;

  TwinInt() = default;
  SAGITTA_INLINE TwinInt(IntPack first, IntPack second) : low(first), high(second) {}
  SAGITTA_INLINE TwinInt(int value) : low(value), high(value) {}
};

struct Twin {
  using Half = Pack;
  Pack low;
  Pack high;

  Twin() = default;
  SAGITTA_INLINE Twin(Pack first, Pack second) : low(first), high(second) {}
  SAGITTA_INLINE Twin(float value) : low(value), high(value) {}
};

template <>
struct Lanes<Twin> {
  static constexpr int count = 2 * pack_width;
  using Int = TwinInt;
  using Mask = TwinMask;

  SAGITTA_INLINE static Twin load(float const* from) {
    return {Lanes<Pack>::load(from), Lanes<Pack>::load(from + pack_width)};
  }
  SAGITTA_INLINE static TwinInt index() {
    return {Lanes<Pack>::index(), Lanes<Pack>::index() + pack_width};
  }
};

template <>
struct Lanes<TwinInt> : Lanes<Twin> {};

template <>
struct Fours<Twin> {
  template <class AddressOf>
  SAGITTA_INLINE static Array<Twin, 4> load(AddressOf const& address_of) {
    auto const low = Fours<Pack>::load(address_of);
    auto const high = Fours<Pack>::load([&](int l) { return address_of(l + pack_width); });
    return {Twin(low[0], high[0]), Twin(low[1], high[1]), Twin(low[2], high[2]),
            Twin(low[3], high[3])};
  }
};

SAGITTA_INLINE Twin operator+(Twin a, Twin b) { return {a.low + b.low, a.high + b.high}; }
SAGITTA_INLINE Twin operator-(Twin a, Twin b) { return {a.low - b.low, a.high - b.high}; }
SAGITTA_INLINE Twin operator*(Twin a, Twin b) { return {a.low * b.low, a.high * b.high}; }
SAGITTA_INLINE Twin operator/(Twin a, Twin b) { return {a.low / b.low, a.high / b.high}; }
SAGITTA_INLINE Twin operator-(Twin a) { return {-a.low, -a.high}; }
SAGITTA_INLINE void operator+=(Twin& a, Twin b) { a = a + b; }
SAGITTA_INLINE void operator-=(Twin& a, Twin b) { a = a - b; }
SAGITTA_INLINE void operator*=(Twin& a, Twin b) { a = a * b; }
SAGITTA_INLINE void operator/=(Twin& a, Twin b) { a = a / b; }
SAGITTA_INLINE TwinMask operator<(Twin a, Twin b) { return {a.low < b.low, a.high < b.high}; }
SAGITTA_INLINE TwinMask operator>(Twin a, Twin b) { return b < a; }

SAGITTA_INLINE TwinInt operator+(TwinInt a, TwinInt b) { return {a.low + b.low, a.high + b.high}; }
SAGITTA_INLINE TwinInt operator-(TwinInt a, TwinInt b) { return {a.low - b.low, a.high - b.high}; }
SAGITTA_INLINE TwinInt operator|(TwinInt a, TwinInt b) { return {a.low | b.low, a.high | b.high}; }
SAGITTA_INLINE TwinInt operator>>(TwinInt a, int bits) { return {a.low >> bits, a.high >> bits}; }
SAGITTA_INLINE TwinInt operator*(TwinInt a, TwinInt b) { return {a.low * b.low, a.high * b.high}; }
SAGITTA_INLINE TwinInt operator&(TwinInt a, TwinInt b) { return {a.low & b.low, a.high & b.high}; }
SAGITTA_INLINE TwinMask operator<(TwinInt a, TwinInt b) { return {a.low < b.low, a.high < b.high}; }
SAGITTA_INLINE TwinMask operator>(TwinInt a, TwinInt b) { return b < a; }
SAGITTA_INLINE TwinMask operator==(TwinInt a, TwinInt b) {
  return {a.low == b.low, a.high == b.high};
}

SAGITTA_INLINE TwinMask operator&&(TwinMask a, TwinMask b) {
  return {a.low && b.low, a.high && b.high};
}
SAGITTA_INLINE TwinMask operator||(TwinMask a, TwinMask b) {
  return {a.low || b.low, a.high || b.high};
}
SAGITTA_INLINE TwinMask operator!(TwinMask a) { return {!a.low, !a.high}; }

SAGITTA_INLINE float lane(Twin const& a, int i) {
  float value = 0;
  std::memcpy(&value, reinterpret_cast<char const*>(&a) + i * sizeof value, sizeof value);
  return value;
}
SAGITTA_INLINE int lane(TwinInt const& a, int i) {
  int value = 0;
  std::memcpy(&value, reinterpret_cast<char const*>(&a) + i * sizeof value, sizeof value);
  return value;
}
SAGITTA_INLINE void set_lane(Twin& a, int i, float value) {
  std::memcpy(reinterpret_cast<char*>(&a) + i * sizeof value, &value, sizeof value);
}
SAGITTA_INLINE void set_lane(TwinInt& a, int i, int value) {
  std::memcpy(reinterpret_cast<char*>(&a) + i * sizeof value, &value, sizeof value);
}
SAGITTA_INLINE unsigned lane_bits(TwinMask mask) {
  return lane_bits(mask.low) | lane_bits(mask.high) << unsigned{pack_width};
}
SAGITTA_INLINE bool any(TwinMask mask) { return any(mask.low || mask.high); }

SAGITTA_INLINE TwinInt bits_of(Twin a) { return {bits_of(a.low), bits_of(a.high)}; }
SAGITTA_INLINE Twin from_bits(TwinInt a) { return {from_bits(a.low), from_bits(a.high)}; }
SAGITTA_INLINE Twin to_float(TwinInt a) { return {to_float(a.low), to_float(a.high)}; }
SAGITTA_INLINE TwinInt truncate(Twin a) { return {truncate(a.low), truncate(a.high)}; }
SAGITTA_INLINE Twin abs(Twin a) { return {abs(a.low), abs(a.high)}; }
SAGITTA_INLINE Twin sqrt(Twin a) { return {sqrt(a.low), sqrt(a.high)}; }
SAGITTA_INLINE Twin min(Twin a, Twin b) { return {min(a.low, b.low), min(a.high, b.high)}; }
SAGITTA_INLINE Twin max(Twin a, Twin b) { return {max(a.low, b.low), max(a.high, b.high)}; }
SAGITTA_INLINE TwinInt min(TwinInt a, TwinInt b) {
  return {min(a.low, b.low), min(a.high, b.high)};
}
SAGITTA_INLINE TwinInt max(TwinInt a, TwinInt b) {
  return {max(a.low, b.low), max(a.high, b.high)};
}
SAGITTA_INLINE TwinInt select(TwinMask mask, TwinInt a, TwinInt b) {
  return {select(mask.low, a.low, b.low), select(mask.high, a.high, b.high)};
}
SAGITTA_INLINE Twin select(TwinMask mask, Twin a, Twin b) {
  return {select(mask.low, a.low, b.low), select(mask.high, a.high, b.high)};
}

}  // namespace sagitta
#endif
