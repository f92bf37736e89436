// Tracks bid for the hits that their search has found, by rank. Those that lose one search again
// among the rest.
#include "algorithms/matching/search.hpp"
#include "algorithms/primitives/claims.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

/// A track that has lost a hit so many times stays unmatched.
constexpr int rounds = 4;

/// The rows of the hits that a track has won, from the last that it met.
using Match = Array<int, max_stations>;

struct MayMatch {
  ConstView<FittedTrack> tracks;
  SAGITTA_INLINE bool operator()(int i) const { return !tracks[i].starts_inwards; }
};

/// A track that misses the beam line was born on the way. The last hit that it finds is then often
/// that of its mother, or lies before its birth, so it gives that up.
struct SpareOrigins {
  static constexpr char const* label = "sagitta::matching::spare_origins";
  ConstView<FittedTrack> tracks;
  ConstView<int> open;
  ConstView<Hit> hits;
  ConstView<following::Link> links;
  Model model;
  View<following::Trail> trails;

  SAGITTA_FUNCTION void operator()(int i) const {
    constexpr float pointing_chi2 = 9;
    following::Trail& trail = trails[i];
    if (trail.link < 0 || hits[links[trail.link].hit].layer == 0) {
      return;
    }
    FittedTrack const& track = tracks[open[i]];
    TrackState<float> const perigee =
        model.navigator.perigee({track.first, track.radius}, model.beam_x, model.beam_y);
    if (square(perigee.p[par_y]) > pointing_chi2 * (perigee.var(par_y) + model.alignment2)) {
      trail.score -= links[trail.link].gain;
      trail.link = links[trail.link].parent;
      --trail.count;
    }
  }
};

/// The trails of one round.
struct Bidders {
  ConstView<int> open;
  ConstView<following::Trail> trails;
  ConstView<following::Link> links;
  int min_hits;
  int round;
  Claims<std::uint64_t> claims;

  [[nodiscard]] SAGITTA_INLINE bool has_enough(int i) const { return trails[i].count >= min_hits; }
  /// A round's bids beat those of the rounds before, so the claims need no clearing.
  [[nodiscard]] SAGITTA_INLINE std::uint64_t rank_of(int i) const {
    return std::uint64_t{static_cast<unsigned>(round + 1)} << 60U |
           std::uint64_t{sortable(trails[i].score)} << 28U | static_cast<unsigned>(open[i]);
  }
  /// Whether a track has bid, and lost a hit.
  SAGITTA_INLINE bool operator()(int i) const {
    bool lost = false;
    for (int at = trails[i].link; at >= 0 && has_enough(i); at = links[at].parent) {
      lost = lost || !claims.is_won(links[at].hit, rank_of(i));
    }
    return lost;
  }
};

struct BidForHits {
  static constexpr char const* label = "sagitta::matching::bid";
  Bidders all;

  SAGITTA_INLINE void operator()(int i) const {
    for (int at = all.trails[i].link; at >= 0 && all.has_enough(i); at = all.links[at].parent) {
      all.claims.bid(all.links[at].hit, all.rank_of(i));
    }
  }
};

struct Settle {
  static constexpr char const* label = "sagitta::matching::settle";
  Bidders all;
  View<std::uint8_t> is_taken;
  View<Match> matches;
  View<std::uint64_t> counts;

  SAGITTA_INLINE void operator()(int i) const {
    if (!all.has_enough(i) || all(i)) {
      return;
    }
    int count = 0;
    for (int at = all.trails[i].link; at >= 0; at = all.links[at].parent) {
      is_taken[all.links[at].hit] = 1;
      matches[all.open[i]][count++] = all.links[at].hit;
    }
    counts[all.open[i]] = count;
  }
};

struct ListMatches {
  static constexpr char const* label = "sagitta::matching::list_matches";
  ConstView<Match> matches;
  ConstView<Hit> hits;
  ConstView<int> event_offsets;
  Stations stations;
  bool outwards;
  float drift_per_bin;
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> index;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    auto const count = static_cast<int>(offsets[i + 1] - offsets[i]);
    FittedTrack& track = tracks[i];
    for (int k = 0; k < count; ++k) {
      index[offsets[i] + k] = matches[i][outwards ? count - 1 - k : k] - event_offsets[track.event];
    }
    if (count > 0 && drift_per_bin > 0) {
      Timing const timing =
          Timing{track.t0, square(track.t0_error)}.with(hits[matches[i][count - 1]], stations);
      track.first.state.p[par_z] += track.side * drift_per_bin * (timing.time - track.t0);
      track.t0 = timing.time;
      track.t0_error = sqrt(timing.variance);
    }
  }
};

}  // namespace

HitLists match(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits, Way way,
               Model const& model) {
  SortedHits const sorted(stream, hits, model.drift_per_bin > 0);
  ClaimTable<std::uint64_t> const claims(stream, hits.all.size());
  auto const is_taken = stream.filled<std::uint8_t>(hits.all.size(), 0);
  auto const matches = stream.buffer<Match>(tracks.size());
  HitLists lists{stream.filled<std::uint64_t>(tracks.size() + 1, 0), {}};
  Selection open = compact(stream, tracks.count(), MayMatch{tracks});
  for (int round = 0; round < rounds && open.count > 0; ++round) {
    ConstView<int> const numbers(open.indices.data(), open.count);
    auto const found = follow(
        stream, {tracks, numbers, hits.all, is_taken, sorted.view, hits.stations}, way, model);
    launch(stream, way == Way::inwards ? open.count : 0,
           SpareOrigins{tracks, numbers, hits.all, found.links, model, found.trails});
    Bidders const all{numbers, found.trails, found.links, hits.stations.min_hits, round, claims};
    launch(stream, open.count, BidForHits{all});
    launch(stream, open.count, Settle{all, is_taken, matches, lists.offsets});
    Selection const losers = compact(stream, open.count, all);
    open = {gather(stream, open.indices, losers), losers.count};
  }
  lists.index = stream.buffer<std::uint32_t>(counts_to_offsets(stream, lists.offsets));
  launch(stream, tracks.count(),
         ListMatches{matches, hits.all, hits.event_offsets, hits.stations, way == Way::outwards,
                     model.drift_per_bin, lists.offsets, lists.index, tracks});
  return lists;
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
