#include <algorithm>
#include <cmath>

#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"
#include "support/raw.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;

/// Adds 3 × 3 digits in sector 1, row 2, that hold 4 times the peak's charge.
DigitRows& blob(DigitRows& rows, int pad, int time, float peak) {
  for (int p = -1; p <= 1; ++p) {
    for (int t = -1; t <= 1; ++t) {
      rows.emplace_back(1, 2, pad + p, time + t,
                        peak / static_cast<float>((1 + p * p) * (1 + t * t)));
    }
  }
  return rows;
}

class ClusterFinder : public OnBackend {
 protected:
  RawResult found(Digits const& digits) {
    RawResult result;
    Reconstructor(sample.detector, sample.conditions, settings, how)
        .reconstruct(digits.view(), result);
    return result;
  }
  Clusters clusters(DigitRows const& rows) { return found(digits_of(rows)).clusters; }

  /// A short frame.
  Digits frame() {
    sample.conditions.readout = Readout::continuous;
    return digitised(sample.add({.dn_deta = 40, .per_event = 4, .spacing = 300}, 1, unmerged));
  }

  Sample sample;
  Settings settings{.stop_after = StopAfter::clusters};
  Execution how = execution();
  DigitRows rows;
};
SAGITTA_ON_EVERY_BACKEND(ClusterFinder);

TEST_P(ClusterFinder, GivesTheMomentsOfALoneCluster) {
  blob(rows, 10, 100, 40).emplace_back(1, 2, 12, 100, 10.F);
  Clusters const c = clusters(rows);
  ASSERT_EQ(c.size(), 1U);
  EXPECT_EQ(std::tuple(c.sector[0], c.row[0], c.time[0], c.q_max[0], c.q_tot[0], c.flags[0]),
            std::tuple(1, 2, 100, 40, 170, 0));
  EXPECT_FLOAT_EQ(c.pad[0], 10 + 20.F / 170);
  EXPECT_FLOAT_EQ(c.sigma_time[0], std::sqrt(80.F / 170));
  EXPECT_FLOAT_EQ(c.sigma_pad[0], std::sqrt(120.F / 170 - 400.F / 170 / 170));
}

TEST_P(ClusterFinder, MakesOneClusterOfAPlateau) {
  for (int i = 0; i < 9; ++i) {
    rows.emplace_back(1, 2, 10 + i / 3, 100 + i % 3, 1023.F);
  }
  Clusters const c = clusters(rows);
  EXPECT_THAT(c.pad, ElementsAre(11));
  EXPECT_THAT(c.time, ElementsAre(101));
}

TEST_P(ClusterFinder, DropsAPeakWithoutAValley) {
  auto const count = [&](float between) {
    return clusters({{1, 2, 10, 100, 50.F}, {1, 2, 10, 101, between}, {1, 2, 10, 102, 20.F}})
        .size();
  };
  EXPECT_EQ(count(19.5F), 1U);
  EXPECT_EQ(count(15), 2U);
  EXPECT_EQ(clusters({{1, 2, 10, 100, 2.5F}, {1, 2, 11, 100, 2.F}, {1, 2, 30, 100, 4.F}}).size(),
            0U)
      << "too small";
}

TEST_P(ClusterFinder, SharesChargeBetweenNeighbours) {
  Clusters const c = clusters(blob(blob(rows, 10, 100, 80), 13, 100, 40));
  EXPECT_THAT(c.pad, ElementsAre(FloatNear(10, 0.1F), FloatNear(13, 0.1F)));
  EXPECT_NEAR(c.q_tot.at(0) + c.q_tot.at(1), 480, 0.01);
  settings.clusters.split_share = 0.01F;
  EXPECT_THAT(clusters(rows).flags, testing::Each(cluster_flag::split_pad));
}

TEST_P(ClusterFinder, FlagsEdgeAndSinglePadClusters) {
  EXPECT_THAT(
      clusters({{1, 2, 0, 10, 30.F}, {1, 2, 1, 11, 9.F}, {1, 2, 20, 50, 30.F}, {1, 2, 20, 51, 9.F}})
          .flags,
      ElementsAre(cluster_flag::edge, cluster_flag::single));
}

TEST_P(ClusterFinder, DividesByGainsAndSkipsDeadPads) {
  std::vector<int> const first = sample.detector.tpc.first_pads();
  auto& gains = sample.conditions.calibration.pad_gain;
  gains.assign(std::size_t{36} * first.back(), 2);
  gains[first.back() + first[2] + 11] = 0;
  Clusters const c = clusters(blob(rows, 10, 100, 40));
  EXPECT_THAT(c.q_tot, ElementsAre(60));
  EXPECT_THAT(c.flags, ElementsAre(cluster_flag::edge));
  gains[first.back() + first[2] + 11] = NAN;
  EXPECT_THAT([&] { clusters(rows); }, throws<ConfigError>("sector 1, row 2, pad 11"));
}

TEST_P(ClusterFinder, MasksAndReportsAPadThatAlwaysFires) {
  Clusters const alone = clusters(blob(rows, 10, 100, 40));
  for (int time = 0; time < 500; ++time) {
    rows.emplace_back(1, 2, 12, time, static_cast<float>(20 + time % 7 * 10));
  }
  RawResult const result = found(digits_of(rows));
  EXPECT_TRUE(result.clusters == alone);
  EXPECT_THAT(result.log.hot_pads, ElementsAre(HotPad{0, 1, 2, 12}));
}

TEST_P(ClusterFinder, CountsDuplicatesAndInvalidDigitsInAnyOrder) {
  Clusters const alone = clusters(blob(rows, 10, 100, 40));
  rows.insert(rows.end(), {{1, 2, 10, 100, 7.F},
                           {1, 2, 10, 100, 40.F},
                           {36, 2, 10, 100, 7.F},
                           {1, 2, 66, 100, 7.F},
                           {1, 2, 9, 100, NAN}});
  how.policies.fragment_bins = 1;
  for (int turn = 0; turn < 2; ++turn) {
    RawResult const result = found(digits_of(rows));
    EXPECT_TRUE(result.clusters == alone);
    EXPECT_THAT(result.log.duplicate_digits, ElementsAre(2));
    EXPECT_THAT(result.log.rejected_digits, ElementsAre(3));
    std::ranges::reverse(rows);
  }
  settings.strict = true;
  EXPECT_THAT([&] { clusters(rows); }, throws<InputError>("row 11 of event 0"));
  rows.resize(11);
  EXPECT_THAT([&] { clusters(rows); }, throws<InputError>("twice"));
}

TEST_P(ClusterFinder, NoPolicyOrderOrBackEndChangesTheClusters) {
  Digits const digits = frame();
  Clusters const usual = found(digits).clusters;
  ASSERT_GT(usual.size(), 30000U);
  EXPECT_TRUE(std::ranges::is_sorted(usual.sector));
  for (int const bins : {9, 333, 60000}) {
    how.policies = {.batch_hits = 5 * bins + 100000,
                    .kernels = {{"sagitta::clustering::find_clusters", {.scratch = bins % 30000}}},
                    .fragment_bins = bins};
    EXPECT_TRUE(found(digits).clusters == usual) << bins;
  }
  rows = sorted_rows(digits);
  std::ranges::shuffle(rows, Random(1));
  how = execution();
  if (GetParam() == Backend::serial || GetParam() == Backend::openmp) {
    how.backend = built_backends().back();
  }
  EXPECT_TRUE(clusters(rows) == usual);
}

TEST_P(ClusterFinder, EventsAreAsIfAloneAndFarTimesCostNothing) {
  Digits digits = digits_of(blob(blob(rows, 10, 1, 40), 10, 16'000'000, 40));
  digits.offsets = {0, 0, 9, 9, 18};
  Clusters const c = found(digits).clusters;
  EXPECT_THAT(c.offsets, ElementsAre(0, 0, 1, 1, 2));
  EXPECT_THAT(clusters(rows).time, ElementsAre(1, 16'000'000));
  EXPECT_EQ(found({}).tracks.events(), 0U);
}

TEST_P(ClusterFinder, TheWorkspaceFollowsTheFragment) {
  Digits const digits = digits_of([&] {
    for (int time = 0; time < 20000; ++time) {
      for (int pad = 0; pad < 60; ++pad) {
        rows.emplace_back(1, 2, pad, time, pad == 30 && time % 50 == 0 ? 30.F : 1.F);
      }
    }
    return rows;
  }());
  settings.clusters.hot_share = 1;
  auto const peak = [&](int bins) {
    how.policies.fragment_bins = bins;
    Reconstructor reconstructor(sample.detector, sample.conditions, settings, how);
    RawResult result;
    reconstructor.reconstruct(digits.view(), result);
    EXPECT_EQ(result.clusters.size(), 400U);
    return reconstructor.usage().peak_workspace_bytes;
  };
  EXPECT_LT(peak(1000), 4'000'000U);
  EXPECT_GT(peak(20000), 9'000'000U);
  how.memory_limit = 5'000'000;
  EXPECT_LT(peak(20000), how.memory_limit);
  how.memory_limit = 1000;
  EXPECT_THAT(found(digits).tracks.status, ElementsAre(event_status::over_memory_limit));
}

TEST_P(ClusterFinder, PagesAndDigitsGiveTheTracksOfTheirClusters) {
  settings = {};
  Digits digits = frame();
  for (float& charge : digits.charge) {
    charge = std::round(4 * charge) / 4;
  }
  how.policies.batch_hits = 30000;
  RawResult const from_digits = found(digits);
  TruthScore score(sample.detector);
  score.add(sample.hits, sample.truth, from_digits.clusters, from_digits.tracks);
  EXPECT_GT(score.primary().efficiency.value(), 0.98);
  EXPECT_LT(score.fake_rate.value(), 0.01);

  Reconstructor reconstructor(sample.detector, sample.conditions, settings, how);
  EXPECT_TRUE(reconstructor.reconstruct(from_digits.clusters.view()) == from_digits.tracks);
  ChannelMap const channels = plain_channel_map(sample.detector.tpc);
  Pages pages;
  encode_pages(digits.view(), sample.detector.tpc, PageFormat::dense10, channels, pages);
  RawResult from_pages;
  reconstructor.reconstruct(pages.view(channels), from_pages);
  EXPECT_TRUE(from_pages.clusters == from_digits.clusters);
  EXPECT_TRUE(from_pages.tracks == from_digits.tracks);
}

}  // namespace
}  // namespace sagitta::test
