#pragma once

#include "algorithms/calibration/variance_fit.hpp"
#include "sagitta/core/settings.hpp"

// What only a TPC has.
namespace sagitta::calibration {

/// The terms of `Resolution`, from the tracker's own unbiased residuals.
class ResolutionFit {
 public:
  explicit ResolutionFit(Resolution const& given) : given_(given) {}

  /// Takes those of a track's hits that are in the gas.
  void add(std::span<PlacedHit const> hits, Layout const& layout);
  /// As that of a VarianceFit.
  double step() { return fit_.step(); }

  [[nodiscard]] Resolution resolution() const;
  /// 0 for what stays as it was.
  [[nodiscard]] Resolution uncertainties() const;

 private:
  /// The terms of a hit's variance. Each but the floors is over the electrons per cm.
  enum Term : int { floor_y, floor_z, diffusion_y, diffusion_z, angle, terms };

  Resolution given_;
  VarianceFit fit_{terms, terms};
};

/// The dE/dx of a minimum-ionising particle, from the tracks that would be near that minimum if
/// they had the usual mass.
class IonisationFit {
 public:
  void add(Tracks const& tracks, std::size_t track, Layout const& layout,
           DedxSettings const& settings);
  /// Takes the values from what was added since the last step.
  void step();

  float mip_dedx = 0;  ///< 0 with too few tracks, as is the next.
  float uncertainty = 0;

 private:
  Values logarithms_;
};

}  // namespace sagitta::calibration
