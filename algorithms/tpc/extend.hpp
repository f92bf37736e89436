#pragma once

#include "algorithms/matching/surroundings.hpp"
#include "algorithms/tpc/legs.hpp"
#include "sagitta/core/refit.hpp"

// Fits that go through the chamber and through the stations around it.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// Takes tracks out to the stations beyond the chamber, back through those and the chamber, and in
/// through the stations inside to the beam line. Returns the hits that each has found there.
PerSource<HitLists> extend_tracks(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                                  matching::Surroundings const& around, Model const& model);

/// Fits stored tracks again, through all the hits that they list.
void refit_tracks(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                  matching::Surroundings const& around, PerSource<HitLists> const& lists,
                  Refit const& options, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
