// Tracks against an experiment's own.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta {
namespace {

/// The errors in φ and pT of the tracks that are like reference track `i`.
std::vector<std::pair<double, double>> tracks_near(ReferenceTracks const& known, std::size_t i,
                                                   Tracks const& found, std::size_t event) {
  // Each is several times a TPC's resolution.
  constexpr double max_eta_error = 0.03;
  constexpr double max_phi_error = 0.05;
  constexpr double max_pt_error = 0.15;
  std::vector<std::pair<double, double>> near;
  for (std::size_t t = found.offsets[event]; t < found.offsets[event + 1]; ++t) {
    double const turn = std::remainder(found.phi[t] - known.phi[i], 2 * std::numbers::pi);
    double const error = found.pt[t] / known.pt[i] - 1;
    if (found.charge[t] == known.charge[i] &&
        std::abs(found.eta[t] - known.eta[i]) < max_eta_error && std::abs(turn) < max_phi_error &&
        std::abs(error) < max_pt_error) {
      near.emplace_back(turn, error);
    }
  }
  return near;
}

}  // namespace

void ReferenceScore::add(ReferenceTracks const& known, Tracks const& found) {
  tracks += found.size();
  for (std::size_t event = 0; event < found.events(); ++event) {
    if (has_failed(found, event)) {
      ++failed_events;
      continue;
    }
    for (std::size_t i = known.offsets[event]; i < known.offsets[event + 1]; ++i) {
      bool const is_taken = cuts.takes(known.pt[i], known.eta[i]);
      share.add(is_taken ? 1 : 0);
      if (!is_taken) {
        continue;
      }
      auto const near = tracks_near(known, i, found, event);
      efficiency.add(near.empty() ? 0 : 1);
      auto const entry = [&](double value) {
        return Entry{known.pt[i], known.eta[i],
                     std::remainder(known.phi[i], 2 * std::numbers::pi_v<float>),
                     static_cast<float>(value)};
      };
      entries.found.push_back(entry(near.empty() ? 0 : 1));
      if (!near.empty()) {
        auto const [turn, error] =
            std::ranges::min(near, {}, [](auto pair) { return std::abs(pair.first); });
        clone_rate.add(static_cast<double>(near.size() - 1));
        phi_errors.push_back(turn);
        pt_errors.push_back(error);
        entries.clones.push_back(entry(static_cast<double>(near.size() - 1)));
        entries.pt_error.push_back(entry(error));
        entries.phi_error.push_back(entry(turn));
      }
    }
  }
}

}  // namespace sagitta
