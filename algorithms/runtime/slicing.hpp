#pragma once

#include <memory>

#include "algorithms/runtime/engine.hpp"
#include "algorithms/runtime/frame_index.hpp"
#include "algorithms/runtime/kept_tracks.hpp"

namespace sagitta {

/// Reconstructs time frames in overlapping slices that each fit a memory limit. The frame stays on
/// the host, which picks the rows of each slice and puts the kept tracks in order. It keeps its
/// memory between frames.
class Slicer {
 public:
  Slicer(Engine& engine, Workers& workers, std::size_t memory_limit);

  /// Appends a frame to `tracks` as one event. Throws OverLimit if one drift time alone does not
  /// fit, and leaves `tracks` as it was.
  void run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict, Tracks& tracks);

 private:
  struct Slice {
    Column<PickedRows> picked;
    Clusters copy;  ///< Of those rows, if kernels cannot read the frame.
    Tracks found;
    Column<std::uint8_t> is_kept;  ///< By track, until `keep`.
  };

  /// The steps at which a slice hands over to the next, and at which it ends.
  struct Bounds {
    std::int64_t next_cut;
    std::int64_t end;
  };

  /// As `run`, but it may leave some tracks appended if it throws.
  void cut_up(Batch<TpcClusters> const& frame, FrameIndex const& whole, Tracks& tracks);
  static Bounds bounds_from(FrameIndex const& frame, std::int64_t cut, std::size_t max_hits);
  /// Gives a slice the frame's clusters from a step before its `cut` up to the step `end`.
  void pick(Workers& workers, Slice& slice, FrameIndex const& frame, std::int64_t cut,
            std::int64_t end) const;
  /// Adds the chosen tracks to `kept_`.
  void keep(Workers& workers, Slice& slice);

  Engine* engine_;
  Workers* workers_;
  /// Beside a GPU. They leave some cores to the threads that feed it.
  std::unique_ptr<Workers> helpers_;
  std::size_t max_hits_;
  Slice slice_;
  Slice other_;  ///< The one before, and then the one after.
  bool needs_copies_ = false;
  KeptTracks kept_;
};

}  // namespace sagitta
