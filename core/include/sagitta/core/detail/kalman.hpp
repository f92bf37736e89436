#pragma once

#include "sagitta/core/detail/track_state.hpp"

namespace sagitta {

/// The inverse covariance of a residual in y and z.
template <class T>
struct Weight {
  T yy;
  T yz;
  T zz;

  template <class U>
  [[nodiscard]] SAGITTA_INLINE U chi2(U dy, U dz) const {
    return dy * (yy * dy + (yz + yz) * dz) + zz * dz * dz;
  }
};

/// The weight of the residual between a track and a hit with the given variances.
template <class T>
SAGITTA_INLINE Weight<T> residual_weight(TrackState<T> const& t, T var_y, T var_z) {
  T const yy = t.var(par_y) + var_y;
  T const zz = t.var(par_z) + var_z;
  T const yz = t.cov(par_z, par_y);
  T const by_determinant = 1.F / (yy * zz - yz * yz);
  return {zz * by_determinant, -yz * by_determinant, yy * by_determinant};
}

/// The Kalman update with a hit at residual (dy, dz), in the active lanes.
template <class T>
SAGITTA_INLINE void update(TrackState<T>& t, T dy, T dz, Weight<T> const& w, MaskOf<T> active) {
  Weight<T> const used{select(active, w.yy, T(0.F)), select(active, w.yz, T(0.F)),
                       select(active, w.zz, T(0.F))};
  Array<T, parameters> with_y;
  Array<T, parameters> with_z;
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    with_y[i] = t.cov(i, par_y);
    with_z[i] = t.cov(i, par_z);
  }
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    T const gain_y = with_y[i] * used.yy + with_z[i] * used.yz;
    T const gain_z = with_y[i] * used.yz + with_z[i] * used.zz;
    t.p[i] += gain_y * dy + gain_z * dz;
    SAGITTA_UNROLL
    for (int j = 0; j <= i; ++j) {
      t.cov(i, j) -= gain_y * with_y[j] + gain_z * with_z[j];
    }
  }
  t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
}

/// The update with a measurement of sin φ. Returns its χ².
SAGITTA_INLINE float update_heading(TrackState<float>& t, float sin, float variance) {
  float const weight = 1 / (t.var(par_sin) + variance);
  float const residual = sin - t.p[par_sin];
  Array<float, parameters> with_sin;
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    with_sin[i] = t.cov(i, par_sin);
  }
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    t.p[i] += with_sin[i] * weight * residual;
    SAGITTA_UNROLL
    for (int j = 0; j <= i; ++j) {
      t.cov(i, j) -= with_sin[i] * weight * with_sin[j];
    }
  }
  t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
  return square(residual) * weight;
}

inline constexpr float no_match = 1e30F;

/// The χ² of the parameters of `t` against zero, or `no_match` if its covariance is not positive.
SAGITTA_INLINE float chi2_from_zero(TrackState<float> t) {
  // Gaussian elimination: each step takes one parameter's share and conditions the rest on it.
  float chi2 = 0;
  bool positive = true;
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    positive = positive && t.var(k) > 0;
    float const weight = 1 / t.var(k);
    chi2 += square(t.p[k]) * weight;
    SAGITTA_UNROLL
    for (int i = k + 1; i < parameters; ++i) {
      float const gain = t.cov(i, k) * weight;
      t.p[i] -= gain * t.p[k];
      SAGITTA_UNROLL
      for (int j = k + 1; j <= i; ++j) {
        t.cov(i, j) -= gain * t.cov(j, k);
      }
    }
  }
  return positive ? chi2 : no_match;
}

/// Whether the parameters are finite and the covariance is positive.
SAGITTA_INLINE bool is_sound(TrackState<float> t) {
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    t.p[k] *= 0.F;  // Keeps a NaN, and turns an infinity into one.
  }
  return chi2_from_zero(t) < 1;
}

}  // namespace sagitta
