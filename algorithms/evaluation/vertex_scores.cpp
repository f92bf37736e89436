// Primary vertices and K0s against the truth.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/support/text.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// Calls `visit(row)` for an event's findable particles above some pT.
template <class Visit>
void for_each_findable(MatchedEvent const& matched, Truth const& truth, double least_pt,
                       Visit const& visit) {
  for (std::size_t label = 1; label < matched.is_findable.size(); ++label) {
    std::size_t const row = truth.offsets[matched.event] + label - 1;
    if (matched.is_findable[label] && std::hypot(truth.px[row], truth.py[row]) > least_pt) {
      visit(row);
    }
  }
}

/// The K0s that a pion comes from; 0 for any other particle.
int decay_of(Truth const& truth, std::size_t row) {
  return truth.parent_pdg[row] == 310 && std::abs(truth.pdg[row]) == 211 &&
                 truth.origin[row] == origin::strange_decay
             ? truth.parent[row]
             : 0;
}

}  // namespace

void VertexScore::add(MatchedEvent const& matched, Truth const& truth, Tracks const& found) {
  constexpr double least_pt = 0.5;
  constexpr int least_particles = 3;
  constexpr double tolerance = 0.05;
  std::size_t const event = matched.event;
  TrueVertices const& known = truth.vertices;
  Vertices const& seen = found.vertices;
  if (known.offsets.size() <= event + 1 || seen.offsets.size() <= event + 1) {
    return;
  }
  auto const collisions = static_cast<int>(known.offsets[event + 1] - known.offsets[event]);
  std::vector<std::map<int, int>> votes(seen.offsets[event + 1] - seen.offsets[event]);
  for (std::size_t track = 0; track < matched.particle_of.size(); ++track) {
    int const vertex = found.vertex[found.offsets[event] + track];
    if (int const label = matched.particle_of[track];
        label > 0 && vertex >= 0 && vertex < std::ssize(votes)) {
      ++votes[vertex][truth.collision[truth.offsets[event] + label - 1]];
    }
  }
  std::set<int> are_found;
  for (std::size_t vertex = 0; vertex < votes.size(); ++vertex) {
    auto const most =
        std::ranges::max_element(votes[vertex], {}, [](auto vote) { return vote.second; });
    if (most == votes[vertex].end() || most->first < 0 || most->first >= collisions) {
      continue;
    }
    std::size_t const own = seen.offsets[event] + vertex;
    std::size_t const row = known.offsets[event] + most->first;
    std::array const errors{seen.x[own] - known.x[row], seen.y[own] - known.y[row],
                            seen.z[own] - known.z[row]};
    if (std::abs(errors[2]) > tolerance + 3 * seen.z_error[own]) {
      continue;
    }
    are_found.insert(most->first);
    std::array const sigmas{std::sqrt(seen.covariance[6 * own]),
                            std::sqrt(seen.covariance[6 * own + 2]), seen.z_error[own]};
    for (std::size_t axis = 0; axis < errors.size(); ++axis) {
      if (sigmas.at(axis) > 0) {
        pulls.at(axis).push_back(errors.at(axis) / sigmas.at(axis));
      }
    }
  }
  std::map<int, int> particles;
  for_each_findable(matched, truth, least_pt, [&](std::size_t row) {
    particles[truth.collision[row]] += truth.origin[row] == origin::prompt ? truth.primary[row] : 0;
  });
  for (int collision = 0; collision < collisions; ++collision) {
    extra.add(static_cast<double>(votes.size() - are_found.size()) / collisions);
    if (particles[collision] >= least_particles) {
      efficiency.add(are_found.contains(collision) ? 1 : 0);
    }
  }
}

void KaonScore::add(MatchedEvent const& matched, Truth const& truth, Tracks const& found) {
  constexpr double mass = 0.497611;
  constexpr double window = 0.015;
  constexpr double least_pt = 0.3;
  std::size_t const event = matched.event;
  V0s const& v0s = found.v0s;
  if (truth.parent.empty() || v0s.offsets.size() <= event + 1) {
    return;
  }
  auto const decay_of_track = [&](std::uint32_t track) {
    if (track >= matched.particle_of.size()) {
      throw InputError(
          text("a V0 names track ", track, ", but its event has ", matched.particle_of.size()));
    }
    int const label = matched.particle_of[track];
    return label > 0 ? decay_of(truth, truth.offsets[event] + label - 1) : 0;
  };
  std::set<int> are_found;
  for (std::size_t v0 = v0s.offsets[event]; v0 < v0s.offsets[event + 1]; ++v0) {
    int const decay = decay_of_track(v0s.positive[v0]);
    bool const is_true = decay == decay_of_track(v0s.negative[v0]) && decay != 0;
    if (is_true) {
      mass_errors.push_back(v0s.mass_k0s[v0] - mass);
    }
    if (std::abs(v0s.mass_k0s[v0] - mass) < window) {
      purity.add(is_true ? 1 : 0);
      are_found.insert(is_true ? decay : 0);
    }
  }
  std::map<int, int> pions;
  for_each_findable(matched, truth, least_pt,
                    [&](std::size_t row) { ++pions[decay_of(truth, row)]; });
  for (auto const& [decay, count] : pions) {
    if (decay != 0 && count == 2) {
      efficiency.add(are_found.contains(decay) ? 1 : 0);
    }
  }
}

}  // namespace sagitta
