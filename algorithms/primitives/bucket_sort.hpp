#pragma once

#include "algorithms/primitives/counting.hpp"
#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Sorts a range on one thread, by `slots.less(a, b)` and `slots.swap(a, b)`. A long range takes
/// a heap sort, so that no input takes quadratic time.
template <class Slots>
SAGITTA_INLINE void sort_range(Slots const& slots, Range range) {
  constexpr int short_range = 24;
  int const first = range.begin;
  if (range.size() <= short_range) {
    for (int i = first + 1; i < range.end; ++i) {
      for (int j = i; j > first && slots.less(j, j - 1); --j) {
        slots.swap(j, j - 1);
      }
    }
    return;
  }
  for (int unordered = range.size() / 2, heap = range.size(); heap > 1;) {
    if (unordered > 0) {
      --unordered;
    } else {
      slots.swap(first, first + --heap);
    }
    for (int parent = unordered; parent < heap / 2;) {
      int child = 2 * parent + 1;
      child += child + 1 < heap && slots.less(first + child, first + child + 1) ? 1 : 0;
      if (!slots.less(first + parent, first + child)) {
        break;
      }
      slots.swap(first + parent, first + child);
      parent = child;
    }
  }
}

/// Where an item goes: its bucket, or −1 for none, and when it arrived there.
struct alignas(8) Arrival {
  int bucket;
  int order;
};

template <class Items>
struct CountBuckets {
  static constexpr char const* label = "sagitta::primitives::count_buckets";
  Items items;
  View<int> counts;
  View<Arrival> arrivals;
  Counting counting;

  SAGITTA_INLINE void operator()(int i) const {
    int const bucket = items.bucket(i);
    arrivals[i] = {bucket, bucket < 0 ? 0 : counting.next(counts[bucket])};
  }
};

template <class Items>
struct FillBuckets {
  static constexpr char const* label = "sagitta::primitives::fill_buckets";
  Items items;
  ConstView<int> offsets;
  ConstView<Arrival> arrivals;

  SAGITTA_INLINE void operator()(int i) const {
    if (Arrival const arrival = arrivals[i]; arrival.bucket >= 0) {
      if constexpr (requires { items.come_backwards; }) {
        items.store(i, items.come_backwards ? offsets[arrival.bucket + 1] - 1 - arrival.order
                                            : offsets[arrival.bucket] + arrival.order);
      } else {
        items.store(i, offsets[arrival.bucket] + arrival.order);
      }
    }
  }
};

/// Each item counts those that go before it in its bucket, and leaves that as its order. One that
/// is in its place, or in too large a bucket, gets no bucket.
template <class Items>
struct RankItems {
  static constexpr char const* label = "sagitta::primitives::rank_items";
  Items items;
  ConstView<int> offsets;
  View<Arrival> arrivals;

  SAGITTA_INLINE void operator()(int i) const {
    Arrival const arrival = arrivals[i];
    if (arrival.bucket < 0) {
      return;
    }
    Range const slots{offsets[arrival.bucket], offsets[arrival.bucket + 1]};
    int const own = slots.begin + arrival.order;
    int rank = arrival.order;
    for (int slot = slots.begin; slot < slots.end && slots.size() <= grains.ranked_items; ++slot) {
      if (slot != own && items.less(max(slot, own), min(slot, own))) {
        rank += slot < own ? -1 : 1;
      }
    }
    arrivals[i] = {rank == arrival.order ? -1 : arrival.bucket, rank};
  }
};

template <class Items>
struct SortBuckets {
  static constexpr char const* label = "sagitta::primitives::sort_buckets";
  Items items;
  ConstView<int> offsets;
  int sorted_size;  ///< Buckets of up to so many items are in order.

  SAGITTA_INLINE void operator()(Range todo) const {
    // Most buckets have nothing to sort, and a CPU would guess wrongly which.
    constexpr int block = grains.buckets;
    for (int first = todo.begin; first < todo.end; first += block) {
      Array<int, block> crowded;
      int count = 0;
      for (int bucket = first; bucket < min(first + block, todo.end); ++bucket) {
        crowded[count] = bucket;
        count += offsets[bucket + 1] - offsets[bucket] > sorted_size ? 1 : 0;
      }
      for (int i = 0; i < count; ++i) {
        sort_range(items, {offsets[crowded[i]], offsets[crowded[i] + 1]});
      }
    }
  }
};

/// Sorts `size` items into slots, by bucket and within each bucket, and returns how many were
/// kept. `offsets` has one element more than there are buckets, must come in as zeros, and
/// receives each bucket's slots. `items` provides
///   int bucket(item), −1 to leave the item out; called once for each,
///   void store(item, slot),
///   bool less(slot, slot), a total order, so that the order of arrival leaves no trace,
///   void swap(slot, slot),
/// and perhaps one of
///   is_crowded, if buckets have dozens of items, which one thread of a GPU is slow to sort,
///   bool come_backwards, whether the items of a bucket are likely to come in falling order.
template <class Items>
int bucket_sort(Stream& stream, int size, Items const& items, Buffer<int>& offsets) {
  auto const arrivals = stream.buffer<Arrival>(size);
  launch(stream, size, CountBuckets<Items>{items, offsets, arrivals, {}});
  int const kept = counts_to_offsets(stream, offsets);
  launch(stream, size, FillBuckets<Items>{items, offsets, arrivals});
  int sorted_size = 1;
  if constexpr (grains.ranked_items > 0 && requires { Items::is_crowded; }) {
    launch(stream, size, RankItems<Items>{items, offsets, arrivals});
    launch(stream, size, FillBuckets<Items>{items, offsets, arrivals});
    sorted_size = grains.ranked_items;
  }
  launch(stream, offsets.count() - 1, SortBuckets<Items>{items, offsets, sorted_size});
  return kept;
}

template <class T>
SAGITTA_INLINE void exchange(T& a, T& b) {
  T const kept = a;
  a = b;
  b = kept;
}

}  // namespace sagitta::SAGITTA_BACKEND
