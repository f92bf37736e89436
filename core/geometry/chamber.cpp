// From a TPC's description to its pad planes.
#include "core/geometry/chamber.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sagitta {
namespace {

/// Half a row's width up to the next sector, or the whole half width in a rectangle.
float half_width_of(TpcGeometry const& tpc, PadRow const& row) {
  if (!tpc.planes.empty()) {
    return 0.5F * (row.width > 0 ? row.width : to_float(row.pads) * row.pad_width);
  }
  double const half_angle = std::numbers::pi / tpc.sectors;
  return static_cast<float>(row.x *
                            (tpc.row_shape == RowShape::arc ? half_angle : std::tan(half_angle)));
}

/// What only a ring of sectors has.
void set_ring(TpcGeometry const& tpc, Chamber& chamber) {
  double const half_angle = std::numbers::pi / tpc.sectors;
  float const last = tpc.rows.back().x;
  chamber.shape = tpc.row_shape == RowShape::arc ? PlaneShape::arc : PlaneShape::wedge;
  chamber.ring = Ring::of(tpc.sectors, tpc.first_sector_deg);
  chamber.wedge = static_cast<float>(std::tan(half_angle));
  chamber.next_sector = direction_of(2 * half_angle);
  chamber.inner_radius = tpc.rows.front().x;
  chamber.size = chamber.has_arcs() ? last : static_cast<float>(last / std::cos(half_angle));
  chamber.depth = chamber.size - chamber.inner_radius;
}

PadPlane plane_of(TpcGeometry const& tpc, Chamber const& chamber, int plane) {
  int const sector = plane % tpc.sectors;
  float const side = chamber.only_side != 0 ? chamber.only_side : plane == sector ? 1.F : -1.F;
  PadPlane made{.frame = direction_of(tpc.sector_azimuth(sector)),
                .side = side,
                .origin_x = 0,
                .origin_y = 0,
                .height = chamber.cathode_height() + chamber.half_length,
                .drift_per_bin = chamber.drift_per_bin,
                .time_offset = chamber.time_offset,
                .left = plane - sector + (sector + 1) % tpc.sectors,
                .right = plane - sector + (sector + tpc.sectors - 1) % tpc.sectors};
  if (!tpc.planes.empty()) {
    auto const origin =
        turn_between<float>(made.frame, {tpc.planes[sector].x, tpc.planes[sector].y});
    made.origin_x = origin.cos;
    made.origin_y = origin.sin;
  }
  return made;
}

}  // namespace

double TpcGeometry::sector_azimuth(int sector) const {
  return planes.empty() ? Ring::of(sectors, first_sector_deg).azimuth(sector)
                        : planes[sector % planes.size()].angle_deg * std::numbers::pi / 180;
}

float TpcGeometry::live_half_width(PadRow const& row) const {
  float const whole = half_width_of(*this, row);
  if (row.pads > 0 && row.pad_width > 0) {
    return std::min(whole, 0.5F * static_cast<float>(row.pads - 1) * row.pad_width);
  }
  return planes.empty() ? whole - dead_edge : whole;
}

std::array<float, 2> TpcGeometry::z_range() const {
  return {cathode_z - (sides == DriftSides::positive ? 0 : half_length),
          cathode_z + (sides == DriftSides::negative ? 0 : half_length)};
}

std::array<Direction<float>, 4> corners_of(Chamber const& chamber, int plane) {
  float const widest = std::ranges::max(chamber.rows, {}, &PlaneRow::half_width).half_width;
  auto const corner = [&](PlaneRow const& row, float ahead, float left) {
    return chamber.place(plane, row, 0.5F * ahead * row.height, left * widest).global();
  };
  PlaneRow const& front = chamber.rows.front();
  PlaneRow const& back = chamber.rows.back();
  return {corner(front, -1, -1), corner(back, 1, -1), corner(back, 1, 1), corner(front, -1, 1)};
}

Bounds bounds_of(Chamber const& chamber) {
  Bounds box{INFINITY, -INFINITY, INFINITY, -INFINITY};
  for (int plane = 0; plane < chamber.sectors; ++plane) {
    for (auto const& [x, y] : corners_of(chamber, plane)) {
      box = {min(box.low_x, x), max(box.high_x, x), min(box.low_y, y), max(box.high_y, y)};
    }
  }
  return box;
}

ChamberTable::ChamberTable(TpcGeometry const& tpc, Conditions const& conditions) {
  if (tpc.rows.empty()) {
    return;
  }
  std::vector<int> const first_pads = tpc.first_pads();
  sizes_.sectors = tpc.sectors;
  sizes_.plane_count = tpc.plane_count();
  sizes_.row_count = static_cast<int>(tpc.rows.size());
  sizes_.pads_per_plane = first_pads.back();
  sizes_.half_length = tpc.half_length;
  sizes_.cathode_z = tpc.cathode_z;
  sizes_.only_side = tpc.sides == DriftSides::both       ? 0.F
                     : tpc.sides == DriftSides::positive ? 1.F
                                                         : -1.F;
  sizes_.low_z = tpc.z_range()[0];
  sizes_.high_z = tpc.z_range()[1];
  sizes_.drift_per_bin = conditions.calibration.drift_per_bin.value_or(tpc.drift_per_bin);
  sizes_.time_offset = conditions.calibration.time_offset;
  sizes_.is_continuous = conditions.readout == Readout::continuous;
  for (PadRow const& row : tpc.rows) {
    rows_.push_back({.x = row.x,
                     .height = row.height,
                     .half_width = half_width_of(tpc, row),
                     .live = tpc.live_half_width(row),
                     .pad_width = row.pad_width,
                     .pad_centre = 0.5F * to_float(row.pads - 1),
                     .by_span = 1 / to_float(std::max(row.pads - 1, 1)),
                     .first_pad = first_pads[rows_.size()],
                     .pads = row.pads});
  }
  for (int plane = 0; plane < sizes_.plane_count; ++plane) {
    planes_.push_back(plane_of(tpc, sizes_, plane));
    for (int row = 0; row < sizes_.row_count && !tpc.dead.empty(); ++row) {
      dead_.push_back(tpc.is_dead(plane, row) ? 1 : 0);
    }
  }
  if (tpc.planes.empty()) {
    set_ring(tpc, sizes_);
    return;
  }
  sizes_.shape = PlaneShape::rectangle;
  Bounds const box = bounds_of(view());
  sizes_.size = std::sqrt(square(box.high_x - box.low_x) + square(box.high_y - box.low_y));
  sizes_.depth = tpc.rows.back().x - tpc.rows.front().x;
}

}  // namespace sagitta
