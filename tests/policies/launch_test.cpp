#include <gmock/gmock.h>

#include <deque>
#include <numeric>
#include <set>

#include "core/tables/column_memory.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"
#include "support/raw.hpp"
#include "support/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

using Launching = WithStream;

struct CountItem {
  static constexpr char const* label = "sagitta::test::item";
  View<int> counts;

  SAGITTA_INLINE void operator()(int i) const { Kokkos::atomic_fetch_add(&counts[i], 1); }
};

struct CountRange {
  static constexpr char const* label = "sagitta::test::range";
  CountItem count;

  SAGITTA_INLINE void operator()(Range range) const {
    for (int i = range.begin; i < range.end; ++i) {
      count(i);
    }
  }
};

/// Passes each item through the scratch memory, in reverse.
struct CountTile {
  static constexpr char const* label = "sagitta::test::tile";
  CountItem count;

  SAGITTA_INLINE void operator()(Tile const& tile) const {
    Range const each{0, min(tile.items.size(), size_of(tile.scratch))};
    tile.share(each, [&](int i) { tile.scratch[i] = to_float(tile.items.begin + i); });
    tile.meet();
    tile.share(each, [&](int i) { count(truncate(tile.scratch[tile.items.size() - 1 - i])); });
  }
};

TEST_F(Launching, ReachesEveryItemOnceInEachForm) {
  for (int const chunk : {1, 7, 500}) {
    KernelPolicy const own{.chunk_size = chunk, .scratch = 4 * chunk};
    Stream tuned(
        {},
        {.kernels = {{CountItem::label, own}, {CountRange::label, own}, {CountTile::label, own}}});
    for (int const items : {0, 1, 499, 10001}) {
      auto const counts = tuned.filled<int>(items + 1, 0);
      launch(tuned, items, CountItem{counts});
      launch(tuned, items, CountRange{{counts}});
      launch(tuned, items, CountTile{{counts}});
      tuned.space().fence();
      std::vector<int> expected(items, 3);
      expected.push_back(0);
      EXPECT_EQ(fetch(counts), expected) << items << " items in chunks of " << chunk;
    }
  }
}

TEST_F(Launching, ThreadsThatAreSoloRunWholeKernelsThemselves) {
  constexpr int items = 300;
  int const threads = most_solos();
  ASSERT_EQ(threads > 1, backend == Backend::openmp);
  if (threads == 1) {
    GTEST_SKIP() << "only OpenMP has solos";
  }
  std::deque<Stream> streams(threads);
  std::vector<int> sums(50);
  for_each_solo(sums.size(), [&](std::size_t batch, int thread) {
    EXPECT_TRUE(is_one_thread());
    auto const counts = streams[thread].filled<int>(items, 0);
    launch(streams[thread], items, CountItem{counts});
    launch(streams[thread], static_cast<int>(batch), CountRange{{counts}});
    sums[batch] = std::accumulate(counts.data(), counts.data() + items, -items);
  });
  EXPECT_FALSE(is_one_thread());
  std::vector<int> expected(sums.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(sums, expected);
}

/// Item i has i % 40 steps, which add up their numbers from 1.
struct SumSteps {
  static constexpr char const* label = "sagitta::tpc::bid";  // One whose table has vector lanes.
  View<int> sums;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    int own = 0;
    crew.share({0, i % 40}, [&](int step) { own += step + 1; });
    int const all = crew.sum(own);
    crew.once([&] { Kokkos::atomic_add(&sums[i], 1000 + all); });
  }
};

TEST_F(Launching, VectorLanesOfAnyNumberShareEachItemsSteps) {
  constexpr int items = 1001;
  for (int const length : {1, 4, 64}) {
    Stream tuned({}, {.kernels = {{SumSteps::label, {.vector_length = length}}}});
    auto const sums = tuned.filled<int>(items, 0);
    launch(tuned, items, SumSteps{sums});
    tuned.space().fence();
    std::vector<int> const found = fetch(sums);
    for (int i = 0; i < items; ++i) {
      ASSERT_EQ(found[i], 1000 + i % 40 * (i % 40 + 1) / 2) << length << " lanes, item " << i;
    }
  }
}

/// Item i has i % 70 values, of which each is compared, counted or ranked by another member.
struct PoolValues {
  static constexpr char const* label = "sagitta::test::pool";
  View<Array<int, 4>> pooled;

  SAGITTA_INLINE static int value(int step) { return step * 37 % 23; }

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    Range const steps{0, i % 70};
    int least = 100;
    int weighted = 0;  // Each value times the sum of those before it.
    for (int first = 0, so_far = 0; first < steps.end; first += crew.size()) {
      int const own = first + crew.member() < steps.end ? value(first + crew.member()) : 0;
      weighted += own * (so_far + crew.sum_before(own));
      so_far += crew.sum(own);
    }
    crew.share(steps, [&](int step) { least = min(least, 5 - value(step)); });
    pooled[i] = {crew.least(least), crew.sum(weighted),
                 crew.first_largest(steps, -1, [](int step) { return to_float(value(step)); }),
                 crew.fetch_once([&] { return i + crew.member(); })};
  }
};

TEST_F(Launching, ACrewOfAnySizePoolsWhatOneThreadFinds) {
  constexpr int items = 141;
  for (KernelPolicy const& policy :
       {KernelPolicy{}, {.vector_length = 2}, {.vector_length = 8}, {.least_threads = 1 << 20}}) {
    Stream tuned({}, {.kernels = {{PoolValues::label, policy}}});
    auto const pooled = tuned.buffer<Array<int, 4>>(items);
    launch(tuned, items, PoolValues{pooled});
    tuned.wait();
    auto const found = fetch(pooled);
    for (int i = 0; i < items; ++i) {
      std::array expected{100, 0, -1, i};
      for (int step = 0, sum = 0, largest = 0; step < i % 70; ++step) {
        int const value = PoolValues::value(step);
        expected = {std::min(expected[0], 5 - value), expected[1] + value * sum,
                    value > largest ? step : expected[2], i};
        sum += value;
        largest = std::max(largest, value);
      }
      ASSERT_THAT(found[i].values, testing::ElementsAreArray(expected)) << "item " << i;
    }
  }
}

/// Sums of floats that round otherwise in any other order.
struct SumInOrder {
  static constexpr char const* label = "sagitta::test::in_order";
  View<float> sums;

  SAGITTA_INLINE static Array<float, 2> terms_of(int step) {
    return {step % 3 == 0 ? 1e8F : to_float(step), step % 3 == 2 ? -1e8F : 0.25F};
  }

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    float sum = 0;
    crew.in_order(
        {i % 5, i},
        [](auto const& step_in) {
          auto const term = [&](int k) {
            return from_lanes<Real>([&](int l) { return terms_of(step_in(l))[k]; });
          };
          return Array<Real, 2>{term(0), term(1)};
        },
        [&](Array<float, 2> const& terms) { sum = sum + terms[0] + terms[1]; });
    sums[i] = sum;
  }
};

TEST_F(Launching, ACrewOfAnySizeAddsFloatsAsOneThreadDoes) {
  constexpr int items = 141;
  for (int const length : {1, 2, 8, 32}) {
    Stream tuned({}, {.kernels = {{SumInOrder::label, {.vector_length = length}}}});
    auto const sums = tuned.buffer<float>(items);
    launch(tuned, items, SumInOrder{sums});
    tuned.wait();
    std::vector<float> const found = fetch(sums);
    for (int i = 0; i < items; ++i) {
      float sum = 0;
      for (int step = i % 5; step < i; ++step) {
        sum = sum + SumInOrder::terms_of(step)[0] + SumInOrder::terms_of(step)[1];
      }
      ASSERT_EQ(found[i], sum) << length << " lanes, item " << i;
    }
  }
}

TEST_F(Launching, AnIndexBeyondAViewStopsACheckedBuild) {
#ifdef KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK
  // The buffer goes on, so only the view can tell.
  auto const counts = stream.filled<int>(100, 0);
  View<int> const some(counts.data(), 10);
  auto const overrun = [&]() noexcept { launch(stream, 11, CountItem{some}); };
  EXPECT_DEATH(overrun(), "bounds");
#else
  GTEST_SKIP() << "This build does not check bounds.";
#endif
}

TEST_F(Launching, CopiesColumnsLongerThanItsStages) {
  std::vector<int> values(10'000'001);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(fetch(stream.upload<int>(values)) == values);
}

TEST_F(Launching, CopiesPinnedColumnsAndOthersTogether) {
  Stream remote({}, {.streams = 2});
  remote.set_pinning(true);
  std::size_t const size = Stream::stage_bytes / sizeof(int) + 1001;
  std::array<Column<int>, 2> sent{Column<int>(size), Column<int>(size)};
  std::array<Column<int>, 2> back{Column<int>(size), Column<int>(size)};
  std::iota(sent[0].begin(), sent[0].end(), 0);
  std::iota(sent[1].rbegin(), sent[1].rend(), 0);
  remote.expect_column(&sent[0][7]);
  remote.expect_column(back[1].data());
  EXPECT_TRUE(is_in_pinned_column(&sent[0].back()));
  EXPECT_FALSE(is_in_pinned_column(sent[1].data()));

  std::array const there{remote.buffer<int>(size), remote.buffer<int>(size)};
  std::size_t const bytes = size * sizeof(int);
  remote.copy_in(std::array{Copy{there[0].data(), sent[0].data(), bytes},
                            Copy{there[1].data(), sent[1].data(), bytes}});
  remote.copy_out(std::array{Copy{back[0].data(), there[0].data(), bytes},
                             Copy{back[1].data(), there[1].data(), bytes}});
  EXPECT_TRUE(back == sent);
}

TEST(ColumnMemory, StaysPinnedUntilTheColumnMoves) {
  static int pinned = 0;
  Pinning const counted{[](void*, std::size_t) { return ++pinned > 0; }, [](void*) { --pinned; }};
  Column<char> const small(1000);
  Column<char> large(3'000'000);
  for (char const* const address :
       std::array<char const*, 3>{small.data(), large.data(), &large.back()}) {
    pin_column(address, counted);
  }
  EXPECT_EQ(pinned, 1);
  large.reserve(4'000'000);
  EXPECT_EQ(pinned, 0);
  pin_column(large.data(), {[](void*, std::size_t) { return false; }, counted.unpin});
  EXPECT_FALSE(is_in_pinned_column(large.data())) << "the driver refused";
}

std::set<std::string>& seen_labels() {
  static std::set<std::string> labels;
  return labels;
}

void note_label(char const* label, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  seen_labels().insert(label);
}

std::vector<std::string>& open_regions() {
  static std::vector<std::string> regions;
  return regions;
}

void note_phase(char const* label, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  if (!std::string_view(label).starts_with("sagitta::stream::")) {
    seen_labels().insert(open_regions().empty() ? label : open_regions().back());
  }
}

TEST_F(Launching, EveryKernelOfAChainRunsInTheRegionOfItsPhase) {
  namespace tools = Kokkos::Tools::Experimental;
  test::Sample sample = test::pixels();
  sample.add({.per_event = 3});
  seen_labels().clear();
  tools::set_begin_parallel_for_callback(note_phase);
  tools::set_push_region_callback([](char const* name) { open_regions().emplace_back(name); });
  tools::set_pop_region_callback([] { open_regions().pop_back(); });
  EXPECT_GT(sample.reconstruct({.backend = backend}).size(), 10U);
  tools::pause_tools();

  std::erase_if(seen_labels(), [](auto const& label) { return label.starts_with("Kokkos::"); });
  EXPECT_EQ(seen_labels(),
            (std::set<std::string>{"sagitta::silicon::index", "sagitta::silicon::find",
                                   "sagitta::silicon::final_fit", "sagitta::silicon::vertices",
                                   "sagitta::silicon::write"}));
  EXPECT_TRUE(open_regions().empty());
}

template <class... Architectures>
std::set<std::string> labels_in_tables() {
  std::set<std::string> labels;
  auto const add = [&](auto const& entries) {
    for (policy::Entry const& entry : entries) {
      labels.emplace(entry.label);
    }
  };
  (add(policy::Table<Architectures>::kernels), ...);
  return labels;
}

TEST_F(Launching, EveryKernelHasALabelAndEveryTableEntryAKernel) {
  namespace tools = Kokkos::Tools::Experimental;
  test::Sample frame({.bz = 0.5F, .readout = Readout::continuous});
  frame.conditions.calibration.distortion = space_charge(frame.detector.tpc, 1);
  frame.add({.dn_deta = 30, .per_event = 2});
  Pages pages;
  encode_pages(test::digitised(frame).view(), frame.detector.tpc, PageFormat::row12, {}, pages);
  tools::set_begin_parallel_for_callback(note_label);
  tools::set_begin_parallel_reduce_callback(note_label);
  tools::set_begin_parallel_scan_callback(note_label);
  EXPECT_GT(frame.reconstruct({.backend = backend}).size(), 100U);
  EXPECT_GT(test::pixels().add({.per_event = 3}).reconstruct({.backend = backend}).size(), 10U);
  EXPECT_GT(
      test::pixels()
          .add({.per_event = 30})
          .reconstruct({.backend = backend}, {.mass = 0.000511F, .displaced = true, .v0s = true})
          .size(),
      10U);
  EXPECT_GT(test::Sample(load_detector("alice-barrel"), {.bz = 0.5F})
                .add({}, 3)
                .reconstruct({.backend = backend})
                .its_index.size(),
            10U);
  // It is crowded enough for tracks to come in pieces.
  EXPECT_GT(
      test::Sample({.bz = 0.5F}).add({.dn_deta = 600}).reconstruct({.backend = backend}).size(),
      100U);
  EXPECT_THAT(test::Sample({.bz = 0.5F, .readout = Readout::continuous})
                  .add({.dn_deta = 10, .per_event = 30, .spacing = 200})
                  .reconstruct({.backend = backend, .memory_limit = 5'000'000})
                  .cut_times,
              testing::Not(testing::IsEmpty()));
  RawResult found;
  Reconstructor(frame.detector, frame.conditions, {}, {.backend = backend})
      .reconstruct(pages.view(), found);
  EXPECT_GT(found.tracks.size(), 100U);
  Packed packed;
  Reconstructor(frame.detector, frame.conditions, {}, {.backend = backend})
      .compress(frame.hits.clusters(), packed);
  Unpacker({.backend = backend}).decompress(packed.bytes, found.clusters);
  tools::pause_tools();

  for (std::string const& label : seen_labels()) {
    EXPECT_TRUE(label.starts_with("sagitta::") || label.starts_with("Kokkos::")) << label;
  }
  using namespace policy;
  for (std::string const& label : labels_in_tables<Serial, OpenMP, Turing, Ampere, Hopper, Vega,
                                                   Mi2xx, OtherNvidia, OtherAmd>()) {
    EXPECT_TRUE(seen_labels().contains(label)) << label;
  }
}

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND
