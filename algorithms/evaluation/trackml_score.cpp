// The score of the TrackML challenge.
#include <map>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta {

Figure trackml_score_of(Tracks const& found, std::size_t event,
                        std::span<std::int32_t const> labels, std::span<float const> weights) {
  std::vector<std::optional<std::size_t>> owners(labels.size());
  for (std::size_t track = found.offsets[event]; track < found.offsets[event + 1]; ++track) {
    for (std::uint32_t const hit : found.hits(track)) {
      if (auto& owner = owners.at(hit);
          !owner || found.hits(track).size() >= found.hits(*owner).size()) {
        owner = track;
      }
    }
  }
  struct Common {
    int hits = 0;
    double weight = 0;
  };
  std::map<std::pair<std::size_t, std::int32_t>, Common> common;
  std::map<std::size_t, int> of_track;
  std::map<std::int32_t, int> of_particle;
  double all = 0;
  for (std::size_t hit = 0; hit < labels.size(); ++hit) {
    all += weights[hit];
    ++of_particle[labels[hit]];
    if (auto const owner = owners[hit]) {
      ++of_track[*owner];
      Common& both = common[{*owner, labels[hit]}];
      both = {both.hits + 1, both.weight + weights[hit]};
    }
  }
  double good = 0;
  for (auto const& [pair, both] : common) {
    auto const [track, particle] = pair;
    if (particle > 0 && 2 * both.hits > of_track[track] && 2 * both.hits > of_particle[particle]) {
      good += both.weight;
    }
  }
  return all > 0 ? Figure(good / all) : std::nullopt;
}

}  // namespace sagitta
