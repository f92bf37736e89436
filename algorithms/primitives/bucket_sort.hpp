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

/// Calls `visit(item, source)`, where `source` is `items` or a pack of them.
template <class Items, class Visit>
SAGITTA_INLINE void for_each_item(Items const& items, Range todo, Visit const& visit) {
  for (int i = todo.begin; i < todo.end;) {
    if constexpr (lanes > 1 && requires { typename Items::Packed; }) {
      if (typename Items::Packed some{items, i}; i + lanes <= todo.end && some.load()) {
        SAGITTA_UNROLL
        for (int l = 0; l < lanes; ++l) {
          visit(i + l, some);
        }
        i += lanes;
        continue;
      }
    }
    visit(i++, items);
  }
}

template <class Items>
struct CountBuckets {
  static constexpr char const* label = "sagitta::primitives::count_buckets";
  Items items;
  View<int> counts;
  View<Arrival> arrivals;
  Counting counting;

  SAGITTA_FUNCTION void operator()(Range todo) const {
    counting.for_loop([&](Counting const known) __attribute__((always_inline)) {
      CountBuckets const own = *this;  // The compiler can tell that no store changes a local copy.
      for_each_item(own.items, todo, [&](int i, auto const& source) {
        int const bucket = source.bucket(i);
        own.arrivals[i] = {bucket, bucket < 0 ? 0 : known.next(own.counts[bucket])};
      });
    });
  }
};

template <class Items>
struct FillBuckets {
  static constexpr char const* label = "sagitta::primitives::fill_buckets";
  Items items;
  ConstView<int> offsets;
  ConstView<Arrival> arrivals;

  [[nodiscard]] SAGITTA_INLINE int slot_of(Arrival arrival) const {
    if constexpr (requires { items.come_backwards; }) {
      if (items.come_backwards) {
        return offsets[arrival.bucket + 1] - 1 - arrival.order;
      }
    }
    return offsets[arrival.bucket] + arrival.order;
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    FillBuckets const own = *this;  // As in CountBuckets.
    for_each_item(own.items, todo, [&own](int i, auto const& source) {
      if (Arrival const arrival = own.arrivals[i]; arrival.bucket >= 0) {
        source.store(i, own.slot_of(arrival));
      }
    });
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

/// Items that come in no order make a CPU guess wrongly in most buckets that it sorts. So their
/// keys go to the slots first, in the order of arrival. A pack of slots then finds its places by
/// counting the neighbours that each has to pass.
struct Unranked {
  /// A larger bucket is left to SortBuckets, as are ties. So many slots before the first and after
  /// the last are in no bucket.
  static constexpr int largest = 64;
  View<float> keys;
  View<int> buckets;
  View<int> items;
};

template <class Items>
struct KeysToSlots {
  Items items;
  ConstView<Arrival> arrivals;
  Unranked slots;

  SAGITTA_INLINE void store(int i, int slot) const {
    slots.keys[slot + Unranked::largest] = items.key(i);
    slots.buckets[slot + Unranked::largest] = arrivals[i].bucket;
    slots.items[slot] = i;
  }
};

template <class Items>
struct FillByRank {
  static constexpr char const* label = "sagitta::primitives::fill_by_rank";
  Items items;
  Unranked slots;
  View<std::uint8_t> is_unsorted;  ///< For each `grains.buckets`.

  SAGITTA_INLINE void fill(int first, int count) const {
    constexpr int together = 4;  // Steps between two looks at whether the buckets go on.
    int const at = first + Unranked::largest;
    Real const key = load(slots.keys, at);
    Int const bucket = load_ints(slots.buckets, at);
    Mask const counts = Lanes<Real>::index() < count;
    Mask has_tie = !all_lanes<Real>();
    Int moved = 0;
    Int others = 0;
    bool goes_on = true;
    for (int step = 1; goes_on && step <= Unranked::largest;) {
      SAGITTA_UNROLL
      for (int k = 0; k < together; ++k, ++step) {
        Mask const has_next = load_ints(slots.buckets, at + step) == bucket;
        Mask const has_last = load_ints(slots.buckets, at - step) == bucket;
        Real const next = load(slots.keys, at + step);
        has_tie = has_tie || (has_next && next == key);
        moved = moved - minus_one_if(has_next && next < key) +
                minus_one_if(has_last && load(slots.keys, at - step) > key);
        others = others - minus_one_if(has_next) - minus_one_if(has_last);
        goes_on = any(counts && (has_next || has_last));
      }
    }
    Mask const fits = others < Unranked::largest;
    Int const places = Lanes<Real>::index() + first + select(fits, moved, Int(0));
    for (int l = 0; l < count; ++l) {
      items.store(slots.items[first + l], lane(places, l));
    }
    for (unsigned left = lane_bits(counts && (has_tie || !fits)); left != 0;) {
      shared_word(&is_unsorted[lane(bucket, pop_lane<Real>(left)) / grains.buckets]) = 1;
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    FillByRank const own = *this;  // As in CountBuckets.
    for (; todo.size() >= lanes; todo.begin += lanes) {
      own.fill(todo.begin, lanes);
    }
    if (todo.size() > 0) {
      own.fill(todo.begin, todo.size());
    }
  }
};

template <class Items>
struct SortBuckets {
  static constexpr char const* label = "sagitta::primitives::sort_buckets";
  Items items;
  ConstView<int> offsets;
  int sorted_size;                        ///< Buckets of up to so many items are in order.
  ConstView<std::uint8_t> is_unsorted{};  ///< As FillByRank leaves it; absent if any may be.

  [[nodiscard]] SAGITTA_INLINE bool may_be_unsorted(Range slots) const {
    if constexpr (lanes > 1 && requires { items.keys(); }) {
      Mask const falls = !(load(items.keys(), slots.begin) < load(items.keys(), slots.begin + 1));
      return (lane_bits(falls && Lanes<Real>::index() < slots.size() - 1) |
              static_cast<unsigned>(slots.size() > lanes)) != 0;
    } else {
      return slots.size() > sorted_size;
    }
  }

  /// Whether it is plain that some buckets have nothing to sort.
  [[nodiscard]] SAGITTA_INLINE bool are_sorted(Range buckets) const {
    if (is_given(is_unsorted)) {
      return is_unsorted[buckets.begin / grains.buckets] == 0 &&
             is_unsorted[(buckets.end - 1) / grains.buckets] == 0;
    }
    if constexpr (lanes > 1 && requires { items.keys(); }) {
      Mask rises = all_lanes<Real>();
      for (int at = offsets[buckets.begin]; at < offsets[buckets.end]; at += lanes) {
        rises = rises && load(items.keys(), at) < load(items.keys(), at + 1);
      }
      return !any(!rises);
    }
    return false;
  }

  SAGITTA_INLINE void operator()(Range todo) const {
    // Most buckets have nothing to sort, and a CPU would guess wrongly which.
    constexpr int block = grains.buckets;
    for (int first = todo.begin; first < todo.end; first += block) {
      if (are_sorted({first, min(first + block, todo.end)})) {
        continue;
      }
      Array<int, block> crowded;
      int count = 0;
      for (int bucket = first; bucket < min(first + block, todo.end); ++bucket) {
        crowded[count] = bucket;
        count += may_be_unsorted({offsets[bucket], offsets[bucket + 1]}) ? 1 : 0;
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
/// and perhaps, for speed alone,
///   is_crowded, if buckets have dozens of items, which one thread of a GPU is slow to sort,
///   bool come_backwards, whether the items of a bucket are likely to come in falling order,
///   Packed{items, first}, with `bucket` and `store` for a pack of items if its `load()` holds,
/// and the float that `less` compares first, which is no NaN, as one of
///   float key(item), if the items come in no order,
///   keys(), by slot, if they mostly come in order; a pack and one more are read after the
///   last.
template <class Items>
int bucket_sort(Stream& stream, int size, Items const& items, Buffer<int>& offsets) {
  auto const arrivals = stream.buffer<Arrival>(size);
  launch(stream, size, CountBuckets<Items>{items, offsets, arrivals, {}});
  int const kept = counts_to_offsets(stream, offsets);
  if constexpr (lanes > 1 && requires { items.key(0); }) {
    int const padded = kept + 2 * Unranked::largest + lanes;
    auto const keys = stream.buffer<float>(padded);
    auto const buckets = stream.filled<int>(padded, 0xFF);
    auto const numbers = stream.buffer<int>(kept);
    Unranked const slots{keys, buckets, numbers};
    auto const is_unsorted = stream.filled<std::uint8_t>(offsets.size() / grains.buckets + 1, 0);
    launch(stream, size,
           FillBuckets<KeysToSlots<Items>>{{items, arrivals, slots}, offsets, arrivals});
    launch(stream, kept, FillByRank<Items>{items, slots, is_unsorted});
    launch(stream, offsets.count() - 1, SortBuckets<Items>{items, offsets, 1, is_unsorted});
    return kept;
  }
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
