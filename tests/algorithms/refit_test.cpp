#include <algorithm>
#include <cmath>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

class Refitting : public OnBackend {
 protected:
  [[nodiscard]] Tracks refit(Tracks const& tracks, Refit const& options = {},
                             Settings const& settings = {}) const {
    Reconstructor reconstructor(sample.detector, sample.conditions, settings, execution());
    return sample.hits.is_clusters
               ? reconstructor.refit(sample.hits.clusters(), sample.matching.view(), tracks,
                                     options)
               : reconstructor.refit(sample.hits.points(), sample.matching.view(), tracks, options);
  }

  /// Half the width of the changes in q/pT, over its error.
  static double change(Tracks const& a, Tracks const& b) {
    std::vector<double> changes(a.size());
    for (std::size_t t = 0; t < a.size(); ++t) {
      changes[t] = (1 / a.pt[t] - 1 / b.pt[t]) /
                   std::sqrt(a.perigee_covariance[covariance_size * (t + 1) - 1]);
    }
    return central_width(changes).value_or(INFINITY);
  }

  Sample sample{load_detector("alice-barrel"), {.bz = 0.5F}};
};

TEST_P(Refitting, UnderTheSameConditionsChangesNoHitAndHardlyAParameter) {
  for (Sample const& each : {Sample(sample).add({.dn_deta = 100}, 2),
                             Sample().add({.dn_deta = 100}, 2, {.as_points = true}),
                             Sample({.bz = 0.5F, .readout = Readout::continuous})
                                 .add({.dn_deta = 100, .per_event = 2})}) {
    sample = each;
    Tracks const found = sample.reconstruct(execution());
    Tracks const refitted = refit(found);
    EXPECT_EQ(refitted.offsets, found.offsets);
    EXPECT_TRUE(refitted.hit_index == found.hit_index && refitted.its_index == found.its_index &&
                refitted.trd_index == found.trd_index);
    EXPECT_LT(change(found, refitted), 0.1);
  }
}

TEST_P(Refitting, TheTrueFieldAndDistortionsMendTracksThatWereFoundWithout) {
  sample = Sample();
  sample.conditions.field = solenoid_field(sample.detector, 0.5, 0.08);
  sample.conditions.calibration.distortion = space_charge(sample.detector.tpc, 0.7);
  sample.add({.dn_deta = 100}, 8);
  Sample unaware = sample;
  unaware.conditions = {.bz = 0.5F};
  Tracks const found = unaware.reconstruct(execution());
  EXPECT_GT(central_width(sample.score(found).pulls), 1.5);
  EXPECT_NEAR(central_width(sample.score(refit(found)).pulls).value_or(0), 1, 0.2);
}

TEST_P(Refitting, TheRightMassGivesSlowProtonsTheirMomentum) {
  std::vector<Particle> protons(60, {.pt = 0.5, .eta = 0.3, .species = 2212});
  for (int i = 0; i < 60; ++i) {
    protons[i].phi = 0.1 * i;
  }
  sample.add_event(protons).matching = {};
  auto const pt = [](Tracks const& tracks) {
    return median({tracks.pt.begin(), tracks.pt.end()}).value_or(0);
  };
  Tracks const found = sample.reconstruct(execution());
  EXPECT_LT(pt(found), 0.488);
  EXPECT_NEAR(pt(refit(found, {}, {.mass = 0.93827F})), 0.5, 0.008);
}

TEST_P(Refitting, OutwardsGivesTheStateAtTheLastHit) {
  sample.add_event({{.pt = 3, .eta = 0.2, .phi = 0.2}});
  Tracks const found = sample.reconstruct(execution());
  Tracks const outer = refit(found, {.direction = Refit::Direction::outwards});
  ASSERT_EQ(outer.size(), 1U);
  EXPECT_NEAR(found.x[0], 2.3, 1e-3);
  EXPECT_NEAR(outer.x[0], 363.2, 1e-2);
  EXPECT_EQ(outer.flags[0], track_flag::at_last_hit);
  EXPECT_NEAR(outer.pt[0], found.pt[0], 0.01);
  EXPECT_NEAR(refit(outer).pt[0], found.pt[0], 0.01);
}

TEST_P(Refitting, ACallersStateCountsAsKnowledge) {
  sample = Sample().add_event({{.pt = 3, .eta = 0.2, .phi = 0.2}});
  Tracks const outer =
      refit(sample.reconstruct(execution()), {.direction = Refit::Direction::outwards});
  Tracks own;
  own.offsets = outer.offsets;
  own.hit_offsets = outer.hit_offsets;
  own.hit_index = outer.hit_index;
  own.x = outer.x;
  own.alpha = outer.alpha;
  own.state = outer.state;
  own.state[4] = 1 / 3.F;
  own.covariance = {1, 0, 1, 0, 0, 1e-2F, 0, 0, 0, 1e-2F, 0, 0, 0, 0, 1e-8F};
  Tracks const fitted = refit(own, {.from_state = true});
  EXPECT_NEAR(fitted.pt[0], 3, 0.005);
  EXPECT_LT(fitted.covariance[14], 0.02 * refit(own).covariance[14]);

  own.hit_index[5] = 1000;
  EXPECT_THAT([&] { (void)refit(own); }, throws<InputError>("hit_index names row 1000"));
  own.hit_index = outer.hit_index;
  own.state[0] = NAN;
  EXPECT_THAT([&] { (void)refit(own); }, throws<InputError>("track 0 has a state"));
}

TEST_P(Refitting, SiliconHitsAloneGiveALargerErrorThatIsStillRight) {
  sample.add({.dn_deta = 100}, 8);
  Tracks const found = sample.reconstruct(execution());
  Tracks const alone = refit(found, {.silicon_only = true});
  TruthScore const score = sample.score(alone);
  EXPECT_NE(alone.flags[0] & track_flag::silicon_only, 0);
  EXPECT_GT(central_width(score.pt_errors),
            3 * central_width(sample.score(found).pt_errors).value_or(1));
  EXPECT_NEAR(central_width(score.pulls).value_or(0), 1, 0.2);
}

TEST_P(Refitting, SiliconTracksAndVerticesAreTheSameUnderTheSameConditions) {
  for (bool const with_map : {false, true}) {
    sample = pixels();
    if (with_map) {
      sample.conditions.field = solenoid_field(sample.detector, 3.8, 0.2);
      sample.detector.material = {{true, 2.2F, -50, 50, 0.08F, 35.3F, 1.85F}};
    }
    sample.add({.per_event = 10}, 3, usual_response(sample.detector));
    Tracks const found = sample.reconstruct(execution());
    EXPECT_GT(found.vertices.z.size(), 20U);
    EXPECT_TRUE(refit(found) == found);
    Tracks const heavy = refit(found, {}, {.mass = 0.93827F});
    EXPECT_GT(heavy.vertices.z_error[0], found.vertices.z_error[0]) << "vertices follow the fit";
  }
}

TEST_P(Refitting, SiliconTracksGoOutwardsAndTakeACallersState) {
  sample = pixels().add_event({{.pt = 3, .eta = 0.2, .phi = 0.2}},
                              {.missing = 0, .noise = 0, .overlaps = 0});
  Tracks const found = sample.reconstruct(execution());
  Tracks own = refit(found, {.direction = Refit::Direction::outwards});
  ASSERT_EQ(own.size(), 1U);
  EXPECT_NEAR(std::hypot(own.x[0], own.state[0]), 16, 0.01);
  EXPECT_EQ(own.flags[0], track_flag::at_last_hit);
  EXPECT_EQ(own.pt[0], found.pt[0]);

  own.state[4] = 1 / 3.F;
  own.covariance = {1e-2F, 0, 1e-2F, 0, 0, 1e-4F, 0, 0, 0, 1e-4F, 0, 0, 0, 0, 1e-8F};
  own.hit_index.erase(own.hit_index.begin(), own.hit_index.begin() + 2);
  own.hit_offsets = {0, 2};
  Tracks const fitted = refit(own, {.from_state = true});
  EXPECT_NEAR(fitted.pt[0], 3, 0.01);
  EXPECT_EQ(fitted.flags[0], 0);
  EXPECT_EQ(refit(own).flags[0], track_flag::fit_failed) << "two hits alone give no fit";
}

TEST_P(Refitting, ATrackWhoseHitsAreGoneIsFlagged) {
  for (Sample const& each : {pixels(), Sample()}) {
    sample = each;
    sample.add_event({{.pt = 3, .eta = 0.2, .phi = 0.2}},
                     {.as_points = true, .missing = 0, .noise = 0});
    Tracks const found = sample.reconstruct(execution());
    std::ranges::fill(sample.hits.z, NAN);
    Tracks const refitted = refit(found);
    EXPECT_THAT(refitted.ndf, testing::ElementsAre(0));
    EXPECT_NE(refitted.flags[0] & track_flag::fit_failed, 0);
    EXPECT_EQ(not_positive(refitted), 0);
  }
}

SAGITTA_ON_EVERY_BACKEND(Refitting);

}  // namespace
}  // namespace sagitta::test
