// A program that runs Kokkos itself. It makes the hits of one particle with a pT of 2 GeV in a
// kernel, and has them reconstructed where they are, on its own instance.
#include <Kokkos_Core.hpp>
#include <cmath>
#include <cstdio>
#include <sagitta/algorithms/views.hpp>
#include <sagitta/io/config.hpp>

namespace {

using Space = Kokkos::DefaultExecutionSpace;
using Floats = Kokkos::View<float*, Space>;

struct MakeHits {
  Floats layer_radius, x, y, z;

  KOKKOS_FUNCTION void operator()(int i) const {
    float const radius = 175.56F;  // cm, in 3.8 T
    float const r = layer_radius(i);
    float const half_turn = asinf(0.5F * r / radius);
    x(i) = r * cosf(half_turn);
    y(i) = -r * sinf(half_turn);
    z(i) = 0.3F * 2 * radius * half_turn;
  }
};

void run(Space const& space) {
  sagitta::Detector const detector = sagitta::load_detector("cms-pixel");
  int const barrels = 4;
  MakeHits const hits{Floats("radius", barrels), Floats("x", barrels), Floats("y", barrels),
                      Floats("z", barrels)};
  auto const radii = Kokkos::create_mirror_view(hits.layer_radius);
  for (int i = 0; i < barrels; ++i) {
    radii(i) = detector.silicon.layers[i].position;
  }
  Kokkos::deep_copy(hits.layer_radius, radii);

  sagitta::Reconstructor reconstructor(detector, {.bz = 3.8F}, {}, sagitta::on_instance(space));
  // No fence is needed between the two, since they share a queue.
  Kokkos::parallel_for("make_hits", Kokkos::RangePolicy<Space>(space, 0, barrels), hits);
  sagitta::Tracks const tracks = reconstructor.reconstruct(sagitta::SpacePoints{
      sagitta::column(hits.x), sagitta::column(hits.y), sagitta::column(hits.z)});
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    std::printf("pT %.1f GeV, charge %+d, %zu hits, on %s\n", tracks.pt[i], tracks.charge[i],
                tracks.hits(i).size(), Space::name());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Kokkos::ScopeGuard const kokkos(argc, argv);
#if KOKKOS_VERSION >= 40400
  run(Kokkos::Experimental::partition_space(Space(), 1)[0]);
#else
  run(Space());
#endif
} catch (std::exception const& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
