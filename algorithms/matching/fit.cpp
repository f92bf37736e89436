// The Kalman fit through known hits of stations, and on to the beam line.
#include "algorithms/matching/stations.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

using Knowledge = FittedTrack::Knowledge;

/// Takes a track that is near a hit to its plane, and tells whether it gets there.
SAGITTA_FUNCTION bool approach(FramedState& track, Hit const& hit, Field const& field) {
  constexpr float limit = 0.99F;
  if (!rotate<float>(track.state, turn_between(track.frame, hit.frame), field.bend, limit, true)) {
    return false;
  }
  track.frame = hit.frame;
  return propagate_in<float>(field, track.state, track.frame, hit.x, limit, true).done;
}

/// The update of a track that is on a hit's plane. Returns its χ².
SAGITTA_FUNCTION float measure(TrackState<float>& t, Hit const& hit, Stations const& stations) {
  Weight<float> const weight = residual_weight(t, hit.var_u, hit.var_v);
  float const dy = hit.y - t.p[par_y];
  float const dz = hit.z - t.p[par_z];
  float chi2 = weight.chi2(dy, dz);
  update(t, dy, dz, weight, true);
  if (hit.slope != no_match) {
    float const cos2 = 1 / (1 + square(hit.slope));
    chi2 +=
        update_heading(t, hit.slope * sqrt(cos2), stations.slope_variance * cos2 * square(cos2));
  }
  return chi2;
}

/// Puts a state on a hit, with errors that count for nothing and that floats can still work with.
SAGITTA_INLINE void forget(TrackState<float>& t, Hit const& hit) {
  constexpr float wider = 1e4F;
  t.p[par_y] = hit.y;
  t.p[par_z] = hit.z;
  t.c = {};
  float const spread = 1 + square(t.p[par_qpt]);
  t.var(par_y) = wider * hit.var_u;
  t.var(par_z) = wider * hit.var_v;
  t.var(par_sin) = min(1e-4F * spread + 1e2F * hit.var_u, 0.05F);
  t.var(par_tgl) = (1e-4F * spread + 1e1F * hit.var_v) * (1 + square(t.p[par_tgl]));
  t.var(par_qpt) = 0.5F * spread;
}

struct FilterStations {
  static constexpr char const* label = "sagitta::matching::filter";
  Model model;
  Stations stations;
  ConstView<Hit> hits;
  ConstView<int> event_offsets;
  ConstView<std::uint64_t> offsets;
  ConstView<std::uint32_t> index;
  int least;
  bool outwards;
  View<FittedTrack> tracks;

  /// Leaves the track alone if it cannot take the hit.
  SAGITTA_INLINE void take(FittedTrack& track, Hit const& hit) const {
    Traveller traveller{track.first, track.radius};
    auto& t = traveller.track.state;
    if (track.knowledge == Knowledge::chamber) {
      model.loosen(t, track.side, square(track.t0_error));
    }
    if (!model.navigator.travel(traveller, stations.terrain.layers[hit.layer].position) ||
        !approach(traveller.track, hit, model.navigator.field)) {
      return;
    }
    if (track.knowledge == Knowledge::guess) {
      forget(t, hit);
    }
    float const chi2 = measure(t, hit, stations);
    if (is_finite(chi2) && is_sound(t)) {
      track.first = traveller.track;
      track.radius = traveller.radius;
      track.knowledge = Knowledge::stations;
      track.chi2 += chi2;
      ++track.hits_fitted;
      track.slopes_fitted += hit.slope != no_match ? 1 : 0;
    }
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    auto const count = static_cast<int>(offsets[i + 1] - offsets[i]);
    if (count < least) {
      return;
    }
    FittedTrack track = tracks[i];
    for (int k = 0; k < count; ++k) {
      Hit const& hit =
          hits[event_offsets[track.event] + index[offsets[i] + (outwards ? k : count - 1 - k)]];
      int const fitted = track.hits_fitted;
      if (hit.layer != no_layer) {
        take(track, hit);
      }
      track.flags |= track.hits_fitted == fitted ? track_flag::fit_restarted : 0;
    }
    tracks[i] = track;
  }
};

struct StartAnew {
  static constexpr char const* label = "sagitta::matching::start_anew";
  ConstView<std::uint64_t> offsets;
  int least;
  int flag;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    if (!is_given(offsets) || static_cast<int>(offsets[i + 1] - offsets[i]) >= least) {
      FittedTrack& track = tracks[i];
      track.knowledge = Knowledge::guess;
      track.chi2 = 0;
      track.hits_fitted = track.slopes_fitted = 0;
      track.rests_on_given = false;
      track.flags = (track.flags & ~(track_flag::fit_restarted | track_flag::fit_failed)) | flag;
    }
  }
};

struct GoToBeam {
  static constexpr char const* label = "sagitta::matching::go_to_beam";
  Model model;
  View<FittedTrack> tracks;

  SAGITTA_FUNCTION void operator()(int i) const {
    FittedTrack& track = tracks[i];
    if (model.navigator.field.bend == 0) {
      track.first.state.p[par_qpt] = 0;
    }
    track.perigee =
        model.navigator.perigee({track.first, track.radius}, model.beam_x, model.beam_y);
    if (!is_sound(track.perigee)) {
      track.perigee =
          perigee_of(track.first, model.beam_x, model.beam_y, model.navigator.field.bend).state;
    }
  }
};

}  // namespace

void filter_through(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits,
                    HitLists const& lists, Way way, Model const& model, int least) {
  launch(stream, tracks.count(),
         FilterStations{model, hits.stations, hits.all, hits.event_offsets, lists.offsets,
                        lists.index, least, way == Way::outwards, tracks});
}

void start_anew(Stream& stream, Buffer<FittedTrack>& tracks, HitLists const* lists, int least,
                int flag) {
  launch(stream, tracks.count(),
         StartAnew{lists != nullptr ? lists->offsets.from(0) : View<std::uint64_t>(), least, flag,
                   tracks});
}

void go_to_beam(Stream& stream, Buffer<FittedTrack>& tracks, Model const& model) {
  launch(stream, tracks.count(), GoToBeam{model, tracks});
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
