#pragma once

#include "sagitta/io/detail/event_file.hpp"

// Hits in the wrong unit or of another detector would give a valid file without tracks.
namespace sagitta {

/// Why most of these points cannot be a detector's, with the likely cause; empty if they can.
std::optional<std::string> misfit(SpacePoints const& points, Detector const& detector);

/// Throws InputError if the same holds for each of a few events from all over a file.
void check_suits(EventFile const& file, Detector const& detector);

}  // namespace sagitta
