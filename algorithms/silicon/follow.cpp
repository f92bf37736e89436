// The pass of the combinatorial filter that starts from three hits of a silicon detector.
#include "algorithms/following/follow.hpp"

#include "algorithms/silicon/look.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

using following::Sight;

/// The most hits that a track takes in one layer: a stereo pair, and one on an overlapping module.
constexpr int most_in_layer = 4;

struct FromTriplets {
  static constexpr char const* label = "sagitta::pixel::follow";
  static constexpr int kept_options = 2;
  static constexpr int kept_forks = 3;
  using Waiting = Triplet::Solved;
  /// Lanes that have taken no hit yet have the first, which does them no harm.
  using Taken = Array<int, lanes>;

  /// A hypothesis's hits in its last layer, from the last.
  struct Memory {
    int count;
    Array<int, most_in_layer - 1> hits;

    /// Without an index into the array, which would take it out of a GPU's registers.
    [[nodiscard]] SAGITTA_INLINE int hit(int i) const {
      return i == 0 ? hits[0] : i == 1 ? hits[1] : hits[2];
    }
  };

  ConstView<Start> starts;
  Filter filter;

  [[nodiscard]] SAGITTA_INLINE following::Terrain const& terrain() const { return filter.model; }
  [[nodiscard]] SAGITTA_INLINE following::Rules const& rules() const { return filter; }

  [[nodiscard]] SAGITTA_INLINE Sensor const& seen(int event, int layer) const {
    return filter.hits.layer_in(event, layer);
  }
  [[nodiscard]] SAGITTA_INLINE bool has_modules(int event, int layer) const {
    return 2 * seen(event, layer).depth > least_overlap_gap || is_given(filter.hits.turned);
  }
  [[nodiscard]] SAGITTA_INLINE bool is_shared(int hit) const {
    return !is_free(filter.hits.r[hit]);
  }

  [[nodiscard]] SAGITTA_INLINE Waiting solve(Range some, float sense) const {
    return Triplet([&](int l) { return starts[min(some.begin + l, some.end - 1)].hits; }, filter)
        .solve(sense, filter);
  }

  [[nodiscard]] SAGITTA_INLINE following::Outset<Memory> outset(int i, Waiting const& waiting,
                                                                int l, bool outwards) const {
    Start const& start = starts[i];
    int const hit = start.hits[2];
    int const event = filter.hits.event_of(hit);
    int const layer = filter.hits.layer_of(hit);
    return {.event = event,
            .score = start.score + (outwards ? 0 : lane(waiting.log_odds, l)),
            .next = filter.place_of(hit, lane(waiting.track.state.p[par_tgl], l), outwards),
            .wall = layer,
            .looks_again = start.looks_again && has_modules(event, layer),
            .memory = {1, {hit}}};
  }

  /// Inwards, the end is the track's origin. A particle that starts in the detector is displaced.
  [[nodiscard]] SAGITTA_INLINE following::Endings endings(Framed<Real> const& track, Real bend,
                                                          bool outwards) const {
    if (outwards) {
      return {-filter.cuts.stop_penalty, 0.F};
    }
    Origin const origin(track.state, bend, filter);
    return {origin.displaced - 0.5F * filter.cuts.stop_penalty, origin.either()};
  }

  [[nodiscard]] SAGITTA_INLINE float density(Sight const& at, Memory const& /*memory*/) const {
    return filter.hits.density(at.event * filter.hits.layers + at.layer, lane(at.window.r, at.l),
                               lane(at.track.state.p[par_z], at.l), filter.model.layers[at.layer]);
  }

  [[nodiscard]] SAGITTA_INLINE Options options(Sight const& at, Memory const& own,
                                               Trail const& trail, bool is_first) const {
    bool const may_share =
        is_first && trail.shared < filter.model.cuts.max_shared_hits && trail.score > 0;
    Look const look{at, filter};
    return look.options(may_share, [&](int hit) {
      bool is_new = true;
      for (int i = 0; !is_first && is_new && i < own.count; ++i) {
        is_new = look.are_apart(hit, own.hit(i));
      }
      return is_new;
    });
  }

  [[nodiscard]] SAGITTA_INLINE bool go_together(Sight const& at, Option const& a,
                                                Option const& b) const {
    return Look{at, filter}.go_together(a, b);
  }

  SAGITTA_INLINE bool take(int hit, bool is_first, Sight const& at, Memory& own,
                           Taken& taken) const {
    taken[at.l] = hit;
    own = {is_first ? 1 : own.count + 1, {hit, own.hits[0], own.hits[1]}};
    return own.count < most_in_layer && has_modules(at.event, at.layer);
  }

  SAGITTA_INLINE void measure(Framed<Real>& track, Taken const& taken, Mask active) const {
    silicon::measure<Real>(track, FilterHit<Real>::of(taken, filter.hits, filter.model), 0.F,
                           active);
  }
};

}  // namespace

Followed follow(Stream& stream, ConstView<Start> const& starts, Way way, float least,
                Filter const& filter) {
  // Most starts are either chance, and keep no link, or one of a few on a particle's hits.
  std::uint64_t const count = size_of(starts);
  return following::follow(
      stream, FromTriplets{starts, filter}, size_of(starts), way, least,
      6 * count + std::min<std::uint64_t>(24 * count, 6 * filter.hits.detail.extent(0)));
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
