#include <algorithm>
#include <cmath>
#include <random>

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

TEST_P(Refitting, BareListsOfHitsAreEnoughAndAStateDoesNotCount) {
  for (Sample const& each : {Sample().add({.dn_deta = 50}), pixels().add({.per_event = 10})}) {
    sample = each;
    Tracks found = sample.reconstruct(execution());
    Tracks const expected = refit(found);
    Tracks lists;
    lists.offsets = found.offsets;
    lists.hit_offsets = found.hit_offsets;
    lists.hit_index = found.hit_index;
    Tracks const fitted = refit(lists);
    EXPECT_LT(change(expected, fitted), 0.01);
    EXPECT_GE(sample.score(fitted).primary().right_charge.value(), 0.995);
    EXPECT_GE(sample.score(fitted).soft().right_charge.value(), 0.9);
    EXPECT_EQ(fitted.vertices.z.size(), found.vertices.z.size());
    std::ranges::fill(found.state, 0.5F);
    EXPECT_TRUE(refit(found) == expected);
  }
}

/// Lists of 3 to 14 hits of one event, taken at random and sorted by their distance from the
/// origin.
Tracks random_lists(HitTable const& hits, int count) {
  std::mt19937 random(hits.size());
  Tracks lists;
  for (int track = 0; track < count; ++track) {
    std::vector<std::uint32_t> own(3 + random() % 12);
    std::ranges::generate(own, [&] { return random() % hits.size(); });
    std::ranges::sort(own, {}, [&](auto i) { return std::hypot(hits.x[i], hits.y[i], hits.z[i]); });
    lists.hit_index.insert(lists.hit_index.end(), own.begin(), own.end());
    lists.hit_offsets.push_back(lists.hit_index.size());
  }
  lists.offsets.push_back(count);
  return lists;
}

TEST_P(Refitting, AFitThatDivergesFailsWhateverTracksAreBesideIt) {
  sample = pixels().add({.per_event = 10});
  Tracks const lists = random_lists(sample.hits, 5000);
  Execution alone = execution();
  alone.policies.kernels["sagitta::pixel::final_fit"].chunk_size = 1;
  for (auto const direction : {Refit::Direction::inwards, Refit::Direction::outwards}) {
    Tracks const fitted = refit(lists, {.direction = direction});
    EXPECT_TRUE(Reconstructor(sample.detector, sample.conditions, {}, alone)
                    .refit(sample.hits.points(), {}, lists, {.direction = direction}) == fitted);
    for (std::size_t t = 0; t < fitted.size(); ++t) {
      if ((fitted.flags[t] & track_flag::fit_failed) == 0) {
        ASSERT_LT(std::abs(fitted.state[state_size * t + 4]), 1e6F) << t;
      }
    }
  }
}

TEST_P(Refitting, ANucleusActsAsALighterParticleThatLosesMore) {
  sample.shoot({.pt = {0.8, 0.81}, .eta = {0, 0.5}, .from = {.species = 2212}}, 1, 20, clean)
      .matching = {};
  Tracks const found = sample.reconstruct(execution());
  auto const gained = [&](Settings const& settings) {
    Tracks const fitted = refit(found, {}, settings);
    return fitted.pt[0] - 1 / std::abs(fitted.state[4]);
  };
  double const proton = gained({.mass = 0.938F});
  EXPECT_GT(proton, 0.002);
  EXPECT_NEAR(gained({.mass = 2 * 0.938F, .charge = 2}) / proton, 2, 0.05);
}

/// A stiff electron through twelve barrels, which keeps a share of its momentum in one of them.
void add_radiating_electron(Sample& sample, double phi, int layer, double kept) {
  Particle const before{.pt = 20, .eta = 0.2, .phi = phi, .species = 11};
  double const radius = sample.detector.silicon.layers[layer].position + 0.01;
  double const half_turn = -0.5 * radius * 2 * 0.00299792458 / before.pt;
  Particle after = before;
  after.pt *= kept;
  after.phi += 2 * half_turn;
  after.vx = radius * std::cos(phi + half_turn);
  after.vy = radius * std::sin(phi + half_turn);
  after.vz = radius * std::sinh(before.eta);
  std::size_t const first = sample.hits.size();
  sample.add_event({before, after}, {.missing = 0, .noise = 0, .overlaps = 0});
  for (std::size_t hit = first; hit < sample.hits.size(); ++hit) {
    bool const is_early = sample.truth.hit_particle[hit] == 1;
    sample.hits.x[hit] = is_early == (sample.hits.row[hit] <= layer) ? sample.hits.x[hit] : NAN;
  }
}

TEST_P(Refitting, AnElectronGetsTheMomentumThatItHadBeforeItRadiated) {
  std::string layers;
  for (int i = 1; i <= 12; ++i) {
    layers += "{ radius = " + std::to_string(8 * i) + ", half_length = 60, depth = 0 },";
  }
  sample = {parse_detector("kind = 'silicon'\nlayers = [" + layers + "]", "own"), {.bz = 2}};
  Tracks lists;
  for (int event = 0; event < 20; ++event) {
    add_radiating_electron(sample, 0.3 * event, 6, event % 2 == 0 ? 0.5 : 1);
    for (int layer = 0; layer < 12; ++layer) {
      for (std::size_t hit = sample.hits.offsets[event]; hit < sample.hits.size(); ++hit) {
        if (sample.hits.row[hit] == layer && !std::isnan(sample.hits.x[hit])) {
          lists.hit_index.push_back(hit - sample.hits.offsets[event]);
        }
      }
    }
    lists.hit_offsets.push_back(lists.hit_index.size());
    lists.offsets.push_back(lists.size());
  }
  Tracks const pions = refit(lists);
  Tracks const electrons = refit(lists, {}, {.mass = 0.000511F});
  for (std::size_t t = 0; t < lists.size(); ++t) {
    EXPECT_NEAR(electrons.pt[t], 20, 2) << t;
    EXPECT_EQ(pions.pt[t] < 17, t % 2 == 0) << t;
  }
  EXPECT_EQ(not_positive(electrons), 0);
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
  EXPECT_THAT([&] { (void)refit(own, {.from_state = true}); },
              throws<InputError>("track 0 has a state"));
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
