#include "algorithms/calibration/variance_fit.hpp"

#include <algorithm>
#include <cmath>

namespace sagitta::calibration {
namespace {

/// The width of the prior of a variance's logarithm: an error may well be three times off.
constexpr double widest_prior = 2.2;
constexpr double narrowest_prior = 0.1;
constexpr int prior_choices = 24;
/// In the logarithm of a variance. No error ends 30 times off where it began.
constexpr double largest_step = 1.5;
constexpr double largest_change = 6.8;
/// A smaller move is none, however well it is measured: 0.5% of an error.
constexpr double least_uncertainty = 0.02;

/// Stands for pull² − 1. Pulls count up to 1.5, and for normal ones it has the same mean, 0, and
/// the same slope in the logarithm of their variance. Its own variance is 1.38 times as large.
double robust_excess(double pull2) {
  constexpr double largest = 1.5 * 1.5;
  constexpr double mean = 0.7785;
  constexpr double slope = 0.4778;
  return (std::min(pull2, largest) - mean) / slope;
}
constexpr double robust_cost = 1.38;

struct Posterior {
  Values logarithms;
  Square covariance;
  double evidence = -HUGE_VAL;  ///< The logarithm of the data's likelihood, but for a constant.
};

/// `moments` is the information times the logarithms that the data alone would give. The first
/// `pooled` have the prior covariance spread² · 1 + widest², which is inverted by hand.
Posterior posterior_of(Square weights, Values const& moments, int pooled, double spread) {
  double const own = spread * spread;
  double const common = widest_prior * widest_prior;
  for (int i = 0; i < weights.size(); ++i) {
    weights(i, i) += 1 / (i < pooled ? own : common);
  }
  weights.add_outer(-common / (own * (own + pooled * common)), Values(pooled, 1));
  double const of_prior = (pooled - 1) * std::log(own) + std::log(own + pooled * common);
  auto const of_weights = weights.invert();
  if (!of_weights) {
    return {};
  }
  Values const best = weights.times(moments);
  return {best, weights, 0.5 * (dot(best, moments) - *of_weights - of_prior)};
}

}  // namespace

VarianceFit::VarianceFit(int count, int pooled)
    : pooled_(pooled),
      logarithms_(count),
      uncertainties_(count),
      gains_(count),
      score_(count),
      information_(count) {}

void VarianceFit::add(std::span<Effect const> noises, Response const& response) {
  /// The track's parameters take up all of a noise with less weight.
  constexpr double least_weight = 1e-9;
  for (int j = 0; j < std::ssize(noises); ++j) {
    double const weight = response.weights(j, j);
    if (noises[j].key == fixed_variance || weight < least_weight) {
      continue;
    }
    score_[noises[j].key] +=
        0.5 * weight * robust_excess(response.seen[j] * response.seen[j] / weight);
    for (int l = 0; l < std::ssize(noises); ++l) {
      if (noises[l].key != fixed_variance && response.weights(l, l) >= least_weight) {
        information_(noises[j].key, noises[l].key) +=
            0.5 * response.weights(j, l) * response.weights(j, l);
      }
    }
  }
}

void VarianceFit::add(std::span<double const> shares, double pull) {
  for (std::size_t k = 0; k < shares.size(); ++k) {
    score_[k] += 0.5 * shares[k] * robust_excess(pull * pull);
  }
  information_.add_outer(0.5, shares);
}

double VarianceFit::step(int nuisance) {
  std::vector<int> free;
  for (int k = 0; k < information_.size(); ++k) {
    if (information_(k, k) > 0) {
      free.push_back(k);
    }
  }
  auto const count = static_cast<int>(free.size());
  auto const pooled = static_cast<int>(std::ranges::lower_bound(free, pooled_) - free.begin());
  Square weights(count);
  Values moments(count);
  for (int i = 0; i < count; ++i) {
    moments[i] = (score_[free[i]] + dot(logarithms_, information_.row(free[i]))) / robust_cost;
    for (int j = 0; j < count; ++j) {
      weights(i, j) = information_(free[i], free[j]) / robust_cost;
    }
  }
  score_.assign(score_.size(), 0);
  information_ = Square(information_.size());

  Posterior const wide = posterior_of(weights, moments, pooled, widest_prior);
  Posterior best = wide;
  for (int choice = 0; choice < prior_choices; ++choice) {
    double const spread =
        narrowest_prior * std::pow(widest_prior / narrowest_prior, double(choice) / prior_choices);
    if (Posterior other = posterior_of(weights, moments, pooled, spread);
        other.evidence > best.evidence) {
      best = std::move(other);
    }
  }
  double largest = 0;
  for (int i = 0; i < std::ssize(wide.logarithms); ++i) {
    double& logarithm = logarithms_[free[i]];
    double const whole = std::clamp(best.logarithms[i] - logarithm, -largest_step, largest_step);
    double const next =
        std::clamp(logarithm + gains_[free[i]].of(whole), -largest_change, largest_change);
    uncertainties_[free[i]] = std::sqrt(wide.covariance(i, i));
    // Far from its value a variance seems to be measured badly, and a whole step to be small.
    double const yardstick = std::clamp(uncertainties_[free[i]], least_uncertainty, 0.5);
    largest = std::max(largest, free[i] == nuisance ? 0 : std::abs(next - logarithm) / yardstick);
    logarithm = next;
  }
  return largest;
}

double VarianceFit::factor(int variance) const { return std::exp(logarithms_[variance]); }

}  // namespace sagitta::calibration
