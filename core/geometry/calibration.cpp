#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

void check_gains(std::vector<float> const& gains, TpcGeometry const& tpc) {
  std::vector<int> const first = tpc.first_pads();
  std::size_t const per_sector = first.back();
  if (gains.size() != per_sector * tpc.plane_count()) {
    throw ConfigError(text("there are ", gains.size(), " pad gains, but the detector has ",
                           tpc.plane_count(), " sectors of ", per_sector, " pads"));
  }
  auto const wrong = std::ranges::find_if(
      gains, [](float gain) { return gain != 0 && !(gain >= 0.01F && gain <= 100); });
  if (wrong != gains.end()) {
    auto const index = static_cast<std::size_t>(wrong - gains.begin());
    auto const in_sector = static_cast<int>(index % per_sector);
    auto const row = std::ranges::upper_bound(first, in_sector) - 1;
    throw ConfigError(text("the gain of sector ", index / per_sector, ", row ", row - first.begin(),
                           ", pad ", in_sector - *row, " is ", *wrong,
                           ", but must be 0 or from 0.01 to 100"));
  }
}

void check_distortion(DistortionMap const& map, TpcGeometry const& tpc) {
  constexpr float largest = 50;
  check_range("the distortion map's number of nodes across the pads", map.pad_nodes, 2, 4096);
  check_range("the distortion map's number of nodes along the drift", map.drift.nodes, 2, 4096);
  check_range("the distortion map's number of nodes, with one more beyond each edge",
              tpc.plane_count() * static_cast<double>(tpc.rows.size()) * (map.pad_nodes + 2) *
                  (map.drift.nodes + 2),
              0, 2e9);
  if (!(map.drift.first <= 1e-3F && map.drift.last >= tpc.half_length - 1e-3F &&
        map.drift.last - map.drift.first < 1e6)) {
    throw ConfigError(text("the distortion map has drifts from ", map.drift.first, " to ",
                           map.drift.last, " cm, but the detector has them from 0 to ",
                           tpc.half_length));
  }
  std::size_t const per_row = static_cast<std::size_t>(map.pad_nodes) * map.drift.nodes;
  for (auto const& [name, values] :
       {std::pair("dx", &map.dx), std::pair("dy", &map.dy), std::pair("dz", &map.dz)}) {
    if (values->size() != per_row * tpc.rows.size() * tpc.plane_count()) {
      throw ConfigError(text("the distortion map has ", values->size(), " values of ", name,
                             ", but ", tpc.plane_count(), " sectors of ", tpc.rows.size(),
                             " rows need ", per_row, " each"));
    }
    if (auto const wrong = std::ranges::find_if(
            *values, [](float shift) { return !(std::abs(shift) <= largest); });
        wrong != values->end()) {
      auto const i = static_cast<std::size_t>(wrong - values->begin());
      throw ConfigError(text("the distortion map's ", name, " in sector ",
                             i / per_row / tpc.rows.size(), ", row ", i / per_row % tpc.rows.size(),
                             " at node (", i % per_row / map.drift.nodes, ", ", i % map.drift.nodes,
                             ") is ", *wrong, ", but must be within ", largest, " cm"));
    }
  }
}

}  // namespace

void Calibration::validate(Detector const& detector) const {
  if (*this == Calibration{}) {
    return;
  }
  if (!detector.tpc.takes_clusters()) {
    throw ConfigError("a calibration is for a TPC with pads");
  }
  check_range("drift_per_bin", drift_per_bin.value_or(detector.tpc.drift_per_bin), 1e-4,
              detector.tpc.half_length);
  check_range("time_offset", time_offset, -1e6, 1e6);
  if (!distortion.empty()) {
    check_distortion(distortion, detector.tpc);
  }
  if (!pad_gain.empty()) {
    check_gains(pad_gain, detector.tpc);
  }
}

}  // namespace sagitta
