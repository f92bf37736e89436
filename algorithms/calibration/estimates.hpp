#pragma once

#include <optional>

#include "algorithms/calibration/alignment_fit.hpp"
#include "algorithms/calibration/beam_fit.hpp"
#include "algorithms/calibration/gas_fits.hpp"
#include "sagitta/algorithms/calibrator.hpp"

namespace sagitta::calibration {

/// All fits of a calibration.
struct Estimates {
  Estimates(Detector detector, Layout const& layout, bool aligns);

  /// The detector with the present values, each of which is listed.
  [[nodiscard]] Calibrated state() const;

  Detector given;  ///< With the beam line that was started from.
  BeamFit beam;
  VarianceFit variances;  ///< As a Layout numbers them.
  ResolutionFit resolution;
  IonisationFit ionisation;
  std::optional<AlignmentFit> alignment;
};

}  // namespace sagitta::calibration
