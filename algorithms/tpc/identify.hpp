#pragma once

#include "algorithms/tpc/extend.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Gives each track the mass that its dE/dx in `table` favours: that of e, π, K, p or d.
void choose_masses(Stream& stream, Buffer<FittedTrack>& tracks, Buffer<Keyed> const& order,
                   TrackTable const& table, Model const& model);

/// Fits anew, from its row of `starts`, each track whose mass is not that of the model. One that
/// cannot be fitted so keeps its fit, and gets the model's mass.
void fit_with_masses(Stream& stream, Buffer<FittedTrack>& tracks, Buffer<FittedTrack> const& starts,
                     Legs& legs, matching::Surroundings& around, PerSource<HitLists> const& lists,
                     Refit const& options, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
