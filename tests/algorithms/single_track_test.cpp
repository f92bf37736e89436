#include <cmath>
#include <numbers>

#include "support/sample.hpp"

namespace sagitta::test {
namespace {

using std::numbers::pi;

class SingleTrack : public OnBackend {
 protected:
  /// Reconstructs each particle as an event of its own, and expects one track with its values.
  static Tracks expect_found(std::vector<Particle> const& particles, double completeness,
                             Conditions const& conditions = {.bz = 0.5F}) {
    Sample sample(conditions);
    for (Particle const& particle : particles) {
      sample.add_event({particle});
    }
    Tracks tracks = sample.reconstruct(execution());
    for (std::size_t i = 0; i < particles.size(); ++i) {
      Particle const& p = particles[i];
      SCOPED_TRACE(testing::Message() << "pT " << p.pt << ", eta " << p.eta << ", phi " << p.phi);
      std::size_t const t = tracks.offsets[i];
      EXPECT_EQ(tracks.offsets[i + 1] - t, 1U);
      if (tracks.offsets[i + 1] > t) {
        EXPECT_GE(static_cast<double>(tracks.hits(t).size()),
                  completeness * static_cast<double>(sample.true_hits(i)));
        expect_values(p, tracks, t);
      }
    }
    return tracks;
  }

  /// Within five of the track's own standard deviations.
  static void expect_values(Particle const& p, Tracks const& tracks, std::size_t t) {
    auto const room = [&](int diagonal) {
      return 5 * std::sqrt(tracks.perigee_covariance[covariance_size * t + diagonal]);
    };
    EXPECT_NEAR(tracks.charge[t] / tracks.pt[t], p.charge / p.pt, room(14));
    EXPECT_NEAR(std::sinh(tracks.eta[t]), std::sinh(p.eta), room(9));
    if (p.primary) {
      EXPECT_NEAR(std::remainder(tracks.phi[t] - p.phi, 2 * pi), 0, room(5));
      EXPECT_NEAR(tracks.d0[t], 0, room(0));
    }
    EXPECT_LT(room(14), 0.5 / p.pt + 0.5);
  }
};

TEST_P(SingleTrack, IsFoundAtEveryAzimuth) {
  // Steps of one degree reach ±π and every sector edge.
  std::vector<Particle> particles;
  for (int degree = -180; degree <= 180; ++degree) {
    particles.push_back(
        {.pt = 0.8, .eta = 0.3, .phi = degree * pi / 180, .charge = degree % 2 == 0 ? 1 : -1});
  }
  expect_found(particles, 0.9);
}

TEST_P(SingleTrack, IsFoundAtEveryPseudorapidity) {
  std::vector<Particle> particles;
  for (int step = -15; step <= 15; ++step) {
    particles.push_back({.pt = 0.6, .eta = 0.1 * step, .phi = 1.3, .vz = 2});
  }
  expect_found(particles, 0.9);
}

TEST_P(SingleTrack, IsFoundAtEveryMomentumInEitherField) {
  std::vector<Particle> particles;
  for (double const pt : {0.09, 0.12, 0.16, 0.2, 0.3, 0.5, 1.0, 3.0, 10.0, 100.0}) {
    particles.push_back({.pt = pt, .eta = -0.5, .phi = 0.52, .charge = 1});
    particles.push_back({.pt = pt, .eta = 0.7, .phi = -2.27, .charge = -1});
  }
  expect_found(particles, 0.75, {.bz = 0.5F});
  expect_found(particles, 0.75, {.bz = -0.5F});
}

TEST_P(SingleTrack, IsMeasuredFromTheBeamLine) {
  Tracks const tracks =
      expect_found({{.pt = 2, .eta = 0.2, .phi = 0.5, .vx = 3, .vy = -4, .vz = 11}}, 0.95,
                   {.bz = 0.5F, .beam_x = 3, .beam_y = -4});
  EXPECT_NEAR(tracks.z0.at(0), 11, 0.3);
}

TEST_P(SingleTrack, NeedNotPointAtTheVertex) {
  Tracks const tracks = expect_found(
      {{.pt = 0.7, .eta = 0.5, .phi = 0.9, .vx = 110, .vy = 20, .vz = -90, .primary = false}}, 0.9);
  EXPECT_GT(std::abs(tracks.d0.at(0)), 30);
}

TEST_P(SingleTrack, ListsItsHitsInTheOrderOfFlight) {
  Sample looper;
  looper.add_event({{.pt = 0.11, .eta = 0.2, .phi = 1}});
  Tracks const tracks = looper.reconstruct(execution());
  ASSERT_EQ(tracks.size(), 1U);
  EXPECT_NE(tracks.flags[0] & track_flag::looper, 0);
  auto const hits = tracks.hits(0);
  EXPECT_GT(hits.size(), 300U) << "it crosses the inner bore";
  for (std::size_t i = 20; i < hits.size(); ++i) {
    ASSERT_LT(looper.hits.time[hits[i]], looper.hits.time[hits[i - 20]])
        << "it moves away from the electrode";
  }
  EXPECT_NEAR(tracks.x[0], looper.detector.tpc.rows[looper.hits.row[hits[0]]].x, 1e-4);
}

TEST_P(SingleTrack, HasAnExactTimeWhereItCrossesTheElectrode) {
  Tracks const tracks = expect_found({{.pt = 1, .eta = 0.1, .phi = 0.2, .vz = -15, .t0 = 1234}},
                                     0.9, {.bz = 0.5F, .readout = Readout::continuous});
  EXPECT_NE(tracks.flags.at(0) & track_flag::crosses_electrode, 0);
  EXPECT_NEAR(tracks.t0.at(0), 1234, 0.5);
  EXPECT_LT(tracks.t0_error.at(0), 0.5);
  EXPECT_NEAR(tracks.z0.at(0), -15, 0.5);
}

TEST_P(SingleTrack, TakesItsTimeFromTheBeamLineOtherwise) {
  Tracks const tracks = expect_found(
      {{.eta = 0.6, .phi = 0.2, .t0 = 700}, {.eta = -0.6, .phi = 0.2, .vz = -5.16, .t0 = 90000}},
      0.9, {.bz = 0.5F, .readout = Readout::continuous});
  EXPECT_NEAR(tracks.t0.at(0), 700, 1);
  EXPECT_NEAR(tracks.t0.at(1), 89990, 1) << "a vertex that is nearer the pads by 10 bins";
  EXPECT_NEAR(tracks.t0_error.at(0), 6 / 0.516, 0.5);
}

TEST_P(SingleTrack, HasNoMomentumWithoutAField) {
  Sample straight({.bz = 0});
  straight.add_event({{.eta = 0.5, .phi = 0.17}});
  Tracks const tracks = straight.reconstruct(execution());
  ASSERT_EQ(tracks.size(), 1U);
  EXPECT_EQ(tracks.pt[0], INFINITY);
  EXPECT_EQ(tracks.charge[0], 0);
  EXPECT_NE(tracks.flags[0] & track_flag::no_momentum, 0);
  EXPECT_NEAR(tracks.phi[0], 0.17, 0.005);
  EXPECT_NEAR(tracks.eta[0], 0.5, 0.005);
}

SAGITTA_ON_EVERY_BACKEND(SingleTrack);

}  // namespace
}  // namespace sagitta::test
