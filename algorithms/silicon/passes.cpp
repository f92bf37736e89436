// Runs the passes. One whose combinations do not fit the memory is done in pieces, each with a
// range of outermost hits. Candidates are selected only when all pieces are done, so the result is
// the same.
#include <optional>

#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// A list of doublets or of cells may take so many bytes for each hit, within these bounds.
constexpr std::size_t list_bytes_per_hit = 320;
constexpr std::size_t least_list_bytes = std::size_t{1} << 24U;
constexpr std::size_t most_list_bytes = std::size_t{1} << 30U;
/// A piece holds several lists at a time.
constexpr std::size_t lists_in_a_piece = 6;
/// One pass with more doublets and cells than this would take minutes, and is given up.
constexpr std::uint64_t most_work = std::uint64_t{1} << 30U;

/// Whether so many hits from a multiple of that number on are at one azimuth of one layer. No
/// collision does that, and such a heap would take minutes to reach `most_work`.
struct IsHeap {
  static constexpr int size = 2048;
  static constexpr float width = 1e-4F;
  HitsView hits;

  SAGITTA_INLINE bool operator()(int i) const {
    int const last = (i + 1) * size - 1;
    return hits.line_of(i * size) == hits.line_of(last) &&
           hits.detail[last].phi - hits.detail[i * size].phi < width;
  }
};

struct CountHits {
  static constexpr char const* label = "sagitta::pixel::count_hits";
  ConstView<Candidate> candidates;
  View<std::uint64_t> counts;
  SAGITTA_INLINE void operator()(int i) const { counts[i] = candidates[i].count; }
};

struct MoveHits {
  static constexpr char const* label = "sagitta::pixel::move_hits";
  View<Candidate> candidates;
  ConstView<std::uint64_t> offsets;
  View<int> lists;

  SAGITTA_INLINE void operator()(int i) const {
    Candidate& candidate = candidates[i];
    auto const list = span_of(lists, offsets[i], candidate.count);
    for (int k = 0; k < candidate.count; ++k) {
      list[k] = candidate.hits[k];
    }
    candidate.hits = list.data();
  }
};

/// The open candidates, in no more memory than they need.
Candidates trimmed(Stream& stream, Candidates const& all) {
  Candidates open{
      gather(stream, all.heads,
             compact(stream, all.heads.count(), HasState{all.heads, {}, Candidate::State::open})),
      {}};
  auto offsets = stream.buffer<std::uint64_t>(open.heads.size() + 1);
  launch(stream, open.heads.count(), CountHits{open.heads, offsets});
  auto const& lists =
      open.hits.emplace_back(stream.buffer<int>(counts_to_offsets(stream, offsets)));
  launch(stream, open.heads.count(), MoveHits{open.heads, offsets, lists});
  return open;
}

Candidates joined(Stream& stream, std::vector<Candidates> pieces) {
  std::uint64_t count = 0;
  for (Candidates const& piece : pieces) {
    count += piece.heads.size();
  }
  Candidates all{stream.buffer<Candidate>(countable(count)), {}};
  Candidate* next = all.heads.data();
  for (Candidates& piece : pieces) {
    Copy const copy{next, piece.heads.data(), piece.heads.size() * sizeof(Candidate)};
    stream.copy_within({&copy, 1});
    next += piece.heads.size();
    std::ranges::move(piece.hits, std::back_inserter(all.hits));
  }
  return all;
}

struct Piece {
  Candidates candidates;
  std::uint64_t work = 0;         ///< Doublets and cells.
  std::size_t longest_bytes = 0;  ///< Of their lists.
};

/// What a pass works on. Only one that makes seeds has `free` hits.
struct Round {
  Hits const& all;
  std::optional<FreeHits> free;
  Pass const& pass;
  Setup const& setup;
  Cones cones{};

  /// Those that cells are made of.
  [[nodiscard]] Hits const& hits() const { return free ? free->hits : all; }
};

Piece find_candidates(Stream& stream, Round const& round, Range outer, std::size_t most_bytes) {
  Hits const& hits = round.hits();
  Pass const& pass = round.pass;
  auto doublets = find_doublets(stream, hits, outer, pass, most_bytes);
  Piece piece{{}, static_cast<std::uint64_t>(doublets.count), doublets.count * sizeof(Doublet)};
  doublets = sift_doublets(stream, doublets, hits, round.cones, pass);
  CellGraph graph = connect_cells(stream, std::move(doublets), hits, round.cones, pass, most_bytes);
  for (auto const& level : graph) {
    piece.work += level.count;
    piece.longest_bytes = std::max(piece.longest_bytes, level.count * sizeof(Cell));
  }
  if (!round.free) {
    piece.candidates = fit_paths(stream, graph, hits, pass);
  } else if (!graph.empty()) {
    piece.candidates =
        extend_seeds(stream, std::move(graph.front()), *round.free, round.all, pass, round.setup);
  }
  return piece;
}

Candidates find_candidates(Stream& stream, Round const& round) {
  Hits const& hits = round.hits();
  constexpr int smallest_piece = 16;
  std::size_t const most_bytes =
      std::min(std::clamp(list_bytes_per_hit * round.all.count, least_list_bytes, most_list_bytes),
               stream.arena().room() / lists_in_a_piece);
  std::vector<Candidates> pieces;
  std::uint64_t work = 0;
  int size = hits.count;
  for (int first = 0; first < hits.count;) {
    Range const outer{first, first + std::min(size, hits.count - first)};
    try {
      Piece piece = find_candidates(stream, round, outer, most_bytes);
      if (outer.size() == hits.count) {
        return std::move(piece.candidates);
      }
      pieces.push_back(trimmed(stream, piece.candidates));
      work += piece.work;
      first = outer.end;
      size = std::min(size * (3 * piece.longest_bytes < most_bytes ? 2 : 1), hits.count / 2);
    } catch (OverLimit const&) {
      if (outer.size() <= smallest_piece ||
          compact(stream, hits.count / IsHeap::size, IsHeap{hits.view}).count > 0) {
        throw;
      }
      size = outer.size() / 4;
    }
    if (work > most_work) {
      throw OverLimit(text("there are over ", most_work, " combinations"));
    }
  }
  return joined(stream, std::move(pieces));
}

}  // namespace

std::vector<Candidates> find_tracks(Stream& stream, Hits& hits, Setup const& setup) {
  std::vector<Candidates> found;
  for (Pass const& pass : setup.passes) {
    if (std::ranges::none_of(hits.event_sizes,
                             [&](int size) { return size <= pass.max_event_hits; })) {
      continue;
    }
    Round round{
        hits,
        pass.makes_seeds ? std::optional(free_hits_of(stream, hits, setup.model)) : std::nullopt,
        pass, setup};
    round.cones = sort_into_cones(stream, round.hits(), pass);
    Candidates candidates = find_candidates(stream, round);
    found.push_back(select_tracks(stream, std::move(candidates), hits, pass.model));
  }
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
