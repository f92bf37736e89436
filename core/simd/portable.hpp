#pragma once

#include <cstddef>

// Results must repeat bit for bit, and invalid hits are known by their NaN and infinities.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "sagitta cannot be compiled with fast-math or a part of it: remove -ffast-math or -Ofast"
#endif

// Kernel code is marked SAGITTA_INLINE. Only the files of a GPU back end compile it for a device,
// so that the host back ends of a GPU build keep their vector registers.
#ifdef SAGITTA_ON_DEVICE
#include <Kokkos_Macros.hpp>
#define SAGITTA_INLINE KOKKOS_FORCEINLINE_FUNCTION
#define SAGITTA_FUNCTION KOKKOS_INLINE_FUNCTION
#else
#define SAGITTA_INLINE inline __attribute__((always_inline))
#define SAGITTA_FUNCTION inline
#endif

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define SAGITTA_UNROLL _Pragma("unroll")
#elif defined(__NVCC__)
#define SAGITTA_UNROLL
#else
#define SAGITTA_UNROLL _Pragma("GCC unroll 16")
#endif

// For a loop that would only grow by unrolling.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define SAGITTA_KEEP_LOOP _Pragma("unroll 1")
#elif defined(__NVCC__)
#define SAGITTA_KEEP_LOOP
#else
#define SAGITTA_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

namespace sagitta {

/// Asks a CPU for the cache line of `base[index]`, which need not exist.
template <class T>
SAGITTA_INLINE void prefetch([[maybe_unused]] T const* base,
                             [[maybe_unused]] std::ptrdiff_t index) {
#ifndef SAGITTA_ON_DEVICE
  __builtin_prefetch(static_cast<void const*>(base + index));
#endif
}

/// The same for all of `count` values.
template <class T>
SAGITTA_INLINE void prefetch_all([[maybe_unused]] T const* values, [[maybe_unused]] int count) {
#ifndef SAGITTA_ON_DEVICE
  constexpr int per_line = 64 / sizeof(T);
  for (int i = 0; i < count; i += per_line) {
    prefetch(values, i);
  }
#endif
}

/// A word that other threads write at the same time. Kokkos' atomic load and store are locked
/// exchanges on a CPU, and ten times as slow.
template <class T>
SAGITTA_INLINE T volatile& shared_word(T* address) {
  return *address;
}

/// A fixed array that kernels can use.
template <class T, int N>
struct Array {
  T values[N];  // NOLINT(modernize-avoid-c-arrays): std::array is not marked for devices

  SAGITTA_INLINE T& operator[](int i) { return values[i]; }
  SAGITTA_INLINE T const& operator[](int i) const { return values[i]; }
};

/// The indices from `begin` up to `end`.
struct Range {
  int begin = 0;
  int end = 0;

  [[nodiscard]] SAGITTA_INLINE int size() const { return end - begin; }
};

/// The first index in `range` for which `is_before(index)` fails; it must fail from there on.
template <class IsBefore>
SAGITTA_INLINE int partition_point(Range range, IsBefore const& is_before) {
  while (range.begin < range.end) {
    int const middle = range.begin + range.size() / 2;
    bool const before = is_before(middle);
    range = {before ? middle + 1 : range.begin, before ? range.end : middle};
  }
  return range.begin;
}

}  // namespace sagitta
