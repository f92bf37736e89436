#pragma once

#include <vector>

#include "algorithms/calibration/gain.hpp"
#include "core/geometry/geometry.hpp"

namespace sagitta::calibration {

/// The beam line from the tracks' distances to it, and the beam spot's middle and length from the
/// primary vertices. Where enough of a TPC's tracks have hits inside it, only those count: they are
/// measured far better, and none is of a collision at another time.
class BeamFit {
 public:
  explicit BeamFit(BeamSpot const& given) : given_(given), spot_(given) {}

  /// The tracks must have been made with `spot`.
  void add(Tracks const& tracks, std::size_t event);

  /// Moves the spot by what was added since the last step, and returns the largest move over its
  /// uncertainty. Tracks that miss each other by more than `widest` cm have no beam line.
  double step(double widest);

  [[nodiscard]] BeamSpot const& spot() const { return spot_; }
  /// 0 for what stays as it was.
  [[nodiscard]] BeamSpot const& uncertainties() const { return uncertainties_; }

 private:
  struct Approach {
    double d0;
    double variance;
    double phi;
    double z0;
    bool is_anchored;  ///< By hits inside a TPC.
  };
  struct Collision {
    double z;
    double variance;
    double tracks;
    int anchored = 0;
  };

  double step_line(double widest);
  double step_length();

  BeamSpot given_;
  BeamSpot spot_;
  BeamSpot uncertainties_{};
  std::array<Gain, 4> line_gains_{};
  std::array<Gain, 2> length_gains_{};
  std::vector<Approach> tracks_;
  std::vector<Collision> collisions_;
};

}  // namespace sagitta::calibration
