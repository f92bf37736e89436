#pragma once

#include <atomic>

#include "io/tracks/outcome.hpp"

namespace sagitta::app {

/// The processes of an MPI job, or this one alone if no launcher started it. Only one thread may
/// send or receive at a time.
class Ranks {
 public:
  /// Throws ConfigError if several tasks were started that MPI does not join, unless this one
  /// `has_own_events`: it then works alone.
  explicit Ranks(bool has_own_events = false);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// This rank's share of processors that other ranks may use too; 0 if it has its own.
  [[nodiscard]] int threads() const { return threads_; }

  /// Both wait for the other side, without using a processor.
  void send(int to, std::span<std::uint8_t const> bytes) const;
  [[nodiscard]] Bytes receive(int from) const;
  /// Makes a thread that waits there throw.
  void cancel() { cancelled_ = true; }

 private:
  int rank_ = 0;
  int size_ = 1;
  int threads_ = 0;
  std::atomic<bool> cancelled_ = false;
};

/// Such as "rank 3: ", or nothing for a process that is alone.
std::string rank_prefix();
/// Leaves the job, if there is one. After a failure that ends all of its ranks, with `status`.
void leave_ranks(bool failed, int status);

}  // namespace sagitta::app
