#pragma once

#include "io/tracks/track_file.hpp"
#include "sagitta/core/execution.hpp"

namespace sagitta::app {

struct Timing {
  std::string source;  ///< Where the times are from, or why there are none.
  std::vector<KernelTime> kernels{};
};

/// From a file of --report. Throws InputError if it is none.
Timing read_timing(std::string const& path);
/// From reconstructing the first few events again, with the settings of their tracks.
Timing measure_timing(std::string const& events, std::string const& detector,
                      TrackFile const& tracks);

}  // namespace sagitta::app
