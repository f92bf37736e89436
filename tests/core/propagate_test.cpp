#include <gtest/gtest.h>

#include <complex>

#include "core/track/helix.hpp"
#include "support/states.hpp"

namespace sagitta::test {
namespace {

constexpr double start_x = 100;
constexpr std::array<Parameters, 4> starts{{{3, -20, 0.1, 0.5, 1},
                                            {-12, 80, -0.3, -1.8, -6},
                                            {9, 5, 0.55, 0.05, 9},
                                            {0, 0, -0.02, 1, 0.02}}};

/// Checks the parameters against `exact`, and each column of the Jacobian against its finite
/// differences: a covariance of 1 in one parameter comes out as that column times itself.
template <class Move, class Exact>
void expect_map(Parameters const& start, Move const& move, Exact const& exact) {
  for (int by = 0; by < parameters; ++by) {
    TrackState<float> t = state_of(start_x, start);
    t.var(by) = 1;
    move(t);
    Parameters const column = derivative(exact, start, by);
    for (int i = 0; i < parameters; ++i) {
      EXPECT_NEAR(t.p[i], exact(start).at(i), 3e-4) << "parameter " << i;
      for (int j = 0; j <= i; ++j) {
        double const expected = column.at(i) * column.at(j);
        EXPECT_NEAR(t.cov(i, j), expected,
                    1e-2 * std::abs(expected) + 1e-4 * std::abs(column.at(i) + column.at(j)) + 1e-6)
            << i << ", " << j << " by " << by << " for q/pT " << start[par_qpt];
      }
    }
  }
}

TEST(Propagate, FollowsTheHelixWithItsJacobian) {
  for (Parameters const& start : starts) {
    for (float const x : {100.75F, 130.F, 85.F}) {
      expect_map(
          start, [x](auto& t) { ASSERT_TRUE(propagate<float>(t, x, bend, max_sin, true).done); },
          [x](Parameters const& p) { return helix_at(p, start_x, x); });
    }
  }
}

TEST(Rotate, KeepsTheHelixWithItsJacobian) {
  for (Parameters const& start : starts) {
    for (float const turn : {0.35F, -0.35F}) {
      double const x = start_x * std::cos(turn) + start[par_y] * std::sin(turn);
      expect_map(
          start,
          [turn](auto& t) {
            ASSERT_TRUE(rotate<float>(t, {std::cos(turn), std::sin(turn)}, bend, max_sin, true));
          },
          [=](Parameters const& p) { return helix_at(p, start_x, x, turn); });
    }
  }
}

TEST(Perigee, IsTheClosestApproachWithItsJacobian) {
  std::complex<double> const beam(0.4, -0.7);
  auto const exact = [beam](Parameters const& p) -> Parameters {
    std::complex<double> const left(0, 1);
    double const k = p[par_qpt] * bend;
    auto const heading = std::polar(1.0, std::asin(p[par_sin]));
    auto const centre = std::complex(start_x, p[par_y]) + left * heading / k;
    auto const there = (centre - beam) / std::abs(centre - beam) / left * std::copysign(1.0, k);
    double const d0 = std::imag((centre - left * there / k - beam) / there);
    return {d0, p[par_z] + p[par_tgl] * std::arg(there / heading) / k, std::arg(there), p[par_tgl],
            p[par_qpt]};
  };
  for (Parameters const& start : {starts[0], starts[1], Parameters{-20, 30, -0.7, 0.3, 8}}) {
    expect_map(
        start,
        [](auto& t) {
          t = perigee_of({t, {1, 0}}, 0.4F, -0.7F, bend).state;
        },
        exact);
  }
}

TEST(Perigee, D0IsPositiveWithTheBeamOnTheRight) {
  EXPECT_FLOAT_EQ(perigee_of({state_of(100, {2, 0, 0, 0, 0}), {1, 0}}, 0, 0, 0).state.p[par_y], 2);
}

TEST(Transport, ComesBackAfterOneTurn) {
  FramedState track{state_of(start_x, starts[2]), {0.6F, 0.8F}};
  Circle const before = circle_of(track, bend);
  float const turn = 2 * pi / std::abs(before.curvature);
  transport(track, turn, bend, {});
  EXPECT_NEAR(circle_of(track, bend).x, before.x, 2e-3);
  EXPECT_NEAR(circle_of(track, bend).y, before.y, 2e-3);
  EXPECT_NEAR(track.state.p[par_z], starts[2][par_z] + turn * starts[2][par_tgl], 2e-3);
}

TEST(Propagate, LeavesATrackThatTurnsBackFirst) {
  TrackState<float> t = state_of(start_x, {0, 0, -0.9, 0, 20});
  EXPECT_FALSE(propagate<float>(t, 110, bend, max_sin, true).done);
  EXPECT_EQ(t.x, start_x);
  EXPECT_EQ(t.p[par_sin], -0.9F);
}

TEST(Material, ScattersAsHighlandSaysAndSlowsAlongTheFlight) {
  constexpr float length = 100;
  constexpr float x0 = 28100;
  constexpr float mass = 0.14F;
  constexpr float p = 0.3F;
  Medium const gas{.scattering = square(highland) / x0, .loss = 2e-6F, .mass2 = square(mass)};
  float const beta = p / std::hypot(p, mass);
  for (float const flight : {1.F, -1.F}) {
    TrackState<float> t = state_of(start_x, {0, 0, 0, 0, 1 / p});
    cross_material(t, length, gas, flight);
    EXPECT_NEAR(std::sqrt(t.var(par_sin)), highland / (beta * p) * std::sqrt(length / x0), 1e-7);
    EXPECT_FLOAT_EQ(t.var(par_tgl), t.var(par_sin));
    EXPECT_NEAR(p - 1 / t.p[par_qpt], flight * gas.loss * length / std::pow(beta, 3), 1e-6);
  }
}

}  // namespace
}  // namespace sagitta::test
