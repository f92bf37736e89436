#pragma once

#include <array>

#include "algorithms/primitives/bits.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Writes a `Pair{same, first + k}` of two ints for each bit k that is set, and returns how many. A
/// CPU cannot guess that, so it writes one for each lane, and takes no more bits than a pack has.
template <class Pair>
SAGITTA_INLINE int write_pairs(Pair* to, int same, int first, unsigned bits) {
  int const count = count_bits(static_cast<int>(bits));
#ifdef SAGITTA_ON_DEVICE
  for (; bits != 0; bits &= bits - 1) {
    *to++ = {same, first + lowest_bit(bits)};
  }
#else
  // For each choice of so many bits: 0 and the number of each that is set, in turn.
  constexpr int width = std::min(lanes, 8);
  using Row = std::array<int, 2 * width>;
  alignas(64) static constexpr auto table = [] {
    std::array<Row, 1U << width> rows{};
    for (unsigned choice = 0; choice < rows.size(); ++choice) {
      for (unsigned left = choice, place = 1; left != 0; left &= left - 1, place += 2) {
        rows[choice][place] = std::countr_zero(left);
      }
    }
    return rows;
  }();
  for (int done = 0; done < lanes; done += width, bits >>= unsigned{width}) {
    Int const base = select((Lanes<Real>::index() & 1) > 0, Int(first + done), Int(same));
    unsigned const own = bits % table.size();
    SAGITTA_UNROLL
    for (int k = 0; k < 2 * width; k += lanes) {
      Int some;
      std::memcpy(static_cast<void*>(&some), &table[own][k], sizeof some);
      some = some + base;
      std::memcpy(static_cast<void*>(to + k / 2), &some, sizeof some);
    }
    to += count_bits(static_cast<int>(own));
  }
#endif
  return count;
}

}  // namespace sagitta::SAGITTA_BACKEND
