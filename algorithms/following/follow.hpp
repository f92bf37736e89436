#pragma once

#include "algorithms/following/trail.hpp"
#include "algorithms/following/window.hpp"
#include "algorithms/primitives/append.hpp"

// The combinatorial Kalman filter: R. Mankel, Nucl. Instrum. Meth. A 395 (1997) 169. Each lane
// follows one hypothesis from surface to surface, and takes the best hit or a hole there. Close
// second choices are put aside, and followed when the first has ended. A lane that has none left
// takes the next start, so that all lanes stay busy. On a GPU, a crew shares each search.
//
// A *pass* tells it where tracks start and what their hits are. It provides
//   label, terrain(), rules();
//   kept_options   the hits of one layer that a hypothesis may choose among;
//   kept_forks     the second choices that a lane keeps at a time;
//   Memory         what a hypothesis must know of the hits that it has;
//   Waiting        a pack of starts, with their `track`, from `solve(starts, sense)`;
//   Outset<Memory> outset(start, waiting, lane, outwards);
//   Endings endings(track, bend, outwards);
//   Sensor seen(event, layer), with the depth and the errors that searches must allow for;
//   float density(sight, memory), of chance hits per cm²;
//   Options options(sight, memory, trail, is_first), for the first hit in a layer or a further one,
//                  and bool go_together(sight, a, b) if two of them are one particle's;
//   bool is_shared(hit);
//   Taken          a pack of hits, for `measure(track, taken, active)`;
//   bool take(hit, is_first, sight, memory, taken), which tells whether the layer may have another
//                  hit of the same particle.
namespace sagitta::SAGITTA_BACKEND::following {

/// ln of the chance that a particle leaves another hit in a layer of overlapping modules.
inline constexpr float overlap_log_chance = -1.6F;

/// How a hypothesis begins.
template <class Memory>
struct Outset {
  int event;
  float score;
  Course::Place next;
  int wall;          ///< The one that it is on, if it looks again.
  bool looks_again;  ///< For a further hit there.
  Memory memory;
};

/// What a hypothesis adds to its score if it ends within the detector, and if it leaves it.
struct Endings {
  Real stops;
  Real leaves;
};

/// What a hypothesis does next.
enum class Move : std::uint8_t {
  none,        ///< It has ended.
  go_on,       ///< To the next surface.
  look_again,  ///< For a further hit in its layer.
  resume,      ///< It is a second choice, and takes `option`.
};

template <class Pass>
struct Follow {
  static constexpr char const* label = Pass::label;
  Pass pass;
  bool outwards;
  float least;
  View<Trail> trails;
  Appender<Link> links;

  /// A hypothesis, but for its track state.
  struct Branch {
    Trail trail;
    Move move = Move::none;
    Course::Place next{};
    int wall = 0;            ///< The one that it is on.
    int holes = 0;           ///< Since its last hit.
    bool may_end = false;    ///< Its last step took a hit.
    bool is_inside = false;  ///< The edges of its wall.
    float hole_cost = 0;     ///< On that wall.
    float floor = 0;         ///< It is given up with a lower score.
    float slack = 0;         ///< What it may still lose.
    typename Pass::Memory memory{};
    Option option;
  };

  struct Fork {
    FramedState track;
    Branch branch;
  };

  /// A lane's work on one start.
  struct Walker {
    int start = -1;
    int event = 0;
    Branch now;
    Trail best;
    int fork_count = 0;
    int forks_left = 0;
    Range links;         ///< Those that the lane has reserved and not used.
    int first_link = 0;  ///< Of them, the first that this start has used.
  };

  using Forks = Array<Array<Fork, Pass::kept_forks>, lanes>;

  /// All lanes.
  struct Walkers {
    Crew crew;
    Forks& forks;  ///< They lie apart, so that a GPU can keep the rest in registers.
    Array<Walker, lanes> each{};
    Framed<Real> track{};
    typename Pass::Waiting waiting{};  ///< The next starts.
    Range solved{};                    ///< Those of them that no lane has taken.
    int first_solved = 0;
  };

  [[nodiscard]] SAGITTA_INLINE float sense() const { return outwards ? 1 : -1; }
  [[nodiscard]] SAGITTA_INLINE float worth_of(Trail const& trail) const {
    return trail.score - pass.rules().share_penalty * to_float(trail.shared);
  }

  SAGITTA_INLINE void solve_next(Walkers& all, Range& todo) const {
    all.solved = {todo.begin, min(todo.begin + lanes, todo.end)};
    all.first_solved = todo.begin;
    todo.begin = all.solved.end;
    all.waiting = pass.solve(all.solved, sense());
  }

  SAGITTA_INLINE void begin(Walkers& all, int l) const {
    Walker& walker = all.each[l];
    walker.start = all.solved.begin++;
    int const place = walker.start - all.first_solved;
    set_lane(all.track, l, lane(all.waiting.track, place));
    auto const outset = pass.outset(walker.start, all.waiting, place, outwards);
    walker.event = outset.event;
    // The types are named, or nvcc drops the designators from a template's code for the host.
    walker.best = Trail{.score = -no_match};
    walker.forks_left = pass.rules().cuts.max_branches;
    walker.first_link = walker.links.begin;
    walker.now = Branch{.trail = {.score = outset.score},
                        .move = outset.looks_again ? Move::look_again : Move::go_on,
                        .next = outset.next,
                        .wall = outset.wall,
                        .may_end = true,
                        .floor = pass.rules().floor,
                        .memory = outset.memory,
                        .option = {}};
  }

  /// Gives a lane whose hypothesis has ended the next, and tells whether there is one.
  SAGITTA_INLINE bool refill(Walkers& all, int l, Range& todo) const {
    Walker& walker = all.each[l];
    if (walker.fork_count > 0) {
      Fork const& fork = all.forks[l][--walker.fork_count];
      set_lane(all.track, l, fork.track);
      walker.now = fork.branch;
      return true;
    }
    if (walker.start >= 0) {
      if (!(worth_of(walker.best) > least)) {
        walker.best = Trail{.score = -no_match};
        walker.links.begin = walker.first_link;
      }
      trails[walker.start] = walker.best;
      walker.start = -1;
    }
    if (all.solved.size() == 0) {
      if (todo.size() == 0) {
        return false;
      }
      solve_next(all, todo);
    }
    begin(all, l);
    return true;
  }

  /// Takes note of the track that ends here, with so much more in its score.
  SAGITTA_INLINE void consider(Walker& walker, float more) const {
    Trail ended = walker.now.trail;
    ended.score += more;
    if (worth_of(ended) > worth_of(walker.best)) {
      walker.best = ended;
    }
  }

  /// Ends a hypothesis that has nowhere to go, or else puts it on its next wall.
  SAGITTA_INLINE void arrive(Walker& walker, int l, Leg const& leg, bool arrives, bool goes_up,
                             Endings const& ends) const {
    Branch& now = walker.now;
    if (now.may_end) {
      consider(walker, lane(ends.stops, l));
    }
    if (!arrives) {
      consider(walker, lane(ends.leaves, l));
    }
    now.slack = worth_of(now.trail) + lane(ends.leaves, l) - now.floor;
    if (!arrives || !(now.slack > 0)) {
      now.move = Move::none;
      return;
    }
    now.wall = pass.rules().course.wall_of(leg, l, outwards, goes_up, now.next);
    if (now.wall < pass.terrain().layer_count && outwards) {
      float const rise = clamp(least - now.floor, 0.F, pass.rules().floor_rise);
      now.floor += rise;
      now.slack -= rise;
    }
    now.may_end = false;
    now.is_inside = lane(leg.inside, l) > 0;
    now.hole_cost = lane(leg.inside, l) > lane(leg.margin, l) ? pass.rules().hole_penalty : 0;
  }

  SAGITTA_INLINE void describe(Walker const& walker, int l, LaneLayers& layers) const {
    int const number = walker.now.wall;
    Surface const& wall = pass.terrain().walls[number];
    layers.set_matter(l, wall);
    if (number < pass.terrain().layer_count) {
      Sensor const& seen = pass.seen(walker.event, number);
      layers.set_errors(l, seen, wall);
      // A track that looks again is at a hit, which may be at either side of the layer.
      layers.depth[l] = walker.now.move == Move::look_again ? 2 * seen.depth : layers.depth[l];
    }
  }

  SAGITTA_INLINE static void put_aside(Walkers& all, int l, Option const& option) {
    Walker& walker = all.each[l];
    if (walker.fork_count < Pass::kept_forks && walker.forks_left > 0) {
      --walker.forks_left;
      Fork& fork = all.forks[l][walker.fork_count++];
      fork = {lane(all.track, l), walker.now};
      fork.branch.move = Move::resume;
      fork.branch.option = option;
    }
  }

  /// Picks a lane's hit on a layer that it has come to, or none.
  SAGITTA_INLINE void choose(Walkers& all, Sight const& sight,
                             Options<Pass::kept_options> const& options) const {
    int const l = sight.l;
    Branch& now = all.each[l].now;
    Sensor const& layer = pass.terrain().layers[now.wall];
    if ((layer.dead || layer.dead_areas.size() > 0) &&
        layer.is_dead_at(pass.terrain().dead_areas, lane(sight.window.phi, l),
                         lane(sight.window.r, l), lane(all.track.state.p[par_z], l),
                         lane(sight.window.reach_y, l) + layer_edge)) {
      now.hole_cost = 0;
    }
    Option const& best = options.best[0];
    Option const hole{.worth = -now.hole_cost};
    float const least_worth = hole.worth - pass.rules().patience;
    if (!(best.worth > least_worth)) {
      now.option = hole;
      return;
    }
    float const near = max(best.worth - pass.rules().cuts.branch_margin, -now.slack);
    if (hole.worth > near) {
      put_aside(all, l, hole);
    }
    SAGITTA_UNROLL
    for (int k = Pass::kept_options - 1; k > 0; --k) {
      if (options.best[k].worth > max(near, least_worth) &&
          !pass.go_together(sight, best, options.best[k])) {
        put_aside(all, l, options.best[k]);
      }
    }
    now.option = best;
  }

  /// Picks a lane's first hit in a layer, or a further one. Tells whether others fit too. Both come
  /// from one search, so that the threads of a GPU do it together.
  SAGITTA_INLINE bool look(Walkers& all, Sight const& sight, bool is_first) const {
    Branch& now = all.each[sight.l].now;
    auto const options = pass.options(sight, now.memory, now.trail, is_first);
    if (is_first) {
      choose(all, sight, options);
    } else {
      now.option = options.best[0];
      now.option.gain += overlap_log_chance;
      now.option.hit = now.option.gain > 0 ? now.option.hit : -1;
    }
    return options.count > 1;
  }

  SAGITTA_INLINE int add_link(Crew const& crew, Walker& walker, Link const& link) const {
    if (walker.links.size() == 0) {
      int const first =
          crew.fetch_once([&] { return static_cast<int>(links.reserve(grains.links)); });
      walker.links = {first, first + grains.links};
      walker.first_link = first;
    }
    if (crew.member() == 0 && static_cast<unsigned>(walker.links.begin) < links.items.extent(0)) {
      links.items[walker.links.begin] = link;
    }
    return walker.links.begin++;
  }

  /// Books the option that a hypothesis has chosen.
  SAGITTA_INLINE void take(Walker& walker, Sight const& sight, bool others_fit,
                           typename Pass::Taken& taken) const {
    Branch& now = walker.now;
    Trail& trail = now.trail;
    bool const is_first = now.move != Move::look_again;
    now.move = Move::go_on;
    if (int const hit = now.option.hit; hit >= 0) {
      trail = {add_link(sight.crew, walker, {hit, trail.link, now.option.gain, !is_first}),
               trail.layers + (is_first ? 1 : 0), trail.count + 1,
               trail.shared + (pass.is_shared(hit) ? 1 : 0), trail.score + now.option.gain};
      now.holes = 0;
      now.may_end = true;
      if (pass.take(hit, is_first, sight, now.memory, taken) && others_fit) {
        now.move = Move::look_again;
      }
    } else if (is_first && now.hole_cost > 0) {
      trail.score -= now.hole_cost;
      bool const is_lost = ++now.holes > pass.rules().most_holes || now.hole_cost > now.slack;
      now.move = is_lost ? Move::none : Move::go_on;
    }
  }

  /// Takes the hypotheses that go on to their next walls, and returns the field there.
  SAGITTA_INLINE Real travel(Walkers& all, LaneLayers& layers) const {
    Course::Places places;
    for (int l = 0; l < lanes; ++l) {
      places.set(l, all.each[l].now.next, all.each[l].now.move == Move::go_on);
    }
    auto const& t = all.track.state;
    Force<Real> const start = pass.terrain().force(all.track);
    Leg const leg = pass.rules().course.find_next(places, t, t.p[par_qpt] * start.bend, sense());
    Endings const ends = pass.endings(all.track, start.bend, outwards);
    unsigned const arriving = lane_bits(leg.arrives);
    for (int l = 0; l < lanes; ++l) {
      Walker& walker = all.each[l];
      if (walker.now.move == Move::go_on) {
        arrive(walker, l, leg, (arriving >> l & 1U) != 0, !(lane(t.p[par_tgl], l) < 0), ends);
      }
      if (walker.now.move != Move::none) {
        describe(walker, l, layers);
      }
    }
    swing(all.track, leg.length, start.bend);
    if (!pass.terrain().field.is_map()) {
      return start.bend;
    }
    Force<Real> const end = pass.terrain().force(all.track);
    steer(all.track, leg.length, start, end);
    return end.bend;
  }

  SAGITTA_INLINE void step(Walkers& all, LaneLayers& layers, typename Pass::Taken& taken) const {
    Real const bend = travel(all, layers);
    Window window(all.track, bend);
    for (int l = 0; l < lanes; ++l) {
      Walker const& walker = all.each[l];
      if (Branch const& now = walker.now;
          now.move != Move::none && now.wall < pass.terrain().layer_count) {
        layers.density[l] =
            pass.density({all.track, window, l, walker.event, now.wall}, now.memory);
        layers.least_gain[l] = now.move == Move::look_again
                                   ? -overlap_log_chance
                                   : -min(now.hole_cost + pass.rules().patience, now.slack);
      }
    }
    window.open(all.track.state, layers, pass.rules().cuts.chi2);
    PerLane<Real> paths{};
    PerLane<Real> has_hit{};
    PerLane<Real> crosses{};
    for (int l = 0; l < lanes; ++l) {
      Walker& walker = all.each[l];
      Branch& now = walker.now;
      if (now.move == Move::none) {
        continue;
      }
      if (now.wall >= pass.terrain().layer_count) {
        crosses[l] = now.is_inside ? 1 : 0;
        continue;
      }
      Sight const sight{all.track, window, l, walker.event, now.wall, all.crew};
      bool const is_first = now.move != Move::look_again;
      bool const others_fit = now.move == Move::resume || look(all, sight, is_first);
      if (now.option.hit >= 0) {
        paths[l] = now.option.path;
        has_hit[l] = 1;
      }
      crosses[l] = is_first && (now.is_inside || now.option.hit >= 0) ? 1 : 0;
      take(walker, sight, others_fit, taken);
    }
    if (Mask const active = has_hit.all() > Real(0.F); any(active)) {
      swing(all.track, paths.all(), bend);
      pass.measure(all.track, taken, active);
      face_ahead(all.track);
    }
    auto& t = all.track.state;
    Real const path =
        select(crosses.all() > Real(0.F), path_factor(t, layers.is_disk()), Real(0.F));
    pass.terrain().pass_matter(t, layers.lengths.all() * path, sense() * layers.loss.all() * path,
                               pass.rules().radiation);
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, Range todo) const {
    Forks forks;
    Walkers all{crew, forks};
    LaneLayers layers;
    typename Pass::Taken taken{};
    for (;;) {
      bool is_busy = false;
      for (int l = 0; l < lanes; ++l) {
        is_busy = (all.each[l].now.move != Move::none || refill(all, l, todo)) || is_busy;
      }
      if (!is_busy) {
        return;
      }
      step(all, layers, taken);
    }
  }
};

/// Follows so many starts, which are expected to keep `link_guess` hits in all. One whose best
/// trail has no higher score than `least` gets a score of `-no_match`.
template <class Pass>
Followed follow(Stream& stream, Pass const& pass, int starts, Way way, float least,
                std::uint64_t link_guess) {
  constexpr std::uint64_t spare_reserves = 1024;
  auto trails = stream.buffer<Trail>(starts);
  auto links =
      collect<Link>(stream, link_guess + spare_reserves * grains.links, [&](Appender<Link> append) {
        launch(stream, starts, Follow<Pass>{pass, way == Way::outwards, least, trails, append});
      });
  return {std::move(trails), std::move(links.items)};
}

}  // namespace sagitta::SAGITTA_BACKEND::following
