#pragma once

#include "algorithms/fit/least_squares.hpp"
#include "algorithms/fit/track_table.hpp"
#include "core/track/kalman.hpp"

// The smoother of two filters: D. Fraser and J. Potter, IEEE Trans. Autom. Control 14 (1969) 387.
// One comes to a hit from either end of its track. The weighted mean of what they predict is the
// track fitted without that hit.
namespace sagitta::SAGITTA_BACKEND {

/// Where a track is on a plane, with the covariance of that.
struct Spot {
  float y;
  float z;
  float yy;
  float yz;
  float zz;
};

/// For two states on one plane: a + A (A + B)⁻¹ (b − a), with the covariance A (A + B)⁻¹ B. In this
/// form nothing is subtracted from a variance, so floats cope with a filter that knows little yet.
SAGITTA_FUNCTION Spot smooth(TrackState<float> const& a, TrackState<float> const& b) {
  constexpr int columns = 5;
  Array<float, parameters * parameters> sum;
  Array<float, parameters * columns> right;
  for (int i = 0; i < parameters; ++i) {
    for (int j = 0; j < parameters; ++j) {
      sum[i * parameters + j] = a.cov(i, j) + b.cov(i, j);
    }
    Array<float, columns> const row{a.cov(i, par_y), a.cov(i, par_z), b.cov(i, par_y),
                                    b.cov(i, par_z), b.p[i] - a.p[i]};
    for (int j = 0; j < columns; ++j) {
      right[i * columns + j] = row[j];
    }
  }
  factor_and_solve<parameters, columns>(sum, right);
  auto const product = [&](int i, int j) {
    float total = 0;
    for (int k = 0; k < parameters; ++k) {
      total += right[k * columns + i] * right[k * columns + j] / sum[k * (parameters + 1)];
    }
    return total;
  };
  // The step is taken from the better of the two, since it is the shorter.
  return {a.var(par_y) < b.var(par_y) ? a.p[par_y] + product(0, 4) : b.p[par_y] - product(2, 4),
          a.var(par_z) < b.var(par_z) ? a.p[par_z] + product(1, 4) : b.p[par_z] - product(3, 4),
          max(product(0, 2), 0.F), 0.5F * (product(0, 3) + product(1, 2)), max(product(1, 3), 0.F)};
}

/// The χ² between two states on one plane.
struct Disagreement {
  float place;
  float course;  ///< What direction and curvature add.
};

SAGITTA_FUNCTION Disagreement disagreement(TrackState<float> const& a, TrackState<float> const& b) {
  Disagreement chi2{};
  eliminate(difference(a, b), [&](int k, float variance, float share) {
    (k <= par_z ? chi2.place : chi2.course) += variance > 0 ? share : 0;
  });
  return chi2;
}

/// Writes one row of the table of residuals, unless a value is not finite.
SAGITTA_INLINE void write_residual(TrackHitColumns<View> const& out, std::uint64_t row,
                                   Array<float, 2> residual, Array<float, 2> variance,
                                   bool in_fit) {
  if (!is_finite(residual[0] + residual[1] + variance[0] + variance[1])) {
    return;
  }
  for (int axis = 0; axis < 2; ++axis) {
    out.residual[2 * row + axis] = residual[axis] + 0.F;  // Without the sign of a zero.
    out.sigma[2 * row + axis] = sqrt(variance[axis]);
  }
  out.in_fit[row] = in_fit ? 1 : 0;
}

/// A table's residuals, which are all 0 at first, and the row of each track's first hit there.
struct Residuals {
  Residuals(Stream& stream, Buffer<Keyed> const& order, TrackTable& table);

  TrackHitColumns<View> columns;
  Buffer<std::uint64_t> first_rows;
};

}  // namespace sagitta::SAGITTA_BACKEND
