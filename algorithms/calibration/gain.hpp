#pragma once

#include <algorithm>

namespace sagitta::calibration {

/// The share of its step that a value takes. Residuals that are not normal make steps overshoot,
/// and the tracks change a little from round to round. So it halves whenever a step goes back on
/// the last, as the value then lies between: H. Kesten, Ann. Math. Statist. 29 (1958) 41.
class Gain {
 public:
  /// `agreement` is the product of a step and the one before.
  double after(double agreement) {
    constexpr double recovery = 1.25;
    return share_ = agreement < 0 ? share_ / 2 : std::min(recovery * share_, 1.);
  }

  /// What a lone value takes of its next step.
  double of(double step) {
    double const agreement = step * last_;
    last_ = step;
    return after(agreement) * step;
  }

 private:
  double share_ = 1;
  double last_ = 0;
};

}  // namespace sagitta::calibration
