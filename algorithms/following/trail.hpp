#pragma once

#include "algorithms/following/course.hpp"
#include "sagitta/core/settings.hpp"

// What goes into the combinatorial Kalman filter, and what comes out. Scores are log odds of a
// track against chance.
namespace sagitta::SAGITTA_BACKEND::following {

/// How a pass follows its tracks.
struct Rules {
  Course course;
  FollowSettings cuts;
  float hole_penalty;
  int most_holes;  ///< In a row.
  /// A hit that is worse than a hole by less than this is still tried, as the next may bear it out.
  float patience;
  float share_penalty;  ///< For a hit that a track of an earlier pass has.
  float radiation;      ///< As `Terrain::pass_matter` takes it.
  float floor;          ///< A hypothesis with a lower score is given up.
  /// With each layer on its way out: a particle keeps gaining, and chance does not.
  float floor_rise;
};

/// A hit of a hypothesis. Those that have their first hits in common share these links.
struct alignas(16) Link {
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

}  // namespace sagitta::SAGITTA_BACKEND::following
