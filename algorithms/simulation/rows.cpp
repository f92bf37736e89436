// Where particles cross the rows of a TPC, for each shape of pad plane.
#include <algorithm>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

Plane frame_of(Chamber const& chamber, int plane) {
  Direction<float> const frame = chamber.planes[plane].frame;
  return chamber.has_sectors() ? std::polar(1.0, chamber.ring.azimuth(plane % chamber.sectors))
                               : Plane(frame.cos, frame.sin);
}

Plane origin_of(PadPlane const& plane) { return {plane.origin_x, plane.origin_y}; }

}  // namespace

Plane place_on_row(Chamber const& chamber, int plane, PlaneRow const& row, double y) {
  return frame_of(chamber, plane) * (chamber.has_arcs()
                                         ? std::polar<double>(row.x, y / row.x)
                                         : origin_of(chamber.planes[plane]) + Plane(row.x, y));
}

void add_row_crossing(Chamber const& chamber, Flight const& from, Flight const& to, double arc,
                      std::vector<Crossing>& crossings) {
  int const sector = chamber.has_sectors() ? chamber.ring.sector_at(std::arg(to.place))
                                           : chamber.sector_at(static_cast<float>(to.place.real()),
                                                               static_cast<float>(to.place.imag()));
  Plane const back = std::conj(frame_of(chamber, sector));
  Plane const start = from.place * back - origin_of(chamber.planes[sector]);
  Plane const end = to.place * back - origin_of(chamber.planes[sector]);
  auto const ahead = [&](Plane place) {
    return chamber.has_arcs() ? std::abs(place) : place.real();
  };
  auto const rows_behind = [&](Plane place) {
    return std::ranges::upper_bound(chamber.rows, ahead(place), {}, &PlaneRow::x) -
           chamber.rows.begin();
  };
  auto const before = rows_behind(start);
  auto const after = rows_behind(end);
  if (before == after) {
    return;
  }
  auto const row = static_cast<int>(std::min(before, after));
  double const x = chamber.rows[row].x;
  double const share = (x - ahead(start)) / (ahead(end) - ahead(start));
  Plane const at = start + share * (end - start);
  Plane const move = (end - start) * (chamber.has_arcs() ? std::polar(1.0, -std::arg(at)) : 1);
  crossings.push_back({sector, row, chamber.has_arcs() ? x * std::arg(at) : at.imag(),
                       std::lerp(from.z, to.z, share), move.imag() / move.real(),
                       (to.z - from.z) / move.real(), from.ionisation(),
                       std::copysign(1.0, move.real()) * (to.phi - from.phi) / arc});
}

}  // namespace sagitta
