#pragma once

#include "algorithms/primitives/counting.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Settles who gets each of some things, such as hits, that several want. One kernel bids, and a
/// later one asks who has won. The highest rank wins, so the order in which threads arrive leaves
/// no trace. A rank must be above `none`, and must tell its bidder from all others by their
/// content.
template <class Rank>
struct Claims {
  static constexpr Rank none = 0;
  View<Rank> best;
  Counting counting{};

  SAGITTA_INLINE void bid(int thing, Rank rank) const { counting.raise(best[thing], rank); }
  [[nodiscard]] SAGITTA_INLINE Rank highest(int thing) const { return best[thing]; }
  [[nodiscard]] SAGITTA_INLINE bool is_won(int thing, Rank rank) const {
    return best[thing] == rank;
  }
  /// Lets the winner change its rank, or withdraw with `none`.
  SAGITTA_INLINE void replace(int thing, Rank rank) const { best[thing] = rank; }
};

/// Owns the claims to some things. At first there are none.
template <class Rank>
class ClaimTable {
 public:
  ClaimTable() = default;
  ClaimTable(Stream& stream, std::size_t things) : best_(stream.filled<Rank>(things, 0)) {}

  operator Claims<Rank>() const { return {best_}; }

 private:
  Buffer<Rank> best_;
};

}  // namespace sagitta::SAGITTA_BACKEND
