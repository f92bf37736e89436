#pragma once

#include "algorithms/tpc/segments.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Up to a pack of successive hits of a segment. Lanes without one repeat the last.
struct SuccessiveHits {
  int count;
  Mask counts;
  Real y;
  Real z;
  Int point;
  RowHit::Unpacked<Int> at;
  RowHit::Unpacked<Int> before;  ///< Of the hit before each; the first has its own.

  /// Those in `some` of the hits `start[0]`, `start[step]` and so on.
  SAGITTA_INLINE SuccessiveHits(SegmentHit const* start, std::ptrdiff_t step, Range some)
      : count(min(some.size(), lanes)), counts(Lanes<Real>::index() < count) {
    SegmentHit const* const first = start + some.begin * step;
    auto const fours =
        count == lanes || lanes == 1
            ? Fours<Real>::load([&](int l) { return &first[l * step].y; })
            : Fours<Real>::load([&](int l) { return &first[min(l, count - 1) * step].y; });
    y = fours[0];
    z = fours[1];
    point = bits_of(fours[2]);
    at = RowHit::unpack(bits_of(fours[3]));
    before =
        RowHit::unpack(shifted_in(first[some.begin > 0 ? -step : 0].at.word(), bits_of(fours[3])));
  }

  /// The rows between each hit and the one before; −1 if they are in the same.
  [[nodiscard]] SAGITTA_INLINE Int rows_skipped() const {
    return max(at.row - before.row, before.row - at.row) - 1;
  }
};

/// Lets a crew call `visit(hits, number of the first)` for the packs of such a range.
template <class Visit>
SAGITTA_INLINE void share_packs(Crew const& crew, SegmentHit const* start, int step, Range all,
                                Visit const& visit) {
  crew.share({0, (all.size() + lanes - 1) / lanes}, [&](int pack) {
    int const first = all.begin + pack * lanes;
    visit(SuccessiveHits(start, step, {first, all.end}), first);
  });
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
