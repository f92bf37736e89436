// The occupancy map: how crowded each part of the chamber is.
#include <algorithm>

#include "algorithms/primitives/scan.hpp"
#include "algorithms/tpc/points.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// A slab's length, over the drift length.
constexpr float slab_length = 0.25F;
/// Each slab is folded over this much of the drift length around it: about the stretch that one
/// collision fills densely.
constexpr float fold_length = 0.5F;
/// The rows of a band that are counted.
constexpr int sampled_rows = 4;

struct FoldOccupancy {
  static constexpr char const* label = "sagitta::tpc::fold_occupancy";
  Occupancy map;
  View<float> density;
  Grid grid;
  ConstView<float> z;
  Model model;

  [[nodiscard]] SAGITTA_INLINE int points_below(int line, float limit) const {
    return partition_point(grid.covering(line, {limit, limit}),
                           [&](int i) { return z[i] < limit; });
  }

  SAGITTA_INLINE void operator()(int i) const {
    int const band = i / map.slabs % Occupancy::bands;
    int const volume = i / map.slabs / Occupancy::bands;
    float const middle = (to_float(i % map.slabs + map.first_slab) + 0.5F) / map.slabs_per_cm;
    float const reach = 0.5F * fold_length * model.half_length;
    int count = 0;
    float area = 0;
    for (int sample = 0; sample < sampled_rows; ++sample) {
      int const row =
          (band * sampled_rows + sample) * model.row_count / (Occupancy::bands * sampled_rows);
      int const line = volume * model.row_count + row;
      count += points_below(line, middle + reach) - points_below(line, middle - reach);
      area += 4 * reach * model.rows[row].half_width;
    }
    density[i] = to_float(count) / area;
  }
};

}  // namespace

OccupancyMap map_occupancy(Stream& stream, Points const& points, Model const& model) {
  float const slabs_per_cm = 1 / (slab_length * model.half_length);
  // With empty slabs at both ends in continuous readout, where the range depends on the batch.
  int const spare = model.is_continuous ? 3 : 0;
  int const first = floor_to_int(points.z_range.low * slabs_per_cm) - spare;
  int const slabs = floor_to_int(points.z_range.high * slabs_per_cm) + spare - first + 1;
  auto density = stream.buffer<float>(static_cast<std::size_t>(points.events) * model.sides *
                                      model.sectors * Occupancy::bands * slabs);
  Occupancy const view{density, slabs, first, slabs_per_cm,
                       Occupancy::bands / to_float(model.row_count)};
  launch(stream, density.count(),
         FoldOccupancy{view, density, points.grid.view, points.buffers.z, model});
  return {view, std::move(density)};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
