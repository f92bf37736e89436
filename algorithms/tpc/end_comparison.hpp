#pragma once

#include "algorithms/tpc/tracks.hpp"

// Whether two ends belong to one track. One test serves every kind of break: carry the better
// measured end along its helix to the other, and compare all five parameters there.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// Two segments may overlap by this much, in cm.
inline constexpr float max_overlap = 3;
/// What the filter does not know of, in cm, radians or tan λ, and relative q/pT.
inline constexpr float slack_position = 0.1F;
inline constexpr float slack_angle = 0.003F;
inline constexpr float slack_qpt = 0.01F;

/// `gas`, with the walls spread over `arc` that a track crosses twice if it turns back beyond
/// `end`.
SAGITTA_INLINE Medium with_walls(Medium gas, int end, Circle const& circle, float arc,
                                 Model const& model) {
  if (model.walls.empty() || (is_outer(end) && !curls(circle, model))) {
    return gas;
  }
  // The radius times the sine of the angle to the radial direction grows with the radius squared.
  float const lever = circle.x * circle.heading.sin - circle.y * circle.heading.cos;
  float const radius2 = square(circle.x) + square(circle.y);
  float scattering = 0;
  float loss = 0;
  for (Surface const& wall : model.walls) {
    float const r = wall.position;
    float const incidence2 =
        1 - square((lever + 0.5F * circle.curvature * (square(r) - radius2)) / r);
    if (incidence2 > 0 && is_outer(end) == (wall.position > model.inner_radius)) {
      float const path = 2 * wall.matter.thickness / sqrt(max(incidence2, 0.01F));
      scattering += path * wall.matter.scattering;
      loss += path * wall.matter.loss;
    }
  }
  if (scattering > 0) {
    float const length = max(arc, 1.F);
    gas.scattering += model.cuts.search_scattering * scattering / length;
    // The way of flight is not known yet, so the whole loss counts as an error.
    gas.loss = sqrt(square(gas.loss) + square(loss) / (gas.loss_memory * length));
  }
  return gas;
}

struct Match {
  float score = no_match;  ///< The lower the better; `no_match` if the two do not fit.
  float shift = 0;
  float shift_variance = 0;
};

struct Matcher {
  /// Among matches the nearest wins, with a unit of χ² counting as this many cm.
  static constexpr float cm_per_chi2 = 2;
  /// A prediction that is less certain than this across the track, in cm, matches by chance.
  static constexpr float max_spread = 15;

  EndStates states;
  ConstView<float> reach;
  Model model;

  /// Whether the gap leads through the place where collisions happen. Two particles that leave
  /// a collision back to back look like one that passes, and are far more common.
  [[nodiscard]] SAGITTA_INLINE bool passes_collisions(TrackState<float> const& from,
                                                      Circle const& circle, float arc,
                                                      bool across) const {
    auto const beam = bearing(circle, model.beam_x, model.beam_y);
    float const k = circle.curvature;
    float const to_beam = arc_ahead(circle, beam, 0);
    bool const is_curling = curls(circle, model);
    // A looper scatters on its way to the beam. A stiff track may be short, and point badly.
    constexpr float looper_margin = 2.5F;
    float const pointing2 =
        square(to_beam) *
        (from.var(par_sin) + from.var(par_qpt) * square(0.5F * model.bend * to_beam));
    float const margin =
        is_curling ? looper_margin * model.beam_margin : model.beam_margin + 3 * sqrt(pointing2);
    if (to_beam > arc || abs(miss_distance(circle, beam)) > margin) {
      return false;
    }
    float const region = collision_region(model);
    // But a looper that is so flat that it comes back there does so on every turn.
    if (pi * abs(from.p[par_tgl]) < region * abs(k) && is_curling) {
      return false;
    }
    if (!model.is_continuous) {
      return abs(from.p[par_z] + from.p[par_tgl] * to_beam - model.beam_z) < region;
    }
    // Without the time, z tells only whether the track is at the electrode.
    return !is_curling || (across && abs(model.beam_z) < region);
  }

  /// Compares two states on one plane. `across` is as for the call operator.
  [[nodiscard]] SAGITTA_INLINE Match compare(TrackState<float> const& a, TrackState<float> const& b,
                                             float lowest_z, float arc, bool across) const {
    TrackState<float> gap = difference(a, b);
    gap.var(par_y) += square(slack_position);
    gap.var(par_z) += square(slack_position);
    gap.var(par_sin) += square(slack_angle);
    gap.var(par_tgl) += square(slack_angle);
    gap.var(par_qpt) += square(slack_qpt * a.p[par_qpt]);
    Match match;
    if (across) {
      // The shift moves the sides apart. It must leave each end on its own side of the electrode.
      match.shift = -0.5F * gap.p[par_z];
      match.shift_variance = 0.25F * gap.var(par_z);
      gap.p[par_z] = min(lowest_z + match.shift, 0.F);
      scale<par_z>(gap, 0.F);
      gap.var(par_z) = match.shift_variance;
    }
    float const chi2 = chi2_from_zero(gap);
    // Over a long gap more ends fit by chance.
    float const cut = model.cuts.merge_chi2 / (1 + 2 * max(arc, 0.F) / model.size);
    match.score = chi2 < cut ? max_overlap + arc + cm_per_chi2 * chi2 : no_match;
    return match;
  }

  /// Carries `from` to `to`. `across`: the ends are on opposite sides in continuous
  /// readout, so that their distance in z does not test the match but gives the track's time.
  [[nodiscard]] SAGITTA_FUNCTION Match operator()(int from, int to, bool across) const {
    FramedState a = leaving(states, from);
    FramedState b = leaving(states, to);
    reverse(b);
    Circle const circle = circle_of(a, model.bend);
    Circle const target = circle_of(b, model.bend);
    float const arc = arc_ahead(circle, bearing(circle, target.x, target.y), max_overlap);
    float const lowest_z = min(a.state.p[par_z], b.state.p[par_z]);
    if (arc > model.inner_radius && passes_collisions(a.state, circle, arc, across)) {
      return {};
    }
    if (across) {
      mirror_z(b.state);
    }
    align(b, model.bend);
    bool const turns = is_outer(from) == is_outer(to);
    transport(
        a, arc, model.bend,
        turns ? with_walls(model.search_medium, from, circle, arc, model) : model.search_medium);
    constexpr float max_kink_sin = 0.8F;
    if (!rotate<float>(a.state, turn_between(a.frame, b.frame), model.bend, max_kink_sin, true) ||
        !propagate<float>(a.state, b.state.x, model.bend, max_kink_sin, true).done ||
        !(a.state.var(par_y) < square(max_spread))) {
      return {};
    }
    return compare(a.state, b.state, lowest_z, arc, across);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
