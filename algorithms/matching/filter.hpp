#pragma once

#include "algorithms/matching/stations.hpp"
#include "core/track/kalman.hpp"

// One track and one hit of a station.
namespace sagitta::SAGITTA_BACKEND::matching {

/// Takes a track that is near a hit to its plane, and tells whether it gets there.
SAGITTA_FUNCTION bool approach(FramedState& track, Hit const& hit, Field const& field) {
  constexpr float limit = 0.99F;
  if (!rotate<float>(track.state, turn_between(track.frame, hit.frame), field.bend, limit, true)) {
    return false;
  }
  track.frame = hit.frame;
  return propagate_in<float>(field, track.state, track.frame, hit.x, limit, true).done;
}

struct Measured {
  float chi2;
  float density;  ///< Of the probability of a hit exactly where it was expected, per cm².
};

/// The update of a track that is on a hit's plane.
SAGITTA_FUNCTION Measured measure(TrackState<float>& t, Hit const& hit, Stations const& stations) {
  Weight<float> const weight = residual_weight(t, hit.var_u, hit.var_v);
  float const dy = hit.y - t.p[par_y];
  float const dz = hit.z - t.p[par_z];
  Measured result{weight.chi2(dy, dz), sqrt(weight.yy * weight.zz - square(weight.yz)) / (2 * pi)};
  update(t, dy, dz, weight, true);
  if (hit.slope != no_match) {
    float const cos2 = 1 / (1 + square(hit.slope));
    float const variance = stations.slope_variance * cos2 * square(cos2);
    // Chance slopes spread over about one unit.
    result.density /= sqrt(2 * pi * (variance + t.var(par_sin)));
    result.chi2 += update_heading(t, hit.slope * sqrt(cos2), variance);
  }
  return result;
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
