#pragma once

#include "algorithms/primitives/whole.hpp"
#include "policies/crew.hpp"

// The mean of the lowest charges of a track, without a sort.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// A longer leg is measured in stretches of this many clusters.
inline constexpr int stretch_clusters = 192;
/// The value of a cluster that does not count.
inline constexpr float left_out = 1e30F;

/// With room for a last pack that pads them.
using ChargesPerCm = Array<float, stretch_clusters + lanes>;

/// The mean of the lowest `share` of a crew's values, which are padded to a whole pack. `lost` more
/// are taken to equal the least. The cut between the lowest and the others is found by bisection.
class TruncatedMean {
 public:
  SAGITTA_INLINE TruncatedMean(Crew const& crew, ChargesPerCm const& values, int size, int used,
                               int lost, float share)
      : crew_(crew),
        values_(values),
        size_(size),
        lost_(lost),
        wanted_(share * to_float(used + lost)) {
    // Positive floats have the order of their bits.
    Whole low = bits_of(left_out);
    Whole high = 0;
    each([&](Real value) {
      low = min(low, whole(bits_of(value)));
      high = max(high, select(value < Real(left_out), whole(bits_of(value)), 0));
    });
    bounds_ = {crew.least(min_of_lanes(low.as_int())), -crew.least(min_of_lanes((-high).as_int()))};
    lowest_ = from_bits(bounds_.begin);
  }

  /// The cut is found to 0.4%, and what is missing or too much under it counts as being at it.
  [[nodiscard]] SAGITTA_INLINE bool is_settled() const { return bounds_.size() <= 1 << 15; }

  /// Halves the bounds unless they are settled, with no branch for a CPU to guess.
  SAGITTA_INLINE void narrow() {
    int const middle = bounds_.begin + bounds_.size() / 2;
    Int below = 0;
    each([&](Real value) { below = below - minus_one_if(value < Real(from_bits(middle))); });
    int const rises = static_cast<int>(to_float(lost_ + crew_.sum(sum_of_lanes(below))) < wanted_);
    int const moves = static_cast<int>(!is_settled());
    bounds_.begin += moves * rises * (middle - bounds_.begin);
    bounds_.end -= moves * (1 - rises) * (bounds_.end - middle);
  }

  [[nodiscard]] SAGITTA_INLINE float value() const {
    if (wanted_ <= to_float(lost_)) {
      return lowest_;
    }
    float const cut = from_bits(bounds_.end);
    constexpr float steps = 1 << 20;
    Whole shortfall = 0;
    each([&](Real value) {
      shortfall = shortfall + whole(truncate(max(cut - value, Real(0.F)) * (steps / cut)));
    });
    return cut - (to_float(crew_.sum(sum_of_lanes(shortfall.as_int()))) * (cut / steps) +
                  to_float(lost_) * (cut - lowest_)) /
                     wanted_;
  }

 private:
  template <class Visit>
  SAGITTA_INLINE void each(Visit const& visit) const {
    for (int i = 0; i < size_; i += lanes) {
      visit(Lanes<Real>::load(values_.values + i));
    }
  }

  Crew const& crew_;
  ChargesPerCm const& values_;
  int size_;
  int lost_;
  float wanted_;
  Range bounds_;  ///< Of the cut, as bits.
  float lowest_;
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
