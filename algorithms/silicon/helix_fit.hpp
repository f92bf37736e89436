#pragma once

#include "algorithms/fit/least_squares.hpp"
#include "algorithms/silicon/circle.hpp"
#include "algorithms/silicon/hits.hpp"

// A broken-line fit, in the form in which the kinks are part of the hits' covariance. It is linear
// in the offsets from a circle through three of the hits, and from a straight line in s-z. Each
// lane has a track of its own.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// One hit of each lane's track.
struct FitHit : LaneHitsOf<Wide> {
  Wide thickness;  ///< Of its layer, in radiation lengths.
};

struct HelixFit {
  Wide chi2;
  Wide d0;
  Wide d0_variance;
  RayOf<Wide> ray;
  Wide first_angle2;  ///< The variance of the scattering at the first hit.
};

/// A point, seen from the start of the reference circle.
struct Node {
  Direction<Wide> seen;  ///< Ahead, and to the left.
  Direction<Wide> turn;  ///< Of the circle up to there.
  Wide arc;
  Wide var_across;
  Wide var_z;
  Wide angle2;  ///< Of the scattering in its layer.

  SAGITTA_INLINE void locate(Reference<Wide> const& circle, Direction<Wide> place) {
    seen = turn_between(circle.heading, between(circle.start, place));
    turn = {1.F - circle.k * seen.sin, circle.k * seen.cos};
    arc = select(abs(circle.k) < Wide(1e-9F), seen.cos, angle_of(turn.cos, turn.sin) / circle.k);
  }

  /// What the offset, the angle and the curvature at the start do here; then the point's own
  /// offset.
  [[nodiscard]] SAGITTA_INLINE Array<Wide, 4> row(Wide k) const {
    Wide const sagitta = 0.5F * length2(seen);
    return {turn.cos, seen.cos, sagitta, seen.sin - k * sagitta};
  }

  /// Fills in what depends on the angle at which the track meets the hit's layer.
  SAGITTA_INLINE void weigh(FitHit const& hit, Direction<Wide> heading, Wide tgl, Wide by_beta_p2) {
    Wide const cos = turn_between(hit.place(), turned(heading, turn)).cos / hit.r;
    Wide const cos2 = min(square(cos), Wide(1.F));
    Wide const sin2 = 1.F - cos2;
    Wide const radial2 = select(hit.is_on_disk(), hit.var_v, Wide(0.F));
    var_across = hit.var_u * cos2 + radial2 * sin2;
    var_z = hit.var_v - radial2 + square(tgl) * (hit.var_u * sin2 + radial2 * cos2);
    Wide const incidence = max(abs(select(hit.is_on_disk(), tgl, cos)), Wide(0.05F));
    Wide const path = hit.thickness * sqrt(1.F + square(tgl)) / incidence;
    angle2 = highland_variance(path) * by_beta_p2;
  }
};

/// The hits' own variances, plus what the kinks share among them. `lever(i, j)` is what a kink at
/// hit j does at hit i.
template <int N, class Lever>
SAGITTA_INLINE Matrix<N, N> hit_covariance(Array<Node, N> const& nodes, Wide Node::*own,
                                           Wide stretch2, Lever const& lever) {
  Matrix<N, N> covariance;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    covariance(i, i) = nodes[i].*own;
    SAGITTA_UNROLL
    for (int k = 2; k <= i; ++k) {
      SAGITTA_UNROLL
      for (int j = 1; j < k; ++j) {
        covariance(i, k) +=
            nodes[j].angle2 * stretch2 * lever(nodes[i], nodes[j]) * lever(nodes[k], nodes[j]);
      }
      covariance(k, i) = covariance(i, k);
    }
  }
  return covariance;
}

/// Fits N hits, from the inside out. Each stands for `layers_per_hit` layers' material.
template <int N>
SAGITTA_INLINE HelixFit fit_helix(Array<FitHit, N> const& hits, float layers_per_hit,
                                  Model const& model) {
  bool const bends = model.bend != 0;
  Reference<Wide> const circle(hits[0].place(), hits[N / 2].place(), hits[N - 1].place(), bends);
  Array<Node, N> nodes;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    nodes[i].locate(circle, hits[i].place());
  }
  Wide const z = hits[0].z;
  Wide const tgl = (hits[N - 1].z - z) / nodes[N - 1].arc;
  Wide const secant2 = 1.F + square(tgl);
  Wide const by_beta_p2 = layers_per_hit * model.by_beta_p2(circle.k, tgl, model.mass2);
  Matrix<N, 4> transverse;
  Matrix<N, 3> longitudinal;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    nodes[i].weigh(hits[i], circle.heading, tgl, by_beta_p2);
    transverse.set_row(i, nodes[i].row(circle.k));
    longitudinal.set_row(i, {1.F, nodes[i].arc, hits[i].z - z - tgl * nodes[i].arc});
  }
  auto const across = fit_linear<3>(
      hit_covariance(nodes, &Node::var_across, secant2,
                     [](Node const& at, Node const& kink) {
                       return turn_between(kink.turn, between(kink.seen, at.seen)).cos;
                     }),
      transverse, bends ? 0 : 1e16F);
  auto const along = fit_linear<2>(
      hit_covariance(nodes, &Node::var_z, square(secant2),
                     [](Node const& at, Node const& kink) { return at.arc - kink.arc; }),
      longitudinal);

  // The beam line, as one more point that the fit predicts.
  Node beam;
  beam.locate(circle, {0.F, 0.F});
  auto const row = beam.row(circle.k);
  Wide d0 = -row[3];
  Wide d0_variance = nodes[0].angle2 * secant2 * square(beam.seen.cos);
  SAGITTA_UNROLL
  for (int i = 0; i < 3; ++i) {
    d0 += row[i] * across.p[i];
    d0_variance += row[i] * (across.covariance(i, 0) * row[0] + across.covariance(i, 1) * row[1] +
                             across.covariance(i, 2) * row[2]);
  }
  return {
      across.chi2 + along.chi2,
      d0,
      d0_variance,
      {0.5F * (circle.k + across.p[2]), 0.F, tgl + along.p[1], z + (tgl + along.p[1]) * beam.arc},
      nodes[0].angle2};
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
