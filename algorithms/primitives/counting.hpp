#pragma once

#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Counts up, sets bits or raises a maximum. A thread that has the machine to itself does so
/// without a lock, at a third of the cost.
struct Counting {
  bool alone = is_one_thread();

  /// Calls `loop(counting)` with one whose kind the compiler knows. The lock that it might take
  /// else makes it reload all that the loop has in registers.
  template <class Loop>
  SAGITTA_INLINE void for_loop(Loop const& loop) const {
    if (!on_device && alone) {
      loop(Counting{true});
    } else {
      loop(Counting{false});
    }
  }

  /// Returns the count before.
  SAGITTA_INLINE int next(int& count) const {
    return !on_device && alone ? count++ : Kokkos::atomic_fetch_add(&count, 1);
  }

  SAGITTA_INLINE void add(int& count, int more) const {
    if (!on_device && alone) {
      count += more;
    } else {
      Kokkos::atomic_add(&count, more);
    }
  }

  template <class T>
  SAGITTA_INLINE void set_bits(T& word, T bits) const {
    if (!on_device && alone) {
      word |= bits;
    } else {
      Kokkos::atomic_fetch_or(&word, bits);
    }
  }

  template <class T>
  SAGITTA_INLINE void raise(T& most, T value) const {
    if (!on_device && alone) {
      most = value > most ? value : most;
    } else {
      Kokkos::atomic_fetch_max(&most, value);
    }
  }
};

}  // namespace sagitta::SAGITTA_BACKEND
