#pragma once

#include <span>

#include "core/support/arena.hpp"
#include "policies/backend.hpp"

// How kernels see arrays. A build with SAGITTA_SANITIZE checks every index.
namespace sagitta::SAGITTA_BACKEND {

/// An array of a batch. The arena or the caller owns its memory. One that is empty also stands for
/// a column that is absent. The tables that hold for a whole run are `std::span`s instead, since
/// the host reads the same geometry without Kokkos.
template <class T>
using View = Kokkos::View<T*, Memory, Kokkos::MemoryUnmanaged>;
template <class T>
using ConstView = Kokkos::View<T const*, Memory, Kokkos::MemoryUnmanaged>;

template <class T, class... Properties>
SAGITTA_INLINE int size_of(Kokkos::View<T, Properties...> const& view) {
  return static_cast<int>(view.extent(0));
}

template <class T, class... Properties>
SAGITTA_INLINE bool is_given(Kokkos::View<T, Properties...> const& view) {
  return view.extent(0) > 0;
}

/// The address of `count` elements from `first` on, of any array that checks its indices.
template <class Values, class Index>
SAGITTA_INLINE auto* checked(Values const& values, Index first, int count) {
  if (count > 0) {
    static_cast<void>(values[first + count - 1]);
  }
  return values.data() + first;
}

/// One item's part of an array. It costs less to make than a subview.
template <class Values, class Index>
SAGITTA_INLINE auto span_of(Values const& values, Index first, int count) {
  // With its type in full: for HIP, the guides that deduce one are the host's.
  return std::span<std::remove_pointer_t<decltype(values.data())>>(checked(values, first, count),
                                                                   static_cast<std::size_t>(count));
}

/// A value for each lane, from `first` on.
template <class T = Real, class Values, class Index>
SAGITTA_INLINE T load(Values const& values, Index first) {
  return Lanes<T>::load(checked(values, first, Lanes<T>::count));
}

template <class Values, class Index>
SAGITTA_INLINE Int load_ints(Values const& values, Index first) {
  static_assert(sizeof(*values.data()) == sizeof(int));
  Int loaded;
  ::memcpy(static_cast<void*>(&loaded), checked(values, first, lanes), sizeof loaded);
  return loaded;
}

/// The same for `count` lanes, at least one. The others are zero.
template <class T = Real, class Values>
SAGITTA_INLINE T load(Values const& values, int first, int count) {
  return load_some<T>(checked(values, first, count), count);
}

/// Writes `count` lanes, from `first` on.
template <class Values, class T>
SAGITTA_INLINE void store(Values&& values, int first, int count, T const& some) {
  constexpr int all = Lanes<T>::count;
  static_assert(
      std::is_same_v<decltype(lane(some, 0)), std::remove_reference_t<decltype(values[0])>>);
  if (all > 1 && count == all) {
    static_cast<void>(values[first + all - 1]);
    ::memcpy(&values[first], &some, sizeof some);
    return;
  }
  for (int l = 0; l < min(count, all); ++l) {
    values[first + l] = lane(some, l);
  }
}

/// A *group* is what a search gets in one load: a pack on a CPU, and four values on a GPU.
inline constexpr int group_packs = on_device ? 4 : 1;
inline constexpr int group_size = group_packs * lanes;

/// Where the first group of a search from `index` on starts. On a GPU it may start before.
SAGITTA_INLINE int group_start(int index) { return index & -group_packs; }

/// From an array that starts at a multiple of 16 bytes, and has room for its last group.
template <class Values, class Index>
SAGITTA_INLINE Array<Real, group_packs> load_group(Values const& values, Index first) {
#ifdef SAGITTA_ON_DEVICE
  return Fours<float>::load([&](int /*lane*/) { return checked(values, first, group_size); });
#else
  return {load(values, first)};
#endif
}

/// A bit for each value of a group for which `test(pack)` holds.
template <class Test>
SAGITTA_INLINE unsigned group_bits(Test const& test) {
  unsigned bits = 0;
  SAGITTA_UNROLL
  for (int pack = 0; pack < group_packs; ++pack) {
    bits |= lane_bits(test(pack)) << static_cast<unsigned>(pack * lanes);
  }
  return bits;
}

/// Of some bits that count from `first`, those in a range. It ends after `first`, and starts less
/// than a group after it.
SAGITTA_INLINE unsigned bits_within(Range range, int first, unsigned bits) {
  bits &= ~0U >> static_cast<unsigned>(max(32 - (range.end - first), 0));
  return on_device ? bits & ~0U << static_cast<unsigned>(max(range.begin - first, 0)) : bits;
}

template <class T, class... Properties>
SAGITTA_INLINE void prefetch(Kokkos::View<T, Properties...> const& view, std::ptrdiff_t index) {
  sagitta::prefetch(view.data(), index);
}
using sagitta::prefetch;

/// Whether a type ends in padding that a derived one may use. nvcc copies such a type byte by byte.
template <class T>
constexpr bool has_open_tail() {
  if constexpr (std::is_class_v<T>) {
    struct Derived : T {
      char more;
    };
    return sizeof(Derived) == sizeof(T);
  }
  return false;
}

/// An array in the arena, which a kernel takes as a view.
template <class T>
struct Buffer : Allocation<T> {
  static_assert(sizeof(T) < 32 || !has_open_tail<T>(), "fill the end of this type with a member");
  using Allocation<T>::Allocation;

  /// Its elements from `first` on.
  [[nodiscard]] View<T> from(std::size_t first) const {
    return View<T>(this->data() + first, this->size() - first);
  }
  operator View<T>() const { return from(0); }
  operator View<T const>() const { return from(0); }
};

}  // namespace sagitta::SAGITTA_BACKEND
