#pragma once

#include <KokkosBatched_LU_Decl.hpp>
#include <KokkosBatched_LU_Serial_Impl.hpp>
#include <KokkosBatched_Trsm_Decl.hpp>
#include <KokkosBatched_Trsm_Serial_Impl.hpp>

#include "core/simd/math.hpp"
#include "policies/backend.hpp"

// A GPU compiler takes Kokkos Kernels for device code on every back end, and allows no pack in it.
#if !defined(__CUDACC__) && !defined(__HIPCC__) && !defined(SYCL_LANGUAGE_VERSION)
#define SAGITTA_SOLVES_PACKS
// What Kokkos Kernels must know to take a pack as its number, and so solve a batch at a time.
template <>
struct KokkosBatched::MagnitudeScalarType<sagitta::SAGITTA_BACKEND::Wide> {
  using type = float;
};

template <>
#if KOKKOS_VERSION >= 50000
class KokkosKernels::ArithTraits<sagitta::SAGITTA_BACKEND::Wide> {
#elif KOKKOS_VERSION >= 40100
class Kokkos::ArithTraits<sagitta::SAGITTA_BACKEND::Wide> {
#else
class Kokkos::Details::ArithTraits<sagitta::SAGITTA_BACKEND::Wide> {
#endif
 public:
  static sagitta::SAGITTA_BACKEND::Wide conj(sagitta::SAGITTA_BACKEND::Wide a) { return a; }
  /// Only the guard against tiny pivots asks for this, and it is off.
  static float real(sagitta::SAGITTA_BACKEND::Wide a) { return lane(a, 0); }
};
#endif

// Small linear fits with correlated errors, one to a lane, with the batched routines of Kokkos
// Kernels. Their LU does not pivot, which positive matrices do not need.
namespace sagitta::SAGITTA_BACKEND {

template <int Rows, int Columns>
struct Matrix {
  Array<Wide, Rows * Columns> values{};

  SAGITTA_INLINE Wide& operator()(int row, int column) { return values[row * Columns + column]; }
  SAGITTA_INLINE Wide operator()(int row, int column) const {
    return values[row * Columns + column];
  }
  [[nodiscard]] SAGITTA_INLINE Array<float, Rows * Columns> of_lane(int l) const {
    Array<float, Rows * Columns> one;
    SAGITTA_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) {
      one[i] = lane(values[i], l);
    }
    return one;
  }

  SAGITTA_INLINE void set_lane_to(int l, Array<float, Rows * Columns> const& one) {
    SAGITTA_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) {
      set_lane(values[i], l, one[i]);
    }
  }

  SAGITTA_INLINE void set_row(int row, Array<Wide, Columns> const& to) {
    SAGITTA_UNROLL
    for (int column = 0; column < Columns; ++column) {
      (*this)(row, column) = to[column];
    }
  }
};

template <int N, int M, class T>
SAGITTA_INLINE void factor_and_solve(Array<T, N * N>& positive, Array<T, N * M>& right) {
  namespace kb = KokkosBatched;
  // NOLINTBEGIN(modernize-avoid-c-arrays): how Kokkos spells fixed extents
  Kokkos::View<T[N][N], Kokkos::LayoutRight, Kokkos::AnonymousSpace, Kokkos::MemoryUnmanaged> const
      factors(positive.values);
  Kokkos::View<T[N][M], Kokkos::LayoutRight, Kokkos::AnonymousSpace, Kokkos::MemoryUnmanaged> const
      solved(right.values);
  // NOLINTEND(modernize-avoid-c-arrays)
  kb::SerialLU<kb::Algo::LU::Unblocked>::invoke(factors);
  kb::SerialTrsm<kb::Side::Left, kb::Uplo::Lower, kb::Trans::NoTranspose, kb::Diag::Unit,
                 kb::Algo::Trsm::Unblocked>::invoke(1.F, factors, solved);
}

/// Factors `positive` in place as L D Lᵀ, with D on its diagonal, and multiplies `right` by L⁻¹.
template <int N, int M>
SAGITTA_INLINE void decorrelate(Matrix<N, N>& positive, Matrix<N, M>& right) {
#ifdef SAGITTA_SOLVES_PACKS
  factor_and_solve<N, M>(positive.values, right.values);
#else
  for (int l = 0; l < wide_lanes; ++l) {
    auto factors = positive.of_lane(l);
    auto solved = right.of_lane(l);
    factor_and_solve<N, M>(factors, solved);
    positive.set_lane_to(l, factors);
    right.set_lane_to(l, solved);
  }
#endif
}

/// The sum over k of m(k, i) · m(k, j) · weights[k].
template <int P, int N, int M>
SAGITTA_INLINE Matrix<P, P> weighted_products(Matrix<N, M> const& m,
                                              Array<Wide, N> const& weights) {
  Matrix<P, P> sum;
  SAGITTA_UNROLL
  for (int i = 0; i < P; ++i) {
    SAGITTA_UNROLL
    for (int j = 0; j <= i; ++j) {
      SAGITTA_UNROLL
      for (int k = 0; k < N; ++k) {
        sum(i, j) += m(k, i) * weights[k] * m(k, j);
      }
      sum(j, i) = sum(i, j);
    }
  }
  return sum;
}

template <int N>
SAGITTA_INLINE Array<Wide, N> inverse_diagonal(Matrix<N, N> const& m) {
  Array<Wide, N> inverse;
  SAGITTA_UNROLL
  for (int k = 0; k < N; ++k) {
    inverse[k] = 1.F / m(k, k);
  }
  return inverse;
}

template <int P>
struct LinearFit {
  Array<Wide, P> p{};
  Matrix<P, P> covariance;
  Wide chi2 = 0.F;
};

/// Fits P parameters to N measurements. A row of `system` has a measurement's derivatives and
/// then its value. `last_weight` pulls the last parameter towards 0.
template <int P, int N>
SAGITTA_INLINE LinearFit<P> fit_linear(Matrix<N, N> covariance, Matrix<N, P + 1> system,
                                       float last_weight = 0) {
  decorrelate(covariance, system);
  auto const weights = inverse_diagonal(covariance);
  auto const products = weighted_products<P + 1>(system, weights);
  Matrix<P, P> normal;
  Matrix<P, P> unit;
  SAGITTA_UNROLL
  for (int i = 0; i < P * P; ++i) {
    normal(i / P, i % P) = products(i / P, i % P);
    unit(i / P, i / P) = 1.F;
  }
  normal(P - 1, P - 1) += last_weight;
  decorrelate(normal, unit);

  LinearFit<P> fit;
  fit.covariance = weighted_products<P>(unit, inverse_diagonal(normal));
  SAGITTA_UNROLL
  for (int i = 0; i < P * P; ++i) {
    fit.p[i / P] += fit.covariance(i / P, i % P) * products(P, i % P);
  }
  SAGITTA_UNROLL
  for (int k = 0; k < N; ++k) {
    Wide residual = system(k, P);
    SAGITTA_UNROLL
    for (int i = 0; i < P; ++i) {
      residual -= system(k, i) * fit.p[i];
    }
    fit.chi2 += weights[k] * square(residual);
  }
  return fit;
}

}  // namespace sagitta::SAGITTA_BACKEND
