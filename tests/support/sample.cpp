#include "sample.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "raw.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::test {

Sample::Sample(Conditions const& run) : Sample(load_detector("alice-tpc"), run) {}

Sample::Sample(Detector chamber, Conditions run)
    : detector(std::move(chamber)), conditions(std::move(run)) {}

Sample& Sample::add(Collisions const& collisions, int events, Response const& response) {
  for (int event = 0; event < events; ++event) {
    Random random = event_random(seed + 1, hits.events());
    add_event(generate_particles(detector, conditions, collisions, random), response);
  }
  return *this;
}

Sample& Sample::add_event(std::vector<Particle> const& particles, Response const& response) {
  Random random = event_random(seed, hits.events());
  simulate_event(detector, conditions, particles, response, random, hits, truth, &matching);
  return *this;
}

Sample& Sample::shoot(Gun const& gun, int events, int each, Response const& response) {
  for (int event = 0; event < events; ++event) {
    Random random = event_random(seed + 1, hits.events());
    std::uniform_real_distribution share;
    std::vector<Particle> particles(each, gun.from);
    for (Particle& particle : particles) {
      particle.pt = gun.pt[0] * std::pow(gun.pt[1] / gun.pt[0], share(random));
      particle.eta = std::lerp(gun.eta[0], gun.eta[1], share(random));
      particle.phi = 2 * std::numbers::pi * (share(random) - 0.5);
      particle.charge = share(random) < 0.5 ? -1 : 1;
    }
    add_event(particles, response);
  }
  return *this;
}

Tracks Sample::reconstruct(Execution const& execution, Settings const& settings) const {
  Reconstructor reconstructor(detector, conditions, settings, execution);
  Tracks tracks;
  sagitta::reconstruct(reconstructor, hits, tracks, 0, matching.view());
  return tracks;
}

TruthScore Sample::score(Tracks const& tracks) const {
  TruthScore score(detector);
  score.add(hits, truth, tracks, matching);
  return score;
}

std::size_t Sample::true_hits(std::size_t event) const {
  return std::count_if(truth.hit_particle.data() + hits.offsets[event],
                       truth.hit_particle.data() + hits.offsets[event + 1],
                       [](int particle) { return particle > 0; });
}

Sample pixels(Conditions const& run) { return {load_detector("cms-pixel"), run}; }

Tracks event_of(Tracks const& tracks, std::size_t event) {
  Tracks one;
  append_content(tracks, event, one);
  end_event(one, tracks.rejected_hits[event], tracks.status[event]);
  return one;
}

int not_positive(Tracks const& tracks) {
  int failed = 0;
  for (auto const* const column : {&tracks.covariance, &tracks.perigee_covariance}) {
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      std::array<std::array<double, state_size>, state_size> root{};
      float const* value = &(*column)[covariance_size * track];
      for (std::size_t i = 0; i < state_size; ++i) {
        for (std::size_t j = 0; j <= i; ++j) {
          double const rest = *value++ - std::inner_product(root[i].data(), root[i].data() + j,
                                                            root[j].data(), 0.0);
          root[i][j] = i == j ? std::sqrt(rest) : rest / root[j][j];
        }
      }
      failed += root.back().back() > 0 ? 0 : 1;  // Any earlier failure ends here as a NaN.
    }
  }
  return failed;
}

Digits digits_of(DigitRows const& rows) {
  Digits digits;
  for (auto const& [sector, row, pad, time, charge] : rows) {
    digits.sector.push_back(static_cast<std::uint16_t>(sector));
    digits.row.push_back(static_cast<std::uint16_t>(row));
    digits.pad.push_back(static_cast<std::uint16_t>(pad));
    digits.time.push_back(time);
    digits.charge.push_back(charge);
  }
  digits.offsets.push_back(rows.size());
  return digits;
}

DigitRows sorted_rows(Digits const& digits) {
  DigitRows rows;
  for (std::size_t i = 0; i < digits.charge.size(); ++i) {
    rows.emplace_back(digits.sector[i], digits.row[i], digits.pad[i], digits.time[i],
                      digits.charge[i]);
  }
  std::ranges::sort(rows);
  return rows;
}

Digits digitised(Sample const& sample) {
  Digits digits;
  for (std::size_t event = 0; event < sample.hits.events(); ++event) {
    Random random = event_random(sample.seed + 2, event);
    digitise(sample.detector.tpc, sample.hits, event, random, digits);
  }
  return digits;
}

}  // namespace sagitta::test
