#pragma once

#include "io/events/event_file.hpp"

// Hits in the wrong unit, of another detector or with other layer numbers would give a valid file
// that lacks tracks.
namespace sagitta {

struct Misfit {
  std::string text;
  bool is_of_layers = false;  ///< The hits are in their places, and only their numbers are wrong.
};

/// Why many of these points cannot be a detector's, with the likely cause; empty if they can.
std::optional<Misfit> misfit(SpacePoints const& points, Detector const& detector);

/// Throws InputError if the same holds for a sample of a file.
void check_suits(EventFile const& file, Detector const& detector);

}  // namespace sagitta
