#include <algorithm>
#include <numeric>
#include <random>

#include "algorithms/primitives/alike.hpp"
#include "algorithms/primitives/bucket_sort.hpp"
#include "algorithms/primitives/claims.hpp"
#include "algorithms/primitives/components.hpp"
#include "algorithms/primitives/key_sort.hpp"
#include "support/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

using Primitives = WithStream;

constexpr std::array sizes{0, 1, 2, 17, 1000, 65537};

std::vector<int> random_ints(int size, int low, int high) {
  std::mt19937 random(size + high);
  std::vector<int> values(size);
  std::ranges::generate(values, [&] { return std::uniform_int_distribution(low, high)(random); });
  return values;
}

TEST_F(Primitives, ScanEqualsTheStandardLibrarys) {
  for (int const size : sizes) {
    std::vector<int> counts = random_ints(size + 1, 0, 9);
    auto buffer = stream.upload<int>(counts);
    int const total = counts_to_offsets(stream, buffer);
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
    EXPECT_EQ(fetch(buffer), counts);
    EXPECT_EQ(total, counts.back());
  }
}

struct IsZero {
  int const* values;

  SAGITTA_INLINE bool operator()(int i) const { return values[i] == 0; }
};

TEST_F(Primitives, CompactionKeepsTheOrder) {
  for (int const size : sizes) {
    std::vector<int> const values = random_ints(size, 0, 2);
    auto const buffer = stream.upload<int>(values);
    Selection const kept = compact(stream, size, IsZero{buffer.data()});
    std::vector<int> expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    std::erase_if(expected, [&](int i) { return values[i] != 0; });
    EXPECT_EQ(fetch(kept.indices.data(), kept.count), expected);
  }
}

struct ByThousands {
  int const* in;
  int* out;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const { return in[i] < 0 ? -1 : in[i] / 1000; }
  SAGITTA_INLINE void store(int i, int slot) const { out[slot] = in[i]; }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const { return out[a] < out[b]; }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(out[a], out[b]); }
};

/// Their keys are coarse, and often tie.
struct WithKeyByItem : ByThousands {
  [[nodiscard]] SAGITTA_INLINE float key(int i) const { return to_float(in[i] >> 5); }
};

struct WithKeysBySlot {
  ByThousands plain;
  View<float> coarse;

  [[nodiscard]] SAGITTA_INLINE View<float> const& keys() const { return coarse; }
  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const { return plain.bucket(i); }
  SAGITTA_INLINE void store(int i, int slot) const {
    plain.store(i, slot);
    coarse[slot] = to_float(plain.in[i] >> 5);
  }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const { return plain.less(a, b); }
  SAGITTA_INLINE void swap(int a, int b) const { plain.swap(a, b); }
};

/// Their keys never tie unless they do themselves, so the ranks alone must sort them.
struct WithExactKeys : ByThousands {
  [[nodiscard]] SAGITTA_INLINE float key(int i) const { return to_float(in[i] % 1000); }
};

template <class Items, class... More>
void expect_the_standard_order(Stream& stream, More const&... more) {
  for (int const size : sizes) {
    for (int const buckets : {2, 1000, 1500, 20000}) {
      std::vector<int> values = random_ints(size, -100 * buckets, 1000 * buckets - 1);
      auto const in = stream.upload<int>(values);
      auto const out = stream.buffer<int>(size);
      auto offsets = stream.filled<int>(buckets + 1, 0);
      int const kept =
          bucket_sort(stream, size, Items{ByThousands{in.data(), out.data()}, more...}, offsets);
      std::erase_if(values, [](int value) { return value < 0; });
      std::ranges::sort(values);
      std::vector<int> sorted(kept);
      stream.download(sorted.data(), out.data(), sorted.size());
      EXPECT_EQ(sorted, values);
      EXPECT_EQ(stream.read(offsets, 1), std::ranges::lower_bound(values, 1000) - values.begin());
    }
  }
}

TEST_F(Primitives, BucketSortEqualsTheStandardLibrarysInShortAndLongBuckets) {
  expect_the_standard_order<ByThousands>(stream);
  expect_the_standard_order<WithKeyByItem>(stream);
  expect_the_standard_order<WithExactKeys>(stream);
  auto const coarse = stream.filled<float>(sizes.back() + lanes + 1, 0);
  expect_the_standard_order<WithKeysBySlot>(stream, coarse.from(0));
}

TEST_F(Primitives, KeySortEqualsTheStandardLibrarys) {
  constexpr int groups = 5;
  for (int const size : sizes) {
    std::vector<Keyed> keys;
    for (int const value : random_ints(size, 0, 100 * groups - 1)) {
      keys.push_back({std::uint64_t(value / 100) << 32U | value % 7U, value % 3,
                      size - static_cast<int>(keys.size())});
    }
    auto buffer = stream.upload<Keyed>(keys);
    key_sort(stream, buffer);
    std::ranges::sort(keys, {}, [](Keyed const& k) { return std::tuple(k.key, k.tie, k.item); });
    EXPECT_TRUE(std::ranges::equal(fetch(buffer), keys, {}, &Keyed::item, &Keyed::item)) << size;
    std::vector<int> const offsets = fetch(group_offsets(stream, buffer, groups));
    for (int group = 0; group <= groups; ++group) {
      EXPECT_EQ(offsets[group], std::ranges::count_if(keys, [&](Keyed const& k) {
                  return k.key >> 32U < std::uint64_t(group);
                }));
    }
  }
}

struct NoteLongestInPack {
  static constexpr char const* label = "sagitta::test::note_longest";
  ConstView<int> lengths;
  View<int> visits;
  View<int> longest;

  SAGITTA_INLINE void operator()(Range todo) const {
    for_each_pack_of_alike<lanes>(
        todo, [this](int i) { return lengths[i]; },
        [this](Array<int, lanes> const& items, int count) {
          for (int l = 0; l < count; ++l) {
            ++visits[items[l]];
            longest[items[l]] = lengths[items[lanes - 1]];
          }
        });
  }
};

TEST_F(Primitives, PacksOfAlikeItemsHoldEachOnceAndHardlyWait) {
  for (int const size : sizes) {
    std::vector<int> const lengths = random_ints(size, 3, 6);
    auto const uploaded = stream.upload<int>(lengths);
    auto const visits = stream.filled<int>(size, 0);
    auto const longest = stream.buffer<int>(size);
    launch(stream, size, NoteLongestInPack{uploaded, visits, longest});
    EXPECT_EQ(fetch(visits), std::vector(size, 1));
    std::vector<int> const steps = fetch(longest);
    EXPECT_TRUE(std::ranges::equal(steps, lengths, std::ranges::greater_equal()));
    if (size == sizes.back()) {
      // In their own order, packs would take 1.2 to 1.33 times the steps.
      EXPECT_LT(std::reduce(steps.begin(), steps.end()),
                1.1 * std::reduce(lengths.begin(), lengths.end()));
    }
  }
}

struct BidFor {
  static constexpr char const* label = "sagitta::test::bid";
  ConstView<int> things;
  Claims<std::uint32_t> claims;

  SAGITTA_INLINE void operator()(int i) const { claims.bid(things[i], i + 1); }
};

TEST_F(Primitives, EachThingGoesToItsHighestBidder) {
  constexpr int things = 3000;
  std::vector<int> const wanted = random_ints(10000, 0, things - 1);
  ClaimTable<std::uint32_t> const table(stream, things);
  Claims<std::uint32_t> const claims = table;
  auto const uploaded = stream.upload<int>(wanted);
  launch(stream, uploaded.count(), BidFor{uploaded, claims});
  std::vector<std::uint32_t> expected(things, 0);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    expected[wanted[i]] = i + 1;
  }
  EXPECT_EQ(fetch(claims.best.data(), things), expected);
}

TEST_F(Primitives, ComponentsAreLabelledByTheirLowestNode) {
  for (int const nodes : {1, 50, 20000}) {
    std::vector<int> const ends = random_ints(nodes + nodes % 2, -1, nodes - 1);
    std::vector<Edge> edges;
    for (std::size_t i = 0; i < ends.size(); i += 2) {
      edges.push_back({ends[i], ends[i + 1]});
    }
    std::vector<int> expected(nodes);
    std::iota(expected.begin(), expected.end(), 0);
    for (bool changed = true; std::exchange(changed, false);) {
      for (Edge const& edge : edges) {
        if (edge.a >= 0 && edge.b >= 0 && expected[edge.a] != expected[edge.b]) {
          expected[edge.a] = expected[edge.b] = std::min(expected[edge.a], expected[edge.b]);
          changed = true;
        }
      }
    }
    EXPECT_EQ(fetch(connected_components(stream, nodes, stream.upload<Edge>(edges))), expected);
  }
}

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND
