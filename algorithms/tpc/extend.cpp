#include "algorithms/tpc/extend.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

using matching::Way;

PerSource<HitLists> extend_tracks(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                                  matching::Surroundings const& around, Model const& model) {
  PerSource<HitLists> lists;
  auto const go_out = [&] {
    matching::start_anew(stream, tracks);
    filter_legs(stream, tracks, legs, Way::outwards, false, model, around.model());
  };
  auto const come_back = [&] {
    around.filter(stream, tracks, Placement::outside, lists, Way::outwards);
    matching::start_anew(stream, tracks);
    around.filter(stream, tracks, Placement::outside, lists, Way::inwards);
    filter_legs(stream, tracks, legs, Way::inwards, false, model, around.model());
  };
  if (around.has_hits(Placement::outside)) {
    go_out();
    around.match(stream, tracks, Placement::outside, lists);
    come_back();
  }
  if (around.has_hits(Placement::inside)) {
    around.match(stream, tracks, Placement::inside, lists);
    // Those hits have told the time, on which the distortions depend.
    if (legs.needs_exact_points && model.is_continuous) {
      go_out();
      come_back();
    }
    around.filter(stream, tracks, Placement::inside, lists, Way::inwards);
  }
  if (around.has_hits(Placement::outside) || around.has_hits(Placement::inside) ||
      !around.model().navigator.is_plain()) {
    go_to_beam(stream, tracks, around.model());
  }
  return lists;
}

void refit_tracks(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                  matching::Surroundings const& around, PerSource<HitLists> const& lists,
                  Refit const& options, Model const& model) {
  auto const pass = [&](Buffer<FittedTrack>& some, Way way, bool is_first) {
    bool const outwards = way == Way::outwards;
    around.filter(stream, some, outwards ? Placement::inside : Placement::outside, lists, way);
    filter_legs(stream, some, legs, way, is_first, model, around.model());
    around.filter(stream, some, outwards ? Placement::outside : Placement::inside, lists, way);
    if (options.silicon_only) {
      around.fit_inside_alone(stream, some, lists, way);
    }
  };
  auto const anew = [&](Buffer<FittedTrack>& some, Way way, bool is_first) {
    matching::start_anew(stream, some);
    pass(some, way, is_first);
  };
  bool const outwards = options.direction == Refit::Direction::outwards;
  if (options.from_state) {
    pass(tracks, outwards ? Way::outwards : Way::inwards, false);
  } else {
    // The first pass only makes a guess that suits the new conditions.
    anew(tracks, outwards ? Way::inwards : Way::outwards, true);
    anew(tracks, outwards ? Way::outwards : Way::inwards, false);
  }
  if (!outwards) {
    go_to_beam(stream, tracks, around.model());
    return;
  }
  auto back = copy_of(stream, tracks);
  anew(back, Way::inwards, false);
  go_to_beam(stream, back, around.model());
  take_perigees(stream, back, tracks);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
