#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/matching/stations.hpp"
#include "algorithms/tpc/model.hpp"
#include "algorithms/vertex/vertices.hpp"
#include "sagitta/core/refit.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// From a TPC's clusters or space points, and the hits around it, to tracks.
class TpcChain {
 public:
  TpcChain(Stream& stream, Geometry const& geometry, Conditions const& conditions,
           Settings const& settings);

  [[nodiscard]] tpc::Setup const& setup() const { return setup_; }
  [[nodiscard]] vertex::Model const& vertex_model() const { return vertices_.model; }
  [[nodiscard]] bool identifies() const { return identifies_; }

  template <class Hits>
  TrackTable track(Stream& stream, Input<Hits> const& input) const;

  template <class Hits>
  TrackTable refit(Stream& stream, Input<Hits> const& input, StoredTracks const& stored,
                   Refit const& options) const;

 private:
  matching::Setup around_;
  tpc::Setup setup_;
  vertex::Setup vertices_;
  bool wants_residuals_;
  bool identifies_;
};

}  // namespace sagitta::SAGITTA_BACKEND
