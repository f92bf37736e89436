#pragma once

#include <cstdint>

#include "core/support/stopwatch.hpp"

namespace sagitta::app {

/// A bar on standard error if that is a terminal; else a plain line now and then.
class Progress {
 public:
  explicit Progress(std::uint64_t events);
  Progress(Progress const&) = delete;
  Progress& operator=(Progress const&) = delete;
  /// Wipes the bar.
  ~Progress();

  void advance(std::uint64_t events);

 private:
  void show() const;

  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool on_terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace sagitta::app
