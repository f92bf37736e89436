#pragma once

#include "algorithms/tpc/segments.hpp"

// The place and the errors of a segment's hit, as a fit takes them.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// `RowHit::run` is the binary logarithm of a variance in units of this, (0.3 mm)².
inline constexpr float run_unit = 1.F / 1024;

/// What being in a run adds to a hit's variances, in cm².
SAGITTA_INLINE float run_variance(RowHit const& hit) {
  return run_unit * to_float((1 << hit.run) - 1);
}

/// The least `RowHit::run` that adds a variance, or the largest that there is.
SAGITTA_INLINE std::uint16_t run_for(float variance) {
  constexpr int largest = 15;
  int run = 0;
  while (run < largest && run_unit * to_float((1 << run) - 1) < variance) {
    ++run;
  }
  return static_cast<std::uint16_t>(run);
}

struct Measurements {
  ConstView<float> dx;          ///< By point; given for space points.
  ConstView<ExactPoint> exact;  ///< By point; if given, in place of the segments' own.
  HitErrors errors;
  bool has_marks;
  bool in_true_z;

  struct Place {
    RowPlace across;
    float z;
  };

  /// z is `side` · (the hit's z + `shift`).
  [[nodiscard]] SAGITTA_INLINE Place place(SegmentHit const& hit, Model const& model,
                                           float side = 1, float shift = 0) const {
    ExactPoint const point = is_given(exact) ? exact[hit.at.point]
                                             : ExactPoint{is_given(dx) ? dx[hit.at.point] : 0.F,
                                                          hit.y, side * (hit.z + shift)};
    return {model.place(hit.at.sector, model.rows[hit.at.row], point.dx, point.y), point.z};
  }

  /// Whether errors grow towards the ends of the rows. A cluster's flags tell that instead.
  [[nodiscard]] SAGITTA_INLINE bool has_edges(Model const& model) const {
    return is_given(dx) && model.edge_width > 0;
  }

  /// For a track with these slopes. `stored_z` has the hit's marks, and `inside` is its distance
  /// from the end of its row.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE HitVariance<T> variance(T height, T z, T slope_y, T slope_z,
                                                       T stored_z, T inside,
                                                       Model const& model) const {
    auto hit = errors.at(height, model.drift(z, in_true_z), slope_y, slope_z);
    if (has_marks) {
      auto const marks = bits_of(stored_z);
      T const split = square(model.cuts.split_error) * to_float(marks & split_mark);
      hit.y += split + square(model.cuts.edge_error) / edge_mark * to_float(marks & edge_mark);
      hit.z += split;
    }
    if (has_edges(model)) {
      hit.y += model.edge_variance(inside);
    }
    return hit;
  }
};

/// For the points as they were when the segments were found.
inline Measurements measurements_of(Points const& points, HitErrors const& errors,
                                    Model const& model) {
  return {points.buffers.dx, {}, errors, points.has_marks, !model.is_continuous};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
