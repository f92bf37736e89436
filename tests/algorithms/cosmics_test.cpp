// Particles that pass through a whole TPC, and the pairs that look like them.
#include <cmath>
#include <numbers>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

class Cosmics : public OnBackend {
 protected:
  /// It comes from above, and would pass the axis at `miss` cm without a field.
  static Particle falling(double miss, double radius, double z) {
    return {.pt = 8,
            .eta = 0.1,
            .phi = -std::numbers::pi / 2,
            .charge = miss > 0 ? 1 : -1,
            .vx = miss,
            .vy = std::sqrt(radius * radius - miss * miss),
            .vz = z,
            .t0 = 0,
            .primary = false};
  }

  static std::vector<Sample> chambers() {
    return {Sample(), Sample({.bz = 0}), Sample({.bz = 0.5F, .readout = Readout::continuous}),
            Sample(load_detector("alice-barrel"), {.bz = -0.5F})};
  }
};

TEST_P(Cosmics, AreOneTrackThroughTheBoreAndPastIt) {
  for (Sample& sample : chambers()) {
    for (double const miss : {-140, -70, -20, 30, 60, 110}) {
      sample.add_event({falling(miss, 250, -90)});
      sample.add_event({falling(miss, 250, -25)});  // This one crosses the electrode.
    }
    Tracks const tracks = sample.reconstruct(execution());
    for (std::size_t event = 0; event < sample.hits.events(); ++event) {
      SCOPED_TRACE(testing::Message() << sample.detector.name << " at " << sample.conditions.bz
                                      << " T, event " << event);
      std::size_t const t = tracks.offsets[event];
      ASSERT_EQ(tracks.offsets[event + 1] - t, 1U);
      EXPECT_GE(10 * tracks.hits(t).size(), 9 * sample.true_hits(event));
      EXPECT_NE(tracks.flags[t] & track_flag::cosmic, 0);
      EXPECT_NEAR(tracks.phi[t], -std::numbers::pi / 2, 0.1) << "it falls";
      EXPECT_EQ(tracks.charge[t], sample.conditions.bz != 0 ? sample.truth.charge[event] : 0);
    }
  }
}

TEST_P(Cosmics, OneThatMeetsTheBeamLineAwayFromTheCollisionsIsOneTrack) {
  Sample sample({.bz = 0});
  sample.add_event({falling(0, 250, 60)});
  EXPECT_EQ(sample.reconstruct(execution()).size(), 1U);
}

TEST_P(Cosmics, TwoParticlesBackToBackFromACollisionStayTwo) {
  for (Sample& sample : chambers()) {
    for (double const pt : {0.3, 1.0, 20.0}) {
      for (double const eta : {0.0, 0.4}) {
        // The beam is 2 cm from where it is said to be.
        Particle const one{.pt = pt, .eta = eta, .phi = 0.2, .vy = 2, .vz = 7};
        Particle other = one;
        other.eta = -eta;
        other.phi += std::numbers::pi;
        other.charge = -1;
        sample.add_event({one, other});
      }
    }
    EXPECT_EQ(sample.reconstruct(execution()).size(), 2 * sample.hits.events());
  }
}

SAGITTA_ON_EVERY_BACKEND(Cosmics);

}  // namespace
}  // namespace sagitta::test
