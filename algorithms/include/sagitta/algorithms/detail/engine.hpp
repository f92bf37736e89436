#pragma once

#include <memory>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// The workspace that a usual event needs. It is the same on every back end, since it decides
/// where a frame is cut.
inline constexpr std::size_t tpc_workspace_per_hit = 56;
inline constexpr std::size_t pixel_workspace_per_hit = 256;

/// Whole events that share launches. The offsets are checked, and the columns start at their first.
template <class Hits>
struct Batch {
  Hits hits;
  std::size_t first_event;  ///< For messages.
};

/// A chain on one back end.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Appends the tracks of each batch in turn. Throws OverLimit for one that needs too much memory.
  virtual void run(std::span<Batch<TpcClusters> const> batches, Tracks& tracks) = 0;
  virtual void run(std::span<Batch<SpacePoints> const> batches, Tracks& tracks) = 0;
  /// Bounds the workspace, in bytes.
  virtual void set_memory_limit(std::size_t bytes) = 0;
  [[nodiscard]] virtual std::size_t batch_hits() const = 0;
  [[nodiscard]] virtual Usage usage() const = 0;
};

/// Defined for the back ends of this build.
template <Backend On>
std::unique_ptr<Engine> make_tpc_engine(Detector const& detector, Conditions const& conditions,
                                        Settings const& settings, Execution const& execution);
template <Backend On>
std::unique_ptr<Engine> make_pixel_engine(Detector const& detector, Conditions const& conditions,
                                          Settings const& settings, Execution const& execution);

}  // namespace sagitta
