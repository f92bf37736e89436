#include <algorithm>
#include <cmath>

#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

class MemoryLimit : public OnBackend {
 protected:
  static Execution limited(std::size_t bytes) {
    Execution within = execution();
    within.memory_limit = bytes;
    return within;
  }
};

TEST_P(MemoryLimit, AFrameIsCutInTimeWithNoTrackLostOrDoubled) {
  constexpr std::size_t limit = 16'000'000;
  Sample frame({.bz = 0.5F, .readout = Readout::continuous});
  frame.add({.dn_deta = 40, .per_event = 40}).add({});
  frame.hits.pad[5] = -100;
  Tracks const whole = frame.reconstruct(execution());
  Reconstructor reconstructor(frame.detector, frame.conditions, {}, limited(limit));
  Tracks const cut = reconstructor.reconstruct(frame.hits.clusters());

  EXPECT_LE(reconstructor.usage().peak_workspace_bytes, limit);
  EXPECT_GE(cut.cut_offsets[1], 3U);
  EXPECT_TRUE(std::ranges::is_sorted(cut.cut_times));
  EXPECT_THAT(cut.rejected_hits, testing::ElementsAre(1, 0));
  EXPECT_TRUE(event_of(cut, 1) == event_of(whole, 1)) << "a frame that fits is not cut";
  TruthScore const before = frame.score(whole);
  TruthScore const after = frame.score(cut);
  EXPECT_NEAR(after.primary().efficiency.value().value_or(NAN),
              before.primary().efficiency.value().value_or(NAN), 0.001);
  EXPECT_NEAR(after.primary().clone_rate.value().value_or(NAN),
              before.primary().clone_rate.value().value_or(NAN), 0.002);
  EXPECT_NEAR(after.primary().completeness.value().value_or(NAN),
              before.primary().completeness.value().value_or(NAN), 0.001);
  Tracks first = event_of(cut, 0);
  EXPECT_TRUE(std::ranges::is_sorted(first.t0));
  std::ranges::sort(first.hit_index);
  EXPECT_EQ(std::ranges::adjacent_find(first.hit_index), first.hit_index.end());
}

TEST_P(MemoryLimit, AnEventThatCannotBeCutIsMarkedAndItsNeighboursAreKept) {
  for (Readout const readout : {Readout::triggered, Readout::continuous}) {
    Sample const sample =
        Sample({.bz = 0.5F, .readout = readout}).add({}).add({.dn_deta = 400}).add({});
    Tracks const whole = sample.reconstruct(execution());
    Tracks const tight = sample.reconstruct(limited(3'000'000));
    EXPECT_THAT(tight.status, testing::ElementsAre(0, event_status::over_memory_limit, 0));
    EXPECT_EQ(tight.offsets[1], tight.offsets[2]);
    EXPECT_TRUE(event_of(tight, 0) == event_of(whole, 0));
    EXPECT_TRUE(event_of(tight, 2) == event_of(whole, 2));
  }
}

SAGITTA_ON_EVERY_BACKEND(MemoryLimit);

}  // namespace
}  // namespace sagitta::test
