#pragma once

#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {

template <class T>
struct ExclusiveScan {
  static constexpr char const* label = "sagitta::primitives::scan";
  static constexpr int count = grains.summed;  ///< The values of an item.
  using value_type = T;
  View<T> values;
  int size;

  SAGITTA_INLINE void operator()(int item, T& sum, bool is_final) const {
    int const first = item * count;
    Array<T, count> own;
    SAGITTA_UNROLL
    for (int k = 0; k < count; ++k) {
      own[k] = first + k < size ? values[first + k] : 0;
    }
    SAGITTA_UNROLL
    for (int k = 0; k < count; ++k) {
      if (is_final && first + k <= size) {
        values[first + k] = sum;
      }
      sum += own[k];
    }
  }
};

/// Turns counts into offsets, in place, and returns the total. The last element is only written:
/// it receives the total too.
template <class T>
T counts_to_offsets(Stream& stream, Buffer<T>& counts) {
  static_assert(std::is_integral_v<T>, "a sum of floats depends on its order");
  return launch_scan(stream, (counts.count() + grains.summed - 1) / grains.summed,
                     ExclusiveScan<T>{counts, counts.count() - 1});
}

template <class Keep>
struct Compact {
  static constexpr char const* label = "sagitta::primitives::compact";
  using value_type = int;
  Keep keep;
  View<int> kept;

  SAGITTA_INLINE void operator()(int i, int& sum, bool is_final) const {
    if (keep(i)) {
      if (is_final) {
        kept[sum] = i;
      }
      ++sum;
    }
  }
};

/// Rising indices; the buffer may be longer than `count`.
struct Selection {
  Buffer<int> indices;
  int count;
};

/// The items for which `keep(item)` holds.
template <class Keep>
Selection compact(Stream& stream, int items, Keep const& keep) {
  auto indices = stream.buffer<int>(items);
  int const count = launch_scan(stream, items, Compact<Keep>{keep, indices});
  return {std::move(indices), count};
}

template <class T>
struct Gather {
  static constexpr char const* label = "sagitta::primitives::gather";
  ConstView<T> from;
  ConstView<int> indices;
  View<T> to;

  SAGITTA_INLINE void operator()(int i) const { to[i] = from[indices[i]]; }
};

template <class T>
Buffer<T> gather(Stream& stream, Buffer<T> const& from, Selection const& selection) {
  auto to = stream.buffer<T>(selection.count);
  launch(stream, selection.count, Gather<T>{from, selection.indices, to});
  return to;
}

template <class T>
struct EveryNth {
  static constexpr char const* label = "sagitta::primitives::every_nth";
  ConstView<T> from;
  int stride;
  View<T> to;
  SAGITTA_INLINE void operator()(int i) const { to[i] = from[i * stride]; }
};

/// The first `count` of the values that are `stride` apart.
template <class T>
Buffer<T> every_nth(Stream& stream, Buffer<T> const& from, int stride, int count) {
  auto to = stream.buffer<T>(count);
  launch(stream, count, EveryNth<T>{from, stride, to});
  return to;
}

}  // namespace sagitta::SAGITTA_BACKEND
