#include "algorithms/calibration/gas_fits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/track/ionisation.hpp"

namespace sagitta::calibration {

void ResolutionFit::add(std::span<PlacedHit const> hits, Layout const& layout) {
  /// The track's slopes are those of the chord between the hits that are so many before and after.
  constexpr int reach = 2;
  constexpr double steepest = 4;
  Resolution const& r = layout.geometry.resolution;
  for (int i = reach; i + reach < std::ssize(hits); ++i) {
    PlacedHit const& hit = hits[i];
    PlacedHit const& before = hits[i - reach];
    PlacedHit const& after = hits[i + reach];
    if (!before.is_in_gas() || !after.is_in_gas()) {
      continue;
    }
    Vector const chord{after.place.x - before.place.x, after.place.y - before.place.y,
                       after.place.z - before.place.z};
    Vector const& u = hit.axes[0];
    double const across = chord.x * u.y - chord.y * u.x;
    std::array const slopes{(chord.x * u.x + chord.y * u.y) / across, chord.z / across};
    if (!(std::abs(slopes[0]) < steepest)) {
      continue;
    }
    double const height = layout.chamber.rows[hit.row].height;
    double const drift = max(layout.chamber.drift_from(static_cast<float>(hit.place.z)), 0.F);
    for (std::size_t axis = 0; axis < 2; ++axis) {
      std::array<double, terms> shares{};
      shares.at(floor_y + axis) = square(axis == 0 ? r.floor_y : r.floor_z);
      shares.at(diffusion_y + axis) =
          square(axis == 0 ? r.diffusion_y : r.diffusion_z) * drift / (r.electrons_per_cm * height);
      shares[angle] = height * slopes.at(axis) * slopes.at(axis) / (12 * r.electrons_per_cm);
      // The residual's variance also has that of the track, and what edges and runs add.
      double const whole =
          std::max(hit.variances.at(axis), std::accumulate(shares.begin(), shares.end(), 0.));
      std::ranges::transform(shares, shares.begin(), [whole](double term) { return term / whole; });
      fit_.add(shares, hit.residuals.at(axis) / std::sqrt(hit.variances.at(axis)));
    }
  }
}

Resolution ResolutionFit::resolution() const {
  auto const scaled = [](float given, double factor, float least, float most) {
    return std::clamp(given * static_cast<float>(factor), least, most);
  };
  // The limits are those of a detector file.
  Resolution r = given_;
  r.electrons_per_cm = scaled(given_.electrons_per_cm, 1 / fit_.factor(angle), 0.1F, 1e6F);
  double const electrons = r.electrons_per_cm / given_.electrons_per_cm;
  r.floor_y = scaled(r.floor_y, std::sqrt(fit_.factor(floor_y)), 1.001e-3F, 10);
  r.floor_z = scaled(r.floor_z, std::sqrt(fit_.factor(floor_z)), 1.001e-3F, 10);
  r.diffusion_y = scaled(r.diffusion_y, std::sqrt(fit_.factor(diffusion_y) * electrons), 0, 1);
  r.diffusion_z = scaled(r.diffusion_z, std::sqrt(fit_.factor(diffusion_z) * electrons), 0, 1);
  return r;
}

Resolution ResolutionFit::uncertainties() const {
  auto const share = [this](Term term) { return static_cast<float>(fit_.uncertainty(term)); };
  Resolution r = resolution();
  r.floor_y *= share(floor_y) / 2;
  r.floor_z *= share(floor_z) / 2;
  r.diffusion_y *= std::hypot(share(diffusion_y), share(angle)) / 2;
  r.diffusion_z *= std::hypot(share(diffusion_z), share(angle)) / 2;
  r.electrons_per_cm *= share(angle);
  return r;
}

void IonisationFit::add(Tracks const& tracks, std::size_t track, Layout const& layout,
                        DedxSettings const& settings) {
  /// The range of p / mass in which the ionisation is within a tenth of its minimum.
  constexpr float slowest_mip = 2;
  constexpr float fastest_mip = 8;
  float const beta_gamma = tracks.pt[track] * std::cosh(tracks.eta[track]) / layout.mass;
  if (tracks.dedx[track] > 0 && 4 * tracks.dedx_hits[track] >= layout.chamber.row_count &&
      beta_gamma > slowest_mip && beta_gamma < fastest_mip) {
    logarithms_.push_back(
        std::log(tracks.dedx[track] / relative_ionisation(beta_gamma, settings.plateau)));
  }
}

void IonisationFit::step() {
  constexpr std::size_t fewest = 30;
  /// Electrons and heavier particles lie above the pions by more than this, in the logarithm.
  constexpr double band = 0.2;
  constexpr int iterations = 5;
  Values const all = std::exchange(logarithms_, {});
  Values near = all;
  double middle = 0;
  for (int iteration = 0; iteration < iterations && near.size() >= fewest; ++iteration) {
    middle = quantile(near, 0.5);
    near = all;
    std::erase_if(near, [middle](double value) { return std::abs(value - middle) > band; });
  }
  if (near.size() < fewest) {
    mip_dedx = uncertainty = 0;
    return;
  }
  /// A median's error over that of a mean.
  constexpr double median_cost = 1.25;
  double const width = 0.5 * (quantile(near, 0.84) - quantile(near, 0.16));
  mip_dedx = static_cast<float>(std::exp(middle));
  uncertainty = mip_dedx * static_cast<float>(median_cost * width / std::sqrt(near.size()));
}

}  // namespace sagitta::calibration
