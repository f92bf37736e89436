#include <cmath>

#include "core/tables/column_memory.hpp"
#include "core/tables/columns.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using Interface = OnBackend;

TEST_P(Interface, EmptyAndTinyEventsKeepTheirPlace) {
  for (Readout const readout : {Readout::triggered, Readout::continuous}) {
    Sample sample({.bz = 0.5F, .readout = readout});
    EXPECT_EQ(sample.reconstruct(execution()).events(), 0U);
    sample.hits = {};
    sample.hits.offsets = {0, 0, 1, 1};
    sample.hits.sector = {3};
    sample.hits.row = {5};
    sample.hits.pad = {10};
    sample.hits.time = {10};
    EXPECT_THAT(sample.reconstruct(execution()).offsets, testing::ElementsAre(0, 0, 0, 0));
    sample.hits = {};
    sample.hits.offsets = {0, 0};
    EXPECT_THAT(sample.reconstruct(execution()).offsets, testing::ElementsAre(0, 0));
  }
}

TEST_P(Interface, ColumnsWithoutOffsetsAreOneEvent) {
  Sample const sample = Sample().add({});
  TpcClusters clusters = sample.hits.clusters();
  clusters.offsets = {};
  Reconstructor reconstructor(sample.detector, sample.conditions, {}, execution());
  EXPECT_TRUE(reconstructor.reconstruct(clusters) == sample.reconstruct(execution()));
}

TEST_P(Interface, InvalidClustersAreLeftOutAndCounted) {
  Sample sample = Sample().add({}, 2);
  Tracks expected = sample.reconstruct(execution());
  HitTable& h = sample.hits;
  std::size_t const first_bad = h.offsets[2] - h.offsets[1];
  h.sector.insert(h.sector.end(), {36, 0, 0, 0, 0, 0});
  h.row.insert(h.row.end(), {0, 152, 0, 0, 0, 0});
  h.pad.insert(h.pad.end(), {5, 5, NAN, 500, 5, 5});
  h.time.insert(h.time.end(), {5, 5, 5, 5, INFINITY, -300});
  h.offsets[2] += 6;
  for_each_column(
      [&](ColumnInfo, auto& column) { column.resize(column.empty() ? 0 : h.size(), 1); }, h);
  expected.rejected_hits[1] = 6;
  EXPECT_TRUE(sample.reconstruct(execution()) == expected);
  EXPECT_THAT([&] { return sample.reconstruct(execution(), {.strict = true}); },
              throws<InputError>("row " + std::to_string(first_bad) + " of event 1 (sector 36"));
}

TEST_P(Interface, InvalidPointsAreLeftOutAndCounted) {
  Sample sample;
  sample.hits = {};
  sample.hits.is_clusters = false;
  sample.hits.offsets = {0, 6};
  sample.hits.x = {100, NAN, 1e30F, 0, 100, 900};
  sample.hits.y = {10, 0, 0, 0, 10, 0};
  sample.hits.z = {0, 0, 0, 0, 900, 0};
  EXPECT_THAT(sample.reconstruct(execution()).rejected_hits, testing::ElementsAre(5));
}

TEST_P(Interface, MinPtSparesTheSearchForSofterTracks) {
  Sample sample;
  sample.add_event({{.pt = 0.012, .eta = 0.2, .species = 11, .vx = 220, .vz = 30}})
      .add_event({{.pt = 0.5}});
  Tracks const all = sample.reconstruct(execution());
  Tracks const stiff = sample.reconstruct(execution(), {.min_pt = 0.5F});
  EXPECT_LT(event_of(stiff, 0).hit_index.size(), event_of(all, 0).hit_index.size() / 2);
  EXPECT_EQ(event_of(stiff, 1).hit_index, event_of(all, 1).hit_index);
}

TEST_P(Interface, MinHitsLeavesOutShortTracks) {
  Sample sample;
  sample.add_event({{.pt = 1, .eta = 1.4, .phi = 2}, {.pt = 1, .eta = 0.2, .phi = 3}});
  EXPECT_EQ(sample.reconstruct(execution()).size(), 2U);
  EXPECT_EQ(sample.reconstruct(execution(), {.tpc = {.min_hits = 100}}).size(), 1U);
}

TEST_P(Interface, StreamsWarmingUpAndPinningChangeNoTrack) {
  Sample const barrel = Sample(load_detector("alice-barrel"), {.bz = 0.5F}).add({}, 7);
  Sample const silicon = pixels().add({.per_event = 3}, 7);
  // A batch that is alone overlaps its copies with its own kernels.
  Sample const alone = Sample({.bz = 0.5F, .readout = Readout::continuous}).add({.per_event = 2});
  for (Sample const* sample : {&barrel, &silicon, &alone}) {
    Execution plain = execution();
    plain.policies = {.batch_hits = 1500, .streams = 1};
    Tracks const expected = sample->reconstruct(plain);
    ASSERT_GT(expected.size(), 20U);
    Execution busy = plain;
    busy.policies.streams = 3;
    busy.pin_columns = true;
    Reconstructor reconstructor(sample->detector, sample->conditions, {}, busy);
    reconstructor.warm_up(sample->hits.offsets);
    EXPECT_TRUE(reconstructor.usage().kernels.empty());
    Tracks tracks;
    for (int call = 0; call < 2; ++call) {
      reconstruct(reconstructor, sample->hits, tracks, 0, sample->matching.view());
      EXPECT_TRUE(tracks == expected) << sample->detector.name << ", call " << call;
    }
  }
}

TEST_P(Interface, ColumnsArePinnedFromTheSecondCallOn) {
  Sample sample = Sample().add({});
  sample.hits.pad.reserve(1 << 20);
  Execution pinning = execution();
  pinning.policies.streams = 2;
  pinning.pin_columns = true;
  Reconstructor reconstructor(sample.detector, sample.conditions, {}, pinning);
  reconstructor.warm_up(sample.hits.offsets);
  Tracks const first = reconstructor.reconstruct(sample.hits.clusters());
  EXPECT_FALSE(is_in_pinned_column(sample.hits.pad.data()));
  EXPECT_TRUE(reconstructor.reconstruct(sample.hits.clusters()) == first);
  EXPECT_TRUE(is_in_pinned_column(sample.hits.pad.data()));
}

TEST_P(Interface, ThreadsThatEachTakeSmallEventsGiveTheSameTracksAndTheFirstError) {
  Sample barrel = Sample(load_detector("alice-barrel"), {.bz = 0.5F}).add({}, 60);
  Sample const silicon = pixels().add({.per_event = 20}, 40);
  Execution solo = execution();
  solo.time_kernels = true;
  // Under a limit, all threads share each kernel.
  Execution const shared = limited(std::size_t{1} << 32U);
  for (Sample const* sample : std::array<Sample const*, 2>{&barrel, &silicon}) {
    ASSERT_GT(sample->hits.size(), 150'000U);
    Tracks const tracks = sample->reconstruct(solo, {.residuals = true});
    EXPECT_GT(tracks.size(), 1000U);
    EXPECT_TRUE(tracks == sample->reconstruct(shared, {.residuals = true}));
  }

  Reconstructor strict(barrel.detector, barrel.conditions, {.strict = true}, solo);
  for (int const event : {59, 31, 30, 0}) {
    barrel.hits.pad[barrel.hits.offsets[event] + 3] = NAN;
    EXPECT_THAT([&] { return strict.reconstruct(barrel.hits.clusters()); },
                throws<InputError>("row 3 of event " + std::to_string(event)));
  }
}

TEST_P(Interface, OfErrorsInSeveralStreamsTheFirstIsThrown) {
  Sample sample = Sample().add({}, 7);
  Execution busy = execution();
  busy.policies = {.batch_hits = 3000, .streams = 3};
  Reconstructor reconstructor(sample.detector, sample.conditions, {.strict = true}, busy);
  for (int const event : {6, 4, 2, 1, 0}) {
    sample.hits.pad[sample.hits.offsets[event] + 3] = NAN;
    EXPECT_THAT([&] { return reconstructor.reconstruct(sample.hits.clusters()); },
                throws<InputError>("row 3 of event " + std::to_string(event)));
  }
}

SAGITTA_ON_EVERY_BACKEND(Interface);

TEST(Reconstructor, RefusesColumnsThatDoNotAddUp) {
  Sample sample = Sample().add({}, 2);
  auto const run = [&] { return sample.reconstruct({}); };
  ++sample.hits.offsets[2];
  EXPECT_THAT(run, throws<InputError>("offsets ends at"));
  sample.hits.offsets[1] = sample.hits.offsets[2] + 1;
  EXPECT_THAT(run, throws<InputError>("offsets falls from"));
  sample.hits.pad.pop_back();
  EXPECT_THAT(run, throws<InputError>("the column pad has"));
}

TEST(Reconstructor, RefusesWhatItCannotDo) {
  Sample sample = Sample().add({});
  EXPECT_THAT([&] { return sample.reconstruct({.backend = Backend::hip}); },
              throws<ConfigError>("no hip back end"));
  EXPECT_THAT([&] { return sample.reconstruct({}, {.min_pt = -1}); },
              throws<ConfigError>("min_pt"));
  EXPECT_THAT([&] { return sample.reconstruct({.policies = {.batch_hits = 0}}); },
              throws<ConfigError>("batch_hits"));
  sample.detector = load_detector("alice-tpc-run1");
  EXPECT_THAT([&] { return sample.reconstruct({}); }, throws<ConfigError>("space points only"));
  sample.conditions.bz = NAN;
  EXPECT_THAT([&] { return sample.reconstruct({}); }, throws<ConfigError>("bz"));
}

}  // namespace
}  // namespace sagitta::test
