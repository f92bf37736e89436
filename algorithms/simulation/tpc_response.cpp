// What the chamber makes of the particles that cross it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"
#include "core/geometry/alignment.hpp"

namespace sagitta {
namespace {

/// A track that runs more nearly along a row gives no cluster.
constexpr double max_slope = 5;
/// ADC counts for each cm of a minimum-ionising track.
constexpr double charge_per_cm = 55;
constexpr double noise_width = 0.2;
constexpr double noise_charge = 14;

struct Hit {
  int plane;
  int row;
  double drift;  ///< cm, with the collision's time in it.
  double y;
  double charge;
  int particle;
  double width2_y;
  double width2_z;
};

class Recorder {
 public:
  Recorder(Geometry const& geometry, Response const& response, Random& random)
      : chamber_(geometry.chamber.view()),
        resolution_(geometry.resolution),
        response_(response),
        random_(random) {}

  void measure(Crossing const& at, double t0, int particle) {
    PlaneRow const& row = chamber_.rows[at.row];
    Resolution const& r = resolution_;
    double const drift = chamber_.half_length -
                         chamber_.side_of_z(static_cast<float>(at.z)) * (at.z - chamber_.cathode_z);
    double const scale = chance() < response_.outliers ? 3 : 1;
    auto const spread2 = [&](double diffusion, double slope) {
      return diffusion * diffusion * drift + std::pow(row.height * slope, 2) / 12;
    };
    auto const error = [&](double floor, double diffusion, double slope) {
      return scale * normal_(random_) *
             std::sqrt(floor * floor +
                       spread2(diffusion, slope) / (r.electrons_per_cm * row.height));
    };
    if (drift < 0 || drift > chamber_.half_length || std::abs(at.slope_y) > max_slope ||
        chance() < response_.missing) {
      return;
    }
    double const y = at.y + error(r.floor_y, r.diffusion_y, at.slope_y);
    if (std::abs(y) < row.live) {
      hits_.push_back(
          {chamber_.plane_at(at.sector, static_cast<float>(at.z)), at.row,
           drift + error(r.floor_z, r.diffusion_z, at.slope_z) + t0 * chamber_.drift_per_bin, y,
           charge_per_cm * row.height * std::hypot(1.0, at.slope_y, at.slope_z) * at.ionisation *
               fluctuation(),
           particle, std::pow(r.response_y, 2) + spread2(r.diffusion_y, at.slope_y),
           std::pow(r.response_z, 2) + spread2(r.diffusion_z, at.slope_z)});
    }
  }

  /// Each noise hit is in the drift time of the collision that made a random true hit.
  void add_noise(std::vector<Particle> const& particles) {
    auto const signal = static_cast<int>(hits_.size());
    for (auto left = std::lround(response_.noise * signal); left > 0; --left) {
      double const t0 = particles[hits_[pick(signal)].particle - 1].t0;
      int const row = pick(chamber_.row_count);
      int const side = pick(chamber_.plane_count / chamber_.sectors);
      hits_.push_back({side * chamber_.sectors + pick(chamber_.sectors), row,
                       chance() * chamber_.half_length + t0 * chamber_.drift_per_bin,
                       (2 * chance() - 1) * chamber_.rows[row].live, noise_charge, 0,
                       noise_width * noise_width, noise_width * noise_width});
    }
  }

  /// The hits in order, with close ones joined at their centre of charge under the larger's label.
  std::vector<Hit> merged() {
    auto const line = [](Hit const& hit) { return std::pair(hit.plane, hit.row); };
    std::ranges::sort(hits_, {}, [&](Hit const& hit) { return std::pair(line(hit), hit.drift); });
    std::vector<Hit> kept;
    for (Hit const& hit : hits_) {
      auto const too_early = [&](Hit const& other) {
        return line(other) != line(hit) || hit.drift - other.drift >= response_.merge_distance;
      };
      auto const other = std::find_if(kept.rbegin(), kept.rend(), [&](Hit const& earlier) {
        return too_early(earlier) || std::abs(earlier.y - hit.y) < response_.merge_distance;
      });
      if (other == kept.rend() || too_early(*other)) {
        kept.push_back(hit);
        continue;
      }
      double const share = hit.charge / (hit.charge + other->charge);
      other->width2_y = std::lerp(other->width2_y, hit.width2_y, share) +
                        share * (1 - share) * std::pow(hit.y - other->y, 2);
      other->width2_z = std::lerp(other->width2_z, hit.width2_z, share) +
                        share * (1 - share) * std::pow(hit.drift - other->drift, 2);
      other->y += share * (hit.y - other->y);
      other->drift += share * (hit.drift - other->drift);
      other->particle = share > 0.5 ? hit.particle : other->particle;
      other->charge += hit.charge;
    }
    return kept;
  }

 private:
  double chance() { return std::uniform_real_distribution()(random_); }
  /// Moyal's form of the Landau distribution, with its peak at 1.
  double fluctuation() {
    return std::clamp(1 - 0.4 * std::log(std::abs(normal_(random_))), 0.05, 20.0);
  }
  int pick(int count) { return std::uniform_int_distribution(0, count - 1)(random_); }

  Chamber chamber_;
  Resolution resolution_;
  Response const& response_;
  Random& random_;
  std::normal_distribution<> normal_;
  std::vector<Hit> hits_;
};

void append_hit(Chamber const& chamber, Hit const& hit, HitTable& hits) {
  PlaneRow const& row = chamber.rows[hit.row];
  PadPlane const& plane = chamber.planes[hit.plane];
  hits.row.push_back(static_cast<std::uint16_t>(hit.row));
  if (hits.is_clusters) {
    hits.sector.push_back(static_cast<std::uint16_t>(hit.plane));
    push(hits.pad, plane.pad_at(row, hit.y));
    push(hits.time, plane.time_of(hit.drift));
    push(hits.sigma_pad, std::sqrt(hit.width2_y) / row.pad_width);
    push(hits.sigma_time, std::sqrt(hit.width2_z) / plane.drift_per_bin);
    push(hits.q_tot, std::min(hit.charge, 65535.0));
    push(hits.q_max, std::min(hit.charge / std::max(2 * std::numbers::pi * hits.sigma_pad.back() *
                                                        hits.sigma_time.back(),
                                                    1.0),
                              1023.0));
  } else {
    Plane const place = place_on_row(chamber, hit.plane, row, hit.y);
    push(hits.x, place.real());
    push(hits.y, place.imag());
    push(hits.z, plane.side * (plane.height - hit.drift));
  }
}

}  // namespace

void add_tpc_hits(Geometry const& geometry, Conditions const& conditions,
                  std::vector<Particle> const& particles, Response const& response, Random& random,
                  HitTable& hits, Truth& truth, std::vector<Path>& paths) {
  Calibration const& calibration = conditions.calibration;
  Chamber const chamber = geometry.chamber.view();
  AlignedDistortion const distortion(geometry, calibration.distortion);
  Recorder recorder(geometry, response, random);
  Transport const transport(geometry, conditions);
  for (Particle const& particle : particles) {
    auto const rows = std::move(paths.emplace_back(transport(particle, random)).rows);
    auto const label = static_cast<int>(paths.size());
    for (Crossing const& crossing : rows) {
      if (distortion.map().empty() || !hits.is_clusters) {
        recorder.measure(crossing, particle.t0, label);
        continue;
      }
      for (Crossing const& seen : distorted(crossing, chamber, distortion.map())) {
        recorder.measure(seen, particle.t0, label);
      }
    }
  }
  recorder.add_noise(particles);
  for (Hit hit : recorder.merged()) {
    int const plane = hit.plane;
    if (PlaneRow const& row = chamber.rows[hit.row];
        hits.is_clusters && !calibration.pad_gain.empty() && !response.for_digits) {
      long const pad = std::lround(chamber.planes[plane].pad_at(row, hit.y));
      hit.charge *= calibration.pad_gain[chamber.pad_number(
          plane, hit.row, static_cast<int>(std::clamp(pad, 0L, row.pads - 1L)))];
    }
    if (hit.charge > 0 && !chamber.is_dead(plane, hit.row)) {
      append_hit(chamber, hit, hits);
      truth.hit_particle.push_back(hit.particle);
    }
  }
}

}  // namespace sagitta
