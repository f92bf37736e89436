#pragma once

#include "algorithms/fit/least_squares.hpp"
#include "core/track/kalman.hpp"
#include "core/track/swing.hpp"

// The least-squares point of some tracks, which are straight over the small way that it moves.
namespace sagitta::SAGITTA_BACKEND::vertex {

using Vector = Array<float, 3>;

/// A track near a point, from its perigee there.
template <class T>
struct alignas(16) alignas(T) LineOf {
  Direction<T> heading;
  T tgl;
  T left;  ///< The track's offset from the point, to its own left.
  T up;    ///< The same along z.
  Weight<T> weight;

  /// The same track, seen from the point after a small shift.
  [[nodiscard]] SAGITTA_INLINE LineOf from(Array<T, 3> const& shift) const {
    auto const local = turn_between<T>(heading, {shift[0], shift[1]});
    LineOf moved = *this;
    moved.left -= local.sin;
    moved.up += tgl * local.cos - shift[2];
    return moved;
  }

  [[nodiscard]] SAGITTA_INLINE T chi2() const { return weight.chi2(left, up); }
};
using Line = LineOf<float>;

/// `z` is the point's.
SAGITTA_INLINE Line line_of(TrackState<float> const& perigee, float z) {
  return {direction_of(perigee.p[par_sin]), perigee.p[par_tgl], perigee.p[par_y],
          perigee.p[par_z] - z, residual_weight(perigee, 0.F, 0.F)};
}

struct Meeting {
  Vector shift;
  Array<float, 6> covariance;  ///< The lower triangle by rows.
};

/// The normal equations for the shift of the point.
class Normal {
 public:
  /// The point is known to `sigma` cm already, which keeps parallel tracks from losing it.
  SAGITTA_INLINE explicit Normal(float sigma) {
    matrix_[0] = matrix_[4] = matrix_[8] = 1 / square(sigma);
  }

  /// What a track adds: to the lower triangle by rows, and then to the right side.
  using Terms = Array<float, 9>;

  /// With the track's weight multiplied by `share`.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE static Array<T, 9> terms_of(LineOf<T> const& line, T share) {
    Array<T, 9> terms{};
    // What a shift takes off the two offsets.
    Array<T, 3> const left{-line.heading.sin, line.heading.cos, 0.F};
    Array<T, 3> const up{-line.tgl * line.heading.cos, -line.tgl * line.heading.sin, 1.F};
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      T const of_left = share * (line.weight.yy * left[i] + line.weight.yz * up[i]);
      T const of_up = share * (line.weight.yz * left[i] + line.weight.zz * up[i]);
      terms[6 + i] = of_left * line.left + of_up * line.up;
      SAGITTA_UNROLL
      for (int j = 0; j <= i; ++j) {
        terms[TrackState<float>::at(i, j)] = of_left * left[j] + of_up * up[j];
      }
    }
    return terms;
  }

  SAGITTA_INLINE void add(Terms const& terms) {
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      right_[i] += terms[6 + i];
      SAGITTA_UNROLL
      for (int j = 0; j <= i; ++j) {
        matrix_[3 * i + j] += terms[TrackState<float>::at(i, j)];
      }
    }
  }
  SAGITTA_INLINE void add(Line const& line) { add(terms_of(line, 1.F)); }

  [[nodiscard]] SAGITTA_INLINE Meeting solve() const {
    Array<float, 9> factors = matrix_;
    factors[1] = factors[3];
    factors[2] = factors[6];
    factors[5] = factors[7];
    Array<float, 9> unit{1, 0, 0, 0, 1, 0, 0, 0, 1};
    factor_and_solve<3, 3>(factors, unit);
    Meeting found{};
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      SAGITTA_UNROLL
      for (int j = 0; j < 3; ++j) {
        float inverse = 0;
        SAGITTA_UNROLL
        for (int k = 0; k < 3; ++k) {
          inverse += unit[3 * k + i] * unit[3 * k + j] / factors[4 * k];
        }
        found.shift[i] += inverse * right_[j];
        found.covariance[TrackState<float>::at(i, j)] = inverse;
      }
    }
    return found;
  }

 private:
  Array<float, 9> matrix_{};
  Vector right_{};
};

}  // namespace sagitta::SAGITTA_BACKEND::vertex
