#pragma once

#include "algorithms/following/trail.hpp"
#include "algorithms/silicon/tracks.hpp"

// The combinatorial Kalman filter in silicon. Scores are log odds of a track against chance.
namespace sagitta::SAGITTA_BACKEND::silicon {

using following::Followed;
using following::Leg;
using following::Link;
using following::Trail;
using following::Way;

/// All that the filter reads in one pass.
struct Filter : following::Rules {
  HitsView hits;
  Model model;
  float spectrum_width;  ///< Of the particles' q/pT, in 1 / GeV.
  float near_d0;         ///< The usual d0 of heavy flavours' daughters, in cm.
  float far_d0;          ///< The usual d0 and z0 of other displaced tracks.
  float far_z0;

  /// For a track that leaves a hit with this tan λ.
  [[nodiscard]] SAGITTA_INLINE Course::Place place_of(int hit, float tgl, bool outwards) const {
    int const layer = hits.layer_of(hit);
    Surface const& wall = model.walls[layer];
    return course.place_of(wall.is_cylinder() ? wall.position : hits.r[hit],
                           wall.is_cylinder() ? hits.z[hit] : wall.position, layer, tgl, outwards);
  }
};

Filter filter_for(Hits const& hits, Pass const& pass, Setup const& setup);

/// Three hits, in the order of travel, from which a track is followed.
struct Start {
  Array<int, 3> hits;
  float score;       ///< Outwards, that of the three. Inwards, that of the hits beyond them.
  bool looks_again;  ///< For hits on other modules of the last one's layer.
};

/// A start whose best trail has no higher score than `least` gets one of `-no_match`.
Followed follow(Stream& stream, ConstView<Start> const& starts, Way way, float least,
                Filter const& filter);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
