#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/fit/track_table.hpp"
#include "algorithms/silicon/setup.hpp"
#include "algorithms/vertex/vertices.hpp"
#include "sagitta/core/refit.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// From a silicon detector's space points to tracks and vertices.
class SiliconChain {
 public:
  SiliconChain(Stream& stream, Geometry const& geometry, Conditions const& conditions,
               Settings const& settings)
      : setup_(stream, geometry, conditions, settings),
        vertices_(stream, geometry, setup_.model.field, settings),
        wants_residuals_(settings.residuals) {}

  [[nodiscard]] vertex::Model const& vertex_model() const { return vertices_.model; }

  TrackTable track(Stream& stream, Input<SpacePoints> const& input) const;
  TrackTable refit(Stream& stream, Input<SpacePoints> const& input, StoredTracks const& stored,
                   Refit const& options) const;

 private:
  silicon::Setup setup_;
  vertex::Setup vertices_;
  bool wants_residuals_;
};

}  // namespace sagitta::SAGITTA_BACKEND
