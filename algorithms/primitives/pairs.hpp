#pragma once

#include <array>

#include "algorithms/primitives/bits.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Writes pairs of two ints, `{same, first + k}` for each bit k that is set.
class PairWriter {
 public:
#ifdef SAGITTA_ON_DEVICE
  SAGITTA_INLINE PairWriter(int same, int first) : same_(same), first_(first) {}

  template <class Pair>
  SAGITTA_INLINE int write(Pair* to, unsigned bits) {
    int const count = count_bits(static_cast<int>(bits));
    for (; bits != 0; bits &= bits - 1) {
      *to++ = {same_, first_ + lowest_bit(bits)};
    }
    first_ += 32;
    return count;
  }

 private:
  int same_;
  int first_;
#else
  SAGITTA_INLINE PairWriter(int same, int first) : base_(in_turn(same, first)) {}

  /// Takes the next bits, a pack's on a CPU and 32 on a GPU, and returns how many are set. A CPU
  /// cannot guess that, so it writes a pair for each lane.
  template <class Pair>
  SAGITTA_INLINE int write(Pair* to, unsigned bits) {
    int count = 0;
    for (int done = 0; done < lanes; done += width, bits >>= unsigned{width}) {
      unsigned const own = lanes > width ? bits % table.size() : bits;
      SAGITTA_UNROLL
      for (int k = 0; k < 2 * width; k += lanes) {
        Int some;
        std::memcpy(static_cast<void*>(&some), &table[own][k], sizeof some);
        some = some + base_;
        std::memcpy(static_cast<void*>(to + count + k / 2), &some, sizeof some);
      }
      count += count_bits(static_cast<int>(own));
      base_ = base_ + in_turn(0, width);
    }
    return count;
  }

 private:
  static constexpr int width = std::min(lanes, 8);
  /// For each choice of so many bits: 0 and the number of each that is set, in turn.
  alignas(64) static constexpr auto table = [] {
    std::array<std::array<int, 2 * width>, 1U << width> rows{};
    for (unsigned choice = 0; choice < rows.size(); ++choice) {
      for (unsigned left = choice, place = 1; left != 0; left &= left - 1, place += 2) {
        rows[choice][place] = std::countr_zero(left);
      }
    }
    return rows;
  }();

  SAGITTA_INLINE static Int in_turn(int even, int odd) {
    return select((Lanes<Real>::index() & 1) > 0, Int(odd), Int(even));
  }

  Int base_;
#endif
};

}  // namespace sagitta::SAGITTA_BACKEND
