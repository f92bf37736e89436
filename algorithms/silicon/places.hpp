#pragma once

#include "algorithms/following/window.hpp"
#include "algorithms/primitives/grid.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

using following::HitPack;

/// A search may read this many hits beyond the last.
inline constexpr int overread = 32;
static_assert(grains.tested_hits <= overread);

/// The packs that a search tests at a time, if it usually has so many hits to look at.
constexpr int packs_for(int hits) {
  return (std::min(hits, grains.tested_hits) + lanes - 1) / lanes;
}

enum class Among : std::uint8_t { free, all };

/// The places of hits, sorted by φ within each line of a grid.
struct Places {
  View<float> phi;
  View<float> r;  ///< With the mark of `is_free`.
  View<float> z;
  Grid grid;

  /// Finds the hits of a line that are within `reach` of `centre` in φ, and for which `test(pack)`
  /// holds. It calls `visit(first, bits)` with a bit for each of them, counted from `first`. A CPU
  /// tests `Usual` hits at a time, at most `overread`, since a loop that runs once is predicted and
  /// one that varies is not.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void scan(int line, float centre, float reach, Test const& test,
                           Visit const& visit) const {
    constexpr int packs = packs_for(Usual);
    reach = min(reach, 3.F);
    for (float shift = 0;;) {
      float const middle = centre - shift;
      // The bins cover a little more than rounding can let pass.
      float const wider = reach + 1e-6F;
      Range const range = grid.covering(line, {middle - wider, middle + wider});
      auto const lanes_at = [&](int at) {
        HitPack const pack{load(phi, at) - middle, load(r, at), load(z, at)};
        Mask const passes = abs(pack.turn) < Real(reach) && test(pack);
        return lane_bits(Which == Among::free ? is_free(pack.r) && passes : passes);
      };
      for (int at = range.begin; at < range.end; at += packs * lanes) {
        unsigned bits = 0;
        SAGITTA_UNROLL
        for (int pack = 0; pack < packs; ++pack) {
          bits |= lanes_at(at + pack * lanes) << static_cast<unsigned>(pack * lanes);
        }
        visit(at, bits & ~0U >> static_cast<unsigned>(max(32 - (range.end - at), 0)));
      }
      if (shift != 0 || abs(centre) + reach < pi) {
        return;
      }
      shift = centre > 0 ? 2 * pi : -2 * pi;
    }
  }

  /// The same, with `visit(hit)` for each.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void search(int line, float centre, float reach, Test const& test,
                             Visit const& visit) const {
    scan<Usual, Which>(line, centre, reach, test, [&](int first, unsigned bits) {
      while (bits != 0) {
        visit(first + pop_lane<Real>(bits));
      }
    });
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
