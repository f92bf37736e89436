#pragma once

#include "../fit/least_squares.hpp"
#include "sagitta/algorithms/detail/pixel/hits.hpp"

// A broken-line fit, in the form in which the kinks are part of the hits' covariance. It is linear
// in the offsets from a circle through three of the hits, and from a straight line in s-z.
namespace sagitta::SAGITTA_BACKEND::pixel {

struct HelixFit {
  FramedState first;   ///< At the first hit, having crossed its layer; from the beam line.
  float first_angle2;  ///< The variance of the scattering there.
  float chi2;
  float d0;
  float d0_variance;
  Ray ray;
};

/// A hit, seen from the reference circle.
struct Node {
  Bearing<float> seen;  ///< From the first hit.
  float arc;
  Direction<float> turn;  ///< Of the circle since the first hit.
  float var_across;
  float var_z;
  float angle2;  ///< Of the scattering in its layer.
};

/// The circle through three hits, at the first; without a field, the line through two.
SAGITTA_INLINE Circle circle_through(HitDetail const& a, HitDetail const& b, HitDetail const& c,
                                     bool bends) {
  Direction<float> const near{b.x - a.x, b.y - a.y};
  Direction<float> const far{c.x - a.x, c.y - a.y};
  float const far2 = square(far.cos) + square(far.sin);
  float const sides2 =
      (square(near.cos) + square(near.sin)) * far2 * (square(c.x - b.x) + square(c.y - b.y));
  float const k = bends ? 2 * turn_between(near, far).sin / sqrt(sides2) : 0;
  float const length = sqrt(far2);
  float const sin = clamp(0.5F * k * length, -1.F, 1.F);
  return {a.x, a.y,
          turned<float>({far.cos / length, far.sin / length}, {sqrt(1 - square(sin)), -sin}), k};
}

/// Fills in what depends on the angle at which the track meets the hit's layer.
SAGITTA_INLINE void weigh(Node& node, HitDetail const& hit, float r, Layer const& layer,
                          Direction<float> heading, float tgl, float by_beta_p2) {
  auto const to_radial = turn_between<float>({hit.x / r, hit.y / r}, turned(heading, node.turn));
  float const cos2 = square(to_radial.cos);
  float const sin2 = square(to_radial.sin);
  float const radial2 = layer.is_barrel ? 0 : hit.var_v;
  node.var_across = hit.var_u * cos2 + radial2 * sin2;
  node.var_z = hit.var_v - radial2 + square(tgl) * (hit.var_u * sin2 + radial2 * cos2);
  float const path = layer.thickness * sqrt(1 + square(tgl)) /
                     max(abs(layer.is_barrel ? to_radial.cos : tgl), 0.05F);
  node.angle2 = square(highland * (1 + 0.038F * log(max(path, 1e-5F)))) * path * by_beta_p2;
}

template <int N>
SAGITTA_INLINE LinearFit<3> fit_across(Array<Node, N> const& nodes, Circle const& circle,
                                       float secant2, bool bends) {
  Matrix<N, N> covariance;
  Matrix<N, 4> system;
  Matrix<N, N> lever;  // What a kink at hit j does at hit i.
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    Node const& node = nodes[i];
    system(i, 0) = node.turn.cos;
    system(i, 1) = node.seen.ahead;
    system(i, 2) = 0.5F * (square(node.seen.ahead) + square(node.seen.left));
    system(i, 3) = miss_distance(circle, node.seen);
    covariance(i, i) = node.var_across;
    SAGITTA_UNROLL
    for (int j = 1; j < i; ++j) {
      lever(i, j) = turn_between<float>(nodes[j].turn, {node.seen.ahead - nodes[j].seen.ahead,
                                                        node.seen.left - nodes[j].seen.left})
                        .cos;
      SAGITTA_UNROLL
      for (int k = j + 1; k <= i; ++k) {
        covariance(k, i) = covariance(i, k) +=
            nodes[j].angle2 * secant2 * lever(i, j) * lever(k, j);
      }
    }
  }
  return fit_linear<3>(covariance, system, bends ? 0 : 1e16F);
}

template <int N>
SAGITTA_INLINE LinearFit<2> fit_along_z(Array<Node, N> const& nodes, Array<float, N> const& offsets,
                                        float secant2) {
  Matrix<N, N> covariance;
  Matrix<N, 3> system;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    system(i, 0) = 1;
    system(i, 1) = nodes[i].arc;
    system(i, 2) = offsets[i];
    covariance(i, i) = nodes[i].var_z;
    SAGITTA_UNROLL
    for (int j = 1; j < i; ++j) {
      SAGITTA_UNROLL
      for (int k = j + 1; k <= i; ++k) {
        covariance(k, i) = covariance(i, k) += nodes[j].angle2 * square(secant2) *
                                               (nodes[i].arc - nodes[j].arc) *
                                               (nodes[k].arc - nodes[j].arc);
      }
    }
  }
  return fit_linear<2>(covariance, system);
}

/// The state at the first hit, in the frame of the circle's heading there.
SAGITTA_INLINE FramedState first_state(Circle const& circle, float z, float tgl,
                                       LinearFit<3> const& across, LinearFit<2> const& along,
                                       float bend) {
  auto const local = turn_between<float>(circle.heading, {circle.x, circle.y});
  float const by_bend = bend != 0 ? 1 / bend : 0;
  TrackState<float> t{local.cos,
                      {local.sin + across.p[0], z + along.p[0], across.p[1], tgl + along.p[1],
                       (circle.curvature + across.p[2]) * by_bend},
                      {}};
  t.var(par_y) = across.covariance(0, 0);
  t.cov(par_sin, par_y) = across.covariance(1, 0);
  t.var(par_sin) = across.covariance(1, 1);
  t.cov(par_qpt, par_y) = across.covariance(2, 0) * by_bend;
  t.cov(par_qpt, par_sin) = across.covariance(2, 1) * by_bend;
  t.var(par_qpt) = bend != 0 ? across.covariance(2, 2) * square(by_bend) : 1;
  t.var(par_z) = along.covariance(0, 0);
  t.cov(par_tgl, par_z) = along.covariance(1, 0);
  t.var(par_tgl) = along.covariance(1, 1);
  return {t, circle.heading};
}

/// Fits N hits, from the inside out. Each stands for `layers_per_hit` layers' material.
template <int N>
SAGITTA_INLINE HelixFit fit_helix(Array<int, N> const& which, float layers_per_hit,
                                  HitsView const& hits, Model const& model) {
  bool const bends = model.bend != 0;
  Circle const circle = circle_through(hits.detail[which[0]], hits.detail[which[N / 2]],
                                       hits.detail[which[N - 1]], bends);
  float const k = circle.curvature;
  Array<Node, N> nodes;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    auto const seen = bearing(circle, hits.detail[which[i]].x, hits.detail[which[i]].y);
    nodes[i].seen = seen;
    nodes[i].arc = i > 0 ? arc_to(circle, seen) : 0;
    nodes[i].turn = {1 - k * seen.left, k * seen.ahead};
  }
  float const z = hits.z[which[0]];
  float const tgl = (hits.z[which[N - 1]] - z) / nodes[N - 1].arc;
  float const secant2 = 1 + square(tgl);
  float const by_beta_p2 = layers_per_hit * model.by_beta_p2(k, tgl, model.mass2);
  Array<float, N> z_offsets;
  SAGITTA_UNROLL
  for (int i = 0; i < N; ++i) {
    HitDetail const& hit = hits.detail[which[i]];
    weigh(nodes[i], hit, hits.r[which[i]], model.layers[hit.layer], circle.heading, tgl,
          by_beta_p2);
    z_offsets[i] = hits.z[which[i]] - z - tgl * nodes[i].arc;
  }
  auto const across = fit_across(nodes, circle, secant2, bends);
  auto const along = fit_along_z(nodes, z_offsets, secant2);

  // The beam line, as one more point that the fit predicts.
  auto const beam = bearing(circle, 0.F, 0.F);
  Array<float, 3> const row{1 - k * beam.left, beam.ahead,
                            0.5F * (square(beam.ahead) + square(beam.left))};
  float d0 = -miss_distance(circle, beam);
  float d0_variance = nodes[0].angle2 * secant2 * square(beam.ahead);
  SAGITTA_UNROLL
  for (int i = 0; i < 3; ++i) {
    d0 += row[i] * across.p[i];
    d0_variance += row[i] * (across.covariance(i, 0) * row[0] + across.covariance(i, 1) * row[1] +
                             across.covariance(i, 2) * row[2]);
  }
  Ray ray{0.5F * (k + across.p[2]), 0, tgl + along.p[1], 0};
  ray.z0 = z - ray.tgl * ray.path_to(hits.r[which[0]]);
  return {first_state(circle, z, tgl, across, along, model.bend),
          nodes[0].angle2,
          across.chi2 + along.chi2,
          d0,
          d0_variance,
          ray};
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
