#pragma once

namespace sagitta {

/// How stored tracks are fitted again.
struct Refit {
  enum class Direction {
    inwards,   ///< Against the flight, for the state at the first hit.
    outwards,  ///< Along it, for the state at the last hit of the first leg.
  };

  Direction direction = Direction::inwards;
  /// Start from each track's `state` and `covariance` as knowledge of its own, such as that of
  /// another detector. Otherwise they are only a first guess.
  bool from_state = false;
  /// Fit only the silicon hits of a TPC's tracks. Those with fewer than three keep their fit.
  bool silicon_only = false;
};

}  // namespace sagitta
