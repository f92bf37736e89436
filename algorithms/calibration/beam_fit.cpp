// Tracks from a line that is off by (x, y) at their z have d0 = −x sin φ + y cos φ.
#include "algorithms/calibration/beam_fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "algorithms/calibration/matrix.hpp"

namespace sagitta::calibration {
namespace {

constexpr std::size_t fewest_approaches = 30;
constexpr std::size_t fewest_collisions = 10;
/// The width of the prior of a slope, which matters only where the collisions are all at one z.
constexpr double slope_prior = 0.003;
/// The beam's width is taken from the best 30% of the tracks, whose χ² should be below this. So
/// most tracks may be chance, or from decays.
constexpr double core_share = 0.3;
constexpr double core_chi2 = 0.1485;
/// A track with this χ² has a quarter of its weight. That costs the next factor in variance.
constexpr double doubtful_chi2 = 6;
constexpr double weighting_cost = 1.5;

}  // namespace

void BeamFit::add(Tracks const& tracks, std::size_t event) {
  std::size_t const first_collision = collisions_.size();
  if (Vertices const& vertices = tracks.vertices; vertices.offsets.size() > event + 1) {
    for (std::size_t i = vertices.offsets[event]; i < vertices.offsets[event + 1]; ++i) {
      collisions_.push_back(
          {vertices.z[i], square(vertices.z_error[i]), static_cast<double>(vertices.tracks[i])});
    }
  }
  constexpr int unfit = track_flag::fit_failed | track_flag::cosmic | track_flag::looper;
  for (std::size_t i = tracks.offsets[event]; i < tracks.offsets[event + 1]; ++i) {
    bool const is_anchored = std::ranges::any_of(sources, [&](Source const& source) {
      auto const& offsets = tracks.*source.offsets;
      return source.placement == Placement::inside && offsets.size() > i + 1 &&
             offsets[i + 1] > offsets[i];
    });
    double const variance = tracks.perigee_covariance[covariance_size * i];
    if ((tracks.flags[i] & unfit) == 0 && variance > 0) {
      tracks_.push_back({tracks.d0[i], variance, tracks.phi[i], tracks.z0[i], is_anchored});
    }
    if (is_anchored && tracks.vertex[i] >= 0) {
      ++collisions_[first_collision + tracks.vertex[i]].anchored;
    }
  }
}

double BeamFit::step_line(double widest) {
  constexpr int iterations = 30;
  std::vector<Values> slopes;  // Of each d0, by x, y, dx/dz and dy/dz.
  for (Approach const& track : tracks_) {
    double const along = track.z0 - spot_.z;
    double const sin = std::sin(track.phi);
    double const cos = std::cos(track.phi);
    slopes.push_back({-sin, cos, -sin * along, cos * along});
  }
  Values change(4);
  Square weights;
  double width2 = 0;
  // The width shrinks as the line comes nearer, and with it the weight of the tracks that miss.
  for (int iteration = 0; iteration < iterations; ++iteration) {
    Values misses2;
    Values widths2;
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      misses2.push_back(std::pow(tracks_[i].d0 - dot(change, slopes[i]), 2));
      widths2.push_back(misses2.back() / core_chi2 - tracks_[i].variance);
    }
    width2 = std::max(quantile(widths2, core_share), 0.);
    weights = Square(4);
    weights(0, 0) = weights(1, 1) = 1 / (widest * widest);
    weights(2, 2) = weights(3, 3) = 1 / (slope_prior * slope_prior);
    Values moments{0, 0, weights(2, 2) * (given_.slope_x - spot_.slope_x),
                   weights(3, 3) * (given_.slope_y - spot_.slope_y)};
    for (std::size_t i = 0; i < tracks_.size(); ++i) {
      double const variance = tracks_[i].variance + width2;
      double const weight =
          1 / (variance * std::pow(1 + misses2[i] / (variance * doubtful_chi2), 2));
      weights.add_outer(weight, slopes[i]);
      for (std::size_t k = 0; k < moments.size(); ++k) {
        moments[k] += weight * slopes[i][k] * tracks_[i].d0;
      }
    }
    if (!weights.invert()) {
      return 0;
    }
    change = weights.times(moments);
  }
  if (width2 > widest * widest) {
    return 0;
  }
  double largest = 0;
  for (int k = 0;
       auto const value : {&BeamSpot::x, &BeamSpot::y, &BeamSpot::slope_x, &BeamSpot::slope_y}) {
    double const uncertainty = std::sqrt(weighting_cost * weights(k, k));
    uncertainties_.*value = static_cast<float>(uncertainty);
    double const move = line_gains_.at(k).of(change[k]);
    spot_.*value += static_cast<float>(move);
    largest = std::max(largest, std::abs(move) / uncertainty);
    ++k;
  }
  return largest;
}

/// Close collisions merge into one vertex, so each counts with its tracks. Those far out in the
/// tails are decays or interactions.
double BeamFit::step_length() {
  constexpr double widths_kept = 5;
  Values places(collisions_.size());
  std::ranges::transform(collisions_, places.begin(), &Collision::z);
  double const middle = quantile(places, 0.5);
  double const reach = widths_kept * 0.5 * (quantile(places, 0.84) - quantile(places, 0.16));
  double weight = 0;
  double weight2 = 0;
  double mean = 0;
  double spread2 = 0;
  double noise2 = 0;
  for (Collision const& one : collisions_) {
    if (double const off = one.z - middle; std::abs(off) <= reach) {
      weight += one.tracks;
      weight2 += one.tracks * one.tracks;
      mean += one.tracks * off;
      spread2 += one.tracks * off * off;
      noise2 += one.tracks * one.variance;
    }
  }
  mean /= weight;
  double const seen2 = std::max(spread2 / weight - mean * mean, noise2 / weight);
  double const error = std::sqrt(seen2 * weight2) / weight;
  if (!(error > 0)) {
    return 0;
  }
  BeamSpot const before = spot_;
  spot_.z += static_cast<float>(length_gains_[0].of(middle + mean - spot_.z));
  spot_.sigma_z +=
      static_cast<float>(length_gains_[1].of(std::sqrt(seen2 - noise2 / weight) - spot_.sigma_z));
  spot_.x = before.at(spot_.z).cos;
  spot_.y = before.at(spot_.z).sin;
  uncertainties_.z = static_cast<float>(error);
  uncertainties_.sigma_z = static_cast<float>(error / std::sqrt(2.));
  return std::max(abs(spot_.z - before.z), abs(spot_.sigma_z - before.sigma_z)) / error;
}

double BeamFit::step(double widest) {
  if (std::cmp_greater_equal(std::ranges::count(tracks_, true, &Approach::is_anchored),
                             fewest_approaches)) {
    std::erase_if(tracks_, [](Approach const& track) { return !track.is_anchored; });
    std::erase_if(collisions_, [](Collision const& one) { return one.anchored < 2; });
  }
  double const of_line = tracks_.size() >= fewest_approaches ? step_line(widest) : 0;
  double const of_length = collisions_.size() >= fewest_collisions ? step_length() : 0;
  tracks_.clear();
  collisions_.clear();
  return std::max(of_line, of_length);
}

}  // namespace sagitta::calibration
