#include <numeric>
#include <set>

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
  int* counts;

  SAGITTA_INLINE void operator()(int i) const { Kokkos::atomic_fetch_add(counts + i, 1); }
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

  SAGITTA_INLINE void operator()(Team const& team, Tile tile) const {
    auto const each = Kokkos::TeamThreadRange(team, min(tile.items.size(), tile.scratch_size));
    Kokkos::parallel_for(each, [&](int i) { tile.scratch[i] = to_float(tile.items.begin + i); });
    team.team_barrier();
    Kokkos::parallel_for(each,
                         [&](int i) { count(truncate(tile.scratch[tile.items.size() - 1 - i])); });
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
      launch(tuned, items, CountItem{counts.data()});
      launch(tuned, items, CountRange{{counts.data()}});
      launch(tuned, items, CountTile{{counts.data()}});
      tuned.space().fence();
      std::vector<int> expected(items, 3);
      expected.push_back(0);
      EXPECT_EQ(fetch(counts), expected) << items << " items in chunks of " << chunk;
    }
  }
}

TEST_F(Launching, CopiesColumnsLongerThanItsStages) {
  std::vector<int> values(10'000'001);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(fetch(stream.upload<int>(values)) == values);
}

std::set<std::string>& seen_labels() {
  static std::set<std::string> labels;
  return labels;
}

void note_label(char const* label, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  seen_labels().insert(label);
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
  frame.add({.dn_deta = 30, .per_event = 2});
  Pages pages;
  encode_pages(test::digitised(frame).view(), frame.detector.tpc, PageFormat::row12, {}, pages);
  tools::set_begin_parallel_for_callback(note_label);
  tools::set_begin_parallel_reduce_callback(note_label);
  tools::set_begin_parallel_scan_callback(note_label);
  EXPECT_GT(frame.reconstruct({.backend = backend}).size(), 100U);
  EXPECT_GT(test::pixels().add({.per_event = 3}).reconstruct({.backend = backend}).size(), 10U);
  EXPECT_GT(test::Sample(load_detector("alice-barrel"), {.bz = 0.5F})
                .add({}, 3)
                .reconstruct({.backend = backend})
                .its_index.size(),
            10U);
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
  for (std::string const& label :
       labels_in_tables<Serial, OpenMP, Turing, Ampere, Hopper, Vega, Mi2xx, OtherGpu>()) {
    EXPECT_TRUE(seen_labels().contains(label)) << label;
  }
}

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND
