// From cells of three hits to whole candidates. Likely seeds are followed outwards. Those that
// find enough there are followed inwards from their first hits beyond the seed, so that the seed's
// own inner hits are found anew with what the outer ones have taught.
#include "algorithms/primitives/claims.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/triplet.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// A seed with a higher score is worth a look for overlapping modules.
constexpr float likely_seed = 0;
/// A hypothesis may fall this far below the least score of a seed.
constexpr float floor_margin = 1;
/// What the softest particles gain with a layer in a crowded event, and what a track may still gain
/// on its way back in.
constexpr float soft_gain = 1.3F;
constexpr float inward_gain = 3;

/// A hash of a seed's hits that does not depend on the other events.
SAGITTA_INLINE std::uint32_t tie_of(Start const& seed, HitsView const& hits) {
  int const first = hits.first_of(hits.event_of(seed.hits[0]));
  std::uint64_t hash = 0;
  for (int const hit : seed.hits.values) {
    hash = mixed(hash, hit - first);
  }
  return static_cast<std::uint32_t>(hash >> 32U);
}

struct ScreenSeeds {
  static constexpr char const* label = "sagitta::pixel::screen_seeds";
  ConstView<Cell> cells;
  ConstView<int> origins;  ///< Of their hits.
  Filter filter;
  float least;
  bool on_first_layers;  ///< Only seeds whose tracks cross no layer further in.
  Appender<Start> append;

  /// The lanes whose tracks certainly cross a live layer before their cells' hits.
  [[nodiscard]] SAGITTA_INLINE unsigned starting_late(TrackState<Real> const& t, Real bend,
                                                      unsigned among, int first) const {
    Course const& course = filter.course;
    Course::Places places;
    for (unsigned left = among; left != 0;) {
      int const l = pop_lane<Real>(left);
      places.set(l, filter.place_of(origins[cells[first + l].hit], lane(t.p[par_tgl], l), false));
    }
    Leg const leg = course.find_next(places, t, t.p[par_qpt] * bend, -1);
    unsigned late = 0;
    for (unsigned left = lane_bits(leg.arrives && leg.inside > leg.margin); left != 0;) {
      int const l = pop_lane<Real>(left);
      Course::Place next{};
      int const wall = course.wall_of(leg, l, false, true, next);
      if (wall < filter.model.layer_count && !filter.model.layers[wall].dead &&
          filter.model.layers[wall].dead_areas.size() == 0) {
        late |= 1U << static_cast<unsigned>(l);
      }
    }
    return late;
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    Model const& model = filter.model;
    for (int first = todo.begin; first < todo.end; first += lanes) {
      Triplet const triplet(
          [&](int l) -> Array<int, 3> {
            Cell const& cell = cells[min(first + l, todo.end - 1)];
            return {origins[cell.before.outer], origins[cell.before.inner], origins[cell.hit]};
          },
          filter);
      auto const [track, log_odds] = triplet.solve(-1, filter);
      Real const bend = model.force(track).bend;
      Real const score = log_odds + Origin(track.state, bend, filter).either();
      Array<Start, lanes> kept;
      int count = 0;
      unsigned left = lane_bits(Lanes<Real>::index() + first < todo.end && score > Real(least));
      left &= on_first_layers ? ~starting_late(track.state, bend, left, first) : ~0U;
      while (left != 0) {
        int const l = pop_lane<Real>(left);
        Cell const& cell = cells[first + l];
        kept[count++] = {
            {origins[cell.hit], origins[cell.before.inner], origins[cell.before.outer]},
            lane(score, l),
            lane(score, l) > likely_seed};
      }
      append(kept.values, count);
    }
  }
};

/// Seeds bid for their outermost hits.
struct SeedBids {
  ConstView<Start> seeds;
  HitsView hits;
  Claims<std::uint64_t> claims;

  [[nodiscard]] SAGITTA_INLINE std::uint64_t rank_of(Start const& seed) const {
    return std::uint64_t{sortable(seed.score)} << 32U | tie_of(seed, hits);
  }
  /// Whether a seed has won.
  SAGITTA_INLINE bool operator()(int i) const {
    return claims.is_won(seeds[i].hits[2], rank_of(seeds[i]));
  }
};

struct BidSeeds {
  static constexpr char const* label = "sagitta::pixel::bid_seeds";
  SeedBids bids;
  SAGITTA_INLINE void operator()(int i) const {
    bids.claims.bid(bids.seeds[i].hits[2], bids.rank_of(bids.seeds[i]));
  }
};

Appended<Start> best_of_each_hit(Stream& stream, Appended<Start> const& seeds, Hits const& hits) {
  ClaimTable<std::uint64_t> const claims(stream, hits.count);
  SeedBids const bids{seeds.items, hits.view, claims};
  launch(stream, seeds.count, BidSeeds{bids});
  Selection const winners = compact(stream, seeds.count, bids);
  return {gather(stream, seeds.items, winners), winners.count};
}

struct HasTrail {
  ConstView<Trail> trails;
  SAGITTA_INLINE bool operator()(int i) const { return trails[i].score > -no_match; }
};

/// A seed that has been followed outwards.
struct Outer {
  Start seed;
  Trail trail;
  int seed_hits;  ///< Its outermost so many stay.
};

struct TurnBack {
  static constexpr char const* label = "sagitta::pixel::turn_back";
  ConstView<int> chosen;
  ConstView<Start> seeds;
  ConstView<Trail> trails;
  ConstView<Link> links;
  HitsView hits;
  View<Outer> outers;
  View<Start> starts;

  [[nodiscard]] SAGITTA_INLINE bool is_fine(int hit) const {
    HitDetail const& detail = hits.detail[hit];
    return detail.var_u + detail.var_v < square(coarse_share * hits.r[hit]);
  }

  SAGITTA_INLINE void operator()(int i) const {
    Start const& seed = seeds[chosen[i]];
    Trail const& trail = trails[chosen[i]];
    Array<int, 2> nearest{-1, -1};
    for (int link = trail.link; link >= 0; link = links[link].parent) {
      if (!links[link].is_overlap) {
        nearest = {link, nearest[0]};
      }
    }
    Start start{{seed.hits[2], seed.hits[1], seed.hits[0]}, trail.score - seed.score, true};
    int used = 0;
    for (; used < 2 && nearest[used] >= 0 && is_fine(links[nearest[used]].hit); ++used) {
      Link const& link = links[nearest[used]];
      start.hits = {link.hit, start.hits[0], start.hits[1]};
      start.score -= link.gain;
    }
    start.looks_again = used < 2 || !seed.looks_again;
    starts[i] = start;
    outers[i] = {seed, trail, 3 - used};
  }
};

/// Both halves of the tracks.
struct Halves {
  ConstView<Outer> outers;
  ConstView<Link> outer_links;
  ConstView<Trail> inners;
  ConstView<Link> inner_links;
  int min_hits;

  [[nodiscard]] SAGITTA_INLINE int layers(int i) const {
    return inners[i].layers + outers[i].seed_hits + outers[i].trail.layers;
  }
  [[nodiscard]] SAGITTA_INLINE int count(int i) const {
    return inners[i].count + outers[i].seed_hits + outers[i].trail.count;
  }
  /// Whether they make a candidate.
  SAGITTA_INLINE bool operator()(int i) const {
    return inners[i].score > -no_match && layers(i) >= min_hits;
  }
};

struct CountHalves {
  static constexpr char const* label = "sagitta::pixel::count_halves";
  ConstView<int> chosen;
  Halves halves;
  View<std::uint64_t> counts;
  SAGITTA_INLINE void operator()(int i) const { counts[i] = halves.count(chosen[i]); }
};

struct JoinHalves {
  static constexpr char const* label = "sagitta::pixel::join_halves";
  ConstView<int> chosen;
  Halves halves;
  HitsView hits;
  ConstView<std::uint64_t> offsets;
  View<int> lists;
  View<Candidate> candidates;

  SAGITTA_INLINE void operator()(int i) const {
    int const own = chosen[i];
    Outer const& outer = halves.outers[own];
    int const layers = halves.layers(own);
    auto const list = span_of(lists, offsets[i], halves.count(own));
    int front = 0;
    int overlaps = layers;
    for (int at = halves.inners[own].link; at >= 0; at = halves.inner_links[at].parent) {
      Link const& link = halves.inner_links[at];
      list[link.is_overlap ? overlaps++ : front++] = link.hit;
    }
    for (int k = 3 - outer.seed_hits; k < 3; ++k) {
      list[front++] = outer.seed.hits[k];
    }
    int back = layers;
    for (int at = outer.trail.link; at >= 0; at = halves.outer_links[at].parent) {
      Link const& link = halves.outer_links[at];
      list[link.is_overlap ? overlaps++ : --back] = link.hit;
    }
    candidates[i] = {.score = halves.inners[own].score,
                     .hits = list.data(),
                     .layers = layers,
                     .count = halves.count(own),
                     .shared = 0,
                     .tie = tie_of(outer.seed, hits),
                     .rank = 0,
                     .state = Candidate::State::open};
  }
};

}  // namespace

Filter filter_for(Hits const& hits, Pass const& pass, Setup const& setup) {
  PassSettings const& given = pass.seeding;
  /// The variance of ln p of an electron in a radiation length, with the tail that no filter can
  /// follow left out; and the share of it that a prompt track is allowed.
  constexpr float electron_variance = 0.5F;
  constexpr float prompt_share = 0.05F;
  /// Displaced tracks start on a scale that goes with the detector's: these are shares of its
  /// radius.
  constexpr float far_d0 = 0.01F;
  constexpr float far_z0 = 0.1F;
  float const radius = setup.course.extent.radius;
  PixelSettings const& cuts = pass.model.cuts;
  following::Rules const rules{
      .course = setup.course,
      .cuts = setup.follow,
      .hole_penalty = cuts.hole_penalty,
      .most_holes = cuts.max_skipped_layers,
      .patience = 0,
      .share_penalty = cuts.share_penalty,
      .radiation =
          electron_variance * (given.displaced || pass.model.radiates() ? 1 : prompt_share),
      .floor = std::min(given.min_seed_score, 0.F) - floor_margin,
      .floor_rise = soft_gain};
  float const spectrum_width = std::max(2 / usual_pt, 0.6F / setup.model.min_pt);
  return {rules,           hits.view,      pass.model, spectrum_width, setup.model.cuts.d0_sigma,
          far_d0 * radius, far_z0 * radius};
}

Candidates extend_seeds(Stream& stream, Appended<Cell> cells, FreeHits const& free,
                        Hits const& hits, Pass const& pass, Setup const& setup) {
  Filter filter = filter_for(hits, pass, setup);
  filter.hits.band_counts = free.hits.view.band_counts;
  float const min_score = pass.model.cuts.min_score;
  PassSettings const& given = pass.seeding;
  bool const on_first_layers =
      given.first_layer == 0 && given.last_layer == 0 && given.min_radius == 0 && !given.displaced;
  auto seeds = collect<Start>(stream, cells.count, [&](Appender<Start> append) {
    launch(stream, cells.count,
           ScreenSeeds{cells.items, free.origins, filter, given.min_seed_score, on_first_layers,
                       append});
  });
  cells = {};
  if (given.best_seeds_only) {
    seeds = best_of_each_hit(stream, seeds, hits);
  }
  Followed const out = follow(stream, ConstView<Start>(seeds.items.data(), seeds.count),
                              Way::outwards, min_score - inward_gain, filter);

  Selection const turning = compact(stream, seeds.count, HasTrail{out.trails});
  auto const outers = stream.buffer<Outer>(turning.count);
  auto const starts = stream.buffer<Start>(turning.count);
  launch(stream, turning.count,
         TurnBack{turning.indices, seeds.items, out.trails, out.links, hits.view, outers, starts});
  Followed const in = follow(stream, starts, Way::inwards, min_score, filter);

  Halves const halves{outers, out.links, in.trails, in.links, pass.min_hits};
  Selection const whole = compact(stream, turning.count, halves);
  auto offsets = stream.buffer<std::uint64_t>(whole.count + 1);
  launch(stream, whole.count, CountHalves{whole.indices, halves, offsets});
  Candidates candidates{stream.buffer<Candidate>(whole.count), {}};
  auto const& lists =
      candidates.hits.emplace_back(stream.buffer<int>(counts_to_offsets(stream, offsets)));
  launch(stream, whole.count,
         JoinHalves{whole.indices, halves, hits.view, offsets, lists, candidates.heads});
  return candidates;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
