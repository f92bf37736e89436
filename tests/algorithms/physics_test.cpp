#include <algorithm>
#include <cmath>
#include <numeric>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

class Physics : public OnBackend {
 protected:
  static TruthScore expect_good_tracks(Sample const& sample) {
    Tracks const tracks = sample.reconstruct(execution());
    for_each_track_column(
        [](char const* name, auto, auto const& column) {
          EXPECT_TRUE(std::ranges::none_of(column, [](auto value) { return std::isnan(value); }))
              << name;
        },
        tracks);
    TruthScore score = sample.score(tracks);
    EXPECT_GT(score.primary().efficiency.count(), 1000U);
    EXPECT_GE(score.primary().efficiency.value(), 0.992);
    EXPECT_LE(score.primary().clone_rate.value(), 0.03);
    EXPECT_GE(score.primary().completeness.value(), 0.95);
    EXPECT_GE(score.secondary().efficiency.value(), 0.98);
    EXPECT_LE(score.fake_rate.value(), 0.009);
    if (sample.conditions.bz != 0) {
      EXPECT_NEAR(central_width(score.pulls).value_or(0), 1.02, 0.18);
      EXPECT_NEAR(median(score.pt_errors).value_or(1), 0, 0.003);
      EXPECT_GE(score.primary().right_charge.value(), 0.995);
    }
    return score;
  }

  static void expect_alice_quality(Sample const& sample) {
    TruthScore const score = expect_good_tracks(sample);
    EXPECT_LE(central_width(score.pt_errors), 0.009);
    EXPECT_GE(score.soft().efficiency.value(), 0.97);
    EXPECT_LE(score.soft().clone_rate.value(), 0.9);
    EXPECT_GE(score.soft().completeness.value(), 0.7);
    EXPECT_GE(score.soft().right_charge.value(), 0.9);
  }
};

TEST_P(Physics, ProtonCollisions) { expect_alice_quality(Sample().add({}, 200)); }

TEST_P(Physics, ACentralLeadCollision) { expect_alice_quality(Sample().add({.dn_deta = 2000})); }

TEST_P(Physics, SpacePointsInAReversedField) {
  Sample sample({.bz = -0.5F});
  sample.add({.dn_deta = 300}, 4, {.as_points = true});
  sample.hits.row.clear();
  expect_alice_quality(sample);
}

TEST_P(Physics, AContinuousFrame) {
  expect_alice_quality(
      Sample({.bz = 0.5F, .readout = Readout::continuous}).add({.dn_deta = 300, .per_event = 8}));
}

TEST_P(Physics, NoField) { expect_good_tracks(Sample({.bz = 0}).add({.dn_deta = 300}, 3)); }

TEST_P(Physics, AQuiteDifferentTpc) {
  for (float const bz : {0.25F, 1.F}) {
    expect_good_tracks(
        Sample(parse_detector(other_tpc, "other"), {.bz = bz}).add({.dn_deta = 200}, 6));
  }
}

TEST_P(Physics, Chi2PerDegreeOfFreedomIsOne) {
  Tracks const tracks = Sample().add({}, 30, clean).reconstruct(execution());
  std::vector<double> ratios(tracks.size());
  for (std::size_t t = 0; t < tracks.size(); ++t) {
    ratios[t] = tracks.chi2[t] / static_cast<float>(tracks.ndf[t]);
  }
  EXPECT_NEAR(median(ratios).value_or(0), 1, 0.08);
}

TEST_P(Physics, TracksAreSortedAndShareNoHit) {
  Tracks const triggered = Sample().add({.dn_deta = 100}).reconstruct(execution());
  EXPECT_TRUE(std::ranges::is_sorted(triggered.pt, std::greater()));
  Tracks frame = Sample({.bz = 0.5F, .readout = Readout::continuous})
                     .add({.dn_deta = 100, .per_event = 3})
                     .reconstruct(execution());
  EXPECT_TRUE(std::ranges::is_sorted(frame.t0));
  std::ranges::sort(frame.hit_index);
  EXPECT_EQ(std::ranges::adjacent_find(frame.hit_index), frame.hit_index.end());
}

SAGITTA_ON_EVERY_BACKEND(Physics);

}  // namespace
}  // namespace sagitta::test
