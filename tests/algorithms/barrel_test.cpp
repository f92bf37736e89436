// Tracks in a detector with material, silicon and a TRD, in a field and a drift that are not ideal.
#include <algorithm>
#include <cmath>

#include "core/tables/columns.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using Barrel = OnBackend;

constexpr Collisions busy{.dn_deta = 200};

Sample barrel(Conditions const& run = {.bz = 0.5F}, double field_variation = 0.05) {
  Sample sample(load_detector("alice-barrel"), run);
  sample.conditions.field = solenoid_field(sample.detector, run.bz, field_variation);
  return sample;
}

void expect_unit_pulls(TruthScore const& score) {
  for (std::size_t k = 0; k < state_size; ++k) {
    EXPECT_GT(score.perigee_pulls.at(k).size(), 1000U);
    EXPECT_NEAR(median(score.perigee_pulls.at(k)).value_or(1), 0, 0.1) << "parameter " << k;
    EXPECT_NEAR(central_width(score.perigee_pulls.at(k)).value_or(0), 1.025, 0.175)
        << "parameter " << k;
  }
}

void expect_good_matching(TruthScore const& score) {
  for (MatchingScore const* part : {&score.matched[its_source], &score.matched[trd_source]}) {
    EXPECT_GT(part->efficiency.count(), 300U);
    EXPECT_GE(part->efficiency.value(), 0.95)
        << (part == &score.matched[its_source] ? "silicon" : "TRD");
    EXPECT_LT(part->wrong_rate.value(), 0.03)
        << (part == &score.matched[its_source] ? "silicon" : "TRD");
  }
}

TEST_P(Barrel, TracksAreMatchedAndHaveUnitPullsWithAndWithoutTheStations) {
  Sample sample = barrel().add(busy, 12);
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  EXPECT_GE(score.primary().efficiency.value(), 0.99);
  EXPECT_LT(score.primary().clone_rate.value(), 0.06);
  expect_good_matching(score);
  expect_unit_pulls(score);
  sample.matching = {};
  expect_unit_pulls(sample.score(sample.reconstruct(execution())));
}

TEST_P(Barrel, InContinuousReadoutTracksAreMatchedInTime) {
  Sample const sample =
      barrel({.bz = 0.5F, .readout = Readout::continuous}).add({.dn_deta = 200, .per_event = 6}, 2);
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  expect_good_matching(score);
  expect_unit_pulls(score);
}

TEST_P(Barrel, TheStationsHalveTheErrorOfPtAtTenGev) {
  Sample sample = barrel();
  for (int event = 0; event < 6; ++event) {
    Random random = event_random(3, event);
    auto particles = generate_particles(sample.detector, sample.conditions, busy, random);
    for (int i = 0; i < 50; ++i) {
      particles[i].pt = 10;
      particles[i].eta *= 0.5;
    }
    sample.add_event(particles, {});
  }
  auto const resolution = [&] {
    Tracks const tracks = sample.reconstruct(execution());
    std::vector<double> errors;
    for (std::size_t t = 0; t < tracks.size(); ++t) {
      if (std::abs(tracks.pt[t] - 10) < 4 && tracks.hits(t).size() > 120) {
        errors.push_back(10 / tracks.pt[t] - 1);
      }
    }
    EXPECT_GT(errors.size(), 200U);
    return central_width(errors).value_or(1);
  };
  double const whole = resolution();
  sample.matching = {};
  EXPECT_LT(whole, resolution() / 2);
}

TEST_P(Barrel, NoHitIsOnTwoTracksAndTheOrderOfRowsDoesNotMatter) {
  Sample sample = barrel().add(busy);
  Tracks const tracks = sample.reconstruct(execution());
  for (auto index : {tracks.its_index, tracks.trd_index}) {
    std::ranges::sort(index);
    EXPECT_GT(index.size(), 1000U);
    EXPECT_EQ(std::ranges::adjacent_find(index), index.end());
  }
  for (PointTable* table : {&sample.matching[its_source], &sample.matching[trd_source]}) {
    for_each_column([](ColumnInfo, auto& column) { std::ranges::reverse(column); }, *table);
  }
  Tracks reversed = sample.reconstruct(execution());
  for (std::uint32_t& hit : reversed.its_index) {
    hit = sample.matching[its_source].x.size() - 1 - hit;
  }
  for (std::uint32_t& hit : reversed.trd_index) {
    hit = sample.matching[trd_source].x.size() - 1 - hit;
  }
  EXPECT_TRUE(reversed == tracks);
}

TEST_P(Barrel, ATrackThatMissesTheBeamGivesUpItsInnermostHit) {
  Sample sample = barrel();
  constexpr Response whole{.missing = 0, .outliers = 0, .noise = 0};
  sample.add_event({{.pt = 1, .eta = 0.2, .phi = 0.1}}, whole);
  sample.add_event({{.pt = 1, .eta = 0.2, .phi = 0.3, .vx = 10, .primary = false}}, whole);
  Tracks const tracks = sample.reconstruct(execution());
  ASSERT_EQ(tracks.size(), 2U);
  EXPECT_EQ(tracks.its_offsets, (Column<std::uint64_t>{0, 7, 7 + 3})) << "it crossed four layers";
}

TEST_P(Barrel, InvalidStationHitsAreCountedOrRefused) {
  Sample sample = barrel().add({}, 2);
  sample.matching[its_source].x.back() = NAN;
  sample.matching[trd_source].layer.front() = 6;
  EXPECT_THAT(sample.reconstruct(execution()).rejected_hits, testing::ElementsAre(1, 1));
  EXPECT_THAT([&] { (void)sample.reconstruct(execution(), {.strict = true}); },
              throws<InputError>("among the silicon hits"));
  sample.matching[its_source].offsets.push_back(sample.matching[its_source].x.size());
  EXPECT_THAT([&] { (void)sample.reconstruct(execution()); }, throws<InputError>("have 3 events"));
}

TEST_P(Barrel, CorrectedDistortionsCostNeitherTracksNorResolution) {
  for (Readout const readout : {Readout::triggered, Readout::continuous}) {
    auto const score = [&](double largest) {
      // A track's time, on which its distortions depend, is known only to the length of the beam
      // spot until it has silicon hits.
      Sample sample(load_detector(readout == Readout::triggered ? "alice-tpc" : "alice-barrel"),
                    {.bz = 0.5F, .readout = readout});
      sample.detector.trd = {};
      if (largest > 0) {
        sample.conditions.calibration = {.drift_per_bin = 0.52F,
                                         .time_offset = 3,
                                         .distortion = space_charge(sample.detector.tpc, largest)};
      }
      readout == Readout::triggered ? sample.add(busy, 18)
                                    : sample.add({.dn_deta = 200, .per_event = 6}, 3);
      return sample.score(sample.reconstruct(execution()));
    };
    SCOPED_TRACE(readout == Readout::triggered ? "triggered" : "continuous");
    TruthScore const ideal = score(0);
    TruthScore const corrected = score(5);
    EXPECT_NEAR(corrected.primary().efficiency.value().value_or(0),
                ideal.primary().efficiency.value().value_or(1), 0.005);
    EXPECT_NEAR(
        central_width(corrected.pt_errors).value_or(0) / central_width(ideal.pt_errors).value_or(1),
        1, 0.1);
    EXPECT_LT(corrected.primary().clone_rate.value(), 0.04);
  }
}

TEST_P(Barrel, SiliconAloneIsFittedInAMapAndWithMaterial) {
  Sample sample = pixels();
  sample.detector.material = {{true, 2.2F, -50, 50, 0.08F, 35.3F, 1.85F}};
  sample.conditions.field = solenoid_field(sample.detector, 3.8, 0.05);
  sample.add({.per_event = 10}, 50, usual_response(sample.detector));
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  EXPECT_GE(score.primary().efficiency.value(), 0.99);
  expect_unit_pulls(score);
}

TEST_P(Barrel, DedxIsTheSameAtAnyGainOnceThatIsKnown) {
  // The simulation has no threshold.
  auto const score = [](Sample const& of) {
    return of.score(of.reconstruct(execution(), {.dedx = {.threshold = 0}}));
  };
  Sample sample;
  TruthScore const ideal = score(Sample().add(busy, 6));
  EXPECT_GT(ideal.pion_dedx.size(), 200U);
  EXPECT_LT(ideal.dedx_resolution(), 0.04);

  Random random = event_random(1, 1);
  sample.conditions.calibration.pad_gain = random_gains(sample.detector.tpc, 0.4, random);
  sample.add(busy, 6);
  double const usual = median(ideal.pion_dedx).value_or(0);
  EXPECT_NEAR(median(score(sample).pion_dedx).value_or(0), usual, 1e-3 * usual);
  sample.conditions.calibration = {};
  EXPECT_LT(median(score(sample).pion_dedx), 0.95 * usual);
}

TEST_P(Barrel, DedxIsPerPathAndLeavesOutSplitClusters) {
  Sample sample;
  for (double const eta : {0.05, 0.9}) {
    std::vector<Particle> particles(30, {.pt = 0.5 / std::cosh(eta), .eta = eta});
    for (int i = 0; i < 30; ++i) {
      particles[i].phi = 0.2 * i;
    }
    sample.add_event(particles);
  }
  sample.hits.flags.assign(sample.hits.size(), 0);
  for (std::size_t hit = 0; hit < sample.hits.size(); hit += 3) {
    sample.hits.flags[hit] = hit % 2 == 0 ? cluster_flag::split_pad : cluster_flag::edge;
    sample.hits.q_tot[hit] *= 0.1F;
    sample.hits.q_max[hit] *= 0.1F;
  }
  Tracks const tracks = sample.reconstruct(execution());
  for (std::size_t event = 0; event < 2; ++event) {
    Tracks const own = event_of(tracks, event);
    // The lowest 60% of the simulation's charges have a mean of 0.99 times their peak, 55 a cm.
    EXPECT_NEAR(median({own.dedx.begin(), own.dedx.end()}).value_or(0), 54.5, 1.5);
    EXPECT_NEAR(median({own.dedx_max.begin(), own.dedx_max.end()}).value_or(0), 54.5, 1.5);
    EXPECT_NEAR(median({own.dedx_hits.begin(), own.dedx_hits.end()}).value_or(0), 97, 8);
  }
}

TEST_P(Barrel, DedxAllowsForClustersBelowTheThreshold) {
  Sample sample;
  sample.add({.dn_deta = 50}, 8, clean);
  double const usual = median(sample.score(sample.reconstruct(execution())).pion_dedx).value_or(0);
  constexpr float threshold = 11;
  for (std::size_t hit = 0; hit < sample.hits.size(); ++hit) {
    sample.hits.pad[hit] = sample.hits.q_max[hit] < threshold ? NAN : sample.hits.pad[hit];
  }
  auto const bias = [&](float told) {
    return median(sample.score(sample.reconstruct(execution(), {.dedx = {.threshold = told}}))
                      .pion_dedx)
                   .value_or(0) /
               usual -
           1;
  };
  EXPECT_GT(bias(0), 0.01);
  EXPECT_LT(std::abs(bias(threshold)), 0.6 * bias(0));
}

SAGITTA_ON_EVERY_BACKEND(Barrel);

}  // namespace
}  // namespace sagitta::test
