#pragma once

#include "algorithms/calibration/matrix.hpp"
#include "algorithms/calibration/trajectory.hpp"

// The least-squares fit of one track to all its measurements at once, with its own parameters
// eliminated: V. Blobel, Nucl. Instrum. Meth. A 566 (2006) 5.
//
// With the offsets r, their covariance V and their derivatives H by the track's parameters, the
// χ² at the best parameters is rᵀ W r, where W = V⁻¹ − V⁻¹ H (Hᵀ V⁻¹ H)⁻¹ Hᵀ V⁻¹.
namespace sagitta::calibration {

/// What something does to the offsets, of which each measurement has two.
struct Effect {
  int key;    ///< The variance or the parameter that it belongs to.
  int first;  ///< The first offset that it changes.
  Values values;
};

/// What the fit says of some effects a.
struct Response {
  Values seen;     ///< aᵀ W r
  Square weights;  ///< aᵀ W b, for each pair.
};

class LinearTrack {
 public:
  /// `coherent` is the variance by which a TPC's neighbouring hits are off together, in cm².
  LinearTrack(Trajectory const& way, Layout const& layout, double coherent);

  /// 0 or less if it cannot be fitted.
  [[nodiscard]] int ndf() const { return ndf_; }
  [[nodiscard]] double chi2() const { return chi2_; }

  /// One standard deviation of each independent cause of the offsets, so that V is the sum of their
  /// squares. The two errors of each measurement come first.
  [[nodiscard]] std::vector<Effect> const& noises() const { return noises_; }
  [[nodiscard]] Response response_to(std::span<Effect const> effects) const;

 private:
  std::vector<Effect> noises_;
  Square weight_;
  Values weighted_;  ///< W r
  double chi2_ = 0;
  int ndf_ = 0;
};

/// What a unit of each shift and turn of a track's parts does.
std::vector<Effect> moves_of(Trajectory const& way, Layout const& layout);

}  // namespace sagitta::calibration
