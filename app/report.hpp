#pragma once

#include <string>
#include <vector>

#include "sagitta/core/execution.hpp"

namespace sagitta::app {

/// What a run did and what it cost.
struct Report {
  std::uint64_t events = 0;
  std::uint64_t failed_events = 0;
  std::uint64_t resumed_events = 0;  ///< Those of `events` that an earlier run computed.
  std::uint64_t hits = 0;
  std::uint64_t rejected_hits = 0;
  std::uint64_t tracks = 0;
  std::uint64_t digits = 0;
  std::uint64_t rejected_digits = 0;
  std::uint64_t duplicate_digits = 0;
  std::uint64_t clamped_digits = 0;
  std::uint64_t hot_pads = 0;
  std::uint64_t pages = 0;
  std::uint64_t lost_pages = 0;
  std::uint64_t packed_bytes = 0;
  double read_seconds = 0;
  double write_seconds = 0;
  double total_seconds = 0;
  std::vector<double> compute_seconds;  ///< One for each repetition.
  Usage usage;
  std::vector<std::string> helpers;  ///< The `json` of each other rank.

  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string summary() const;
};

}  // namespace sagitta::app
