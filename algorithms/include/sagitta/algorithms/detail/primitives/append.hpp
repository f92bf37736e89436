#pragma once

#include <climits>

#include "sagitta/core/detail/text.hpp"
#include "sagitta/policies/detail/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A number of items as kernels count it. Throws OverLimit if they cannot.
inline int countable(std::uint64_t items) {
  if (items > INT_MAX / 2) {
    throw OverLimit(text("there are ", items, " combinations, but the limit is ", INT_MAX / 2));
  }
  return static_cast<int>(items);
}

/// Where a kernel puts items whose number is not known beforehand. Their order is left to chance,
/// so nothing may depend on it.
template <class T>
struct Appender {
  T* items;
  std::uint64_t* count;
  std::uint64_t capacity;

  SAGITTA_INLINE void operator()(T const* some, int size) const {
    std::uint64_t const first = size > 0 ? Kokkos::atomic_fetch_add(count, std::uint64_t(size)) : 0;
    for (int i = 0; i < size && first + size <= capacity; ++i) {
      items[first + i] = some[i];
    }
  }
  SAGITTA_INLINE void operator()(T const& item) const { (*this)(&item, 1); }
};

/// The buffer may be longer than `count`.
template <class T>
struct Appended {
  Buffer<T> items;
  int count;
};

/// Calls `fill(appender)` with room for `guess` items, and again with room for all if that was
/// too little.
template <class T, class Fill>
Appended<T> collect(Stream& stream, std::uint64_t guess, Fill const& fill) {
  for (;;) {
    auto items = stream.buffer<T>(guess);
    auto const counter = stream.filled<std::uint64_t>(1, 0);
    fill(Appender<T>{items.data(), counter.data(), guess});
    int const count = countable(stream.read(counter.data()));
    if (count <= items.count()) {
      return {std::move(items), count};
    }
    guess = count;
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
