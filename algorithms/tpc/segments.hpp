#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/primitives/claims.hpp"
#include "algorithms/tpc/points.hpp"
#include "core/track/helix.hpp"

// From points to segments. A segment is a piece of track with at most one hit in each row.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// Where following starts.
struct Seed {
  float y;
  float z;
  float slope_y;
  float slope_z;
  int row;
  int volume;
};

struct alignas(8) RowHit {
  static constexpr int max_closeness = 31;
  int point;
  std::uint16_t row : 12;
  std::uint16_t run : 4 = 0;  ///< 0, or how far the run of displaced hits is off that it is in.
  std::uint8_t sector;
  std::uint8_t closeness : 5 = 0;  ///< Falls as the hit's χ² rises.
  std::uint8_t was_taken : 1 = 0;  ///< By a segment of an earlier pass.
  std::uint8_t is_lost : 1 = 0;    ///< A better candidate wanted it.

  template <class Integer>
  struct Unpacked {
    Integer row;
    Integer run;
    Integer sector;
    Integer closeness;
  };
  /// What `is_lost` adds to the four bytes after `point`.
  static constexpr int lost_bit = 1 << 30;

  /// The four bytes after `point`, of a hit that is in no run and not lost.
  template <class Integer>
  SAGITTA_INLINE static Integer pack(Integer row, Integer sector, Integer closeness,
                                     Integer was_taken) {
    return row + sector * (1 << 16) + closeness * (1 << 24) + was_taken * (1 << 29);
  }
  SAGITTA_INLINE static RowHit of(int point, int word) {
    Array<int, 2> const both{point, word};
    RowHit hit{};
    ::memcpy(static_cast<void*>(&hit), &both, sizeof hit);
    return hit;
  }
  /// From the four bytes after `point`, for any number of lanes.
  template <class Integer>
  SAGITTA_INLINE static Unpacked<Integer> unpack(Integer word) {
    return {word & 0xFFF, word >> 12 & 0xF, word >> 16 & 0xFF, word >> 24 & max_closeness};
  }
  /// Those bytes. A compiler copies bit fields one by one.
  [[nodiscard]] SAGITTA_INLINE int word() const {
    int bytes = 0;
    ::memcpy(&bytes, reinterpret_cast<char const*>(this) + sizeof point, sizeof bytes);
    return bytes;
  }
};

/// The top bit of a point's claim makes it a segment's title, whose lowest bits are that segment.
inline constexpr std::uint32_t title_bit = 1U << 31U;
inline constexpr unsigned segment_bits = 26;
inline constexpr int no_segment = -1;

SAGITTA_INLINE int holder_of(std::uint32_t claim) {
  return (claim & title_bit) != 0 ? static_cast<int>(claim & ((1U << segment_bits) - 1))
                                  : no_segment;
}

/// Between two hits of a segment, so many rows without one are worth a second look.
inline constexpr int least_gap = 3;

struct alignas(16) Candidate {
  FramedState inner;  ///< At or beyond the innermost hit, heading outwards.
  int group;
  int count;
  int quality;  ///< 0 to 127.
};

struct Candidates {
  Buffer<Candidate> heads;
  Buffer<RowHit> hits;  ///< As many places for each as there are rows; from the outside in.
};

struct alignas(16) SegmentHit {
  float y;
  float z;
  RowHit at;
};

struct alignas(16) Segment {
  FramedState inner;
  SegmentHit* hits;  ///< From the outside in. Each pass has a buffer for those of its segments.
  int count;         ///< 0 once it has become a part of another.
  int group;
  bool has_gap = false;      ///< Of `least_gap` rows.
  bool is_merged = false;    ///< It was made of several.
  bool has_runs = false;     ///< A fit has seen signs of displaced hits, and marked any runs.
  bool is_checked = false;   ///< Its runs are marked as a final fit would.
  bool is_disputed = false;  ///< Until shared hits are settled: it has some that it did not win.
  Array<bool, 11> filler{};  ///< See `has_open_tail`.

  /// Whether some of its hits are likely to be off.
  [[nodiscard]] SAGITTA_INLINE bool is_troubled() const { return is_merged || has_runs; }
};

/// The segments found so far, and who has each point.
struct Selected {
  ClaimTable<std::uint32_t> claims;
  std::vector<Buffer<Segment>> segments{};  ///< One buffer a pass.
  std::vector<Buffer<SegmentHit>> hits{};
  int count = 0;
};

struct Segments {
  Buffer<Segment> heads;
  std::vector<Buffer<SegmentHit>> hits;
  ClaimTable<std::uint32_t> claims{};  ///< By point, until the segments are mended.
};

/// Links each free point in the rows of a pass to its best neighbours, and returns a seed for
/// each long chain of mutual links, sorted by volume, row and z.
Buffer<Seed> find_seeds(Stream& stream, Points const& points, Pass const& pass, Model const& model);

/// Follows each seed outwards as far as it goes, and from there inwards.
Candidates follow(Stream& stream, Buffer<Seed> const& seeds, Points const& points,
                  Occupancy const& occupancy, PassCuts const& pass, Model const& model);

/// Gives each point to the best candidate that wants it, and keeps the candidates that win enough.
void select_segments(Stream& stream, Candidates& candidates, PassCuts const& pass,
                     Model const& model, Points& points, Selected& selected);

/// Leaves each point that several segments hold with the one that passes closest.
Segments settle_shared_hits(Stream& stream, Selected selected);

/// All of the above, over all passes.
Segments find_segments(Stream& stream, Points& points, Setup const& setup);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
