#pragma once

#include "core/simd/math.hpp"

namespace sagitta {

/// The five track parameters, on a plane of constant x in a frame turned about the z axis.
enum Parameter : int { par_y, par_z, par_sin, par_tgl, par_qpt };
inline constexpr int parameters = 5;
inline constexpr int covariances = 15;

/// A state further from the x axis than this |sin φ| cannot be held.
inline constexpr float max_sin = 0.999F;

/// A track that moves towards +x of its frame. T is a float, or a pack with a track in each lane.
template <class T>
struct TrackState {
  T x;
  Array<T, parameters> p;   ///< y, z, sin φ, tan λ, q/pT
  Array<T, covariances> c;  ///< The lower triangle by rows.

  SAGITTA_INLINE static constexpr int at(int i, int j) {
    return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  }
  SAGITTA_INLINE T& cov(int i, int j) { return c[at(i, j)]; }
  [[nodiscard]] SAGITTA_INLINE T const& cov(int i, int j) const { return c[at(i, j)]; }
  SAGITTA_INLINE T& var(int i) { return cov(i, i); }
  [[nodiscard]] SAGITTA_INLINE T const& var(int i) const { return cov(i, i); }
  [[nodiscard]] SAGITTA_INLINE T cos() const {
    return sqrt((1.F - p[par_sin]) * (1.F + p[par_sin]));
  }
};

/// The covariance after `factor` times parameter J is added to parameter I. Every Jacobian here
/// is a short product of such shears and of scalings.
template <int I, int J, class T>
SAGITTA_INLINE void shear(TrackState<T>& t, T factor) {
  T const before = t.cov(I, J);
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    if (k != I) {
      t.cov(I, k) += factor * t.cov(J, k);
    }
  }
  t.var(I) += factor * (before + t.cov(I, J));
}

/// The covariance after parameter I is multiplied by `factor`.
template <int I, class T>
SAGITTA_INLINE void scale(TrackState<T>& t, T factor) {
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    t.cov(I, k) *= factor;
  }
  t.var(I) *= factor;
}

/// Changes the sign of parameter I.
template <int I>
SAGITTA_INLINE void negate(TrackState<float>& t) {
  t.p[I] = -t.p[I];
  scale<I>(t, -1.F);
}

/// The mirror image in the plane z = 0.
SAGITTA_INLINE void mirror_z(TrackState<float>& t) {
  negate<par_z>(t);
  negate<par_tgl>(t);
}

/// Forgets most of what is known, so that the same hits can be filtered again.
SAGITTA_INLINE void inflate(TrackState<float>& t, float factor) {
  SAGITTA_UNROLL
  for (int k = 0; k < covariances; ++k) {
    t.c[k] *= factor;
  }
}

template <class T>
SAGITTA_INLINE TrackState<float> lane(TrackState<T> const& t, int i) {
  TrackState<float> one;
  one.x = lane(t.x, i);
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    one.p[k] = lane(t.p[k], i);
  }
  SAGITTA_UNROLL
  for (int k = 0; k < covariances; ++k) {
    one.c[k] = lane(t.c[k], i);
  }
  return one;
}

template <class T>
SAGITTA_INLINE void set_lane(TrackState<T>& t, int i, TrackState<float> const& one) {
  set_lane(t.x, i, one.x);
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    set_lane(t.p[k], i, one.p[k]);
  }
  SAGITTA_UNROLL
  for (int k = 0; k < covariances; ++k) {
    set_lane(t.c[k], i, one.c[k]);
  }
}

}  // namespace sagitta
