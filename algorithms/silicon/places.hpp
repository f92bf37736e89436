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
    reach = min(reach, 3.F);
    for (float shift = 0;;) {
      float const middle = centre - shift;
      // The bins cover a little more than rounding can let pass.
      float const wider = reach + 1e-6F;
      Range const range = grid.covering(line, {middle - wider, middle + wider});
      auto const is_wanted = [&](int at) {
        auto const phis = load_group(phi, at);
        auto const radii = load_group(r, at);
        auto const heights = load_group(z, at);
        return group_bits([&](int k) {
          HitPack const pack{phis[k] - middle, radii[k], heights[k]};
          Mask const passes = abs(pack.turn) < Real(reach) && test(pack);
          return Which == Among::free ? is_free(pack.r) && passes : passes;
        });
      };
      sift_blocks<Usual>(crew, range, is_wanted, visit);
      if (shift != 0 || abs(centre) + reach < pi) {
        return;
      }
      shift = centre > 0 ? 2 * pi : -2 * pi;
    }
  }

  /// The same, with `visit(hit)` for each.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void search(int line, float centre, float reach, Test const& test,
                             Visit const& visit, Crew const& crew = {}) const {
    scan<Usual, Which>(line, centre, reach, test, one_by_one(visit), crew);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
