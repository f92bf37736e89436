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
template <class Values, class Index>
SAGITTA_INLINE Real load(Values const& values, Index first) {
  return Lanes<Real>::load(checked(values, first, lanes));
}

/// The same for `count` lanes, at least one. The others are zero.
template <class Values>
SAGITTA_INLINE Real load(Values const& values, int first, int count) {
  return load_some<Real>(checked(values, first, count), count);
}

template <class T, class... Properties>
SAGITTA_INLINE void prefetch(Kokkos::View<T, Properties...> const& view, std::ptrdiff_t index) {
  sagitta::prefetch(view.data(), index);
}
using sagitta::prefetch;

/// An array in the arena, which a kernel takes as a view.
template <class T>
struct Buffer : Allocation<T> {
  using Allocation<T>::Allocation;

  /// Its elements from `first` on.
  [[nodiscard]] View<T> from(std::size_t first) const {
    return View<T>(this->data() + first, this->size() - first);
  }
  operator View<T>() const { return from(0); }
  operator View<T const>() const { return from(0); }
};

}  // namespace sagitta::SAGITTA_BACKEND
