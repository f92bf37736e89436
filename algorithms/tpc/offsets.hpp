#pragma once

#include "algorithms/tpc/measurements.hpp"

// The offsets of a leg's hits from a helix through three of them. Scattering, the loss of energy
// and the errors of those three make them a smooth curve.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// Each hit measures two offsets: across the track in the transverse plane, and along z.
inline constexpr int offset_kinds = 2;

/// A hit of a leg.
struct alignas(16) Sample {
  SegmentHit* hit;
  Measurements::Place place;
  float t = 0;  ///< The path, from −1 at the first hit to 1 at the last.
  Array<float, offset_kinds> residual{};
  Array<float, offset_kinds> weight{};
  float run_variance = 0;  ///< Above 0 in a run.
  Array<int, 3> filler{};  ///< See `has_open_tail`.
};

SAGITTA_INLINE Range all_of(std::span<Sample const> samples) {
  return {0, static_cast<int>(samples.size())};
}

/// The index of step `k` of a walk through so many samples, forwards or backwards. Such walks count
/// their steps: nvcc 13.0 ends a loop `h >= 0 && h < count` after one step if `h` goes down.
SAGITTA_INLINE int walked(int k, int count, bool forwards) { return forwards ? k : count - 1 - k; }

/// The smooth curve is a sum of the Legendre polynomials up to degree 4.
inline constexpr int curve_terms = 5;
using Terms = Array<float, curve_terms>;
/// The variances of their coefficients, before any hit is seen.
using CurvePriors = Array<Terms, offset_kinds>;

struct Curve {
  CurvePriors priors;
  float length;  ///< The transverse path, in cm.
};

/// The circle through three points, at the second and heading for the third.
SAGITTA_INLINE Circle circle_through(Direction<float> first, Direction<float> middle,
                                     Direction<float> last) {
  constexpr float tiny = 1e-12F;
  Direction<float> const a{middle.cos - first.cos, middle.sin - first.sin};
  Direction<float> const b{last.cos - middle.cos, last.sin - middle.sin};
  float const a2 = square(a.cos) + square(a.sin);
  float const b2 = square(b.cos) + square(b.sin);
  // The length of this tangent is the product of the triangle's three sides.
  Direction<float> const tangent{a.cos * b2 + b.cos * a2, a.sin * b2 + b.sin * a2};
  float const by_sides = 1 / max(sqrt(square(tangent.cos) + square(tangent.sin)), tiny);
  return {middle.cos,
          middle.sin,
          {tangent.cos * by_sides, tangent.sin * by_sides},
          2 * (a.cos * b.sin - a.sin * b.cos) * by_sides};
}

/// The circle through the two ends of some samples, and the one that is furthest from both.
SAGITTA_INLINE Circle circle_through(Crew const& crew, std::span<Sample const> samples) {
  auto const first = samples.front().place.across.global();
  auto const last = samples.back().place.across.global();
  int const middle = crew.first_largest(all_of(samples), 0, [&](int i) {
    auto const own = samples[i].place.across.global();
    return min(square(own.cos - first.cos) + square(own.sin - first.sin),
               square(own.cos - last.cos) + square(own.sin - last.sin));
  });
  return circle_through(first, samples[middle].place.across.global(), last);
}

/// The signed path along a circle to a sample.
SAGITTA_INLINE float path_to(Circle const& circle, Sample const& sample) {
  auto const [x, y] = sample.place.across.global();
  return arc_to(circle, bearing(circle, x, y));
}

/// How far a leg of a transverse `length` may be off its helix.
SAGITTA_INLINE CurvePriors curve_priors(float curvature, float tgl, float length,
                                        Model const& model) {
  // The three hits of the helix may themselves be in runs, and close to each other.
  float const free = square(4 * model.cuts.run_error);
  // A slow proton scatters this much more, in variance, than the pion that is assumed.
  constexpr float heavier = 8;
  TrackState<float> t{0, {0, 0, 0, tgl, model.bend != 0 ? curvature / model.bend : 0}, {}};
  cross_material<float>(t, length, model.search_medium, 0);
  float const across = heavier * t.var(par_sin) * square(length);
  float const along = heavier * t.var(par_tgl) * square(length);
  // A random walk in angle has the modes of a free beam, which are nearly the polynomials. That of
  // degree n has (2 n + 1) / β⁴ of this variance, with β = 4.73, 7.85 and 11.0.
  constexpr float second = 5.F / 501;
  constexpr float third = 7.F / 3803;
  constexpr float fourth = 9.F / 14618;
  // The difference of two circles has more than three terms if they turn far.
  float const turned = square(model.cuts.run_error * square(curvature * length) / 60);
  constexpr float least = 1e-10F;
  return {Terms{free, free, free, third * across + turned + least,
                fourth * across + 0.1F * turned + least},
          Terms{free, free, second * along + least, third * along + least, fourth * along + least}};
}

/// Lowers the weights of one kind of offset if neighbours differ by more than their errors allow,
/// so that a detector file with too small errors does not make runs of all hits.
SAGITTA_INLINE void rescale_weights(Crew const& crew, std::span<Sample> samples, int kind) {
  constexpr float largest_chi2 = 9;  // The steps into and out of a run count for no more.
  constexpr float prior_pairs = 4;   // The stated errors weigh as much as so many differences.
  constexpr float tolerated = 1.2F;
  float sum = prior_pairs;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    float const a = samples[i - 1].weight[kind];
    float const b = samples[i].weight[kind];
    float const step = samples[i].residual[kind] - samples[i - 1].residual[kind];
    sum += min(square(step) * a * b / (a + b), largest_chi2);
  }
  float const pairs = prior_pairs + to_float(static_cast<int>(samples.size()) - 1);
  float const scale = min(tolerated * pairs / sum, 1.F);
  crew.change(all_of(samples), [&](int i) { samples[i].weight[kind] *= scale; });
}

/// Gives samples, which have their hits and places in the order of the path, all the rest.
SAGITTA_INLINE Curve measure_offsets(Crew const& crew, std::span<Sample> samples,
                                     Measurements const& measurements, Model const& model) {
  Circle const circle = circle_through(crew, samples);
  float const start = path_to(circle, samples.front());
  float const length = max(path_to(circle, samples.back()) - start, 1e-3F);
  float const first_z = samples.front().place.z;
  float const tgl = (samples.back().place.z - first_z) / length;
  crew.change({0, (all_of(samples).size() + lanes - 1) / lanes}, [&](int pack) {
    int const count = min(all_of(samples).size() - pack * lanes, lanes);
    auto const own = samples.subspan(pack * lanes, count);
    Direction<Real> const place{
        from_lanes<Real>([&](int l) { return own[min(l, count - 1)].place.across.global().cos; }),
        from_lanes<Real>([&](int l) { return own[min(l, count - 1)].place.across.global().sin; })};
    auto const seen = bearing(circle, place.cos, place.sin);
    Real const path = arc_to<Real>({0.F, 0.F, {}, circle.curvature}, seen) - start;
    Real const t = 2.F * path / length - 1.F;
    Real const miss = miss_distance(circle, seen);
    for (int l = 0; l < count; ++l) {
      own[l].t = lane(t, l);
      own[l].residual = {lane(miss, l), own[l].place.z - first_z - tgl * lane(path, l)};
    }
  });
  crew.change(all_of(samples), [&](int i) {
    Sample& sample = samples[i];
    auto const [x, y] = sample.place.across.global();
    // Along a circle the direction changes by the curvature times the chord, turned left.
    auto const heading = turn_between<float>(
        sample.place.across.frame, {circle.heading.cos - circle.curvature * (y - circle.y),
                                    circle.heading.sin + circle.curvature * (x - circle.x)});
    float const cos = max(abs(heading.cos), 1 / max_cluster_slope);
    PlaneRow const& row = model.rows[sample.hit->at.row];
    auto const hit = measurements.variance<float>(
        {row.height, row.live, sample.hit->y, sample.place.z, sample.hit->z}, heading.sin / cos,
        tgl / cos, model);
    // An error along the row is in part one along the track, which shows in z.
    sample.weight = {1 / (hit.y * square(cos)), 1 / (hit.z + hit.y * square(tgl * heading.sin))};
    sample.run_variance = 0;
  });
  for (int kind = 0; kind < offset_kinds; ++kind) {
    rescale_weights(crew, samples, kind);
  }
  return {curve_priors(circle.curvature, tgl, length, model), length};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
