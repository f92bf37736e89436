#pragma once

#include <cmath>
#include <map>

#include "algorithms/tables/batch.hpp"
#include "algorithms/tables/row_blocks.hpp"
#include "core/geometry/chamber.hpp"
#include "core/support/workers.hpp"

namespace sagitta {

/// Where in time the valid clusters of a frame are, on the host. Time counts in *steps*.
class FrameIndex {
 public:
  static constexpr int steps_per_drift = 32;
  /// A step after all clusters.
  static constexpr std::int64_t beyond = std::int64_t{1} << 62U;

  /// If it is `strict`, it throws for the first invalid cluster.
  FrameIndex(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
             Workers& workers);

  [[nodiscard]] TpcClusters const& clusters() const { return clusters_; }
  [[nodiscard]] std::size_t rejected() const { return rejected_; }

  [[nodiscard]] std::int64_t step_of(float time) const {
    return static_cast<std::int64_t>(std::floor(time / step_));
  }
  [[nodiscard]] double time_of(std::int64_t step) const {
    return step_ * static_cast<double>(step);
  }
  /// The earliest time that a cluster in a step can have.
  [[nodiscard]] float start_of(std::int64_t step) const {
    auto const nearest = static_cast<float>(time_of(step));
    return nearest < time_of(step) ? std::nextafter(nearest, HUGE_VALF) : nearest;
  }

  /// The first step from `begin` on that has a cluster.
  [[nodiscard]] std::int64_t first_from(std::int64_t begin) const { return slice_end(begin, 0); }
  /// The first step that a slice from `begin` has no room for.
  [[nodiscard]] std::int64_t slice_end(std::int64_t begin, std::size_t max_hits) const;

  /// Picks the valid clusters from the step `begin` up to `end`.
  void select(Workers& workers, std::int64_t begin, std::int64_t end,
              Column<PickedRows>& picked) const;

 private:
  /// Clusters mostly come in the order of time within a line, and a slice then has all of a block
  /// or none.
  struct Block {
    float earliest;  ///< Of its valid clusters, as is the next.
    float latest;
    std::uint64_t valid;  ///< A bit for each row.
    std::uint32_t line;
  };

  /// A bit for each of a block's rows that is valid, and between two times.
  [[nodiscard]] std::uint64_t within(std::size_t block, float from, float to) const;

  TpcClusters clusters_;
  std::size_t rejected_;
  double step_;  ///< Time bins.
  std::map<std::int64_t, std::size_t> counts_;
  Column<Block> blocks_;
};

}  // namespace sagitta
