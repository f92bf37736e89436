#pragma once

#include "algorithms/following/window.hpp"
#include "algorithms/primitives/grid.hpp"
#include "algorithms/primitives/sift.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

using following::HitPack;

/// A search may read this many hits beyond the last.
inline constexpr int overread = 32;
static_assert(grains.tested_hits <= overread);

enum class Among : std::uint8_t { free, all };

/// The places of hits, sorted by φ within each line of a grid.
struct Places {
  /// The bins of a search cover so much more φ, which is more than rounding can let pass.
  static constexpr float rounding = 1e-6F;
  /// No search reaches further, so that it meets no hit twice.
  static constexpr float widest = 3;

  View<float> phi;
  View<float> r;  ///< With the mark of `is_free`.
  View<float> z;
  Grid grid;

  /// Finds the hits of a line that are within `reach` of `centre` in φ, and for which `test(pack)`
  /// holds. It calls `visit(first, bits)` with a bit for each of them, counted from `first`. It
  /// usually has `Usual` hits to look at.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void scan(int line, float centre, float reach, Test const& test,
                           Visit const& visit, Crew const& crew = {}) const {
    reach = min(reach, float{widest});
    for (float shift = 0;;) {
      float const middle = centre - shift;
      float const wider = reach + rounding;
      Range const range = grid.covering(line, {middle - wider, middle + wider});
      auto const is_wanted = [&](int at) { return wanted<Which>(at, middle, reach, test); };
      sift_blocks<Usual>(crew, range, is_wanted, visit);
      if (shift != 0 || abs(centre) + reach < pi) {
        return;
      }
      shift = centre > 0 ? 2 * pi : -2 * pi;
    }
  }

  /// A scan for each of `some` lanes, with `test_for(lane)` and `visit(lane, first, bits)`, a pack
  /// of hits at a time. All lanes take as many steps as the longest needs, which a CPU can predict.
  template <class TestFor, class Visit>
  SAGITTA_INLINE void scan_lanes(int line, Mask some, Real centre, Real reach,
                                 TestFor const& test_for, Visit const& visit) const {
    unsigned alone = lane_bits(some);
    if constexpr (lanes > 1) {
      auto const offsets_at = [&](Int bin) {
        return from_lanes<Int>(
            [&](int l) { return grid.offsets[line * grid.bins + lane(bin, l)]; });
      };
      Mask const together = some && abs(centre) + reach < Real(pi) && reach < Real(widest);
      Int const begin = offsets_at(grid.bin(centre - (reach + rounding)));
      Int const end = offsets_at(grid.bin(centre + (reach + rounding)) + 1);
      int const longest = -min_of_lanes(select(together, begin - end, Int(0)));
      alone &= ~lane_bits(together);
      for (unsigned left = lane_bits(together); left != 0;) {
        int const l = pop_lane<Real>(left);
        auto const test = test_for(l);
        float const own_centre = lane(centre, l);
        float const own_reach = lane(reach, l);
        for (int step = 0, first = lane(begin, l), last = lane(end, l); step < longest;
             step += lanes) {
          int const at = min(first + step, last);
          visit(l, at,
                wanted<Among::free>(at, own_centre, own_reach, test) &
                    ((1U << min(last - at, lanes)) - 1));
        }
      }
    }
    while (alone != 0) {
      int const l = pop_lane<Real>(alone);
      scan<lanes>(line, lane(centre, l), lane(reach, l), test_for(l),
                  [&](int first, unsigned bits) { visit(l, first, bits); });
    }
  }

  /// As `scan`, with `visit(hit)` for each.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void search(int line, float centre, float reach, Test const& test,
                             Visit const& visit, Crew const& crew = {}) const {
    scan<Usual, Which>(line, centre, reach, test, one_by_one(visit), crew);
  }

  /// A bit for each hit of the group at `at` that a scan finds.
  template <Among Which, class Test>
  [[nodiscard]] SAGITTA_INLINE unsigned wanted(int at, float centre, float reach,
                                               Test const& test) const {
    auto const phis = load_group(phi, at);
    auto const radii = load_group(r, at);
    auto const heights = load_group(z, at);
    return group_bits([&](int k) {
      HitPack const pack{phis[k] - centre, radii[k], heights[k]};
      Mask const passes = abs(pack.turn) < Real(reach) && test(pack);
      return Which == Among::free ? is_free(pack.r) && passes : passes;
    });
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
