#pragma once

#include "algorithms/primitives/claims.hpp"
#include "core/simd/math.hpp"

// Pairing by offers: each of two things that fit makes the other an offer, and the best one stays.
namespace sagitta::SAGITTA_BACKEND::tpc {

using Offers = Claims<std::uint64_t>;

/// The lowest score ranks highest, and among equal ones the first partner.
SAGITTA_INLINE std::uint64_t offer(float score, int partner) {
  return ~(static_cast<std::uint64_t>(sortable(score)) << 32U |
           static_cast<std::uint32_t>(partner));
}
SAGITTA_INLINE int partner_in(std::uint64_t offer) {
  return static_cast<int>(~offer & 0xFFFFFFFFU);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
