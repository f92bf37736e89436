#include "algorithms/tpc/residuals.hpp"

#include "algorithms/tpc/legs.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

void write_residuals(Stream& stream, Buffer<FittedTrack> const& tracks, Buffer<Keyed> const& order,
                     Legs const& legs, TrackTable& table, Model const& model,
                     matching::Model const& around) {
  Residuals const residuals(stream, order, table);
  auto const ends = stream.buffer<std::uint64_t>(tracks.size());
  // Where the first fit does not get to a hit, it leaves a state that is not finite.
  auto const predictions = stream.filled<TrackState<float>>(table.hits.index.size(), 0xFF);
  auto own = copy_of(stream, tracks);
  for (matching::Way const way : {matching::Way::outwards, matching::Way::inwards}) {
    Smoothing const smoothing{residuals.first_rows, ends, predictions, residuals.columns,
                              way == matching::Way::inwards};
    matching::start_anew(stream, own);
    filter_legs(stream, own, legs, way, false, model, around, &smoothing);
  }
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
