#pragma once

#include "algorithms/primitives/bits.hpp"
#include "policies/crew.hpp"

// Searches test a block of hits without a branch, and then go through the few that have passed.
namespace sagitta::SAGITTA_BACKEND {

/// The groups that a search tests at a time, if it usually has so many hits to look at.
constexpr int groups_for(int hits) {
  return (std::min(hits, grains.tested_hits) + group_size - 1) / group_size;
}

/// The hits of a block. A CPU's is short, since a loop that runs once is predicted and one that
/// varies is not. A GPU's is long, since its threads then get to their hits together.
constexpr int block_for(int usual_hits) {
  return on_device ? 32 : groups_for(usual_hits) * group_size;
}

/// Calls `visit(first, bits)` for each block of a range, with a bit for each hit that has passed,
/// counted from `first`. `test(at)` gives the bits of a group, and on a CPU is asked for all of the
/// block that the range ends in.
template <int UsualHits, class Test, class Visit>
SAGITTA_INLINE void sift_blocks(Crew const& crew, Range range, Test const& test,
                                Visit const& visit) {
  constexpr int block = block_for(UsualHits);
  for (int first = group_start(range.begin); first < range.end; first += block) {
    unsigned bits = 0;
    auto const test_group = [&](int at) { bits |= test(at) << static_cast<unsigned>(at - first); };
    if constexpr (on_device) {
      crew.probe({first, min(first + block, range.end)}, test_group);
    } else {
      SAGITTA_UNROLL
      for (int k = 0; k < block; k += group_size) {
        test_group(first + k);
      }
    }
    visit(first, bits_within(range, first, crew.united(bits)));
  }
}

/// Makes a visitor of blocks from `visit(hit)`.
template <class Visit>
SAGITTA_INLINE auto one_by_one(Visit const& visit) {
  return [&visit](int first, unsigned bits) {
    for (; bits != 0; bits &= bits - 1) {
      visit(first + lowest_bit(bits));
    }
  };
}

}  // namespace sagitta::SAGITTA_BACKEND
