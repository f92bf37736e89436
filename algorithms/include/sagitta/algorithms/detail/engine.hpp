#pragma once

#include <memory>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// A chain on one back end. It takes a batch of whole events with checked offsets, whose columns
/// start at the batch's first row, and appends their tracks.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual void run(TpcClusters const& batch, std::size_t first_event, Tracks& tracks) = 0;
  virtual void run(SpacePoints const& batch, std::size_t first_event, Tracks& tracks) = 0;
  [[nodiscard]] virtual std::size_t batch_hits() const = 0;
  [[nodiscard]] virtual Usage usage() const = 0;
};

/// Defined for the back ends of this build.
template <Backend On>
std::unique_ptr<Engine> make_tpc_engine(TpcGeometry const& geometry, Conditions const& conditions,
                                        Settings const& settings, Execution const& execution);

}  // namespace sagitta
