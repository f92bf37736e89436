#include "scene_truth.hpp"

#include <map>

namespace sagitta::app {
namespace {

/// The found vertex that is nearest along z to a primary's own, or −1.
int nearest_vertex(SceneTruth const& truth, std::size_t row, Vertices const& vertices) {
  if (!truth.context.has_vertices || truth.particles.primary[row] == 0 || vertices.z.empty()) {
    return -1;
  }
  auto const nearest = std::ranges::min_element(
      vertices.z, {}, [&](float z) { return std::abs(z - truth.particles.vz[row]); });
  return static_cast<int>(nearest - vertices.z.begin());
}

Json missed_of(SceneTruth const& truth, Points const& hits, Vertices const& vertices) {
  std::map<int, Points> missed;
  for (std::size_t hit = 0; hit < hits.size(); ++hit) {
    int const label = truth.labels[hit];
    if (ParticleMatch const& match = truth.matched.particles[label];
        label > 0 && match.tracks == 0 && match.rows >= truth.min_rows &&
        std::isfinite(hits[hit].x + hits[hit].y + hits[hit].z)) {
      missed[label].push_back(hits[hit]);
    }
  }
  Points points;
  std::vector<std::size_t> offsets{0};
  std::vector<int> labels;
  std::vector<int> vertex;
  std::vector<std::size_t> sizes;
  std::vector<double> pt;
  std::vector<double> eta;
  for (auto& [label, own] : missed) {
    std::ranges::sort(own, {}, [](Point const& at) { return std::hypot(at.x, at.y, at.z); });
    points.insert(points.end(), own.begin(), own.end());
    offsets.push_back(points.size());
    labels.push_back(label);
    sizes.push_back(own.size());
    TrueParticle const particle({}, truth.particles, label - 1, {}, truth.context);
    pt.push_back(particle.pt);
    eta.push_back(particle.eta);
    vertex.push_back(nearest_vertex(truth, particle.row, vertices));
  }
  Json all = encoded_points(points);
  all["offsets"] = offsets;
  all["parameters"] = {parameter("particle", "", labels), parameter("pT", "GeV", pt),
                       parameter("η", "", eta), parameter("hits", "", sizes),
                       parameter("vertex", "", vertex)};
  return all;
}

}  // namespace

void add_truth(SceneTruth const& truth, Points const& hits, Tracks const& tracks, Json& scene) {
  MatchedEvent const& matched = truth.matched;
  Json kinds = Json::array();
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    int const label = matched.particle_of[track];
    kinds.push_back(label == 0                               ? "fake"
                    : matched.particles[label].best == track ? "matched"
                                                             : "clone");
  }
  scene["tracks"]["kinds"] = kinds;
  scene["tracks"]["parameters"].push_back(parameter("particle", "", matched.particle_of));
  scene["missed"] = missed_of(truth, hits, tracks.vertices);
}

}  // namespace sagitta::app
