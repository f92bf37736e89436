// Removal of duplicates, and of fakes that live on other tracks' hits. In each round the open
// candidates bid for their hits, and those that win all are accepted. The
// outcome is that of going through them from best to worst.
#include "algorithms/primitives/claims.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

// A rank is the round, the score and a hash of the hits, from the top bit down. So a round's bids
// beat those of the rounds before, and the claims need no clearing.
constexpr unsigned hash_bits = 28;
constexpr unsigned score_bits = 20;
/// A track with so many layers may share twice as many hits as a short one.
constexpr int layers_per_share = 8;
constexpr int max_rounds = 1 << 16;
constexpr float score_steps = 2048;  ///< In one unit of log odds.

using State = Candidate::State;

struct Bid {
  static constexpr char const* label = "sagitta::pixel::bid";
  View<Candidate> candidates;
  ConstView<int> open;
  HitsView hits;
  PixelSettings cuts;
  int round;
  Claims<std::uint64_t> claims;

  SAGITTA_INLINE void operator()(int i) const {
    Candidate& track = candidates[open[i]];
    int const first = hits.first_of(hits.event_of(track.hits[0]));
    std::uint64_t hash = track.tie;
    track.shared = 0;
    for (int k = 0; k < track.layers; ++k) {
      hash = mixed(hash, track.hits[k] - first);
      track.shared += is_free(hits.r[track.hits[k]]) ? 0 : 1;
    }
    float const score = track.score - cuts.share_penalty * to_float(track.shared) - cuts.min_score;
    if (track.shared > cuts.max_shared_hits * (1 + track.layers / layers_per_share) ||
        track.layers - track.shared < fewest_hits || score <= 0) {
      track.state = State::dropped;
      return;
    }
    auto const steps =
        static_cast<std::uint64_t>(min(score * score_steps, (1U << score_bits) - 1.F));
    track.rank = (static_cast<std::uint64_t>(round) << score_bits | steps) << hash_bits |
                 hash >> (64 - hash_bits);
    for (int k = 0; k < track.count; ++k) {
      if (is_free(hits.r[track.hits[k]])) {
        claims.bid(track.hits[k], track.rank);
      }
    }
  }
};

struct Award {
  static constexpr char const* label = "sagitta::pixel::award";
  View<Candidate> candidates;
  ConstView<int> open;
  View<float> r;
  Claims<std::uint64_t> claims;

  SAGITTA_INLINE void operator()(int i) const {
    Candidate& track = candidates[open[i]];
    if (track.state != State::open) {
      return;
    }
    int won = 0;
    for (int k = 0; k < track.layers; ++k) {
      won += claims.is_won(track.hits[k], track.rank) ? 1 : 0;
    }
    if (won + track.shared < track.layers) {
      return;
    }
    track.state = State::accepted;
    int kept = 0;
    for (int k = 0; k < track.count; ++k) {
      int const hit = track.hits[k];
      if (claims.is_won(hit, track.rank)) {
        r[hit] = with_taken(r[hit], true);
      }
      if (k < track.layers || claims.is_won(hit, track.rank)) {
        track.hits[kept++] = hit;
      }
    }
    track.count = kept;
  }
};

}  // namespace

Candidates select_tracks(Stream& stream, Candidates candidates, Hits& hits, Model const& model) {
  auto const& all = candidates.heads;
  int const count = candidates.heads.count();
  Selection open = compact(stream, count, HasState{all, {}, State::open});
  ClaimTable<std::uint64_t> const claims(stream, open.count > 0 ? hits.count : 0);
  for (int round = 1; open.count > 0; ++round) {
    if (round == max_rounds) {
      throw OverLimit(text("the candidates are not settled after ", max_rounds, " rounds"));
    }
    launch(stream, open.count, Bid{all, open.indices, hits.view, model.cuts, round, claims});
    launch(stream, open.count, Award{all, open.indices, hits.view.r, claims});
    Selection const left = compact(stream, open.count, HasState{all, open.indices, State::open});
    open = {gather(stream, open.indices, left), left.count};
  }
  return {
      gather(stream, candidates.heads, compact(stream, count, HasState{all, {}, State::accepted})),
      std::move(candidates.hits)};
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
