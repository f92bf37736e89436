#include "algorithms/primitives/key_sort.hpp"

#include "algorithms/primitives/bucket_sort.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// The keys that one thread sorts at first, and then writes in each round of merging.
constexpr int run_length = grains.sorted_keys;

/// Keys on their way into slots.
struct KeySlots {
  static constexpr bool is_crowded = true;
  ConstView<Keyed> from;
  View<Keyed> to;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    return static_cast<int>(from[i].key >> 32U);
  }
  [[nodiscard]] SAGITTA_INLINE float key(int i) const {
    // Any rising function of the lower bits will do, and the positive floats have room for 30.
    return from_bits(
        static_cast<int>((static_cast<std::uint32_t>(from[i].key) >> 2U) + (1U << 23U)));
  }
  SAGITTA_INLINE void store(int i, int slot) const { to[slot] = from[i]; }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const { return to[a] < to[b]; }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(to[a], to[b]); }
};

struct SortRuns {
  static constexpr char const* label = "sagitta::primitives::sort_runs";
  KeySlots slots;
  int size;

  SAGITTA_INLINE void operator()(int run) const {
    sort_range(slots, {run * run_length, min(size, (run + 1) * run_length)});
  }
};

/// Merges sorted stretches of `width` keys in pairs. A thread finds where its part of the output
/// starts in both by bisection (the merge path of Odeh et al.).
struct MergeRuns {
  static constexpr char const* label = "sagitta::primitives::merge_runs";
  ConstView<Keyed> from;
  View<Keyed> to;
  int size;
  int width;

  /// Writes keys from `out` on, up to `last` or the end of their pair. Returns where it stopped.
  [[nodiscard]] SAGITTA_INLINE int merge(int out, int last) const {
    int const left = out / width / 2 * 2 * width;
    int const right = left + min(width, size - left);
    int const end = right + min(width, size - right);
    int const before = out - left;
    int const from_left =
        partition_point({max(0, before - (end - right)), min(before, right - left)},
                        [&](int n) { return from[left + n] < from[right + before - n - 1]; });
    int a = left + from_left;
    int b = right + before - from_left;
    for (last = min(last, end); out < last; ++out) {
      // A choice by arithmetic, since a CPU would guess every other one wrongly.
      int const from_a = b == end ? 1 : a == right ? 0 : static_cast<int>(from[a] < from[b]);
      to[out] = from[b + (a - b) * from_a];
      a += from_a;
      b += 1 - from_a;
    }
    return out;
  }

  SAGITTA_INLINE void operator()(Range runs) const {
    int const last = min(size, runs.end * run_length);
    for (int out = runs.begin * run_length; out < last;) {
      out = merge(out, last);
    }
  }
};

struct FindGroups {
  static constexpr char const* label = "sagitta::primitives::find_groups";
  ConstView<Keyed> keys;
  View<int> offsets;

  SAGITTA_INLINE void operator()(int group) const {
    auto const first = static_cast<std::uint64_t>(group) << 32U;
    offsets[group] =
        partition_point({0, size_of(keys)}, [&](int i) { return keys[i].key < first; });
  }
};

}  // namespace

void key_sort(Stream& stream, Buffer<Keyed>& keys) {
  int const size = keys.count();
  int const runs = (size + run_length - 1) / run_length;
  launch(stream, runs, SortRuns{{keys, keys}, size});
  auto other = stream.buffer<Keyed>(size);
  for (std::int64_t width = run_length; width < size; width *= 2) {
    launch(stream, runs, MergeRuns{keys, other, size, static_cast<int>(width)});
    std::swap(keys, other);
  }
}

Buffer<int> sort_in_groups(Stream& stream, Buffer<Keyed>& keys, int groups) {
  auto sorted = stream.buffer<Keyed>(keys.size());
  auto offsets = stream.filled<int>(groups + 1, 0);
  bucket_sort(stream, keys.count(), KeySlots{keys, sorted}, offsets);
  keys = std::move(sorted);
  return offsets;
}

Buffer<int> group_offsets(Stream& stream, Buffer<Keyed> const& sorted, int groups) {
  auto offsets = stream.buffer<int>(groups + 1);
  launch(stream, groups + 1, FindGroups{sorted, offsets});
  return offsets;
}

}  // namespace sagitta::SAGITTA_BACKEND
