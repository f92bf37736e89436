#pragma once

#include "../inputs.hpp"
#include "../job.hpp"
#include "io/tracks/journal.hpp"
#include "ranks.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/algorithms/unpacker.hpp"

namespace sagitta::app {

struct Engines {
  Reconstructor reconstructor;
  std::optional<Unpacker> unpacker;

  [[nodiscard]] Usage usage() const;
};

/// Where the first rank puts the outcomes. The other ranks have neither.
struct Destination {
  std::unique_ptr<Journal> journal;
  std::unique_ptr<TrackWriter> writer;
};

/// The batches of the events `range` after the first `done`, each with the rank that has had the
/// fewest hits before it. They have at most about `hits`, and fewer if the ranks need more of them.
std::vector<Portion> share_out(Inputs const& inputs, std::string const& range, std::uint64_t done,
                               std::uint64_t hits, int ranks);

/// Computes this rank's batches, and gets all outcomes to the first rank in order.
void run_pipeline(Inputs const& inputs, std::vector<Portion> const& batches, Engines& engines,
                  Ranks& ranks, Destination& destination, Job& job);

}  // namespace sagitta::app
