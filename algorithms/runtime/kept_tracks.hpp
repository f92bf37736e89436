#pragma once

#include "core/support/workers.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// Takes the tracks of a frame's slices, and appends them to an output in the order of time. It
/// keeps its memory between frames.
class KeptTracks {
 public:
  /// Begins a frame. `output` must outlive its end.
  void start(Tracks& output);
  /// Adds some tracks, which are in the order of time.
  void add(Workers& workers, Tracks const& found, std::span<std::size_t const> tracks);
  /// Appends those before a time. If an earlier one is added after all, all are appended anew.
  void write_until(Workers& workers, double time);
  /// Leaves the output as it was at the start.
  void take_back();

 private:
  Tracks* output_ = nullptr;
  std::size_t earlier_ = 0;  ///< The tracks that it had at the start.
  Tracks kept_;
  std::vector<std::size_t> by_time_;  ///< Their order.
  std::size_t written_ = 0;
};

}  // namespace sagitta
