// A program whose global objects outlive Kokkos. It must end with status 0.
#include <cstdio>

#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"

namespace {

// These are made before Kokkos starts, and so destroyed after it has stopped.
std::optional<sagitta::Reconstructor> reconstructor;
std::optional<sagitta::Unpacker> unpacker;

}  // namespace

int main() try {
  reconstructor.emplace(sagitta::load_detector("cms-pixel"), sagitta::Conditions{.bz = 3.8F});
  unpacker.emplace();
  std::array const x{2.9F, 6.8F, 10.9F, 16.0F};
  std::array const y{0.F, 0.F, 0.F, 0.F};
  return reconstructor->reconstruct(sagitta::SpacePoints{x, y, y}).size() == 1 ? 0 : 1;
} catch (std::exception const& error) {
  std::puts(error.what());
  return 1;
}
