#pragma once

#include "algorithms/calibration/gain.hpp"
#include "algorithms/calibration/linear_track.hpp"

namespace sagitta::calibration {

/// Finds factors on some variances from the pulls that depend on them, by Fisher's scoring of the
/// likelihood of the residuals: H. Patterson and R. Thompson, Biometrika 58 (1971) 545. It looks to
/// the core of the pulls, and so outliers and wrong hits cost little.
///
/// The first `pooled` factors are errors of hits. They are taken to scatter about a common factor,
/// as widely as the data say. So one that is hardly measured stays as it was if the others are
/// right, and follows them if they are all off alike.
class VarianceFit {
 public:
  VarianceFit(int count, int pooled);

  /// Adds a track, whose noises have the variances' numbers as keys.
  void add(std::span<Effect const> noises, Response const& response);
  /// Adds a lone residual, with the share of each variance in its own.
  void add(std::span<double const> shares, double pull);

  /// Moves the factors by what was added since the last step, and returns the largest move over its
  /// uncertainty. That of a `nuisance` does not count.
  double step(int nuisance = fixed_variance);

  [[nodiscard]] double factor(int variance) const;
  /// Of the factor, relative to it.
  [[nodiscard]] double uncertainty(int variance) const { return uncertainties_[variance]; }
  /// Whether any pull has depended on it.
  [[nodiscard]] bool is_measured(int variance) const { return uncertainties_[variance] > 0; }

 private:
  int pooled_;
  Values logarithms_;
  Values uncertainties_;
  std::vector<Gain> gains_;
  Values score_;
  Square information_;
};

}  // namespace sagitta::calibration
