#pragma once

#include <bit>

#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

SAGITTA_INLINE int count_bits(int bits) {
#if defined(__CUDA_ARCH__)
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

SAGITTA_INLINE int count_bits(std::uint64_t bits) {
#if defined(__CUDA_ARCH__)
  return __popcll(bits);
#else
  return __builtin_popcountll(bits);
#endif
}

/// The bits that a number takes, as unsigned.
SAGITTA_INLINE int bit_length(int bits) {
#if defined(__CUDA_ARCH__)
  return 32 - __clz(bits);
#else
  return 32 - std::countl_zero(static_cast<unsigned>(bits));
#endif
}

/// The number of the lowest bit that is set. There must be one.
SAGITTA_INLINE int lowest_bit(unsigned bits) {
#if defined(__CUDA_ARCH__)
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

/// Removes the lowest bit that is set, and returns its number.
SAGITTA_INLINE int pop_bit(int& bits) {
  int const below = (bits - 1) & ~bits;
  bits &= bits - 1;
  return count_bits(below);
}

}  // namespace sagitta::SAGITTA_BACKEND
