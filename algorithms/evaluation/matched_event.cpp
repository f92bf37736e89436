// Which track is which particle's.
#include <algorithm>
#include <map>

#include "core/simd/math.hpp"
#include "core/support/text.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// With the noise at index 0.
std::vector<ParticleMatch> count_rows(HitTable const& hits, Truth const& truth, std::size_t event) {
  std::vector<ParticleMatch> found(truth.offsets[event + 1] - truth.offsets[event] + 1);
  std::vector<std::pair<int, std::uint64_t>> crossed;
  auto const squared_radius = [&](std::uint64_t hit) {
    return square(hits.x[hit]) + square(hits.y[hit]);
  };
  for (std::uint64_t hit = hits.offsets[event]; hit < hits.offsets[event + 1]; ++hit) {
    int const label = truth.hit_particle[hit];
    if (label < 0 || label >= std::ssize(found)) {
      throw InputError(
          text("a hit names particle ", label, ", but its event has ", found.size() - 1));
    }

    crossed.emplace_back(label, hits.row.empty() ? hit : hits.row[hit]);
    if (auto& innermost = found[label].innermost;
        !hits.x.empty() && (!innermost || squared_radius(hit) < squared_radius(*innermost))) {
      innermost = hit;
    }
  }
  std::ranges::sort(crossed);
  crossed.erase(std::unique(crossed.begin(), crossed.end()), crossed.end());
  for (auto const& [label, row] : crossed) {
    ++found[label].rows;
  }
  return found;
}

/// The particle that gave a track most hits, and how many; particle 0 if it is a fake.
std::pair<int, int> main_particle(std::span<std::uint32_t const> on_track,
                                  std::span<std::int32_t const> labels, double min_purity) {
  std::map<int, int> given;
  for (std::uint32_t const hit : on_track) {
    if (hit >= labels.size()) {
      throw InputError(text("a track names hit ", hit, ", but its event has ", labels.size()));
    }
    ++given[labels[hit]];
  }
  for (auto const& [label, count] : given) {
    if (on_track.size() >= 3 && count >= min_purity * static_cast<double>(on_track.size())) {
      return {label, count};
    }
  }
  return {0, 0};
}

}  // namespace

MatchedEvent::MatchedEvent(std::size_t number, HitTable const& hits, Truth const& truth,
                           std::span<std::int32_t const> labels, Tracks const& found,
                           double min_purity)
    : event(number), particles(count_rows(hits, truth, number)), is_findable(particles.size()) {
  for (int const label : labels) {
    ++particles[label].hits;
  }
  for (std::size_t track = found.offsets[event]; track < found.offsets[event + 1]; ++track) {
    auto const [label, shared] = main_particle(found.hits(track), labels, min_purity);
    particle_of.push_back(label);
    ParticleMatch& particle = particles[label];
    ++particle.tracks;
    if (shared >= particle.best_hits) {
      particle.best_hits = shared;
      particle.best = track;
    }
  }
}

}  // namespace sagitta
