#include "core/track/swing.hpp"

#include <gtest/gtest.h>

#include "core/track/measurement.hpp"

namespace sagitta {
namespace {

constexpr float bend = -0.006F;

FramedState soft_track() {
  FramedState track{{7, {-1, 3, 0, 1.2F, 4}, {}}, {0.6F, 0.8F}};
  for (int k = 0; k < parameters; ++k) {
    track.state.var(k) = k == par_qpt ? 0.01F : 1e-4F;
  }
  return track;
}

TEST(Swing, OneLongStepEqualsManyShortOnesOfTheOtherStepper) {
  for (float const arc : {0.F, 5.F, -30.F, 100.F}) {
    FramedState swung = soft_track();
    FramedState stepped = swung;
    swing(swung, arc, bend);
    transport(stepped, arc, bend, Medium{});
    EXPECT_NEAR(swung.frame.sin, stepped.frame.sin, 1e-4);
    EXPECT_NEAR(swung.state.x, stepped.state.x, 5e-3);
    for (int i = 0; i < parameters; ++i) {
      EXPECT_NEAR(swung.state.p[i], stepped.state.p[i], 5e-3) << arc;
      for (int j = 0; j <= i; ++j) {
        float const size = std::sqrt(stepped.state.var(i) * stepped.state.var(j));
        EXPECT_NEAR(swung.state.cov(i, j), stepped.state.cov(i, j), 0.02 * size)
            << arc << " cm, " << i << ", " << j;
      }
    }
  }
}

TEST(Swing, AStereoStripMeasuresOnlyAcrossItself) {
  constexpr Direction<float> stereo{0.995F, 0.0998F};
  Measurement<float> const strip({square(0.002F), square(3.F), stereo}, {1, 0}, 0, false);
  auto const chi2_of = [&](float along, float across) {
    TrackState<float> t = soft_track().state;
    Direction<float> const off = turned<float>({across, along}, stereo);
    return update(t, off.cos, off.sin, strip, true);
  };
  EXPECT_NEAR(chi2_of(3, 0), 1, 0.01);
  EXPECT_NEAR(chi2_of(0, 0.05F), square(0.05F) / (1e-4 + square(0.002F)), 0.3);
}

TEST(Swing, TheBoundOnTheExponentialHolds) {
  for (int step = -400; step <= 400; ++step) {
    float const a = 0.1F * to_float(step);
    EXPECT_NEAR(exp_bound(a) / std::exp(a), 1.031, 0.032) << a;
  }
}

}  // namespace
}  // namespace sagitta
