// The combinatorial Kalman filter: R. Mankel, Nucl. Instrum. Meth. A 395 (1997) 169. Each lane
// follows one hypothesis from surface to surface, and takes the best hit or a hole there. A close
// second choice is put aside, and followed when the first has ended. A lane that has none left
// takes the next start, so that all lanes stay busy.
#include "algorithms/silicon/look.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The second choices that a lane keeps at a time.
constexpr int kept_forks = 3;
/// ln of the chance that a particle leaves another hit in a layer of overlapping modules.
constexpr float overlap_log_chance = -1.6F;

/// What a hypothesis does next.
enum class Move : std::uint8_t {
  none,        ///< It has ended.
  go_on,       ///< To the next surface.
  look_again,  ///< For a further hit in its layer.
  resume,      ///< It is a second choice, and takes `option`.
};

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
  int in_layer = 0;
  Array<int, most_in_layer - 1> own{};  ///< Its hits there, from the last.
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

using Forks = Array<Array<Fork, kept_forks>, lanes>;

/// All lanes.
struct Walkers {
  Forks& forks;  ///< They lie apart, so that a GPU can keep the rest in registers.
  Array<Walker, lanes> each{};
  Framed<Real> track{};
  Triplet::Solved waiting{};  ///< The next starts.
  Range solved{};             ///< Those of them that no lane has taken.
  int first_solved = 0;
};

struct Follow {
  static constexpr char const* label = "sagitta::pixel::follow";
  ConstView<Start> starts;
  bool outwards;
  float least;
  Filter filter;
  View<Trail> trails;
  Appender<Link> links;

  [[nodiscard]] SAGITTA_INLINE float sense() const { return outwards ? 1 : -1; }
  [[nodiscard]] SAGITTA_INLINE float worth_of(Trail const& trail) const {
    return trail.score - filter.model.cuts.share_penalty * to_float(trail.shared);
  }

  SAGITTA_INLINE void solve_next(Walkers& all, Range& todo) const {
    all.solved = {todo.begin, min(todo.begin + lanes, todo.end)};
    all.first_solved = todo.begin;
    todo.begin = all.solved.end;
    Triplet triplet;
    for (int l = 0; l < lanes; ++l) {
      triplet.set(l, starts[min(all.first_solved + l, todo.end - 1)].hits, filter);
    }
    all.waiting = triplet.solve(sense(), filter);
  }

  SAGITTA_INLINE void begin(Walkers& all, int l) const {
    Walker& walker = all.each[l];
    walker.start = all.solved.begin++;
    int const place = walker.start - all.first_solved;
    FramedState const track = lane(all.waiting.track, place);
    set_lane(all.track, l, track);
    Start const& start = starts[walker.start];
    int const hit = start.hits[2];
    HitDetail const& detail = filter.hits.detail[hit];
    Course::Place const next = filter.place_of(hit, track.state.p[par_tgl], outwards);
    walker.event = detail.event;
    walker.best = {.score = -no_match};
    walker.forks_left = filter.cuts.max_branches;
    walker.first_link = walker.links.begin;
    walker.now = {
        .trail = {.score = start.score + (outwards ? 0 : lane(all.waiting.log_odds, place))},
        .move = start.looks_again && has_modules(detail.event, detail.layer) ? Move::look_again
                                                                             : Move::go_on,
        .next = next,
        .wall = detail.layer,
        .may_end = true,
        .floor = filter.floor,
        .in_layer = 1,
        .own = {hit},
        .option = {}};
  }

  [[nodiscard]] SAGITTA_INLINE bool has_modules(int event, int layer) const {
    return 2 * filter.hits.layer_in(event, layer).depth > least_overlap_gap ||
           is_given(filter.hits.turned);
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
        walker.best = {.score = -no_match};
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

  /// What a hypothesis adds to its score if it ends within the detector, and if it leaves it.
  struct Endings {
    Real stops;
    Real leaves;
  };

  /// Inwards, the end is the track's origin. A particle that starts in the detector is displaced.
  [[nodiscard]] SAGITTA_INLINE Endings endings(Framed<Real> const& track, Real bend) const {
    if (outwards) {
      return {-filter.cuts.stop_penalty, 0.F};
    }
    Origin const origin(track.state, bend, filter);
    return {origin.displaced - 0.5F * filter.cuts.stop_penalty, origin.either()};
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
    now.wall = filter.course.wall_of(leg, l, outwards, goes_up, now.next);
    if (now.wall < filter.model.layer_count && outwards) {
      float const rise = clamp(least - now.floor, 0.F, filter.floor_rise);
      now.floor += rise;
      now.slack -= rise;
    }
    now.may_end = false;
    now.in_layer = 0;
    now.is_inside = lane(leg.inside, l) > 0;
    now.hole_cost = lane(leg.inside, l) > lane(leg.margin, l) ? filter.model.cuts.hole_penalty : 0;
  }

  SAGITTA_INLINE void describe(Walker const& walker, int l, LaneLayers& layers) const {
    int const number = walker.now.wall;
    Surface const& wall = filter.model.walls[number];
    layers.set_matter(l, wall);
    if (number < filter.model.layer_count) {
      Sensor const& seen = filter.hits.layer_in(walker.event, number);
      layers.set_errors(l, seen, wall);
      // A track that looks again is at a hit, which may be at either side of the layer.
      layers.depth[l] = walker.now.move == Move::look_again ? 2 * seen.depth : layers.depth[l];
    }
  }

  SAGITTA_INLINE static void put_aside(Walkers& all, int l, Option const& option) {
    Walker& walker = all.each[l];
    if (walker.fork_count < kept_forks && walker.forks_left > 0) {
      --walker.forks_left;
      Fork& fork = all.forks[l][walker.fork_count++];
      fork = {lane(all.track, l), walker.now};
      fork.branch.move = Move::resume;
      fork.branch.option = option;
    }
  }

  /// Picks a lane's hit on a layer that it has come to, or none. Tells whether others fit too.
  SAGITTA_INLINE bool choose(Walkers& all, Look const& look) const {
    Branch& now = all.each[look.l].now;
    PixelSettings const& cuts = filter.model.cuts;
    Sensor const& layer = filter.model.layers[now.wall];
    if (layer.dead || layer.dead_areas.size() > 0) {
      float const margin = lane(look.window.reach_y, look.l) + layer_edge;
      now.hole_cost = layer.is_dead_at(filter.model.dead_areas, lane(look.window.phi, look.l),
                                       lane(look.window.r, look.l),
                                       lane(all.track.state.p[par_z], look.l), margin)
                          ? 0
                          : now.hole_cost;
    }
    bool const may_share = now.trail.shared < cuts.max_shared_hits && now.trail.score > 0;
    Options const options = look.options(may_share, [](int /*hit*/) { return true; });
    Option const hole{.worth = -now.hole_cost};
    if (!(options.best.worth > hole.worth)) {
      now.option = hole;
      return false;
    }
    float const near = max(options.best.worth - filter.cuts.branch_margin, -now.slack);
    if (hole.worth > near) {
      put_aside(all, look.l, hole);
    }
    if (options.second.worth > max(near, hole.worth) &&
        !look.go_together(options.best, options.second)) {
      put_aside(all, look.l, options.second);
    }
    now.option = options.best;
    return options.count > 1;
  }

  /// The same for a further hit in the layer.
  SAGITTA_INLINE static bool choose_overlap(Branch& now, Look const& look) {
    Options const options = look.options(false, [&](int hit) {
      bool is_new = true;
      SAGITTA_UNROLL
      for (int i = 0; i < most_in_layer - 1; ++i) {
        is_new = is_new && (i >= now.in_layer || look.are_apart(hit, now.own[i]));
      }
      return is_new;
    });
    now.option = options.best;
    now.option.gain += overlap_log_chance;
    now.option.hit = now.option.gain > 0 ? now.option.hit : -1;
    return options.count > 1;
  }

  SAGITTA_INLINE int add_link(Walker& walker, Link const& link) const {
    if (walker.links.size() == 0) {
      auto const first = static_cast<int>(links.reserve(grains.links));
      walker.links = {first, first + grains.links};
      walker.first_link = first;
    }
    if (static_cast<unsigned>(walker.links.begin) < links.items.extent(0)) {
      links.items[walker.links.begin] = link;
    }
    return walker.links.begin++;
  }

  /// Books the option that a hypothesis has chosen.
  SAGITTA_INLINE void take(Walker& walker, bool others_fit) const {
    Branch& now = walker.now;
    Trail& trail = now.trail;
    bool const is_first = now.move != Move::look_again;
    now.move = Move::go_on;
    if (int const hit = now.option.hit; hit >= 0) {
      trail = {add_link(walker, {hit, trail.link, now.option.gain, !is_first}),
               trail.layers + (is_first ? 1 : 0), trail.count + 1,
               trail.shared + (is_free(filter.hits.r[hit]) ? 0 : 1), trail.score + now.option.gain};
      now.own = {hit, now.own[0], now.own[1]};
      ++now.in_layer;
      now.holes = 0;
      now.may_end = true;
      if (others_fit && now.in_layer < most_in_layer && has_modules(walker.event, now.wall)) {
        now.move = Move::look_again;
      }
    } else if (is_first && now.hole_cost > 0) {
      trail.score -= now.hole_cost;
      bool const is_lost =
          ++now.holes > filter.model.cuts.max_skipped_layers || now.hole_cost > now.slack;
      now.move = is_lost ? Move::none : Move::go_on;
    }
  }

  /// Takes the hypotheses that go on to their next walls, and returns the field there.
  SAGITTA_INLINE Real travel(Walkers& all, LaneLayers& layers) const {
    Model const& model = filter.model;
    PerLane<Real> cylinders;
    PerLane<Real> disks;
    PerLane<Real> goes_on;
    for (int l = 0; l < lanes; ++l) {
      Branch const& now = all.each[l].now;
      cylinders[l] = to_float(now.next.cylinder);
      disks[l] = to_float(now.next.disk);
      goes_on[l] = now.move == Move::go_on ? 1 : 0;
    }
    auto const& t = all.track.state;
    Force<Real> const start = force_on(all.track, model.field, {model.beam_x, model.beam_y});
    Leg leg{cylinders.all(), disks.all()};
    filter.course.find_next(leg, t, t.p[par_qpt] * start.bend, sense(), goes_on.all() > Real(0.F));
    Endings const ends = endings(all.track, start.bend);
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
    if (!model.field.is_map()) {
      return start.bend;
    }
    Force<Real> const end = force_on(all.track, model.field, {model.beam_x, model.beam_y});
    steer(all.track, leg.length, start, end);
    return end.bend;
  }

  SAGITTA_INLINE void step(Walkers& all, LaneLayers& layers, FilterHit& chosen) const {
    Real const bend = travel(all, layers);
    Window window(all.track, bend);
    for (int l = 0; l < lanes; ++l) {
      Walker const& walker = all.each[l];
      if (Branch const& now = walker.now;
          now.move != Move::none && now.wall < filter.model.layer_count) {
        layers.density[l] =
            filter.hits.density(walker.event * filter.hits.layers + now.wall, lane(window.r, l),
                                lane(all.track.state.p[par_z], l), filter.model.layers[now.wall]);
        layers.least_gain[l] =
            now.move == Move::look_again ? -overlap_log_chance : -min(now.hole_cost, now.slack);
      }
    }
    window.open(all.track.state, layers, filter.cuts.chi2);
    PerLane<Real> paths{};
    PerLane<Real> has_hit{};
    PerLane<Real> crosses{};
    for (int l = 0; l < lanes; ++l) {
      Walker& walker = all.each[l];
      Branch& now = walker.now;
      if (now.move == Move::none) {
        continue;
      }
      if (now.wall >= filter.model.layer_count) {
        crosses[l] = now.is_inside ? 1 : 0;
        continue;
      }
      Look const look{filter, all.track, window, l, walker.event, now.wall};
      bool const is_first = now.move != Move::look_again;
      bool const others_fit =
          now.move == Move::resume || (is_first ? choose(all, look) : choose_overlap(now, look));
      if (int const hit = now.option.hit; hit >= 0) {
        chosen.set(l, filter.hits, hit, filter.model);
        chosen.x[l] = filter.hits.detail[hit].x;
        chosen.y[l] = filter.hits.detail[hit].y;
        paths[l] = now.option.path;
        has_hit[l] = 1;
      }
      crosses[l] = is_first && (now.is_inside || now.option.hit >= 0) ? 1 : 0;
      take(walker, others_fit);
    }
    if (Mask const active = has_hit.all() > Real(0.F); any(active)) {
      swing(all.track, paths.all(), bend);
      measure(all.track, chosen, 0.F, active);
      face_ahead(all.track);
    }
    auto& t = all.track.state;
    Real const path =
        select(crosses.all() > Real(0.F), path_factor(t, layers.is_disk()), Real(0.F));
    pass_matter(t, layers.lengths.all() * path, sense() * layers.loss.all() * path, filter);
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    Forks forks;
    Walkers all{forks};
    LaneLayers layers;
    FilterHit chosen;
    for (;;) {
      bool is_busy = false;
      for (int l = 0; l < lanes; ++l) {
        is_busy = (all.each[l].now.move != Move::none || refill(all, l, todo)) || is_busy;
      }
      if (!is_busy) {
        return;
      }
      step(all, layers, chosen);
    }
  }
};

}  // namespace

Followed follow(Stream& stream, ConstView<Start> const& starts, Way way, float least,
                Filter const& filter) {
  // Most starts are either chance, and keep no link, or one of a few on a particle's hits.
  std::uint64_t const count = size_of(starts);
  std::uint64_t const guess = std::uint64_t{1024} * grains.links + 6 * count +
                              std::min<std::uint64_t>(24 * count, 6 * filter.hits.detail.extent(0));
  auto trails = stream.buffer<Trail>(count);
  auto links = collect<Link>(stream, guess, [&](Appender<Link> append) {
    launch(stream, size_of(starts),
           Follow{starts, way == Way::outwards, least, filter, trails, append});
  });
  return {std::move(trails), std::move(links.items)};
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
