// Tracks from a line that is off by (x, y) have d0 = −x sin φ + y cos φ. Those that are still found
// lie on that wave within the narrow band of d0 that the search covers, among many chance tracks.
#include "sagitta/algorithms/detail/beam_check.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"
#include "core/track/units.hpp"

namespace sagitta {
namespace {

using Approach = BeamCheck::Approach;

constexpr std::size_t most_tracks = 4000;
constexpr std::size_t fewest_tracks = 20;
/// The pairs of tracks whose crossing is tried as the beam line.
constexpr std::size_t trials = 500;
/// A track with a smaller χ² than this supports a line.
constexpr double support_chi2 = 9;
/// cm. No beam is taken to be thinner.
constexpr double beam_width = 0.003;
/// With less than this share of so many hits on tracks, something is wrong, unless soft tracks were
/// not asked for.
constexpr double least_used_share = 0.03;
constexpr std::uint64_t fewest_hits = 1000;

struct Miss {
  double x = 0;
  double y = 0;
};

double chi2_of(Approach const& track, Miss line) {
  double const miss = track.d0 - line.x * track.normal_x - line.y * track.normal_y;
  return miss * miss / track.variance;
}

/// About the number of tracks that come from a line.
double support(std::vector<Approach> const& tracks, Miss line) {
  double sum = 0;
  for (Approach const& track : tracks) {
    sum += std::max(1 - chi2_of(track, line) / support_chi2, 0.0);
  }
  return sum;
}

/// Chance tracks gather at the given line, and support a line and its mirror image alike. So only
/// the difference counts.
double excess(std::vector<Approach> const& tracks, Miss line) {
  return support(tracks, line) - support(tracks, {-line.x, -line.y});
}

/// The least-squares line of the tracks for which `takes` holds, if their directions give one.
std::optional<Miss> fit_line(std::span<Approach const> tracks, auto const& takes) {
  double xx = 0;
  double xy = 0;
  double yy = 0;
  Miss sum;
  for (Approach const& track : tracks) {
    double const weight = takes(track) ? 1 / track.variance : 0;
    xx += weight * track.normal_x * track.normal_x;
    xy += weight * track.normal_x * track.normal_y;
    yy += weight * track.normal_y * track.normal_y;
    sum.x += weight * track.normal_x * track.d0;
    sum.y += weight * track.normal_y * track.d0;
  }
  double const determinant = xx * yy - xy * xy;
  if (!(determinant > 1e-6 * (xx + yy) * (xx + yy))) {
    return {};
  }
  return Miss{(yy * sum.x - xy * sum.y) / determinant, (xx * sum.y - xy * sum.x) / determinant};
}

/// The line with the largest excess: the best crossing of two tracks, fitted to those that it fits.
Miss best_line(std::vector<Approach> const& tracks) {
  Miss best;
  double most = 0;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    // Two primes scatter the pairs over the tracks.
    std::array const pair{tracks[trial * 7919 % tracks.size()],
                          tracks[(trial * 104729 + 1) % tracks.size()]};
    auto const line = fit_line(pair, [](Approach const& /*track*/) { return true; });
    if (double const own = line ? excess(tracks, *line) : 0; line && own > most) {
      best = *line;
      most = own;
    }
  }
  for (int round = 0; round < 3; ++round) {
    best = fit_line(tracks, [best](Approach const& track) {
             return chi2_of(track, best) < support_chi2;
           }).value_or(best);
  }
  return best;
}

/// To 0.01 mm.
double rounded(double cm) { return std::round(1000 * cm) / 1000 + 0.0; }

}  // namespace

BeamCheck::BeamCheck(Detector const& detector, Conditions const& conditions,
                     Settings const& settings)
    : applies_(detector.kind == DetectorKind::silicon),
      beam_(beam_of(detector, conditions)),
      d0_sigma_(settings.pixel.d0_sigma),
      takes_soft_(settings.min_pt <= usual_pt) {}

void BeamCheck::add(Tracks const& tracks) {
  hits_on_tracks_ += tracks.hit_index.size();
  for (std::size_t i = 0; applies_ && i < tracks.size() && tracks_.size() < most_tracks; ++i) {
    if ((tracks.flags[i] & track_flag::fit_failed) == 0) {
      double const phi = tracks.phi[i];
      tracks_.push_back({tracks.d0[i],
                         tracks.perigee_covariance[covariance_size * i] + beam_width * beam_width,
                         -std::sin(phi), std::cos(phi), tracks.z0[i]});
    }
  }
}

std::optional<std::string> BeamCheck::warning(std::uint64_t hits) const {
  if (!applies_) {
    return {};
  }
  if (tracks_.size() >= fewest_tracks) {
    Miss const line = best_line(tracks_);
    double const distance = std::hypot(line.x, line.y);
    // The search allows for `d0_sigma`. Chance gives no excess of this many standard deviations.
    constexpr double sigmas = 3.5;
    if (distance > d0_sigma_ &&
        excess(tracks_, line) > sigmas * std::sqrt(support(tracks_, line))) {
      return text(
          "the tracks come from a beam line that is ", rounded(distance) * 10,
          " mm off the given one, which costs tracks; set beam_x = ", rounded(beam_.x + line.x),
          " and beam_y = ", rounded(beam_.y + line.y), " (cm), or let sagitta calibrate find it");
    }
    std::vector<double> z(tracks_.size());
    std::ranges::transform(tracks_, z.begin(), &Approach::z0);
    std::ranges::sort(z);
    // Even a single collision is seldom three widths off.
    if (double const middle = z[z.size() / 2];
        std::abs(middle - beam_.z) > 3 * beam_.sigma_z + 0.2) {
      return text("the tracks that were found come from z = ", rounded(middle),
                  " cm, at the edge of a beam spot at beam_z = ", beam_.z,
                  " with beam_sigma_z = ", beam_.sigma_z, ", and others may be lost");
    }
  }
  if (takes_soft_ && hits >= fewest_hits &&
      static_cast<double>(hits_on_tracks_) < least_used_share * static_cast<double>(hits)) {
    return text("only ", hits_on_tracks_, " of ", hits,
                " hits are on tracks; check the beam line (beam_x, beam_y, beam_z), the field and "
                "the errors of the hits");
  }
  return {};
}

}  // namespace sagitta
