#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/fit/track_table.hpp"
#include "algorithms/silicon/setup.hpp"
#include "sagitta/core/refit.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// From a silicon detector's space points to tracks and vertices.
class SiliconChain {
 public:
  SiliconChain(Stream& stream, Geometry const& geometry, Conditions const& conditions,
               Settings const& settings)
      : setup_(stream, geometry, conditions, settings) {}

  TrackTable track(Stream& stream, Input<SpacePoints> const& input) const;
  TrackTable refit(Stream& stream, Input<SpacePoints> const& input, StoredTracks const& stored,
                   Refit const& options) const;

 private:
  silicon::Setup setup_;
};

}  // namespace sagitta::SAGITTA_BACKEND
