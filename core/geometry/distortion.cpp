#include "core/geometry/distortion.hpp"

#include <algorithm>

namespace sagitta {

DistortionTable::DistortionTable(DistortionMap const& map) {
  if (map.empty()) {
    return;
  }
  int const drifts = map.drift.nodes;
  sizes_ = {.pad_cells = map.pad_nodes - 1,
            .drift_cells = drifts - 1,
            .first_drift = map.drift.first,
            .cells_per_cm = to_float(drifts - 1) / (map.drift.last - map.drift.first)};
  std::ptrdiff_t const stride = sizes_.stride();
  std::size_t const lines = map.dx.size() / map.pad_nodes / drifts;
  nodes_.resize(lines * (map.pad_nodes + 2) * stride);
  auto const extend = [](Shift* edge, std::ptrdiff_t outwards) {
    edge[outwards].add(2, *edge);
    edge[outwards].add(-1, edge[-outwards]);
  };
  for (std::size_t line = 0, from = 0; line < lines; ++line) {
    Shift* const first_row = &nodes_[(line * (map.pad_nodes + 2) + 1) * stride];
    for (Shift* row = first_row; row != first_row + map.pad_nodes * stride; row += stride) {
      for (int j = 1; j <= drifts; ++j, ++from) {
        row[j] = {{map.dx[from], map.dy[from], map.dz[from], 0}};
        largest_dx = std::max(largest_dx, abs(row[j][0]));
        largest_change = std::max({largest_change, abs(row[j][0] - row[1][0]),
                                   abs(row[j][1] - row[1][1]), abs(row[j][2] - row[1][2])});
      }
      extend(row + 1, -1);
      extend(row + drifts, 1);
    }
    for (int j = 0; j < stride; ++j) {
      extend(first_row + j, -stride);
      extend(first_row + sizes_.pad_cells * stride + j, stride);
    }
  }
}

}  // namespace sagitta
