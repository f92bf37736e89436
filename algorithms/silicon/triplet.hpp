#pragma once

#include "algorithms/silicon/circle.hpp"
#include "algorithms/silicon/filter.hpp"
#include "algorithms/silicon/follow.hpp"

// The track through three hits, and the odds that there is one. Positions count from the beam line.
namespace sagitta::SAGITTA_BACKEND::silicon {

using following::density_across;
using following::residual_freedom;

/// Three hits in each lane, in the order of travel.
struct Triplet {
  Array<FilterHit<Real>, 3> hits;
  Array<Real, 3> densities;  ///< Around the last two.

  /// From `hits_in(lane)`, which gives three.
  template <class HitsIn>
  SAGITTA_INLINE Triplet(HitsIn const& hits_in, Filter const& filter) {
    Array<Array<int, lanes>, 3> numbers;
    for (int l = 0; l < lanes; ++l) {
      Array<int, 3> const own = hits_in(l);
      SAGITTA_UNROLL
      for (int i = 0; i < 3; ++i) {
        numbers[i][l] = own[i];
      }
    }
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      FilterHit<Real> const& hit = hits[i] =
          FilterHit<Real>::of(numbers[i], filter.hits, filter.model);
      densities[i] = i == 0 ? Real(0.F)
                            : filter.hits.density<Real>(
                                  [&](int l) { return filter.hits.line_of(numbers[i][l]); }, hit.r,
                                  hit.z, hit.is_on_disk(), hit.low, hit.high);
    }
  }

  struct Solved {
    Framed<Real> track;  ///< At the last hit, beyond its layer's material.
    /// ln of how much likelier a track is to give the hits than chance is, over the density of
    /// tracks in d0 and z0.
    Real log_odds;
  };

  /// `sense` is 1 along the flight and −1 against it.
  ///
  /// Across the track, the errors are those of a parabola through the three hits, and along z those
  /// of a line. The kink at the middle hit acts as an error of the first.
  [[nodiscard]] SAGITTA_INLINE Solved solve(float sense, Filter const& filter) const {
    Model const& model = filter.model;
    Reference<Real> const back(hits[2].place(), hits[1].place(), hits[0].place(), true);
    Real const k = -back.k;
    auto const path_of = [&](Direction<Real> chord) {
      Real const length = sqrt(length2(chord));
      return max(length * asinc(clamp(0.5F * k * length, -1.F, 1.F)), Real(1e-3F));
    };
    Direction<Real> const first_chord = between(hits[0].place(), hits[1].place());
    Real const a = path_of(first_chord);
    Real const b = path_of(between(hits[1].place(), hits[2].place()));
    Real const by_a = 1.F / a;
    Real const by_b = 1.F / b;
    Real const by_both = 1.F / (a + b);
    Real const slope = (hits[2].z - hits[0].z) * by_both;
    Direction<Real> const frame{-back.heading.cos, -back.heading.sin};
    Array<Direction<Real>, 3> const headings{first_chord, between(hits[0].place(), hits[2].place()),
                                             frame};

    Array<Real, 3> across;
    Array<Real, 3> along;
    Array<Real, 3> paths;
    Real chance = 1.F;
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      Direction<Real> const radial = unit(turn_between(headings[i], hits[i].place()));
      Mask const on_disk = hits[i].is_on_disk();
      Measurement<Real> const errors(hits[i].errors(), radial, slope, on_disk);
      across[i] = errors.var_y;
      along[i] = errors.whole_var_z();
      paths[i] = density_across<Real>(1.F, radial, slope, on_disk);
      chance *= i > 0 ? densities[i] * paths[i] : Real(1.F);
    }
    Real const secant2 = 1.F + square(slope);
    Real const secant = sqrt(secant2);
    Real const kink2 = highland_variance(hits[1].lengths * paths[1] * secant) *
                       model.by_beta_p2(k, slope, model.mass2) * secant2 * square(a);
    across[0] += kink2;
    along[0] += kink2 * secant2;

    Direction<Real> const place = turn_between(frame, hits[2].place());
    Solved solved{{{place.cos, {place.sin, 0.F, 0.F, 0.F, k}, {}}, frame}, 0.F};
    auto& t = solved.track.state;
    Array<Real, 3> const of_k{2.F * by_a * by_both, -2.F * by_a * by_b, 2.F * by_b * by_both};
    Array<Real, 3> const of_sin{0.5F * b * of_k[0], 0.5F * b * of_k[1] - by_b,
                                0.5F * b * of_k[2] + by_b};
    t.var(par_y) = across[2];
    t.cov(par_sin, par_y) = of_sin[2] * across[2];
    t.cov(par_qpt, par_y) = of_k[2] * across[2];
    SAGITTA_UNROLL
    for (int i = 0; i < 3; ++i) {
      t.var(par_sin) += square(of_sin[i]) * across[i];
      t.cov(par_qpt, par_sin) += of_k[i] * of_sin[i] * across[i];
      t.var(par_qpt) += square(of_k[i]) * across[i];
    }

    Real const lever = b * by_a;
    Real const residual = hits[2].z - hits[1].z - lever * (hits[1].z - hits[0].z);
    Real const of_first = square(lever) * along[0];
    Real const of_middle = square(1.F + lever) * along[1];
    Real const weight = 1.F / (of_first + of_middle + along[2]);
    Real const joint = along[2] * (1.F + lever) * along[1] * weight;
    t.p[par_z] = hits[2].z - along[2] * weight * residual;
    t.p[par_tgl] = (t.p[par_z] - hits[1].z - (1.F + lever) * along[1] * weight * residual) * by_b;
    t.var(par_z) = along[2] * (of_first + of_middle) * weight;
    t.cov(par_tgl, par_z) = (t.var(par_z) - joint) * by_b;
    t.var(par_tgl) = (along[2] * along[1] * square(lever) + of_first * (along[1] + along[2])) *
                     weight * square(by_b);

    // The spectrum of particles is a prior on the curvature. Without a field, it says 0.
    Real const spectrum2 = square(filter.spectrum_width * model.bend);
    Real const spread2 = spectrum2 + t.var(par_qpt);
    Real const softness = update_one<par_qpt>(t, -k, spectrum2, all_lanes<Real>());
    t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
    face_ahead(solved.track);
    to_momentum(solved.track, a, b, model);

    // The first hit's neighbours tell how many tracks there are in a unit of φ and of tan λ.
    Real const odds =
        length2(hits[0].place()) * 2.F * square(by_a) * by_b * by_both / (2 * pi * chance);
    Real const misfit = 1.F + square(residual) * weight * (1 / residual_freedom);
    solved.log_odds = log_of(odds * sqrt(weight / spread2)) - 0.5F * softness -
                      0.5F * (residual_freedom + 1) * log_of(misfit);
    Real const path = paths[2] * secant;
    model.pass_matter(t, hits[2].lengths * path, sense * hits[2].loss * path, filter.radiation);
    return solved;
  }

 private:
  /// Turns the curvature into q/pT. In a map, it is that at the mean of the three hits' places.
  SAGITTA_INLINE void to_momentum(Framed<Real>& track, Real a, Real b, Model const& model) const {
    auto& t = track.state;
    Real per_curvature = model.bend != 0 ? 1 / model.bend : 0.F;
    if (model.field.is_map()) {
      Framed<Real> middle = track;
      middle.frame = unit(between(hits[0].place(), hits[2].place()));
      Direction<Real> const place = turn_between(middle.frame, hits[1].place());
      middle.state.x = place.cos;
      middle.state.p[par_y] = place.sin;
      middle.state.p[par_z] = hits[1].z;
      Force<Real> const there = model.force(middle);
      Force<Real> const here = model.force(track);
      Real const gradient = (here.bend - there.bend) / b;
      Real const bend = there.bend + gradient * (b - a) * (1.F / 3);
      per_curvature =
          select(bend * model.bend > Real(0.05F * square(model.bend)), 1.F / bend, per_curvature);
      Real const qpt = t.p[par_qpt] * per_curvature;
      t.p[par_sin] = clamp(qpt * gradient * b * (a + b) * (1.F / 6), -0.5F, 0.5F);
      t.p[par_tgl] += 0.25F * qpt * b * (here.tilt + there.tilt) * (1.F + square(t.p[par_tgl]));
      face_ahead(track);
    }
    t.p[par_qpt] *= per_curvature;
    scale<par_qpt>(t, per_curvature);
  }
};

/// ln of the density of tracks in d0 and z0, at those of a track that heads for the beam line.
struct Origin {
  Real prompt;     ///< Of the particles that come from the beam spot, or from very near.
  Real displaced;  ///< Of those that may start anywhere.

  SAGITTA_INLINE Origin(TrackState<Real> const& t, Real bend, Filter const& filter) {
    /// The shares of the particles that come from within the beam, from the decays of heavy
    /// flavours around it, and from further away.
    constexpr float beam_share = 0.6F;
    constexpr float near_share = 0.1F;
    constexpr float far_share = 0.3F;
    Model const& model = filter.model;
    Real const k = t.p[par_qpt] * bend;
    Real const tgl = t.p[par_tgl];
    Real const twice = -2.F * t.p[par_y] - k * (square(t.x) + square(t.p[par_y]));
    Real const d0 = twice / (1.F + sqrt(max(1.F - k * twice, Real(0.F))));
    Real const s = arc_to<Real>({0.F, 0.F, {}, k}, {-t.x, -t.p[par_y]});
    Real const z0 = t.p[par_z] + tgl * s - model.beam_z;

    // What lies further in scatters about as much as one layer, somewhat over halfway.
    Real const secant2 = 1.F + square(tgl);
    Real const kink2 = 0.3F * square(highland) * model.mean_thickness * sqrt(secant2) * secant2 *
                       model.by_beta_p2(t.p[par_qpt] * model.bend, tgl, model.mass2);
    Real const sagitta = 0.5F * bend * square(s);
    Real const var_d0 =
        max(t.var(par_y) + s * (2.F * t.cov(par_sin, par_y) + s * t.var(par_sin)) +
                sagitta * (2.F * (t.cov(par_qpt, par_y) + s * t.cov(par_qpt, par_sin)) +
                           sagitta * t.var(par_qpt)),
            Real(0.F)) +
        kink2 * square(s) + square(model.beam_width);
    Real const var_z0 =
        max(t.var(par_z) + s * (2.F * t.cov(par_tgl, par_z) + s * t.var(par_tgl)), Real(0.F)) +
        kink2 * secant2 * square(s) + square(model.beam_sigma_z);

    // Far from the beam spot, densities fall as Cauchy's do. Near it, they are normal.
    auto const cauchy = [](Real value, Real width2) {
      return sqrt(width2) / (pi * (width2 + square(value)));
    };
    Real const heavy_tail = 1.F + square(d0) / (var_d0 * residual_freedom);
    Real const from_beam =
        beam_share / (sqrt(2 * pi * var_d0 * heavy_tail) * heavy_tail * square(heavy_tail));
    Real const near = near_share * cauchy(d0, var_d0 + square(filter.near_d0));
    prompt = log_of(max((from_beam + near) / sqrt(2 * pi * var_z0), Real(1e-30F))) -
             0.5F * square(z0) / var_z0;
    displaced = log_of(max(far_share * cauchy(d0, var_d0 + square(filter.far_d0)) *
                               cauchy(z0, var_z0 + square(filter.far_z0)),
                           Real(1e-30F)));
  }

  [[nodiscard]] SAGITTA_INLINE Real either() const { return max(prompt, displaced); }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
