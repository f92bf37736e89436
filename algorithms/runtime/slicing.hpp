#pragma once

#include "algorithms/runtime/engine.hpp"
#include "core/support/workers.hpp"

namespace sagitta {

/// Reconstructs time frames in overlapping slices that each fit a memory limit. The frame stays on
/// the host, whose threads copy one slice at a time out of it. It keeps its memory between frames.
class Slicer {
 public:
  Slicer(Engine& engine, Workers& workers, std::size_t memory_limit);

  /// Appends a frame to `tracks` as one event. Throws OverLimit if one drift time alone does not
  /// fit, and leaves `tracks` as it was.
  void run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict, Tracks& tracks);

 private:
  class Frame;

  struct Slice {
    Clusters clusters;
    Column<std::uint32_t> rows;  ///< In the frame.
  };

  /// Fills a slice with the frame's clusters from the step `begin` up to `end`.
  void fill(Slice& slice, Frame const& frame, std::int64_t begin, std::int64_t end) const;
  /// Keeps the tracks of a slice that start before the step `cut`, and returns the rows that the
  /// next slice has to look at again.
  Column<std::uint32_t> settle(Frame const& frame, std::int64_t cut);

  Engine* engine_;
  Workers* workers_;
  std::size_t max_hits_;
  Slice slice_;
  Slice next_;                        ///< Filled while a GPU computes.
  Column<std::uint8_t> is_withheld_;  ///< For each cluster of `slice_`.
  Tracks found_;
  Tracks kept_;
  std::vector<std::size_t> by_time_;  ///< The order of `kept_`.
};

}  // namespace sagitta
