#pragma once

#include "algorithms/tpc/segments.hpp"

// The place and the errors of a segment's hit, as a fit takes them.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// `RowHit::run` is the binary logarithm of a variance in units of this, (0.3 mm)².
inline constexpr float run_unit = 1.F / 1024;

/// What being in a run adds to a hit's variances, in cm².
template <class Integer>
SAGITTA_INLINE auto run_variance(Integer run) {
  // A float's exponent is added to by adding to its bits.
  return from_bits(run * (1 << 23) + bits_of(run_unit)) - run_unit;
}

/// The least `RowHit::run` that adds a variance, or the largest that there is.
SAGITTA_INLINE std::uint16_t run_for(float variance) {
  constexpr int largest = 15;
  int run = 0;
  while (run < largest && run_variance(run) < variance) {
    ++run;
  }
  return static_cast<std::uint16_t>(run);
}

/// What an edge is allowed to do.
struct EdgeErrors {
  float width = 0;  ///< Errors grow within this of the end of a row; may be 0.
  /// A track that runs along an edge is still measured there, as if by one hit in so many.
  float most_together = 1;

  /// While pieces are put together, doubt costs little.
  static EdgeErrors for_search(Model const& model) { return {2 * model.edge_width, 8}; }
  /// In final fits it costs resolution, even where the hits are sound.
  static EdgeErrors for_final_fits(Model const& model) { return {model.edge_width, 2}; }
};

struct Measurements {
  ConstView<float> dx;          ///< By point; given for space points.
  ConstView<ExactPoint> exact;  ///< By point; if given, in place of the segments' own.
  HitErrors errors;
  bool has_marks;
  bool in_true_z;
  EdgeErrors edge;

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

  /// What the errors of a hit depend on.
  template <class T>
  struct Hit {
    T height;  ///< Of its row, as is the next.
    T live;
    T y;
    T z;
    T stored_z;  ///< With its marks.
  };

  /// For a track with these slopes.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE HitVariance<T> variance(Hit<T> const& at, T slope_y, T slope_z,
                                                       Model const& model) const {
    auto hit = errors.at(at.height, model.drift(at.z, in_true_z), slope_y, slope_z);
    if (has_marks) {
      auto const marks = bits_of(at.stored_z);
      T const split = square(model.cuts.split_error) * to_float(marks & split_mark);
      hit.y += split + square(model.cuts.edge_error) / edge_mark * to_float(marks & edge_mark);
      hit.z += split;
    }
    if (edge.width > 0) {
      // The hits beside an edge are all off the same way, so each has the variance of as many as
      // the track leaves there: in the quarter of the width that holds most of that variance.
      float const edge_slope = model.shape == PlaneShape::wedge ? model.wedge : 0;
      T const to_edge = abs(select(at.y < T(0.F), -slope_y, slope_y) - edge_slope) * at.height;
      T const together =
          clamp(0.25F * edge.width / max(to_edge, T(1e-6F)), 1.F, edge.most_together);
      hit.y += together * model.edge_variance(at.live - abs(at.y), edge.width);
    }
    return hit;
  }
};

/// For putting pieces together, from the points as they were when the segments were found.
inline Measurements measurements_of(Points const& points, HitErrors const& errors,
                                    Model const& model) {
  return {points.buffers.dx,
          {},
          errors,
          points.has_marks,
          !model.is_continuous,
          EdgeErrors::for_search(model)};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
