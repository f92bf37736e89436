#pragma once

#include <array>
#include <memory>

#include "algorithms/runtime/engine.hpp"
#include "algorithms/runtime/frame_index.hpp"
#include "algorithms/runtime/kept_tracks.hpp"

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
  struct Slice {
    Clusters clusters;
    Column<std::uint32_t> rows;  ///< In the frame.
    /// The rows come in four stretches: too early for the next slice; in the step before the cut;
    /// after the cut; and left over from the slice before. These are the ends of the first three.
    std::array<std::size_t, 3> ends{};
    bool has_late_left_overs = false;  ///< So it is only if slices are very short.
    Tracks found;
    std::vector<std::uint8_t> is_kept;  ///< By track, between `settle` and `keep`.
  };

  /// The steps at which a slice hands over to the next, and at which it ends.
  struct Bounds {
    std::int64_t next_cut;
    std::int64_t end;
  };

  /// As `run`, but it may leave some tracks appended if it throws.
  void cut_up(Batch<TpcClusters> const& frame, FrameIndex const& whole, Tracks& tracks);
  static Bounds bounds_from(FrameIndex const& frame, std::int64_t cut, std::size_t max_hits);
  /// Fills a slice with the frame's clusters from the step `unseen` on.
  void fill(Workers& workers, Slice& slice, FrameIndex const& frame, std::int64_t unseen,
            Bounds bounds) const;
  /// Chooses the tracks of a slice that start before the step `cut`, and the rows that the
  /// next slice has to look at again.
  void settle(Slice& slice, FrameIndex const& frame, std::int64_t cut);
  /// Lists the left-overs. If the `next` slice is filled already, they go there straight from this
  /// one, where they lie closer together than in the frame.
  void hand_over(Slice const& slice, Slice* next);
  /// Adds the chosen tracks to `kept_`.
  void keep(Workers& workers, Slice& slice);

  Engine* engine_;
  Workers* workers_;
  /// Beside a GPU. They leave some cores to the threads that feed it.
  std::unique_ptr<Workers> helpers_;
  std::size_t max_hits_;
  Slice slice_;
  Slice other_;  ///< The one before, and then the one after.
  /// A bit for each cluster after a slice's first stretch, which stays set if the next slice has to
  /// look at it again. Each thread has its own, so that they share no lines of the cache.
  std::vector<Column<std::uint64_t>> left_;
  Column<std::uint32_t> left_over_;  ///< The same, as rows of the frame.
  KeptTracks kept_;
};

}  // namespace sagitta
