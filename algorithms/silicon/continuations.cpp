// A particle that bounces off a nucleus leaves two tracks with a kink between them. The second
// starts on the last hit of the first, with the same charge and nearly the same momentum. It tells
// nothing of where the particle came from, and is dropped so that no particle is there twice.
#include "algorithms/primitives/claims.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/look.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The two momenta differ by less than this share: the recoil, and the error of a short track.
constexpr float momentum_tolerance = 0.12F;
/// The walls that are passed in search of the layer before a track.
constexpr int most_walls = 3;

SAGITTA_INLINE float charge_over_p(FittedTrack const& track) {
  auto const& t = track.first.state;
  return t.p[par_qpt] / sqrt(1 + square(t.p[par_tgl]));
}

/// Notes each track's q/p on its last hit.
struct MarkEnds {
  static constexpr char const* label = "sagitta::pixel::mark_ends";
  ConstView<FittedTrack> tracks;
  ConstView<HitPath> paths;
  Claims<std::uint32_t> ends;

  SAGITTA_INLINE void operator()(int i) const {
    if (tracks[i].hits_fitted > 0) {
      ends.bid(paths[i].hits[paths[i].count - 1], sortable(charge_over_p(tracks[i])));
    }
  }
};

struct FindContinuations {
  static constexpr char const* label = "sagitta::pixel::find_continuations";
  ConstView<FittedTrack> tracks;
  ConstView<HitPath> paths;
  Claims<std::uint32_t> ends;
  Filter filter;
  View<std::uint8_t> is_kept;

  /// Whether a track like track i ends on a hit.
  [[nodiscard]] SAGITTA_INLINE bool comes_before(int hit, int i) const {
    float const own = charge_over_p(tracks[i]);
    return ends.highest(hit) != Claims<std::uint32_t>::none &&
           abs(from_sortable(ends.highest(hit)) - own) < momentum_tolerance * abs(own);
  }

  /// A pack of tracks on their way back from their first hits.
  struct Lot {
    Framed<Real> track{};
    following::LaneLayers layers;
    Course::Places places;
  };

  SAGITTA_INLINE void start(Lot& lot, int l, int i) const {
    int const hit = paths[i].hits[0];
    is_kept[i] = comes_before(hit, i) ? 0 : 1;
    FramedState track = tracks[i].first;
    Direction<float> const beam =
        turn_between<float>(track.frame, {filter.model.beam_x, filter.model.beam_y});
    track.state.x -= beam.cos;
    track.state.p[par_y] -= beam.sin;
    reverse(track);
    set_lane(lot.track, l, track);
    lot.places.set(l, filter.place_of(hit, track.state.p[par_tgl], false),
                   is_kept[i] != 0 && tracks[i].hits_fitted > 0);
    lot.layers.set_matter(l, filter.model.walls[filter.hits.layer_of(hit)]);
  }

  /// Takes the open lanes to their next walls, and looks there if it is a layer.
  SAGITTA_INLINE void step(Lot& lot, int first) const {
    Model const& model = filter.model;
    auto& t = lot.track.state;
    model.pass_matter(t, lot.layers.lengths.all() * path_factor(t, lot.layers.is_disk()), 0.F,
                      filter.radiation);
    Real const bend = model.force(lot.track).bend;
    Leg const leg = filter.course.find_next(lot.places, t, t.p[par_qpt] * bend, -1);
    swing(lot.track, leg.length, bend);
    Array<int, lanes> walls{};
    unsigned on_layers = 0;
    lot.places.go_on = {};
    for (unsigned left = lane_bits(leg.arrives); left != 0;) {
      int const l = pop_lane<Real>(left);
      Course::Place next{};
      walls[l] = filter.course.wall_of(leg, l, false, !(lane(t.p[par_tgl], l) < 0), next);
      lot.places.set(l, next, walls[l] >= model.layer_count || lane(leg.inside, l) < 0);
      lot.layers.set_matter(l, model.walls[walls[l]]);
      if (walls[l] < model.layer_count) {
        lot.layers.set_errors(l, filter.hits.layer_in(tracks[first + l].event, walls[l]),
                              model.walls[walls[l]]);
        // The ends of such tracks are so rare that any hit within the cut on χ² counts.
        lot.layers.density[l] = 1;
        lot.layers.least_gain[l] = -no_match;
        on_layers |= 1U << static_cast<unsigned>(l);
      }
    }
    following::Window window(lot.track, bend);
    window.open(t, lot.layers, filter.cuts.chi2);
    while (on_layers != 0) {
      int const l = pop_lane<Real>(on_layers);
      int const i = first + l;
      Look const look{{lot.track, window, l, tracks[i].event, walls[l]}, filter};
      if (look.options(true, [&](int hit) { return comes_before(hit, i); }).count > 0) {
        is_kept[i] = 0;
      }
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      Lot lot;
      for (int l = 0; l < min(lanes, todo.end - first); ++l) {
        start(lot, l, first + l);
      }
      for (int wall = 0; wall < most_walls && any(lot.places.open()); ++wall) {
        step(lot, first);
      }
    }
  }
};

struct IsKept {
  ConstView<std::uint8_t> is_kept;
  SAGITTA_INLINE bool operator()(int i) const { return is_kept[i] != 0; }
};

}  // namespace

void drop_continuations(Stream& stream, Paths& paths, Hits const& hits, Setup const& setup) {
  if (!setup.passes.back().makes_seeds) {
    return;
  }
  int const count = paths.tracks.count();
  ClaimTable<std::uint32_t> const ends(stream, hits.count);
  auto const is_kept = stream.buffer<std::uint8_t>(count);
  launch(stream, count, MarkEnds{paths.tracks, paths.paths, ends});
  launch(stream, count,
         FindContinuations{paths.tracks, paths.paths, ends,
                           filter_for(hits, setup.passes.back(), setup), is_kept});
  Selection const kept = compact(stream, count, IsKept{is_kept});
  paths.tracks = gather(stream, paths.tracks, kept);
  paths.paths = gather(stream, paths.paths, kept);
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
