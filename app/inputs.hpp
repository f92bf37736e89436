#pragma once

#include <string>
#include <vector>

#include "options.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta::app {

/// Some events of one input.
struct Batch {
  std::uint32_t file;
  Events events;
};

/// The input files of a command, checked, with the one detector and the conditions they share.
struct Inputs {
  Inputs(std::vector<std::string> const& paths, ComputeOptions const& options);

  /// Cuts the events "A:B" of all files, counted through, into batches of about `hits`.
  [[nodiscard]] std::vector<Batch> batches(std::string const& range, std::uint64_t hits) const;

  std::vector<EventFile> files;
  Detector detector;
  Conditions conditions;
};

/// Reconstructs either kind of hits. An error in the input gets the name of its file.
void reconstruct(Reconstructor& reconstructor, HitTable const& hits, EventFile const& file,
                 std::uint64_t first_event, Tracks& tracks);

}  // namespace sagitta::app
