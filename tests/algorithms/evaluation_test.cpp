#include <numeric>

#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

void add_track(Tracks& tracks, float pt, std::uint32_t first_hit, std::uint32_t end_hit) {
  for_each_track_column(
      [](auto, std::size_t width, auto& column) { column.insert(column.end(), width, 1); }, tracks);
  tracks.pt.back() = pt;
  for (std::uint32_t hit = first_hit; hit < end_hit; ++hit) {
    tracks.hit_index.push_back(hit);
  }
  tracks.hit_offsets.push_back(tracks.hit_index.size());
  tracks.its_offsets.push_back(0);
  tracks.trd_offsets.push_back(0);
  tracks.offsets = {0, tracks.size()};
}

/// Two primaries of 1.5 GeV with 100 hits each.
Sample two_particles() {
  Sample sample;
  sample.hits.offsets = {0, 200};
  sample.truth = {.offsets = {0, 2},
                  .px = {1.5F, 1.5F},
                  .py = {0, 0},
                  .pz = {0, 0},
                  .vz = {0, 0},
                  .charge = {1, -1},
                  .pdg = {211, -211},
                  .primary = {1, 1}};
  for (std::uint16_t hit = 0; hit < 200; ++hit) {
    sample.hits.row.push_back(hit % 100);
    sample.truth.hit_particle.push_back(1 + hit / 100);
  }
  return sample;
}

TEST(Evaluation, CountsMatchesClonesAndFakes) {
  Tracks tracks;
  add_track(tracks, 1.53F, 0, 60);
  add_track(tracks, 1.5F, 60, 80);
  add_track(tracks, 1.5F, 88, 200);  // 89% from the second particle.
  add_track(tracks, 0.1F, 80, 82);   // Too short to match.
  TruthScore const score = two_particles().score(tracks);
  EXPECT_EQ(score.primary().efficiency.value(), 0.5);
  EXPECT_EQ(score.primary().clone_rate.value(), 1);
  EXPECT_EQ(score.primary().completeness.value(), 0.6);
  EXPECT_EQ(score.primary().right_charge.value(), 1);
  EXPECT_EQ(score.fake_rate.value(), 1.0 / 3);
  EXPECT_EQ(score.soft_fake_rate.value(), 1);
  EXPECT_EQ(score.secondary().efficiency.value(), std::nullopt);
  EXPECT_NEAR(median(score.pt_errors).value_or(0), 0.02, 1e-6);
  auto const is = [](float value) { return testing::Field(&Entry::value, value); };
  EXPECT_THAT(score.entries.found, testing::ElementsAre(is(1), is(0)));
  EXPECT_THAT(score.entries.fake, testing::ElementsAre(is(0), is(0), is(1), is(1)));
}

TEST(Evaluation, RefusesTracksOfOtherEvents) {
  Tracks tracks;
  add_track(tracks, 1, 190, 210);
  EXPECT_THAT([&] { return two_particles().score(tracks); }, throws<InputError>("names hit 200"));
}

TEST(Evaluation, MatchesReferenceTracksByChargeDirectionAndMomentum) {
  Tracks tracks;
  add_track(tracks, 2.1F, 0, 0);
  add_track(tracks, 5, 0, 0);
  ReferenceScore score;
  score.add({.offsets = {0, 2}, .pt = {2, 5}, .eta = {1.01F, 1}, .phi = {1, 1}, .charge = {1, -1}},
            tracks);
  EXPECT_EQ(score.efficiency.value(), 0.5);
  EXPECT_NEAR(median(score.pt_errors).value_or(0), 0.05, 1e-6);
}

TEST(Evaluation, WidthIsHalfTheCentral68Percent) {
  std::vector<double> values(101);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_NEAR(central_width(values).value_or(0), 34, 1e-9);
}

TEST(Figures, AnEmptyOneMeetsNoBound) {
  Figure const none = Mean().value();
  EXPECT_FALSE(none <= 0.01 || none < 1 || none >= 0 || none > -1.F || 1 >= none);
  EXPECT_FALSE(none <= Figure(1) || none < Figure(1) || Figure(1) >= none || none <= none);
  EXPECT_TRUE(Figure(0.5) <= 1 && Figure(0.5) > 0.4 && Figure(0.5) < Figure(0.6));
}

}  // namespace
}  // namespace sagitta::test
