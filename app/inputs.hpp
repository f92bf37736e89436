#pragma once

#include <string>
#include <vector>

#include "options.hpp"

namespace sagitta::app {

/// Some events of one input.
struct Portion {
  std::uint32_t file;
  Events events;
  int rank = 0;  ///< That computes them.
};

/// The input files of a command, checked, with the one detector and the conditions they share.
struct Inputs {
  Inputs(std::vector<std::string> const& paths, ComputeOptions const& options);

  /// Cuts the events "A:B" of all files, counted through and less the first `done`, into batches of
  /// about `hits`.
  [[nodiscard]] std::vector<Portion> batches(std::string const& range, std::uint64_t done,
                                             std::uint64_t hits) const;

  std::vector<EventFile> files;
  Detector detector;
  Conditions conditions;
  std::vector<ChannelMap> channels;  ///< Of each file.
};

}  // namespace sagitta::app
