#pragma once

#include "algorithms/primitives/append.hpp"
#include "algorithms/raw/digit.hpp"
#include "sagitta/core/settings.hpp"

// A *volume* is one sector of one event, and a *line* one row of a volume. A *fragment* is a range
// of time bins of all lines.
namespace sagitta::SAGITTA_BACKEND::clustering {

/// A cluster takes charge from this many cells on each side of its peak.
inline constexpr int cluster_reach = 2;
/// A peak is compared with the cells this far from it.
inline constexpr int valley_reach = 3;
/// So a cluster depends on no digit further than this from its peak.
inline constexpr int halo = 2 * cluster_reach + valley_reach;

/// The sectors of some events that are worked on together.
struct Volumes {
  int events;
  Range sectors;

  [[nodiscard]] SAGITTA_INLINE int count() const { return events * sectors.size(); }
  [[nodiscard]] SAGITTA_INLINE int of(Digit const& digit) const {
    return digit.event * sectors.size() + digit.sector - sectors.begin;
  }
  [[nodiscard]] SAGITTA_INLINE int event(int volume) const { return volume / sectors.size(); }
  [[nodiscard]] SAGITTA_INLINE int sector(int volume) const {
    return sectors.begin + volume % sectors.size();
  }
};

/// What the pads' charges count for.
struct Gains {
  Chamber chamber;
  Volumes volumes;
  std::span<float const> calibrated;  ///< By sector and pad; empty if all are 1.
  ConstView<int> firings;             ///< By volume and pad; absent if no pad is hot.
  ConstView<int> most_firings;        ///< By volume.

  [[nodiscard]] SAGITTA_INLINE bool is_ideal() const {
    return calibrated.empty() && !is_given(firings);
  }

  /// 0 for a pad that is dead or hot.
  [[nodiscard]] SAGITTA_INLINE float at(int volume, int sector, int row, int pad) const {
    if (is_given(firings) && firings[chamber.pad_number(volume, row, pad)] > most_firings[volume]) {
      return 0;
    }
    return calibrated.empty() ? 1 : calibrated[chamber.pad_number(sector, row, pad)];
  }
};

/// A digit on its way to the charge map.
struct alignas(8) Cell {
  float charge;  ///< Above 0.
  std::uint16_t pad;
  std::uint16_t time;  ///< From the fragment's `origin`.
};

/// The digits of a fragment and its halo, by line and by slots of time.
struct Fragment {
  Range times;    ///< Of the peaks that belong to it.
  int slot_bits;  ///< A slot has 2 to the power of this many bins.
  int slots = 0;  ///< In a line.
  ConstView<int> offsets{};
  ConstView<Cell> cells{};

  [[nodiscard]] SAGITTA_INLINE int origin() const { return times.begin - halo; }
  [[nodiscard]] SAGITTA_INLINE int bucket(int line, int time) const {
    return line * slots + ((time - origin()) >> slot_bits);
  }
  /// At least the digits of a line in some of the time bins.
  [[nodiscard]] SAGITTA_INLINE Range covering(int line, Range bins) const {
    return {offsets[bucket(line, bins.begin)], offsets[bucket(line, bins.end - 1) + 1]};
  }
};

struct alignas(16) FoundCluster {
  float time;
  float pad;
  float sigma_pad;
  float sigma_time;
  float q_max;
  float q_tot;
  int line;
  int flags;
};

/// Finds the clusters that peak in a fragment of `digits` digits, in no order, and adds to each
/// event's count of `duplicates`.
Appended<FoundCluster> find_in_fragment(Stream& stream, Fragment const& fragment, int digits,
                                        Gains const& gains, ClusterSettings const& cuts,
                                        Buffer<int> const& duplicates);

}  // namespace sagitta::SAGITTA_BACKEND::clustering
