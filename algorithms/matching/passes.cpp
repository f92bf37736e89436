// The Kalman fit through known hits of stations, and on to the beam line.
#include "filter.hpp"
#include "sagitta/policies/detail/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {
namespace {

using Knowledge = FittedTrack::Knowledge;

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

/// Crosses the disk on which a track took its last hit.
SAGITTA_INLINE void leave_disk(TrackState<float>& t, int disk, Stations const& stations,
                               float sense) {
  if (disk >= 0) {
    Navigator::cross(t, stations.surfaces[disk], t.p[par_tgl], sense);
  }
}

struct FilterStations {
  static constexpr char const* label = "sagitta::matching::filter";
  Model model;
  Stations stations;
  Hit const* hits;
  int const* event_offsets;
  std::uint64_t const* offsets;
  std::uint32_t const* index;
  int least;
  bool outwards;
  FittedTrack* tracks;

  /// Leaves the track alone if it cannot take the hit.
  SAGITTA_INLINE void take(FittedTrack& track, Hit const& hit) const {
    Layer const& layer = stations.layers[hit.layer];
    Traveller traveller{track.first, track.radius};
    auto& t = traveller.track.state;
    leave_disk(t, track.disk != hit.layer ? track.disk : -1, stations, outwards ? 1 : -1);
    if (track.knowledge == Knowledge::chamber) {
      model.loosen(t, track.side, square(track.t0_error));
    }
    if (!model.navigator.travel(traveller, layer.is_barrel ? layer.position : hit.x) ||
        !approach(traveller.track, hit, model.navigator.field)) {
      return;
    }
    if (track.knowledge == Knowledge::guess) {
      forget(t, hit);
    }
    float const chi2 = measure(t, hit, stations).chi2;
    if (is_finite(chi2) && is_sound(t)) {
      track.first = traveller.track;
      track.radius = traveller.radius;
      track.disk = layer.is_barrel ? -1 : hit.layer;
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
      if (hit.layer >= 0) {
        take(track, hit);
      }
    }
    tracks[i] = track;
  }
};

struct StartAnew {
  static constexpr char const* label = "sagitta::matching::start_anew";
  std::uint64_t const* offsets;
  int least;
  int flag;
  FittedTrack* tracks;

  SAGITTA_INLINE void operator()(int i) const {
    if (offsets == nullptr || static_cast<int>(offsets[i + 1] - offsets[i]) >= least) {
      FittedTrack& track = tracks[i];
      track.knowledge = Knowledge::guess;
      track.chi2 = 0;
      track.hits_fitted = track.slopes_fitted = 0;
      track.flags = (track.flags & ~track_flag::fit_restarted) | flag;
    }
  }
};

struct GoToBeam {
  static constexpr char const* label = "sagitta::matching::go_to_beam";
  Model model;
  FittedTrack* tracks;

  SAGITTA_FUNCTION void operator()(int i) const {
    FittedTrack& track = tracks[i];
    if (model.navigator.field.bend == 0) {
      track.first.state.p[par_qpt] = 0;
    }
    Traveller traveller{track.first, track.radius};
    leave_disk(traveller.track.state, track.disk, model.silicon, -1);
    track.perigee = model.navigator.perigee(traveller, model.beam_x, model.beam_y);
    if (!is_sound(track.perigee)) {
      track.perigee =
          perigee_of(track.first, model.beam_x, model.beam_y, model.navigator.field.bend).state;
    }
  }
};

struct TakePerigees {
  static constexpr char const* label = "sagitta::matching::take_perigees";
  FittedTrack const* inwards;
  FittedTrack* outwards;

  SAGITTA_INLINE void operator()(int i) const {
    outwards[i].perigee = inwards[i].perigee;
    outwards[i].in_gas = inwards[i].in_gas;
    outwards[i].flags |= track_flag::at_last_hit;
  }
};

}  // namespace

void filter_through(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits,
                    HitLists const& lists, Way way, Model const& model, int least) {
  launch(stream, tracks.count(),
         FilterStations{model, hits.stations, hits.all.data(), hits.event_offsets.data(),
                        lists.offsets.data(), lists.index.data(), least, way == Way::outwards,
                        tracks.data()});
}

void start_anew(Stream& stream, Buffer<FittedTrack>& tracks, HitLists const* lists, int least,
                int flag) {
  launch(stream, tracks.count(),
         StartAnew{lists != nullptr ? lists->offsets.data() : nullptr, least, flag, tracks.data()});
}

void go_to_beam(Stream& stream, Buffer<FittedTrack>& tracks, Model const& model) {
  launch(stream, tracks.count(), GoToBeam{model, tracks.data()});
}

void take_perigees(Stream& stream, Buffer<FittedTrack> const& inwards,
                   Buffer<FittedTrack>& outwards) {
  launch(stream, outwards.count(), TakePerigees{inwards.data(), outwards.data()});
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
