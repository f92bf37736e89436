#include "core/geometry/alignment.hpp"

#include <algorithm>

namespace sagitta {
namespace {

/// Along a straight row a shift is linear, and along an arc it is nearly so between these nodes.
DistortionMap no_distortion(Chamber const& chamber) {
  int const pad_nodes = chamber.has_arcs() ? 9 : 2;
  std::vector<float> const zeros(std::size_t{2} * chamber.plane_count * chamber.row_count *
                                 pad_nodes);
  return {pad_nodes, {0, chamber.half_length, 2}, zeros, zeros, zeros};
}

}  // namespace

AlignedDistortion::AlignedDistortion(Geometry const& geometry, DistortionMap const& measured)
    : measured_(&measured) {
  Chamber const chamber = geometry.chamber.view();
  if (geometry.plane_shifts.empty() ||
      std::ranges::any_of(chamber.rows, [](PlaneRow const& row) { return row.pads == 0; })) {
    return;
  }
  sum_ = measured.empty() ? no_distortion(chamber) : measured;
  std::size_t node = 0;
  for (int plane = 0; plane < chamber.plane_count; ++plane) {
    for (PlaneRow const& row : chamber.rows) {
      for (int across = 0; across < sum_.pad_nodes; ++across) {
        float const pad = 2 * row.pad_centre * to_float(across) / to_float(sum_.pad_nodes - 1);
        RowPlace const place =
            chamber.place(plane, row, 0, chamber.planes[plane].to_local(row, pad, 0).y);
        auto const [x, y] = place.global();
        Offset const offset = offset_on_plane(chamber, plane, geometry.plane_shifts[plane], x, y);
        auto const [dx, dy] = turn_between<float>(place.frame, {offset.x, offset.y});
        for (int drift = 0; drift < sum_.drift.nodes; ++drift, ++node) {
          sum_.dx[node] += dx;
          sum_.dy[node] += dy;
          sum_.dz[node] += offset.z;
        }
      }
    }
  }
}

}  // namespace sagitta
