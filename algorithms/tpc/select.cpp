// Selection among candidates that want the same points.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/tpc/segments.hpp"
#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

// A point's claim is 0, a candidate's bid, or with the top bit set a segment's title.
constexpr unsigned candidate_bits = 24;

SAGITTA_INLINE std::uint32_t rank_of(Candidate const& candidate, int index) {
  return static_cast<std::uint32_t>(candidate.quality) << candidate_bits |
         static_cast<std::uint32_t>(index + 1);
}

SAGITTA_INLINE std::uint32_t title(int closeness, int segment) {
  return title_bit | static_cast<std::uint32_t>(closeness) << segment_bits |
         static_cast<std::uint32_t>(segment);
}

void check_count(char const* what, std::size_t count, unsigned bits) {
  if (count >= std::size_t{1} << bits) {
    throw InputError(text("an event has ", count, " ", what, ", but the limit is ",
                          (std::size_t{1} << bits) - 1, "; set a memory limit to have it cut"));
  }
}

struct CandidateHits {
  ConstView<Candidate> heads;
  View<RowHit> hits;
  int row_count;
  int min_hits;

  /// Candidates that are too short take no part.
  [[nodiscard]] SAGITTA_INLINE int count(int i) const {
    return heads[i].count >= min_hits ? heads[i].count : 0;
  }
  SAGITTA_INLINE std::span<RowHit> operator[](int i) const {
    return span_of(hits, static_cast<std::size_t>(i) * row_count, count(i));
  }

  /// Lets a crew visit the hits of a candidate. Each of their points is in another line of the
  /// cache, so a CPU meanwhile asks for those of the next candidate in some `columns`.
  template <class Visit, class... Columns>
  SAGITTA_INLINE void share(Crew const& crew, int i, Visit const& visit,
                            Columns const&... columns) const {
    int const size = count(i);
    if constexpr (on_device) {
      crew.share({0, size}, visit);
    } else {
      int const last = size_of(heads) - 1;
      prefetch(&heads[min(i + 4, last)].count, 0);
      prefetch_all((*this)[min(i + 2, last)].data(), count(min(i + 2, last)));
      auto const next = (*this)[min(i + 1, last)];
      int const next_size = count(min(i + 1, last));
      int const both = min(size, next_size);
      for (int h = 0; h < both; ++h) {
        (prefetch(columns, next[h].point), ...);
        visit(h);
      }
      for (int h = both; h < next_size; ++h) {
        (prefetch(columns, next[h].point), ...);
      }
      for (int h = both; h < size; ++h) {
        visit(h);
      }
    }
  }
};

struct Bid {
  static constexpr char const* label = "sagitta::tpc::bid";
  CandidateHits candidates;
  Claims<std::uint32_t> claims;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    auto const hits = candidates[i];
    std::uint32_t const own = rank_of(candidates.heads[i], i);
    auto const bid = [&](int h) {
      if (hits[h].was_taken == 0) {
        claims.bid(hits[h].point, own);
      }
    };
    candidates.share(crew, i, bid, claims.best);
  }
};

/// Finds the stretch of a candidate that is its own, and whether that is enough.
struct Judge {
  static constexpr char const* label = "sagitta::tpc::judge";
  CandidateHits candidates;
  Claims<std::uint32_t> claims;
  float min_own_fraction;
  View<Range> kept;
  View<std::uint64_t> sizes;  ///< Segments in the upper half and hits in the lower, for one scan.

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    auto const hits = candidates[i];
    std::uint32_t const own = rank_of(candidates.heads[i], i);
    Range range{0, candidates.count(i)};
    int won = 0;
    auto const wins = [&](int h) { return claims.is_won(hits[h].point, own) ? 1 : 0; };
    candidates.share(
        crew, i, [&](int h) { won += wins(h); }, claims.best);
    won = crew.sum(won);
    // A segment ends on two hits of its own that are close: a lone one is likely chance.
    auto const can_end = [&](int h, int next) {
      return wins(h) != 0 && wins(next) != 0 && abs(hits[h].row - hits[next].row) <= 2;
    };
    while (range.size() > 1 && !can_end(range.begin, range.begin + 1)) {
      won -= wins(range.begin++);
    }
    while (range.size() > 1 && !can_end(range.end - 1, range.end - 2)) {
      won -= wins(--range.end);
    }
    bool const accepted =
        won >= candidates.min_hits && to_float(won) >= min_own_fraction * to_float(range.size());
    kept[i] = accepted ? range : Range{};
    sizes[i] = accepted ? std::uint64_t{1} << 32U | static_cast<std::uint32_t>(range.size()) : 0;
  }
};

/// Turns the accepted candidates into segments, and withdraws all other bids.
struct Accept {
  static constexpr char const* label = "sagitta::tpc::accept";
  CandidateHits candidates;
  ConstView<Range> kept;
  ConstView<std::uint64_t> offsets;
  int earlier_segments;
  PointColumns points;
  Claims<std::uint32_t> claims;
  View<Segment> segments;
  View<SegmentHit> segment_hits;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    auto const hits = candidates[i];
    Range const range = kept[i];
    int const segment = static_cast<int>(offsets[i] >> 32U);
    auto const out = span_of(segment_hits, offsets[i] & 0xFFFFFFFFU, range.size());
    Candidate const& head = candidates.heads[i];
    std::uint32_t const own = rank_of(head, i);
    int lost = 0;
    int longest_step = 0;
    int const number = earlier_segments + segment;
    // The compiler can tell that no store changes local copies.
    auto const settle = [&, claims = claims.best, y = points.y, z = points.z](int h) {
      int const point = hits[h].point;
      int const word = hits[h].word();
      // Only its winner changes a claim here, and never to another's bid.
      bool const is_won = shared_word(&claims[point]) == own;
      if (h < range.begin || h >= range.end) {
        if (is_won) {
          shared_word(&claims[point]) = Claims<std::uint32_t>::none;
        }
        return;
      }
      float const taken = with_taken(shared_word(&y[point]), true);
      store_fours<float>(
          {taken, z[point], from_bits(point), from_bits(is_won ? word : word | RowHit::lost_bit)},
          1, [&](int /*lane*/) { return &out[h - range.begin].y; });
      auto const at = RowHit::unpack(word);
      longest_step =
          max(longest_step, RowHit::unpack(hits[max(h - 1, range.begin)].word()).row - at.row);
      if (is_won) {
        shared_word(&y[point]) = taken;
        shared_word(&claims[point]) = title(at.closeness, number);
      } else {
        ++lost;
      }
    };
    candidates.share(crew, i, settle, claims.best, points.y, points.z);
    if (range.size() > 0) {
      Segment const made{.inner = head.inner,
                         .hits = out.data(),
                         .count = range.size(),
                         .group = head.group,
                         .has_gap = crew.most(longest_step) > least_gap,
                         .is_disputed = crew.sum(lost) > 0};
      crew.once([&] { segments[segment] = made; });
    }
  }
};

/// The rows in which a segment may have lost a hit. Those that are 64 apart have the same bit.
SAGITTA_INLINE std::uint64_t row_bit(int row) {
  return std::uint64_t{1} << (static_cast<unsigned>(row) % 64U);
}

/// Moves a pass's segments to their final place, and lets them contest the hits they did not win.
struct Contest {
  static constexpr char const* label = "sagitta::tpc::contest";
  ConstView<Segment> of_pass;
  int first;
  View<Segment> all;
  Claims<std::uint32_t> claims;
  View<std::uint64_t> contested;  ///< By segment, as `row_bit` gives them.

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    Segment const& segment = of_pass[i];
    crew.once([&] { all[first + i] = segment; });
    if (!on_device && i + 1 < size_of(of_pass) && of_pass[i + 1].is_disputed) {
      prefetch_all(of_pass[i + 1].hits, of_pass[i + 1].count);
    }
    crew.share({0, segment.is_disputed ? segment.count : 0}, [&](int h) {
      if (RowHit const hit = segment.hits[h].at; hit.is_lost != 0) {
        // Whoever bids first for a point still sees the segment that won it.
        if (int const holder = holder_of(shared_word(&claims.best[hit.point]));
            holder != no_segment) {
          claims.counting.set_bits(contested[holder], row_bit(hit.row));
        }
        claims.counting.set_bits(contested[first + i], row_bit(hit.row));
        claims.bid(hit.point, title(hit.closeness, first + i));
      }
    });
  }
};

struct DropLostHits {
  static constexpr char const* label = "sagitta::tpc::drop_lost_hits";
  View<Segment> segments;
  Claims<std::uint32_t> claims;
  ConstView<std::uint64_t> contested;

  /// Moves the hits that a segment has won to its front, and returns their number.
  [[nodiscard]] SAGITTA_INLINE int keep_won(Crew const& crew, int i) const {
    SegmentHit* const hits = segments[i].hits;
    int const count = segments[i].count;
    std::uint64_t const rows = contested[i];
    int kept = 0;
    for (int first = 0; first < count; first += crew.size()) {
      int const h = first + crew.member();
      SegmentHit const hit = hits[min(h, count - 1)];
      int const stays = h < count && ((rows & row_bit(hit.at.row)) == 0 ||
                                      claims.is_won(hit.at.point, title(hit.at.closeness, i)))
                            ? 1
                            : 0;
      crew.meet();
      if (int const place = kept + crew.sum_before(stays); stays != 0 && place != h) {
        hits[place] = hit;
      }
      kept += crew.sum(stays);
    }
    crew.meet();
    return kept;
  }

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    Segment& segment = segments[i];
    if (!on_device && i + 1 < size_of(segments) && contested[i + 1] != 0) {
      prefetch_all(segments[i + 1].hits, segments[i + 1].count);
    }
    if (contested[i] == 0) {
      return;
    }
    int const count = keep_won(crew, i);
    int longest_step = 0;
    crew.share({1, count}, [&](int h) {
      longest_step = max(longest_step, segment.hits[h - 1].at.row - segment.hits[h].at.row);
    });
    segment.has_gap = crew.most(longest_step) > least_gap;
    segment.count = count;
  }
};

}  // namespace

void select_segments(Stream& stream, Candidates& candidates, PassCuts const& pass,
                     Model const& model, Points& points, Selected& selected) {
  int const count = candidates.heads.count();
  check_count("seeds in one pass", count, candidate_bits);
  CandidateHits const hits{candidates.heads, candidates.hits, model.row_count, pass.min_hits};
  launch(stream, count, Bid{hits, selected.claims});

  auto const kept = stream.buffer<Range>(count);
  auto offsets = stream.buffer<std::uint64_t>(count + 1);
  launch(stream, count, Judge{hits, selected.claims, model.cuts.min_own_fraction, kept, offsets});
  std::uint64_t const total = counts_to_offsets(stream, offsets);

  auto const& segments = selected.segments.emplace_back(stream.buffer<Segment>(total >> 32U));
  auto const& segment_hits =
      selected.hits.emplace_back(stream.buffer<SegmentHit>(total & 0xFFFFFFFFU));
  check_count("segments", selected.count + segments.size(), segment_bits);
  launch(stream, count,
         Accept{hits, kept, offsets, selected.count, points.buffers.columns(), selected.claims,
                segments, segment_hits});
  selected.count += segments.count();
}

Segments settle_shared_hits(Stream& stream, Selected selected) {
  auto all = stream.buffer<Segment>(selected.count);
  auto const contested = stream.filled<std::uint64_t>(selected.count, 0);
  int first = 0;
  for (auto const& of_pass : selected.segments) {
    launch(stream, of_pass.count(), Contest{of_pass, first, all, selected.claims, contested});
    first += of_pass.count();
  }
  launch(stream, all.count(), DropLostHits{all, selected.claims, contested});
  return {std::move(all), std::move(selected.hits), std::move(selected.claims)};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
