#pragma once

#include "algorithms/primitives/bucket_sort.hpp"
#include "core/simd/math.hpp"
#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// An open interval of the coordinate that points are sorted by.
struct Slice {
  float low;
  float high;

  [[nodiscard]] SAGITTA_INLINE Mask holds(Real at) const {
    return at > Real(low) && at < Real(high);
  }
};

/// Bins that hold more points than this are worth a binary search.
inline constexpr int long_range = 64;

/// Just the points of a range that are in a slice.
SAGITTA_INLINE Range narrowed(Range range, View<float> const& at, Slice slice) {
  range.begin = partition_point(range, [&](int i) { return !(at[i] > slice.low); });
  return {range.begin, partition_point(range, [&](int i) { return at[i] < slice.high; })};
}

/// The points of so many bins, less those outside a slice if the bins are overfull. Else the binary
/// searches would take longer than the few points in the two outermost bins.
SAGITTA_INLINE Range trimmed(Range range, int bins, View<float> const& at, Slice slice) {
  return range.size() > long_range && range.size() / long_range >= bins ? narrowed(range, at, slice)
                                                                        : range;
}

/// Equal bins along one coordinate, over points that are sorted by line and by that coordinate.
/// A search tests a pack of points at a time, so a second coordinate would add more branches than
/// it saves points. Searches cut on a Slice, so that no result depends on the bins.
struct Grid {
  ConstView<int> offsets;
  int bins;  ///< In a line.
  float low;
  float bins_per_unit;

  template <class T>
  [[nodiscard]] SAGITTA_INLINE auto bin(T at) const {
    return truncate(clamp((at - low) * bins_per_unit, 0.F, to_float(bins - 1)));
  }
  [[nodiscard]] SAGITTA_INLINE int bucket(int line, float at) const {
    return line * bins + bin(at);
  }
  [[nodiscard]] SAGITTA_INLINE Range in_bins(int line, int first, int last) const {
    return {offsets[line * bins + first], offsets[line * bins + last + 1]};
  }
  /// The first point of each lane's bucket.
  template <class Integer>
  [[nodiscard]] SAGITTA_INLINE Integer starts_of(Integer buckets) const {
    return from_lanes<Integer>([&](int l) { return offsets[lane(buckets, l)]; });
  }
  /// At least the points of a line that are in a slice.
  [[nodiscard]] SAGITTA_INLINE Range covering(int line, Slice slice) const {
    return in_bins(line, bin(slice.low), bin(slice.high));
  }
};

/// Owns a Grid, which is empty until hits are sorted into it.
struct GridTable {
  Buffer<int> offsets;
  Grid view{};

  GridTable() = default;
  /// Each line's bins cover `length` from `low` on. What lies beyond goes into the outermost.
  GridTable(Stream& stream, int lines, int bins, float low, float length)
      : offsets(stream.filled<int>(static_cast<std::size_t>(lines) * bins + 1, 0)),
        view{offsets, bins, low, to_float(bins) / length} {}

  /// Takes `hits` as `bucket_sort` does, and returns how many were kept.
  template <class Hits>
  int sort(Stream& stream, int size, Hits const& hits) {
    return bucket_sort(stream, size, hits, offsets);
  }
};

// Whether a track has a point is kept in the lowest bit of a coordinate that searches load anyway.

template <class T>
SAGITTA_INLINE MaskOf<T> is_free(T coordinate) {
  return (bits_of(coordinate) & 1) == 0;
}

SAGITTA_INLINE float with_taken(float coordinate, bool taken) {
  return from_bits((bits_of(coordinate) & ~1) | (taken ? 1 : 0));
}

}  // namespace sagitta::SAGITTA_BACKEND
