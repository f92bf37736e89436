#include "core/track/kalman.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <utility>

#include "core/simd/twin.hpp"
#include "core/track/propagate.hpp"
#include "support/states.hpp"

namespace sagitta::test {
namespace {

constexpr int rows = 120;
constexpr double outer_x = 220;
constexpr float sigma = 0.08F;
constexpr double row_x(int row) { return outer_x - row; }
constexpr double inner_x = row_x(rows - 1);

using Hits = std::array<std::array<float, 2>, rows>;
using Matrix = std::array<Parameters, parameters>;

Hits measure(Parameters const& truth, std::mt19937& random) {
  std::normal_distribution<double> error(0, sigma);
  Hits hits{};
  for (int row = 0; row < rows; ++row) {
    Parameters const at = helix_at(truth, inner_x, row_x(row));
    hits.at(row) = {static_cast<float>(at[par_y] + error(random)),
                    static_cast<float>(at[par_z] + error(random))};
  }
  return hits;
}

TrackState<float> vague_guess(Parameters const& truth) {
  TrackState<float> t = state_of(outer_x, helix_at(truth, inner_x, outer_x));
  t.var(par_y) = t.var(par_z) = 4;
  t.var(par_sin) = t.var(par_tgl) = 0.01F;
  t.var(par_qpt) = 25;
  return t;
}

/// Returns the χ².
template <class T>
T filter(TrackState<T>& t, Hits const& hits, Medium const& medium = {}) {
  auto const all = T(0.F) < T(1.F);
  T chi2 = 0.F;
  for (int row = 0; row < rows; ++row) {
    auto const step = propagate<T>(t, static_cast<float>(row_x(row)), bend, max_sin, all);
    cross_material<T>(t, step.arc, medium, 1.F);
    auto const weight = residual_weight<T>(t, square(sigma), square(sigma));
    T const dy = hits.at(row)[0] - t.p[par_y];
    T const dz = hits.at(row)[1] - t.p[par_z];
    chi2 += weight.chi2(dy, dz);
    update(t, dy, dz, weight, all);
  }
  return chi2;
}

/// Gauss-Jordan elimination of a positive matrix.
Matrix inverse(Matrix m) {
  for (int k = 0; k < parameters; ++k) {
    double const pivot = std::exchange(m[k][k], 1);
    for (double& value : m[k]) {
      value /= pivot;
    }
    for (int i = 0; i < parameters; ++i) {
      double const factor = i == k ? 0 : std::exchange(m[i][k], 0);
      for (int j = 0; j < parameters; ++j) {
        m[i][j] -= factor * m[k][j];
      }
    }
  }
  return m;
}

/// One Gauss-Newton step on `fit`; returns the covariance.
Matrix least_squares_step(Hits const& hits, Parameters& fit) {
  Matrix normal{};
  Parameters gradient{};
  for (int row = 0; row < rows; ++row) {
    auto const predict = [row](Parameters const& p) { return helix_at(p, inner_x, row_x(row)); };
    for (int i = 0; i < parameters; ++i) {
      for (int axis : {par_y, par_z}) {
        double const slope = derivative(predict, fit, i)[axis] / square(sigma);
        gradient[i] += slope * (hits[row][axis] - predict(fit)[axis]);
        for (int j = 0; j < parameters; ++j) {
          normal[i][j] += slope * derivative(predict, fit, j)[axis];
        }
      }
    }
  }
  Matrix const covariance = inverse(normal);
  for (int i = 0; i < parameters; ++i) {
    for (int j = 0; j < parameters; ++j) {
      fit[i] += covariance[i][j] * gradient[j];
    }
  }
  return covariance;
}

TEST(Kalman, AgreesWithALeastSquaresFitInDoublePrecision) {
  std::mt19937 random(1);
  for (Parameters fit : {Parameters{2, 10, 0.1, 0.7, 1}, Parameters{-5, -60, -0.3, -1.2, -4}}) {
    Hits const hits = measure(fit, random);
    TrackState<float> t = vague_guess(fit);
    filter(t, hits);
    least_squares_step(hits, fit);
    Matrix const covariance = least_squares_step(hits, fit);
    for (int i = 0; i < parameters; ++i) {
      // The filter linearises about its estimate so far, and the fit about the final one.
      EXPECT_NEAR(t.p[i], fit[i], 0.2 * std::sqrt(covariance[i][i])) << i;
      for (int j = 0; j <= i; ++j) {
        EXPECT_NEAR(t.cov(i, j), covariance[i][j],
                    0.02 * std::sqrt(covariance[i][i] * covariance[j][j]));
      }
    }
  }
}

TEST(Kalman, HasUnitPullsAndTheRightChi2) {
  constexpr int trials = 2000;
  std::mt19937 random(2);
  Parameters const truth{1, 20, 0.2, 0.5, 2};
  Parameters pull2{};
  double chi2 = 0;
  double distance = 0;
  for (int trial = 0; trial < trials; ++trial) {
    TrackState<float> t = vague_guess(truth);
    chi2 += filter(t, measure(truth, random));
    for (int i = 0; i < parameters; ++i) {
      t.p[i] -= static_cast<float>(truth[i]);
      pull2[i] += square(t.p[i]) / t.var(i);
    }
    distance += chi2_from_zero(t);
  }
  for (double const sum : pull2) {
    EXPECT_NEAR(std::sqrt(sum / trials), 1, 0.06);
  }
  EXPECT_NEAR(chi2 / trials, 2 * rows - parameters, 2.5);
  EXPECT_NEAR(distance / trials, parameters, 0.3);
}

template <class T>
void expect_the_bits_of_a_float_in_each_lane() {
  std::mt19937 random(3);
  Hits const hits = measure({1, 20, 0.2, 0.5, 2}, random);
  Medium const gas{.scattering = 6e-9F, .loss = 2e-6F, .loss_memory = 10, .mass2 = 0.02F};
  auto const guess = [](int l) { return vague_guess({1, 20, 0.2, 0.5 + 0.01 * l, 2 + 0.02 * l}); };
  TrackState<T> pack{};
  for (int l = 0; l < Lanes<T>::count; ++l) {
    set_lane(pack, l, guess(l));
  }
  filter(pack, hits, gas);
  for (int l = 0; l < Lanes<T>::count; ++l) {
    TrackState<float> alone = guess(l);
    filter(alone, hits, gas);
    using Bits = std::array<int, 1 + parameters + covariances>;
    EXPECT_EQ(std::bit_cast<Bits>(lane(pack, l)), std::bit_cast<Bits>(alone)) << "lane " << l;
  }
}

TEST(Kalman, GivesTheSameBitsForAFloatAndForEachLaneOfAPack) {
  expect_the_bits_of_a_float_in_each_lane<Pack>();
  expect_the_bits_of_a_float_in_each_lane<Twin>();
}

TEST(Kalman, KnowsAnUnsoundState) {
  TrackState<float> t = vague_guess({1, 20, 0.2, 0.5, 2});
  EXPECT_TRUE(is_sound(t));
  TrackState<float> correlated = t;
  correlated.cov(par_y, par_z) = 5;
  EXPECT_FALSE(is_sound(correlated));
  t.p[par_tgl] = INFINITY;
  EXPECT_FALSE(is_sound(t));
}

TEST(Covariance, OneThatRoundingHasSpoiltIsMendedAndAWorseOneIsNot) {
  for (auto const& [correlation, is_rounding] :
       {std::pair(1.F, true), {-1.00001F, true}, {1.5F, false}, {NAN, false}}) {
    TrackState<float> t{};
    for (int k = 0; k < parameters; ++k) {
      t.var(k) = 1e-6F;
    }
    t.cov(par_qpt, par_sin) = 1e-6F * correlation;
    EXPECT_FALSE(is_safely_positive(t));
    EXPECT_EQ(make_positive(t), is_rounding);
    EXPECT_TRUE(is_safely_positive(t));
    EXPECT_NEAR(t.cov(par_qpt, par_sin), is_rounding ? 1e-6F * correlation : 0, 1e-9);
  }
}

}  // namespace
}  // namespace sagitta::test
