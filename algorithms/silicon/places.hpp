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

  /// The buckets of the grid that each lane's window covers, without going round.
  template <class T>
  struct Buckets {
    typename Lanes<T>::Int begin;
    typename Lanes<T>::Int end;
  };

  template <class T>
  [[nodiscard]] SAGITTA_INLINE Buckets<T> buckets_of(typename Lanes<T>::Int line, T centre,
                                                     T reach) const {
    T const wider = reach + rounding;
    return {line * grid.bins + grid.bin(centre - wider),
            line * grid.bins + grid.bin(centre + wider) + 1};
  }

  /// The hits in lane l's buckets, or in the same bins so many lines further on.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE Range hits_in(Buckets<T> const& buckets, int l,
                                             int further = 0) const {
    return {grid.offsets[lane(buckets.begin, l) + further * grid.bins],
            grid.offsets[lane(buckets.end, l) + further * grid.bins]};
  }

  /// Finds the hits of a line that are within `reach` of `centre` in φ, and for which `test(pack)`
  /// holds. It calls `visit(first, bits)` with a bit for each of them, counted from `first`. It
  /// usually has `Usual` hits to look at, which are those in the `range` of its buckets.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void scan(int line, float centre, float reach, Range range, Test const& test,
                           Visit const& visit, Crew const& crew = {}) const {
    reach = min(reach, float{widest});
    float middle = centre;
    for (bool has_gone_round = false;; has_gone_round = true) {
      auto const is_wanted = [&](int at) { return wanted<Which>(at, middle, reach, test); };
      sift_blocks<Usual>(crew, range, is_wanted, visit);
      if (has_gone_round || abs(centre) + reach < pi) {
        return;
      }
      middle = centre - (centre > 0 ? 2 * pi : -2 * pi);
      range = hits_in(buckets_of(line, middle, reach), 0);
    }
  }

  /// A scan for each of `some` lanes, with `test_for(lane)`. `visitor_for(lane, first)` gives what
  /// takes the bits of one block after another, from the hit `first` on.
  template <class TestFor, class VisitorFor>
  SAGITTA_INLINE void scan_lanes(int line, WideMask some, Wide centre, Wide reach,
                                 TestFor const& test_for, VisitorFor const& visitor_for) const {
    unsigned alone = lane_bits(some);
    auto const buckets = buckets_of<Wide>(line, centre, reach);
    if constexpr (lanes > 1) {
      Places const own = *this;  // The compiler can tell that no store changes a local copy.
      WideMask const is_plain = some && abs(centre) + reach < Wide(pi) && reach < Wide(widest);
      WideInt const begin = grid.starts_of(buckets.begin);
      WideInt const end = grid.starts_of(buckets.end);
      // Within the line, the hits after a lane's own are out of its reach.
      unsigned together =
          lane_bits(is_plain && end + (lanes - 2) < grid.offsets[(line + 1) * grid.bins]);
      alone &= ~together;
      while (together != 0) {
        int const l = pop_lane<Wide>(together);
        auto const test = test_for(l);
        float const own_centre = lane(centre, l);
        float const own_reach = lane(reach, l);
        int const first = lane(begin, l);
        auto visit = visitor_for(l, first);
        for (int at = first; at < lane(end, l); at += lanes) {
          visit(own.wanted<Among::free>(at, own_centre, own_reach, test));
        }
      }
    }
    while (alone != 0) {
      int const l = pop_lane<Wide>(alone);
      scan<lanes>(line, lane(centre, l), lane(reach, l), hits_in(buckets, l), test_for(l),
                  [&](int first, unsigned bits) { visitor_for(l, first)(bits); });
    }
  }

  /// For each lane, a straight line in r-z through a point.
  template <class T>
  struct Road {
    T r;
    T z;
    T z_per_r;
    T most_off2;  ///< The square of its half width in z.
  };

  /// At least the lanes that have a hit in their road, or more than `Usual` hits in their buckets.
  /// This has no branch, and few operations.
  template <int Usual, class T>
  [[nodiscard]] SAGITTA_INLINE unsigned may_fit_in_z(Buckets<T> const& buckets,
                                                     Road<T> const& road) const {
    T const& z_per_r = road.z_per_r;
    T const z_on_axis = road.z - z_per_r * road.r;
    // The way over the axis rounds by under 4e-7 of its terms, and (a + b)² ≤ 1.04 a² + 26 b².
    T const most_off2 =
        1.05F * road.most_off2 + square(2.1e-6F * (abs(road.z) + abs(z_per_r * road.r)));
    typename Lanes<T>::Int verdicts;
    SAGITTA_KEEP_LOOP
    for (int l = 0; l < Lanes<T>::count; ++l) {
      Range const range = hits_in(buckets, l);
      auto const off2 = [&](std::ptrdiff_t k) {
        return square(lane(z_on_axis, l) + lane(z_per_r, l) * load(r, range.begin + k) -
                      load(z, range.begin + k));
      };
      Real least = off2(0);
      SAGITTA_UNROLL
      for (int k = lanes; k < Usual; k += lanes) {
        least = min(off2(k), least);  // This order ignores a NaN from beyond the last hit.
      }
      auto const fitting = static_cast<int>(lane_bits(least < Real(lane(most_off2, l))));
      set_lane(verdicts, l, 2 * Usual * fitting + range.size());
    }
    return lane_bits(verdicts > Usual);
  }

  /// As `scan`, with `visit(hit)` for each.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void search(int line, float centre, float reach, Test const& test,
                             Visit const& visit, Crew const& crew = {}) const {
    scan<Usual, Which>(line, centre, reach, hits_in(buckets_of(line, centre, reach), 0), test,
                       one_by_one(visit), crew);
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
