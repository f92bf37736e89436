#include <algorithm>
#include <cmath>
#include <numeric>

#include "algorithms/runtime/frame_index.hpp"
#include "algorithms/runtime/kept_tracks.hpp"
#include "algorithms/tables/batches.hpp"
#include "core/formats/packed_format.hpp"
#include "core/tables/gather.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

class MemoryLimit : public OnBackend {
 protected:
  /// A small event, a frame of some drift times that is too long for `frame_limit`, and another.
  static Sample frames() {
    return Sample({.bz = 0.5F, .readout = Readout::continuous})
        .add({})
        .add({.dn_deta = 10, .per_event = 30, .spacing = 200})
        .add({});
  }
  static constexpr std::size_t frame_limit = 5'000'000;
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

TEST_P(MemoryLimit, SlicesThatAreFilledAheadGiveTheSameTracksAndErrors) {
  Sample sample = frames();
  Execution ahead = limited(frame_limit);
  ahead.policies.streams = 2;
  Tracks const tracks = sample.reconstruct(ahead);
  EXPECT_GE(tracks.cut_times.size(), 2U);
  EXPECT_TRUE(tracks == sample.reconstruct(limited(frame_limit)));

  sample.hits.pad[sample.hits.offsets[1] + 60000] = sample.hits.pad[sample.hits.offsets[2] - 1] =
      NAN;
  EXPECT_THAT([&] { return sample.reconstruct(ahead, {.strict = true}); },
              throws<InputError>("row 60000 of event 1"));
}

TEST_P(MemoryLimit, ASliceThatLeavesNothingOverLosesNothingOfTheNext) {
  Sample const sparse = Sample({.bz = 0.5F, .readout = Readout::continuous})
                            .add({.dn_deta = 20, .per_event = 16, .spacing = 5000});
  Execution ahead = limited(frame_limit);
  ahead.policies.streams = 2;
  Tracks const tracks = sparse.reconstruct(ahead);
  EXPECT_GE(tracks.cut_times.size(), 2U);
  EXPECT_EQ(tracks.hit_index, sparse.reconstruct(execution()).hit_index);
}

TEST(Batches, TheFirstGrowInEqualSteps) {
  std::vector<std::uint64_t> offsets(21);
  std::ranges::generate(offsets, [next = 0]() mutable { return 10 * next++; });
  std::vector<float> const x(offsets.back());
  std::vector<std::size_t> sizes;
  for (auto const& batch : cut_into_batches<SpacePoints>({{x, x, x, {}, offsets}, 0}, 60, 1, 3)) {
    sizes.push_back(batch.hits.x.size());
  }
  EXPECT_THAT(sizes, testing::ElementsAre(20, 40, 60, 60, 20));
}

TEST(FrameIndex, CountsWholeBlocksAsItDoesSingleClusters) {
  Sample frame({.bz = 0.5F, .readout = Readout::continuous});
  frame.add({.dn_deta = 10, .per_event = 10, .spacing = 200});
  std::ranges::for_each(frame.hits.time, [](float& time) { time -= 300; });
  frame.hits.pad[70] = NAN;
  ChamberTable const chamber(frame.detector.tpc, frame.conditions);
  Workers workers(2);
  FrameIndex const index({frame.hits.clusters(), 0}, chamber.view(), false, workers);
  EXPECT_EQ(index.rejected(), 1U);
  for (std::int64_t step = -30; step < 200; step += 7) {
    Column<std::uint32_t> expected;
    for (std::uint32_t row = 0; row < frame.hits.time.size(); ++row) {
      if (row != 70 && index.step_of(frame.hits.time[row]) == step) {
        expected.push_back(row);
      }
    }
    Column<PickedRows> picked;
    index.select(workers, step, step + 1, picked);
    Column<std::uint32_t> rows;
    for (PickedRows const& some : picked) {
      EXPECT_EQ(some.before, rows.size());
      for (std::uint64_t bits = some.rows; bits != 0; bits &= bits - 1) {
        rows.push_back(some.block * block_rows + std::countr_zero(bits));
      }
    }
    EXPECT_EQ(rows, expected);
    EXPECT_EQ(index.step_of(index.start_of(step)), step);
    EXPECT_EQ(index.step_of(std::nextafter(index.start_of(step), -HUGE_VALF)), step - 1);
    EXPECT_GT(index.slice_end(step, rows.size()), step);
    EXPECT_TRUE(rows.empty() || index.slice_end(step, rows.size() - 1) == step);
  }
}

TEST(KeptTracks, AreInTheOrderOfTimeEvenIfOneComesAfterLaterOnesWereWritten) {
  Tracks const found = Sample({.bz = 0.5F, .readout = Readout::continuous})
                           .add({.dn_deta = 10, .per_event = 4})
                           .reconstruct({});
  ASSERT_GT(found.size(), 20U);
  std::vector<std::size_t> all(found.size());
  std::iota(all.begin(), all.end(), 0);
  ASSERT_LT(found.t0[0], found.t0[1]);
  Workers workers(2);
  Tracks output = found;
  KeptTracks kept;
  kept.start(output);
  kept.add(workers, found, std::span(all).subspan(1));
  kept.write_until(workers, found.t0[10]);
  EXPECT_GT(output.size(), found.size() + 9);
  EXPECT_LT(output.size(), 2 * found.size() - 1);
  kept.add(workers, found, std::span(all).first(1));
  kept.write_until(workers, HUGE_VAL);
  Tracks twice = found;
  gather_tracks(workers, found, all, twice);
  EXPECT_TRUE(output == twice);
  kept.take_back();
  EXPECT_TRUE(output == found);
}

TEST_P(MemoryLimit, ARefitInPiecesIsThatOfTheWhole) {
  constexpr std::size_t limit = 1'000'000;
  Sample const frame = frames();
  Sample points(load_detector("alice-barrel"), {.bz = 0.5F});
  points.add({.dn_deta = 40}, 1, {.as_points = true}).add_event({}, {.as_points = true});
  for (Sample const* sample : std::array<Sample const*, 2>{&frame, &points}) {
    Tracks const tracks = sample->reconstruct(execution());
    auto const refit = [&](Reconstructor& by) {
      return sample->hits.is_clusters
                 ? by.refit(sample->hits.clusters(), sample->matching.view(), tracks)
                 : by.refit(sample->hits.points(), sample->matching.view(), tracks);
    };
    Reconstructor roomy(sample->detector, sample->conditions, {}, execution());
    Reconstructor tight(sample->detector, sample->conditions, {}, limited(limit));
    EXPECT_TRUE(refit(tight) == refit(roomy));
    EXPECT_LE(tight.usage().peak_workspace_bytes, limit);
    EXPECT_LT(tight.usage().peak_workspace_bytes, roomy.usage().peak_workspace_bytes);
  }
}

TEST_P(MemoryLimit, AFrameIsPackedInPieces) {
  Sample sample = frames();
  Packed whole;
  Reconstructor(sample.detector, sample.conditions, {}, execution())
      .compress(sample.hits.clusters(), whole);
  Reconstructor tight(sample.detector, sample.conditions, {}, limited(frame_limit));
  Packed pieces;
  Tracks tracks;
  tight.compress(sample.hits.clusters(), pieces, {}, &tracks);
  EXPECT_LE(tight.usage().peak_workspace_bytes, frame_limit);
  EXPECT_GE(tracks.cut_times.size(), 2U);
  EXPECT_EQ(pieces.offsets, whole.offsets);
  EXPECT_LT(pieces.bytes.size(), whole.bytes.size() * 5 / 4);
  Unpacker unpacker(execution());
  std::array<Clusters, 2> back;
  unpacker.decompress(whole.bytes, back[0]);
  unpacker.decompress(pieces.bytes, back[1]);
  EXPECT_TRUE(back[0] == back[1]);

  sample.hits.q_tot[sample.hits.offsets[1] + 60000] = 1e6;
  EXPECT_THAT([&] { tight.compress(sample.hits.clusters(), pieces); },
              throws<InputError>("row 60000 of event 1"));
}

TEST_P(MemoryLimit, AUnitIsUnpackedInPieces) {
  Sample const sample = frames();
  Packed packed;
  Reconstructor(sample.detector, sample.conditions, {}, execution())
      .compress(sample.hits.clusters(), packed);
  Unpacker roomy(execution());
  Unpacker tight(limited(frame_limit));
  std::array<Clusters, 2> back;
  for (ClusterFilter const& filter : {ClusterFilter{}, ClusterFilter{{0, 20}, 100, 3000}}) {
    roomy.decompress(packed.bytes, back[0], filter);
    tight.decompress(packed.bytes, back[1], filter);
    EXPECT_GT(back[0].size(), 1000U);
    EXPECT_TRUE(back[0] == back[1]);
  }
  EXPECT_GT(roomy.usage().peak_workspace_bytes, frame_limit);
  EXPECT_LE(tight.usage().peak_workspace_bytes, frame_limit);
  EXPECT_THAT([&] { Unpacker(limited(1'000'000)).decompress(packed.bytes, back[1]); },
              throws<MachineError>("memory limit"));

  std::span<std::uint8_t const> bytes = packed.bytes;
  std::size_t const last = packed::take_unit(bytes, 0).header.blocks.size() - 1;
  packed.bytes.back() ^= 1U;
  EXPECT_THAT([&] { tight.decompress(packed.bytes, back[1]); },
              throws<InputError>("block " + std::to_string(last) + " of unit 0 is damaged"));
}

SAGITTA_ON_EVERY_BACKEND(MemoryLimit);

}  // namespace
}  // namespace sagitta::test
