// Reconstructs the space points of one particle with a pT of 1 GeV.
#include <cmath>
#include <cstdio>
#include <sagitta/algorithms/reconstructor.hpp>
#include <sagitta/io/config.hpp>
#include <vector>

int main() try {
  sagitta::Detector const detector = sagitta::load_detector("alice-tpc");
  float const radius = 667.1F;  // cm, in 0.5 T
  std::vector<float> x;
  std::vector<float> y;
  std::vector<float> z;
  for (sagitta::PadRow const& row : detector.tpc.rows) {
    float const turn = std::asin(row.x / radius);
    float const side = 12 + radius * (std::cos(turn) - 1);
    x.push_back(0.9848F * row.x - 0.1736F * side);  // Sector 0 is at 10 degrees.
    y.push_back(0.1736F * row.x + 0.9848F * side);
    z.push_back(0.5F * radius * turn);
  }

  sagitta::Reconstructor reconstructor(detector, {.bz = 0.5F});
  sagitta::Tracks const tracks = reconstructor.reconstruct(sagitta::SpacePoints{x, y, z});
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    std::printf("pT %.2f GeV, charge %+d, %zu hits\n", tracks.pt[i], tracks.charge[i],
                tracks.hits(i).size());
  }
} catch (sagitta::Error const& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
