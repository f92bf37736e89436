#pragma once

#include "core/simd/scalar.hpp"

#ifndef SAGITTA_ON_DEVICE
#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace sagitta {

#ifdef __AVX512DQ__
inline constexpr int pack_width = 16;
#elif defined(__AVX2__)
inline constexpr int pack_width = 8;
#else
inline constexpr int pack_width = 4;
#endif

using NativeFloats = float __attribute__((vector_size(4 * pack_width)));
using NativeInts = int __attribute__((vector_size(4 * pack_width)));

/// All bits of a lane are set where a comparison holds.
struct PackMask {
  NativeInts v;
};

/// A register of integers.
struct IntPack {
  NativeInts v;

  IntPack() = default;
  SAGITTA_INLINE explicit IntPack(NativeInts native) : v(native) {}
  SAGITTA_INLINE IntPack(int value) : v(value - NativeInts{}) {}
};

/// A register of floats, one track to a lane. A float converts to it.
struct Pack {
  NativeFloats v;

  Pack() = default;
  SAGITTA_INLINE explicit Pack(NativeFloats native) : v(native) {}
  SAGITTA_INLINE Pack(float value) : v(value - NativeFloats{}) {}
};

template <>
struct Lanes<Pack> {
  static constexpr int count = pack_width;
  using Int = IntPack;
  using Mask = PackMask;

  SAGITTA_INLINE static Pack load(float const* from) {
    Pack loaded;
    std::memcpy(&loaded.v, from, sizeof loaded.v);
    return loaded;
  }
  SAGITTA_INLINE static IntPack index() {
#ifdef __AVX512DQ__
    return IntPack(NativeInts{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
#elif defined(__AVX2__)
    return IntPack(NativeInts{0, 1, 2, 3, 4, 5, 6, 7});
#else
    return IntPack(NativeInts{0, 1, 2, 3});
#endif
  }
};

template <>
struct Lanes<IntPack> : Lanes<Pack> {};

SAGITTA_INLINE Pack operator+(Pack a, Pack b) { return Pack(a.v + b.v); }
SAGITTA_INLINE Pack operator-(Pack a, Pack b) { return Pack(a.v - b.v); }
SAGITTA_INLINE Pack operator*(Pack a, Pack b) { return Pack(a.v * b.v); }
SAGITTA_INLINE Pack operator/(Pack a, Pack b) { return Pack(a.v / b.v); }
SAGITTA_INLINE Pack operator-(Pack a) { return Pack(-a.v); }
SAGITTA_INLINE void operator+=(Pack& a, Pack b) { a.v += b.v; }
SAGITTA_INLINE void operator-=(Pack& a, Pack b) { a.v -= b.v; }
SAGITTA_INLINE void operator*=(Pack& a, Pack b) { a.v *= b.v; }
SAGITTA_INLINE void operator/=(Pack& a, Pack b) { a.v /= b.v; }
SAGITTA_INLINE PackMask operator<(Pack a, Pack b) { return {a.v < b.v}; }
SAGITTA_INLINE PackMask operator>(Pack a, Pack b) { return {a.v > b.v}; }
SAGITTA_INLINE PackMask operator==(Pack a, Pack b) { return {a.v == b.v}; }
SAGITTA_INLINE PackMask operator<=(Pack a, Pack b) { return {a.v <= b.v}; }

SAGITTA_INLINE IntPack operator+(IntPack a, IntPack b) { return IntPack(a.v + b.v); }
SAGITTA_INLINE IntPack operator-(IntPack a, IntPack b) { return IntPack(a.v - b.v); }
SAGITTA_INLINE IntPack operator>>(IntPack a, int bits) { return IntPack(a.v >> bits); }
SAGITTA_INLINE IntPack operator*(IntPack a, IntPack b) { return IntPack(a.v * b.v); }
SAGITTA_INLINE IntPack operator&(IntPack a, IntPack b) { return IntPack(a.v & b.v); }
SAGITTA_INLINE IntPack operator|(IntPack a, IntPack b) { return IntPack(a.v | b.v); }
SAGITTA_INLINE PackMask operator<(IntPack a, IntPack b) { return {a.v < b.v}; }
SAGITTA_INLINE PackMask operator>(IntPack a, IntPack b) { return {a.v > b.v}; }
SAGITTA_INLINE PackMask operator==(IntPack a, IntPack b) { return {a.v == b.v}; }
SAGITTA_INLINE IntPack max(IntPack a, IntPack b) { return IntPack(a.v > b.v ? a.v : b.v); }

SAGITTA_INLINE PackMask operator&&(PackMask a, PackMask b) { return {a.v & b.v}; }
SAGITTA_INLINE PackMask operator||(PackMask a, PackMask b) { return {a.v | b.v}; }
SAGITTA_INLINE PackMask operator!(PackMask a) { return {~a.v}; }

SAGITTA_INLINE IntPack minus_one_if(PackMask mask) { return IntPack(mask.v); }

SAGITTA_INLINE float lane(Pack const& a, int i) { return a.v[i]; }
SAGITTA_INLINE int lane(IntPack const& a, int i) { return a.v[i]; }
SAGITTA_INLINE void set_lane(Pack& a, int i, float value) {
  // A plain store: the compiler's insertion at a variable lane is a blend of the whole register.
  std::memcpy(reinterpret_cast<char*>(&a.v) + i * sizeof value, &value, sizeof value);
}
SAGITTA_INLINE void set_lane(IntPack& a, int i, int value) {
  std::memcpy(reinterpret_cast<char*>(&a.v) + i * sizeof value, &value, sizeof value);
}
SAGITTA_INLINE IntPack bits_of(Pack a) { return IntPack((NativeInts)a.v); }
SAGITTA_INLINE Pack from_bits(IntPack a) { return Pack((NativeFloats)a.v); }
SAGITTA_INLINE Pack to_float(IntPack a) { return Pack(__builtin_convertvector(a.v, NativeFloats)); }
SAGITTA_INLINE Pack abs(Pack a) { return from_bits(bits_of(a) & 0x7FFFFFFF); }

#ifdef __AVX512DQ__

// The forms with a mask stand in for those without, whose undefined operand g++ 12 warns of.
inline constexpr __mmask16 every_lane = 0xFFFF;

SAGITTA_INLINE Pack select(PackMask mask, Pack a, Pack b) { return Pack(mask.v ? a.v : b.v); }
SAGITTA_INLINE Pack min(Pack a, Pack b) { return Pack(_mm512_maskz_min_ps(every_lane, a.v, b.v)); }
SAGITTA_INLINE Pack max(Pack a, Pack b) { return Pack(_mm512_maskz_max_ps(every_lane, a.v, b.v)); }
SAGITTA_INLINE IntPack min(IntPack a, IntPack b) { return IntPack(a.v < b.v ? a.v : b.v); }
SAGITTA_INLINE Pack sqrt(Pack a) { return Pack(_mm512_maskz_sqrt_ps(every_lane, a.v)); }
SAGITTA_INLINE IntPack truncate(Pack a) {
  return IntPack((NativeInts)_mm512_maskz_cvttps_epi32(every_lane, a.v));
}
SAGITTA_INLINE unsigned lane_bits(PackMask mask) { return _mm512_movepi32_mask((__m512i)mask.v); }
SAGITTA_INLINE int min_of_lanes(IntPack a) {
  a = min(a, IntPack(__builtin_shufflevector(a.v, a.v, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4,
                                             5, 6, 7)));
  __m128i least = _mm_min_epi32((__m128i)__builtin_shufflevector(a.v, a.v, 0, 1, 2, 3),
                                (__m128i)__builtin_shufflevector(a.v, a.v, 4, 5, 6, 7));
  least = _mm_min_epi32(least, _mm_shuffle_epi32(least, 0x4E));
  return _mm_cvtsi128_si32(_mm_min_epi32(least, _mm_shuffle_epi32(least, 0xB1)));
}
template <>
struct Fours<Pack> {
  template <class AddressOf>
  SAGITTA_INLINE static Array<Pack, 4> load(AddressOf const& address_of) {
    Array<NativeFloats, 4> rows;
    SAGITTA_UNROLL
    for (int l = 0; l < 4; ++l) {
      __m512 row = _mm512_maskz_broadcast_f32x4(every_lane, _mm_loadu_ps(address_of(l)));
      row = _mm512_insertf32x4(row, _mm_loadu_ps(address_of(l + 4)), 1);
      row = _mm512_insertf32x4(row, _mm_loadu_ps(address_of(l + 8)), 2);
      rows[l] = _mm512_insertf32x4(row, _mm_loadu_ps(address_of(l + 12)), 3);
    }
    __m512 const early_01 = _mm512_maskz_unpacklo_ps(every_lane, rows[0], rows[1]);
    __m512 const early_23 = _mm512_maskz_unpacklo_ps(every_lane, rows[2], rows[3]);
    __m512 const late_01 = _mm512_maskz_unpackhi_ps(every_lane, rows[0], rows[1]);
    __m512 const late_23 = _mm512_maskz_unpackhi_ps(every_lane, rows[2], rows[3]);
    return {Pack(_mm512_maskz_shuffle_ps(every_lane, early_01, early_23, 0x44)),
            Pack(_mm512_maskz_shuffle_ps(every_lane, early_01, early_23, 0xEE)),
            Pack(_mm512_maskz_shuffle_ps(every_lane, late_01, late_23, 0x44)),
            Pack(_mm512_maskz_shuffle_ps(every_lane, late_01, late_23, 0xEE))};
  }
};

#elif defined(__AVX2__)

SAGITTA_INLINE Pack select(PackMask mask, Pack a, Pack b) {
  return Pack(_mm256_blendv_ps(b.v, a.v, (__m256)mask.v));
}
SAGITTA_INLINE Pack min(Pack a, Pack b) { return Pack(_mm256_min_ps(a.v, b.v)); }
SAGITTA_INLINE Pack max(Pack a, Pack b) { return Pack(_mm256_max_ps(a.v, b.v)); }
SAGITTA_INLINE IntPack min(IntPack a, IntPack b) {
  return IntPack((NativeInts)_mm256_min_epi32((__m256i)a.v, (__m256i)b.v));
}
SAGITTA_INLINE Pack sqrt(Pack a) { return Pack(_mm256_sqrt_ps(a.v)); }
SAGITTA_INLINE IntPack truncate(Pack a) { return IntPack((NativeInts)_mm256_cvttps_epi32(a.v)); }
SAGITTA_INLINE unsigned lane_bits(PackMask mask) {
  return static_cast<unsigned>(_mm256_movemask_ps((__m256)mask.v));
}
SAGITTA_INLINE int min_of_lanes(IntPack a) {
  auto const whole = (__m256i)a.v;
  __m128i least = _mm_min_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
  least = _mm_min_epi32(least, _mm_shuffle_epi32(least, 0x4E));
  return _mm_cvtsi128_si32(_mm_min_epi32(least, _mm_shuffle_epi32(least, 0xB1)));
}
template <>
struct Fours<Pack> {
  template <class AddressOf>
  SAGITTA_INLINE static Array<Pack, 4> load(AddressOf const& address_of) {
    Array<NativeFloats, 4> rows;
    SAGITTA_UNROLL
    for (int l = 0; l < 4; ++l) {
      rows[l] = _mm256_loadu2_m128(address_of(l + 4), address_of(l));
    }
    return transposed({Pack(rows[0]), Pack(rows[1]), Pack(rows[2]), Pack(rows[3])});
  }
  template <class AddressOf>
  SAGITTA_INLINE static void store(Array<Pack, 4> const& fours, AddressOf const& address_of) {
    auto const rows = transposed(fours);
    SAGITTA_UNROLL
    for (int l = 0; l < 4; ++l) {
      _mm256_storeu2_m128(address_of(l + 4), address_of(l), rows[l].v);
    }
  }

 private:
  /// In each half of the registers.
  SAGITTA_INLINE static Array<Pack, 4> transposed(Array<Pack, 4> const& rows) {
    __m256 const early_01 = _mm256_unpacklo_ps(rows[0].v, rows[1].v);
    __m256 const early_23 = _mm256_unpacklo_ps(rows[2].v, rows[3].v);
    __m256 const late_01 = _mm256_unpackhi_ps(rows[0].v, rows[1].v);
    __m256 const late_23 = _mm256_unpackhi_ps(rows[2].v, rows[3].v);
    return {Pack(_mm256_shuffle_ps(early_01, early_23, 0x44)),
            Pack(_mm256_shuffle_ps(early_01, early_23, 0xEE)),
            Pack(_mm256_shuffle_ps(late_01, late_23, 0x44)),
            Pack(_mm256_shuffle_ps(late_01, late_23, 0xEE))};
  }
};

#else

SAGITTA_INLINE Pack select(PackMask mask, Pack a, Pack b) {
  return from_bits(IntPack((mask.v & bits_of(a).v) | (~mask.v & bits_of(b).v)));
}
SAGITTA_INLINE Pack min(Pack a, Pack b) { return select(a < b, a, b); }
SAGITTA_INLINE Pack max(Pack a, Pack b) { return select(a > b, a, b); }
SAGITTA_INLINE IntPack min(IntPack a, IntPack b) {
  return bits_of(select(a < b, from_bits(a), from_bits(b)));
}
SAGITTA_INLINE Pack sqrt(Pack a) {
  return Pack(NativeFloats{sqrt(a.v[0]), sqrt(a.v[1]), sqrt(a.v[2]), sqrt(a.v[3])});
}
SAGITTA_INLINE IntPack truncate(Pack a) {
  return IntPack(
      NativeInts{truncate(a.v[0]), truncate(a.v[1]), truncate(a.v[2]), truncate(a.v[3])});
}
SAGITTA_INLINE unsigned lane_bits(PackMask mask) {
  return static_cast<unsigned>((mask.v[0] & 1) | (mask.v[1] & 2) | (mask.v[2] & 4) |
                               (mask.v[3] & 8));
}
SAGITTA_INLINE int min_of_lanes(IntPack a) { return min(min(a.v[0], a.v[1]), min(a.v[2], a.v[3])); }

#endif

SAGITTA_INLINE IntPack select(PackMask mask, IntPack a, IntPack b) {
  return bits_of(select(mask, from_bits(a), from_bits(b)));
}
SAGITTA_INLINE IntPack shifted_in(int first, IntPack others) {
  return from_lanes<IntPack>([&](int l) { return l == 0 ? first : others.v[l - 1]; });
}
SAGITTA_INLINE int sum_of_lanes(IntPack a) {
  int sum = 0;
  SAGITTA_UNROLL
  for (int l = 0; l < pack_width; ++l) {
    sum += a.v[l];
  }
  return sum;
}
SAGITTA_INLINE bool any(PackMask mask) { return lane_bits(mask) != 0; }

}  // namespace sagitta
#endif
