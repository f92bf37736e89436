#pragma once

#include "core/track/track_state.hpp"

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

/// The Kalman update with a hit at residual (dy, dz), in the active lanes: the gain form of
/// R. Frühwirth, Nucl. Instrum. Meth. A 262 (1987) 444.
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

/// The update with a measurement of parameter I, in the active lanes. Returns its χ², or 0. The row
/// of I is scaled and not subtracted from, so that floats cope with a hit that is far more precise
/// than the track.
template <int I, class T>
SAGITTA_INLINE T update_one(TrackState<T>& t, T residual, T variance, MaskOf<T> active) {
  T const weight = select(active, 1.F / (t.var(I) + variance), T(0.F));
  T const kept = select(active, variance * weight, T(1.F));
  residual = select(active, residual, T(0.F));
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    T const gain = t.cov(i, I) * weight;
    t.p[i] += gain * residual;
    SAGITTA_UNROLL
    for (int j = 0; j <= i; ++j) {
      if (i != I && j != I) {
        t.cov(i, j) -= gain * t.cov(j, I);
      }
    }
  }
  SAGITTA_UNROLL
  for (int i = 0; i < parameters; ++i) {
    t.cov(i, I) *= kept;
  }
  return square(residual) * weight;
}

/// The update with a measurement of sin φ. Returns its χ².
SAGITTA_INLINE float update_heading(TrackState<float>& t, float sin, float variance) {
  float const chi2 = update_one<par_sin>(t, sin - t.p[par_sin], variance, true);
  t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
  return chi2;
}

inline constexpr float no_match = 1e30F;

/// Gaussian elimination: each step calls `take(parameter, its variance, its share of the χ² against
/// zero)`, and conditions the rest on it.
template <class Take>
SAGITTA_INLINE void eliminate(TrackState<float> t, Take const& take) {
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    float const weight = 1 / t.var(k);
    take(k, t.var(k), square(t.p[k]) * weight);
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
}

/// The χ² of the parameters of `t` against zero, or `no_match` if its covariance is not positive.
SAGITTA_INLINE float chi2_from_zero(TrackState<float> const& t) {
  float chi2 = 0;
  bool positive = true;
  eliminate(t, [&](int /*parameter*/, float variance, float share) {
    positive = positive && variance > 0;
    chi2 += share;
  });
  return positive ? chi2 : no_match;
}

/// For two independent states on one plane.
SAGITTA_INLINE TrackState<float> difference(TrackState<float> a, TrackState<float> const& b) {
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    a.p[k] -= b.p[k];
  }
  SAGITTA_UNROLL
  for (int k = 0; k < covariances; ++k) {
    a.c[k] += b.c[k];
  }
  return a;
}

/// Whether the parameters are finite and the covariance is positive.
SAGITTA_INLINE bool is_sound(TrackState<float> t) {
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    t.p[k] *= 0.F;  // Keeps a NaN, and turns an infinity into one.
  }
  return chi2_from_zero(t) < 1;
}

/// Whether the covariance is positive by a margin that covers the rounding of this test and of any
/// other Cholesky factorisation in floats: n (n + 1) roundings of each variance, twice over.
template <class T>
SAGITTA_INLINE MaskOf<T> is_safely_positive(TrackState<T> t) {
  constexpr float margin = 4e-6F;
  MaskOf<T> positive = all_lanes<T>();
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    t.var(k) *= 1 - margin;
  }
  SAGITTA_UNROLL
  for (int k = 0; k < parameters; ++k) {
    positive = positive && t.var(k) > T(1e-30F) && t.var(k) < T(1e30F);
    T const weight = 1.F / t.var(k);
    SAGITTA_UNROLL
    for (int i = k + 1; i < parameters; ++i) {
      T const gain = t.cov(i, k) * weight;
      SAGITTA_UNROLL
      for (int j = k + 1; j <= i; ++j) {
        t.cov(i, j) -= gain * t.cov(j, k);
      }
    }
  }
  return positive;
}

/// Weakens the correlations until the covariance is safely positive. Tells whether rounding can
/// have been the cause; if not, the covariance means nothing.
SAGITTA_FUNCTION bool make_positive(TrackState<float>& t) {
  constexpr int tries = 6;  // The last takes 1% off.
  float share = 1e-5F;
  for (int attempt = 0; attempt < tries && !is_safely_positive(t); ++attempt, share *= 4) {
    for (int i = 1; i < parameters; ++i) {
      for (int j = 0; j < i; ++j) {
        t.cov(i, j) *= 1 - share;
      }
    }
  }
  if (is_safely_positive(t)) {
    return true;
  }
  for (int i = 0; i < parameters; ++i) {
    t.var(i) = clamp(abs(t.var(i)), 1e-20F, 1e20F);
    for (int j = 0; j < i; ++j) {
      t.cov(i, j) = 0;
    }
  }
  return false;
}

}  // namespace sagitta
