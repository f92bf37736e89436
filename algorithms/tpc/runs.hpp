#pragma once

#include "algorithms/tpc/measurements.hpp"
#include "algorithms/tpc/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Marks the runs of displaced hits in the segments of some fits, in place of any that were marked
/// before. With `links`, the fits are final ones.
void mark_runs(Stream& stream, Buffer<Fit> const& fits, Selection const& which,
               Segments const& segments, ConstView<Link> const& links,
               Measurements const& measurements, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
