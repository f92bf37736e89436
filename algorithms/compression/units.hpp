#pragma once

#include "algorithms/primitives/bits.hpp"
#include "algorithms/primitives/whole.hpp"
#include "algorithms/tables/resident.hpp"
#include "core/formats/packed_format.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {

using namespace packed;

/// A cluster on the storage grid.
struct Stored {
  int time;
  int pad;
  std::uint16_t sigma_pad;
  std::uint16_t sigma_time;
  std::uint16_t q_max;
  std::uint16_t q_tot;
  std::uint32_t label;  ///< Row, sector and flags, in 12, 12 and 8 bits.

  template <class T>
  SAGITTA_INLINE static T label_of(T sector, T row, T flags) {
    return row | sector << 12 | flags << 24;
  }
  [[nodiscard]] SAGITTA_INLINE int row() const { return static_cast<int>(label & 0xFFFU); }
  [[nodiscard]] SAGITTA_INLINE int sector() const {
    return static_cast<int>(label >> 12U & 0xFFFU);
  }
  [[nodiscard]] SAGITTA_INLINE int flags() const { return static_cast<int>(label >> 24U); }

  /// The order within a row.
  SAGITTA_INLINE bool operator<(Stored const& other) const {
    if (time != other.time) {
      return time < other.time;
    }
    if (pad != other.pad) {
      return pad < other.pad;
    }
    return shape() != other.shape() ? shape() < other.shape() : label < other.label;
  }

  [[nodiscard]] SAGITTA_INLINE std::uint64_t shape() const {
    return ((std::uint64_t{sigma_pad} << 16U | sigma_time) << 16U | q_max) << 16U | q_tot;
  }
};

// The significant bits that truncation keeps, and what stands for all.
inline constexpr int charge_bits = 4;
inline constexpr int width_bits = 3;
inline constexpr int all_bits = 17;

/// Numbers the values that have at most `bits` significant bits, from 0 up.
struct Coarse {
  int bits;

  /// The low bits that a value of up to 17 loses.
  [[nodiscard]] SAGITTA_INLINE Whole lost(Whole value) const {
    return max(length_in_bits(value) - bits, 0);
  }
  [[nodiscard]] SAGITTA_INLINE Whole lost_by_code(Whole code) const {
    return clamp((code >> (bits - 1)) - 1, 0, 15);
  }

  [[nodiscard]] SAGITTA_INLINE Whole code(Whole value) const {
    return bits == all_bits ? value : (lost(value) << (bits - 1)) + (value >> lost(value));
  }
  [[nodiscard]] SAGITTA_INLINE Whole value(Whole code) const {
    return bits == all_bits
               ? code
               : (code - (lost_by_code(code) << (bits - 1))) << lost_by_code(code) & 0xFFFF;
  }

  /// The nearest such value that fits 16 bits.
  [[nodiscard]] SAGITTA_INLINE Whole nearest(Whole value) const {
    Whole const step = Whole(1) << lost(value);
    return min(value + (step >> 1), 0xFFFF) & -step;
  }
};

/// Clusters sorted by event, sector, row and time. A *line* is one row of one sector of one event.
struct SortedClusters {
  Buffer<Stored> clusters;
  Buffer<int> event_offsets;
  int count;
};

/// What `sort_clusters` takes.
struct Unsorted {
  ConstView<Stored> clusters;
  ConstView<int> events;  ///< Of each; −1 leaves it out.
  int count;
};

SortedClusters sort_clusters(Stream& stream, Unsorted const& unsorted, Header const& header);

/// The clusters of a unit in the order in which they are coded.
struct Arranged {
  Buffer<Stored> stored;      ///< By input row.
  Buffer<int> input_offsets;  ///< Of the events.
  Buffer<int> first_slots;  ///< Of each track among the attached clusters. A dropped one has none.
  SortedClusters unattached;
};

/// Rounds clusters to the grid and sorts those that are on no track. Fills in the columns and the
/// counts of `header`. Throws InputError for a value that does not fit.
Arranged arrange(Stream& stream, Staged<TpcClusters> const& input, std::size_t first_event,
                 TrackTable const& tracks, Header& header);

struct EncodedUnit {
  Header header;
  Buffer<std::uint32_t> blocks;
};

/// Codes the blocks, and completes the header. Frequencies that it has already are kept.
EncodedUnit encode(Stream& stream, Arranged arranged, TrackTable const& tracks, Header header);

void append_unit(Stream& stream, EncodedUnit const& unit, Packed& packed);

/// The clusters of a unit that pass a filter, from `blocks` where kernels can read them. Throws
/// InputError for a damaged block.
ClusterTable decode(Stream& stream, Unit const& unit, ConstView<std::uint32_t> const& blocks,
                    ClusterFilter const& filter);

}  // namespace sagitta::SAGITTA_BACKEND::compression
