// Welding: the segments that are linked within a leg become one, whose gaps can then be searched.
#include "algorithms/tpc/mend.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// The state at an end rests on its own piece. That will do if it has one in so many of the hits.
constexpr int hits_per_end_hit = 4;

struct Seams {
  ConstView<Segment> segments;
  ConstView<Link> links;
  Model model;

  /// The segment that goes on from an end in the same leg and on the same side, if there is one.
  [[nodiscard]] SAGITTA_INLINE int beyond(int end) const {
    int const other = links[end].end;
    if (other == no_end || is_outer(other) == is_outer(end) ||
        segments[segment_of(other)].group != segments[segment_of(end)].group) {
      return no_segment;
    }
    // A link over a whole turn of a looper leads back to earlier rows.
    RowHit const last = hit_at(segments, is_outer(end) ? end : other).at;
    RowHit const next = hit_at(segments, is_outer(end) ? other : end).at;
    bool const goes_on =
        next.row + min_fit_hits > last.row || (!model.has_sectors() && next.sector != last.sector);
    return goes_on ? segment_of(other) : no_segment;
  }
};

/// Notes each segment's next one inwards, and for the outermost of several their hits.
struct CountWelds {
  static constexpr char const* label = "sagitta::tpc::count_welds";
  Seams seams;
  View<int> next;
  View<int> counts;

  SAGITTA_INLINE void operator()(int s) const {
    next[s] = seams.beyond(2 * s);
    int count = 0;
    if (next[s] != no_segment && seams.beyond(2 * s + 1) == no_segment) {
      for (int piece = s; piece != no_segment; piece = seams.beyond(2 * piece)) {
        count += seams.segments[piece].count;
      }
    }
    counts[s] = count;
  }
};

struct Weld {
  static constexpr char const* label = "sagitta::tpc::weld";
  ConstView<int> next;
  ConstView<int> offsets;
  ConstView<Link> links;
  View<SegmentHit> hits;
  View<Segment> segments;
  View<Fit> inner;
  View<float> reach;
  View<Standing> standings;
  View<int> heirs;

  SAGITTA_INLINE void operator()(int s) const {
    int const count = offsets[s + 1] - offsets[s];
    if (count == 0) {
      return;
    }
    auto const out = span_of(hits, offsets[s], count);
    auto const is_vague = [&](int end) {
      return reach[end] > 0 && links[end].end == no_end &&
             hits_per_end_hit * segments[segment_of(end)].count < count;
    };
    bool needs_fit = is_vague(2 * s + 1);
    int innermost = s;
    for (int piece = s, filled = 0; piece != no_segment; piece = next[piece]) {
      Segment& segment = segments[piece];
      for (int h = 0; h < segment.count; ++h) {
        out[filled++] = segment.hits[h];
      }
      needs_fit = needs_fit || (next[piece] == no_segment && is_vague(2 * piece));
      segment.count = 0;
      heirs[2 * piece] = next[piece] == no_segment ? 2 * s : no_end;
      if (piece != s) {
        heirs[2 * piece + 1] = no_end;
        standings[piece].host = s;
      }
      innermost = piece;
    }
    segments[s] = {.inner = segments[innermost].inner,
                   .hits = out.data(),
                   .count = count,
                   .group = segments[s].group,
                   .has_gap = true,
                   .is_merged = true};
    inner[s] = inner[innermost];
    reach[2 * s] = reach[2 * innermost];
    standings[s].needs_fit = needs_fit;
  }
};

}  // namespace

void weld_links(Stream& stream, Mending& mending, Model const& model) {
  Segments& segments = mending.segments;
  int const count = segments.heads.count();
  auto const next = stream.buffer<int>(count);
  auto offsets = stream.buffer<int>(count + 1);
  launch(stream, count, CountWelds{{segments.heads, mending.links, model}, next, offsets});
  auto const& hits =
      segments.hits.emplace_back(stream.buffer<SegmentHit>(counts_to_offsets(stream, offsets)));
  launch(stream, count,
         Weld{next, offsets, mending.links, hits, segments.heads, mending.fits.inner,
              mending.fits.reach, mending.standings, mending.heirs});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
