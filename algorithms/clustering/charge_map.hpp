#pragma once

#include "algorithms/clustering/fragment.hpp"
#include "algorithms/primitives/bits.hpp"
#include "algorithms/primitives/counting.hpp"
#include "core/simd/math.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {

/// The charges of one tile of a row, with a halo on every side, so that no step tests for an edge.
/// A cell's place is time · stride + pad.
struct ChargeMap {
  static constexpr int side = 2 * cluster_reach + 1;
  using Window = Array<Array<float, side>, side>;  ///< By time and pad.

  std::span<float> cells;
  std::span<unsigned> marks;  ///< A bit for each cell that is a peak, and a word to spare.
  int stride;

  /// Puts a charge in its cell unless a larger one is there, and tells whether any was.
  [[nodiscard]] SAGITTA_INLINE bool raise(int place, float charge) const {
    if constexpr (on_device) {
      // Positive floats have the order of their bits.
      return Kokkos::atomic_fetch_max(reinterpret_cast<int*>(&cells[place]), bits_of(charge)) != 0;
    } else {
      float const before = cells[place];
      cells[place] = max(before, charge);
      return before > 0;
    }
  }

  /// Of equal neighbours, the first by time and pad is the peak.
  [[nodiscard]] SAGITTA_INLINE bool is_peak(int place, float least) const {
    auto const at = [&](int bins, int pads) { return cells[place + bins * stride + pads]; };
    float const own = at(0, 0);
    float const before = max(max(at(-1, -1), at(-1, 0)), max(at(-1, 1), at(0, -1)));
    float const after = max(max(at(1, 1), at(1, 0)), max(max(at(1, -1), at(0, 1)), least));
    return static_cast<bool>(static_cast<int>(own > before) & static_cast<int>(own >= after));
  }

  SAGITTA_INLINE void mark(int place) const {
    Counting{!on_device}.set_bits(marks[place / 32U], 1U << place % 32U);
  }

  /// Calls `visit(pads, bins)` with the offsets of some cells within `Reach` of a place, in the
  /// order of time and pad. `bits_from(first)` picks them, with a bit for each from `first` on. Of
  /// the time bins, it takes one in `Shares`, from the `share`th on.
  template <int Reach, int Shares, class BitsFrom, class Visit>
  SAGITTA_INLINE void around(int place, int share, BitsFrom const& bits_from,
                             Visit const& visit) const {
    constexpr int width = 2 * Reach + 1;
    // All are tested before any is visited, so that the threads of a warp visit theirs together.
    constexpr int rows_per_word = 3;
    static_assert(width <= 3 * rows_per_word);
    Array<int, 3> words{};
    SAGITTA_UNROLL
    for (int turn = 0; turn * Shares < width; ++turn) {
      if (int const bins = turn * Shares + share - Reach; bins <= Reach) {
        int const wanted = ((1 << width) - 1) & ~(bins == 0 ? 1 << Reach : 0);
        words[turn / rows_per_word] |=
            (static_cast<int>(bits_from(place + bins * stride - Reach)) & wanted)
            << turn % rows_per_word * width;
      }
    }
    for (int first_turn = 0; (words[0] | words[1] | words[2]) != 0;) {
      while (words[0] == 0) {
        words = {words[1], words[2], 0};
        first_turn += rows_per_word;
      }
      int const bit = pop_bit(words[0]);
      visit(bit % width - Reach, (first_turn + bit / width) * Shares + share - Reach);
    }
  }

  /// The lowest charge on the straight way to a cell. Between two cells, the higher one counts.
  [[nodiscard]] SAGITTA_INLINE float saddle(int place, int pads, int bins) const {
    int const steps = max(abs(pads), abs(bins));
    float lowest = cells[place];
    static_assert(valley_reach == 3, "so there are two steps or three, and no slow division");
    auto const part = [steps](int whole, int taken) {
      return steps == 2 ? whole * taken / 2 : whole * taken / 3;
    };
    for (int step = 1; step < steps; ++step) {
      int const near = part(bins, step) * stride + part(pads, step);
      int const far = (bins - part(bins, steps - step)) * stride + pads - part(pads, steps - step);
      lowest = min(lowest, max(cells[place + near], cells[place + far]));
    }
    return lowest;
  }

  /// Whether a peak is a ripple on the slope of a higher one, as far as one of
  /// `grains.valley_shares` threads can tell.
  [[nodiscard]] SAGITTA_INLINE bool is_noise(int place, int share, float valley) const {
    float const own = cells[place];
    auto const as_high = [&](int first) {
      unsigned found = 0;
      SAGITTA_UNROLL
      for (int pads = 0; pads <= 2 * valley_reach; pads += lanes) {
        found |= lane_bits(!(load(cells, first + pads) < Real(own))) << static_cast<unsigned>(pads);
      }
      return found;
    };
    bool noise = false;
    around<valley_reach, grains.valley_shares>(place, share, as_high, [&](int pads, int bins) {
      int const offset = bins * stride + pads;
      noise = noise || ((cells[place + offset] > own || offset < 0) &&
                        own - saddle(place, pads, bins) < valley);
    });
    return noise;
  }

  /// The share of its peak's charge that a cluster is taken to have so many cells away.
  SAGITTA_INLINE static float profile(int distance) {
    constexpr float next = 0.35F;
    constexpr float outer = 0.03F;
    int const d = abs(distance);
    return select(d == 0, 1.F, select(d == 1, next, select(d == 2, outer, 0.F)));
  }

  /// Adds up what other peaks are expected to have in a peak's window, and returns the flags for
  /// them.
  SAGITTA_INLINE int expect_others(int place, Window& others) const {
    auto const marked = [&](unsigned first) {
      auto const both = std::uint64_t{marks[first / 32 + 1]} << 32U | marks[first / 32];
      return static_cast<unsigned>(both >> first % 32);
    };
    int flags = 0;
    around<2 * cluster_reach, 1>(place, 0, marked, [&](int pads, int bins) {
      flags |= abs(pads) >= abs(bins) ? cluster_flag::split_pad : cluster_flag::split_time;
      SAGITTA_UNROLL
      for (int t = 0; t < side; ++t) {
        float const height =
            cells[place + bins * stride + pads] * profile(t - cluster_reach - bins);
        SAGITTA_UNROLL
        for (int p = 0; p < side; ++p) {
          others[t][p] += height * profile(p - cluster_reach - pads);
        }
      }
    });
    return flags;
  }

  /// The charge of a peak's window.
  struct Sums {
    Array<float, side> by_pad{};
    Array<float, side> by_time{};
    float peak = 0;
    float kept = 0;
    float whole = 0;  ///< With what belongs to other peaks.
  };

  /// Each cell counts with `share_of(t, p)` of its charge.
  template <class ShareOf>
  [[nodiscard]] SAGITTA_INLINE Sums sum_window(int place, ShareOf const& share_of) const {
    Sums sums;
    SAGITTA_UNROLL
    for (int t = 0; t < side; ++t) {
      SAGITTA_UNROLL
      for (int p = 0; p < side; ++p) {
        float const whole = cells[place + (t - cluster_reach) * stride + p - cluster_reach];
        float const own = whole * share_of(t, p);
        sums.by_pad[p] += own;
        sums.by_time[t] += own;
        sums.peak = t == cluster_reach && p == cluster_reach ? own : sums.peak;
        sums.kept += own;
        sums.whole += whole;
      }
    }
    return sums;
  }

  struct Moments {
    float sum = 0;
    float mean = 0;
    float sigma = 0;
    bool is_single = false;
  };

  SAGITTA_INLINE static Moments moments_of(Array<float, side> const& q) {
    float const beside = (q[0] + q[4]) + (q[1] + q[3]);
    float const sum = q[2] + beside;
    float const mean = (2 * (q[4] - q[0]) + (q[3] - q[1])) / sum;
    float const second = (4 * (q[0] + q[4]) + (q[1] + q[3])) / sum;
    return {sum, mean, sqrt(max(second - square(mean), 0.F)), beside == 0};
  }

  /// The cluster of a peak, with its pad and time counted from there.
  [[nodiscard]] SAGITTA_INLINE FoundCluster cluster(int place, float split_share) const {
    Window others{};
    int flags = expect_others(place, others);
    Sums sums;
    if (flags == 0) {
      sums = sum_window(place, [](int /*t*/, int /*p*/) { return 1.F; });
    } else {
      sums = sum_window(place, [&](int t, int p) {
        float const own = cells[place] * profile(t - cluster_reach) * profile(p - cluster_reach);
        return own / (own + others[t][p]);
      });
      flags = sums.kept < (1 - split_share) * sums.whole ? flags : 0;
    }
    Moments const pad = moments_of(sums.by_pad);
    Moments const time = moments_of(sums.by_time);
    return {.time = time.mean,
            .pad = pad.mean,
            .sigma_pad = pad.sigma,
            .sigma_time = time.sigma,
            .q_max = sums.peak,
            .q_tot = pad.sum,
            .line = 0,
            .flags = flags | (pad.is_single || time.is_single ? cluster_flag::single : 0)};
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::clustering
