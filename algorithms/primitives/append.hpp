#pragma once

#include <climits>

#include "core/support/text.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A number of items as kernels count it. Throws OverLimit if they cannot.
inline int countable(std::uint64_t items) {
  if (items > INT_MAX / 2) {
    throw OverLimit(text("there are ", items, " combinations, but the limit is ", INT_MAX / 2));
  }
  return static_cast<int>(items);
}

/// No list has more items than this, so that kernels can count them.
inline constexpr std::uint64_t max_combinations = std::uint64_t{1} << 28U;

/// Where a kernel puts items whose number is not known beforehand. Their order is left to chance,
/// so nothing may depend on it.
template <class T>
struct Appender {
  View<T> items;
  View<std::uint64_t> count;  ///< One element. It goes on counting once `items` is full.
  std::uint64_t most = max_combinations;

  /// Whether there are too many already, so that a kernel need not go on.
  [[nodiscard]] SAGITTA_INLINE bool is_hopeless() const {
    return *static_cast<std::uint64_t const volatile*>(&count[0]) > most;
  }

  /// Counts so many more, and returns the place of the first, which may be beyond `items`.
  [[nodiscard]] SAGITTA_INLINE std::uint64_t reserve(int size) const {
    return size > 0 ? Kokkos::atomic_fetch_add(&count[0], std::uint64_t(size)) : 0;
  }

  SAGITTA_INLINE void operator()(T const* some, int size) const { put(reserve(size), some, size); }
  SAGITTA_INLINE void operator()(T const& item) const { (*this)(&item, 1); }

  /// Each neighbour's items, with one visit to the counter. They stay in the neighbours' order, so
  /// the threads of the next kernel have similar work.
  SAGITTA_INLINE void operator()(Neighbourhood const& near, T const* some, int size) const {
    if (int const all = near.all.sum(size); all > 0) {
      std::uint64_t const first = near.all.fetch_once([&] { return reserve(all); });
      put(first + near.all.sum_before(size), some, size);
    }
  }

  SAGITTA_INLINE void put(std::uint64_t first, T const* some, int size) const {
    if (first + size <= items.extent(0)) {
      T* const to = checked(items, first, size);
      for (int i = 0; i < size; ++i) {
        to[i] = some[i];
      }
    }
  }
};

/// A thread's items, which go to an Appender `Room` at a time. Threads would queue at its counter
/// if each went there alone. `Spare` more can be written before they are counted.
template <class T, int Room, int Spare = 0>
struct Outbox {
  /// It lies apart, so that a GPU can keep the count in a register.
  using Storage = Array<T, Room + Spare>;

  Appender<T> const& append;
  Storage& items;
  int count = 0;

  SAGITTA_INLINE void operator()(T const& item) {
    items[count] = item;
    written(1);
  }
  /// Counts so many that were put into `items`.
  SAGITTA_INLINE void written(int more) {
    count += more;
    if (count >= Room) {
      append(items.values, count);
      count = 0;
    }
  }
  /// Sends the rest.
  SAGITTA_INLINE void close(Neighbourhood const& near) const { append(near, items.values, count); }
};

/// The buffer may be longer than `count`.
template <class T>
struct Appended {
  Buffer<T> items;
  int count;
};

/// Calls `fill(appender)` with room for `guess` items, and again with room for all if that was
/// too little. Throws OverLimit if they are too many, or take more than `most_bytes`.
template <class T, class Fill>
Appended<T> collect(Stream& stream, std::uint64_t guess, Fill const& fill,
                    std::size_t most_bytes = ~std::size_t{0}) {
  std::uint64_t const most = std::min<std::uint64_t>(
      max_combinations, std::min(most_bytes, stream.arena().room()) / sizeof(T));
  guess = std::min<std::uint64_t>(guess, most_bytes / sizeof(T));
  for (;;) {
    auto items = stream.buffer<T>(guess);
    auto const counter = stream.filled<std::uint64_t>(1, 0);
    fill(Appender<T>{items, counter, most});
    std::uint64_t const count = stream.read(counter);
    if (count > most) {
      throw OverLimit(text("there are over ", most, " combinations"));
    }
    if (count <= guess) {
      return {std::move(items), static_cast<int>(count)};
    }
    guess = count;
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
