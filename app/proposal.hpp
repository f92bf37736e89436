#pragma once

#include <string>
#include <vector>

#include "io/csv/point_import.hpp"

namespace sagitta::app {

struct Proposal {
  std::string toml;
  /// Whether the hits have a column `layer` that does not count the layers of that file.
  bool spoils_numbers = false;
};

/// A silicon detector's file, from the first events of some files of hits. Prints what it finds.
Proposal propose_detector(std::vector<std::string> const& files, ImportOptions const& options);

}  // namespace sagitta::app
