#include "algorithms/tpc/identify.hpp"

#include "core/track/ionisation.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

struct Species {
  float mass;    ///< GeV
  float rarity;  ///< Its log odds against a pion, in units of `dedx.pion_odds`.
};

constexpr int species_count = 5;

/// The pion comes first, and is what a track without a dE/dx is taken for.
SAGITTA_INLINE Array<Species, species_count> all_species() {
  return {{{0.13957F, 0}, {0.49368F, 1}, {0.93827F, 1}, {0.000511F, 2}, {1.87561F, 2}}};
}

struct ChooseMasses {
  static constexpr char const* label = "sagitta::tpc::choose_masses";
  ConstView<Keyed> order;
  ConstView<float> dedx;
  ConstView<std::uint16_t> dedx_hits;
  DedxSettings cuts;
  float mip_dedx;
  float bend;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int row) const {
    constexpr float curve_error = 0.05F;  // Of `relative_ionisation`.
    FittedTrack& track = tracks[order[row].item];
    auto const species = all_species();
    track.mass = species[0].mass;
    if (dedx_hits[row] == 0 || !(dedx[row] > 0)) {
      return;
    }
    float const momentum = sqrt(1 + square(track.in_gas.tgl)) * abs(bend) /
                           max(abs(track.in_gas.circle.curvature), 1e-9F);
    float const variance =
        square(cuts.cluster_spread) / to_float(dedx_hits[row]) + square(curve_error);
    float least = no_match;
    for (Species const& one : species.values) {
      float const expected = mip_dedx * relative_ionisation(momentum / one.mass, cuts.plateau);
      float const chi2 =
          square(log_of(dedx[row] / expected)) / variance + 2 * cuts.pion_odds * one.rarity;
      track.mass = chi2 < least ? one.mass : track.mass;
      least = min(chi2, least);
    }
  }
};

struct HasMass {
  ConstView<FittedTrack> tracks;
  float mass;

  SAGITTA_INLINE bool operator()(int i) const { return tracks[i].mass == mass; }
};

struct OrderOfSelection {
  static constexpr char const* label = "sagitta::tpc::order_of_selection";
  ConstView<int> indices;
  View<Keyed> order;

  SAGITTA_INLINE void operator()(int i) const { order[i] = {0, 0, indices[i]}; }
};

struct TakeRefitted {
  static constexpr char const* label = "sagitta::tpc::take_refitted";
  ConstView<int> indices;
  ConstView<FittedTrack> refitted;
  float usual_mass;
  View<FittedTrack> tracks;

  SAGITTA_INLINE void operator()(int i) const {
    FittedTrack& track = tracks[indices[i]];
    float const mass = track.mass;
    bool const is_fitted = (refitted[i].flags & track_flag::fit_failed) == 0;
    if (is_fitted) {
      track = refitted[i];
    }
    track.mass = is_fitted ? mass : usual_mass;
  }
};

PerSource<HitLists> lists_of(Stream& stream, PerSource<HitLists> const& lists,
                             Selection const& some) {
  auto const order = stream.buffer<Keyed>(some.count);
  launch(stream, some.count, OrderOfSelection{some.indices, order});
  PerSource<HitLists> chosen;
  for (Source const& source : sources) {
    if (lists[source].offsets.size() > 0) {
      chosen[source] = reorder(stream, lists[source], order);
    }
  }
  return chosen;
}

}  // namespace

void choose_masses(Stream& stream, Buffer<FittedTrack>& tracks, Buffer<Keyed> const& order,
                   TrackTable const& table, Model const& model) {
  launch(stream, tracks.count(),
         ChooseMasses{order, table.columns.dedx, table.columns.dedx_hits, model.dedx,
                      model.mip_dedx, model.bend, tracks});
}

void fit_with_masses(Stream& stream, Buffer<FittedTrack>& tracks, Buffer<FittedTrack> const& starts,
                     Legs& legs, matching::Surroundings& around, PerSource<HitLists> const& lists,
                     Refit const& options, Model const& model) {
  float const usual_mass2 = model.medium.mass2;
  for (auto const species = all_species(); Species const& one : species.values) {
    if (square(one.mass) == usual_mass2) {
      continue;
    }
    Selection const some = compact(stream, tracks.count(), HasMass{tracks, one.mass});
    if (some.count == 0) {
      continue;
    }
    Model own = model;
    own.medium.mass2 = square(one.mass);
    around.assume_mass2(own.medium.mass2);
    auto refitted = gather(stream, starts, some);
    auto all_legs = std::exchange(legs.of_track, gather(stream, legs.of_track, some));
    refit_tracks(stream, refitted, legs, around, lists_of(stream, lists, some), options, own);
    legs.of_track = std::move(all_legs);
    launch(stream, some.count, TakeRefitted{some.indices, refitted, sqrt(usual_mass2), tracks});
  }
  around.assume_mass2(usual_mass2);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
