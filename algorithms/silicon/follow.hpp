#pragma once

#include "algorithms/silicon/tracks.hpp"

// The combinatorial Kalman filter. Scores are log odds of a track against chance.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// All that the filter reads in one pass.
struct Filter {
  HitsView hits;
  Model model;
  Course course;
  FollowSettings cuts;
  float spectrum_width;  ///< Of the particles' q/pT, in 1 / GeV.
  /// The variance of ln p in a radiation length, for the chance that the particle is an electron.
  float radiation;
  float near_d0;  ///< The usual d0 of heavy flavours' daughters, in cm.
  float far_d0;   ///< The usual d0 and z0 of other displaced tracks.
  float far_z0;
  float floor;       ///< A hypothesis with a lower score is given up.
  float floor_rise;  ///< With each layer on its way out: a particle keeps gaining, and chance does
                     ///< not.

  /// For a track that leaves a hit with this tan λ.
  [[nodiscard]] SAGITTA_INLINE Course::Place place_of(int hit, float tgl, bool outwards) const {
    int const layer = hits.detail[hit].layer;
    Surface const& wall = model.walls[layer];
    return {course.cylinders.first_from(wall.is_cylinder() ? wall.position : hits.r[hit], layer,
                                        outwards),
            course.disks.first_from(wall.is_cylinder() ? hits.z[hit] : wall.position, layer,
                                    !(tgl < 0))};
  }
};

Filter filter_for(Hits const& hits, Pass const& pass, Setup const& setup);

/// Three hits, in the order of travel, from which a track is followed.
struct Start {
  Array<int, 3> hits;
  float score;       ///< Outwards, that of the three. Inwards, that of the hits beyond them.
  bool looks_again;  ///< For hits on other modules of the last one's layer.
};

/// A hit of a hypothesis. Those that have their first hits in common share these links.
struct Link {
  int hit;
  int parent;       ///< −1 for the first.
  float gain;       ///< What it added to the score.
  bool is_overlap;  ///< The hypothesis has another hit in that layer already.
};

/// The hits that a hypothesis has found.
struct Trail {
  int link = -1;  ///< The last.
  int layers = 0;
  int count = 0;
  int shared = 0;  ///< Those that a track of an earlier pass has.
  float score = 0;
};

struct Followed {
  Buffer<Trail> trails;  ///< The best of each start.
  Buffer<Link> links;
};

enum class Way : std::uint8_t { outwards, inwards };

/// A start whose best trail has no higher score than `least` gets one of `-no_match`.
Followed follow(Stream& stream, ConstView<Start> const& starts, Way way, float least,
                Filter const& filter);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
