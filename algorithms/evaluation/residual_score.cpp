#include "core/support/text.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {

ResidualScore::ResidualScore(Detector const& detector) {
  constexpr int bands_of_a_tpc = 8;
  bool const is_tpc = detector.kind == DetectorKind::tpc;
  auto const rows =
      static_cast<int>(is_tpc ? detector.tpc.rows.size() : detector.silicon.layers.size());
  rows_per_band = is_tpc ? (rows - 1) / bands_of_a_tpc + 1 : 1;
  bands.resize((rows - 1) / rows_per_band + 1);
}

void ResidualScore::add(HitTable const& hits, Tracks const& found) {
  TrackHits const& own = found.track_hits;
  for (std::size_t event = 0; event < found.events() && !own.in_fit.empty(); ++event) {
    std::uint64_t const size = hits.offsets[event + 1] - hits.offsets[event];
    for (std::uint64_t i = found.hit_offsets[found.offsets[event]];
         i < found.hit_offsets[found.offsets[event + 1]]; ++i) {
      if (found.hit_index[i] >= size) {
        throw InputError(
            text("a track names hit ", found.hit_index[i], ", but its event has ", size));
      }
      std::size_t const band =
          hits.row.empty() ? 0 : hits.row[hits.offsets[event] + found.hit_index[i]] / rows_per_band;
      for (std::size_t axis = 0; axis < 2 && own.in_fit[i] != 0 && band < bands.size(); ++axis) {
        bands[band].residuals.at(axis).push_back(own.residual[2 * i + axis]);
        bands[band].pulls.at(axis).push_back(own.residual[2 * i + axis] / own.sigma[2 * i + axis]);
      }
    }
  }
}

}  // namespace sagitta
