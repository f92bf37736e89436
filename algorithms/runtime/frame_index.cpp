#include "algorithms/runtime/frame_index.hpp"

#include <bit>
#include <limits>
#include <numeric>

#include "core/tables/gather.hpp"
#include "core/tables/invalid_hits.hpp"

namespace sagitta {
namespace {

using StepCounts = std::map<std::int64_t, std::size_t>;

/// Counts by step. Steps may be far apart, but most frames have few, and for those an array does.
class StepCounter {
 public:
  void add(std::int64_t step) {
    Slot& slot = slots_[static_cast<std::uint64_t>(step) % slots_.size()];
    if (slot.step != step) {
      move_to(spilled_, slot);
      slot.step = step;
    }
    ++slot.count;
  }

  void move_to(StepCounts& counts) {
    for (Slot& slot : slots_) {
      move_to(counts, slot);
    }
    for (auto const& [step, count] : std::exchange(spilled_, {})) {
      counts[step] += count;
    }
  }

 private:
  struct Slot {
    std::int64_t step = FrameIndex::beyond;
    std::size_t count = 0;
  };

  static void move_to(StepCounts& counts, Slot& slot) {
    if (slot.count > 0) {
      counts[slot.step] += std::exchange(slot.count, 0);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << 14U);
  StepCounts spilled_;
};

}  // namespace

FrameIndex::FrameIndex(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                       Workers& workers)
    : clusters_(frame.hits),
      rejected_(clusters_.time.size()),
      step_(chamber.half_length / chamber.drift_per_bin / steps_per_drift),
      blocks_((clusters_.time.size() + Block::size - 1) / Block::size) {
  std::size_t const share =
      std::max(blocks_.size() / workers.threads() + 1, stretch_rows / Block::size);
  std::vector<StepCounter> counters(blocks_.size() / share + 1);
  workers.for_stretches(blocks_.size(), share, [&](std::size_t begin, std::size_t end) {
    constexpr float never = std::numeric_limits<float>::infinity();
    StepCounter& counter = counters[begin / share];
    TpcClusters const c = clusters_;
    for (std::size_t number = begin; number < end; ++number) {
      Block block{never, -never, 0};
      std::size_t const first = number * Block::size;
      for (std::size_t row = first; row < std::min(first + Block::size, c.time.size()); ++row) {
        float const time = c.time[row];
        if (chamber.is_valid_cluster(c.sector[row], c.row[row], c.pad[row], time)) {
          block = {std::min(block.earliest, time), std::max(block.latest, time),
                   block.valid | std::uint64_t{1} << (row - first)};
          counter.add(step_of(time));
        } else if (strict) {
          throw invalid_hit(clusters_, row, row, frame.first_event);
        }
      }
      blocks_[number] = block;
    }
  });
  for (StepCounter& counter : counters) {
    counter.move_to(counts_);
  }
  for (auto const& [step, count] : counts_) {
    rejected_ -= count;
  }
}

std::int64_t FrameIndex::slice_end(std::int64_t begin, std::size_t max_hits) const {
  std::size_t hits = 0;
  for (auto step = counts_.lower_bound(begin); step != counts_.end(); ++step) {
    if ((hits += step->second) > max_hits) {
      return step->first;
    }
  }
  return beyond;
}

std::uint64_t FrameIndex::within(std::size_t block, double from, double to) const {
  Block const& own = blocks_[block];
  if (own.latest < from || own.earliest >= to) {
    return 0;
  }
  if (own.earliest >= from && own.latest < to) {
    return own.valid;
  }
  auto const times = clusters_.time.subspan(block * Block::size);
  std::uint64_t bits = 0;
  for (std::size_t k = 0; k < std::min(Block::size, times.size()); ++k) {
    bits |= static_cast<std::uint64_t>(times[k] >= from) << k &
            static_cast<std::uint64_t>(times[k] < to) << k;
  }
  return bits & own.valid;
}

void FrameIndex::select(Workers& workers, std::int64_t begin, std::int64_t end,
                        Column<std::uint32_t>& rows) const {
  constexpr std::size_t stretch = 4096;
  Column<std::uint64_t> chosen(blocks_.size());
  std::vector<std::size_t> starts(blocks_.size() / stretch + 2, 0);
  starts.front() = rows.size();
  workers.for_stretches(blocks_.size(), stretch, [&](std::size_t first, std::size_t last) {
    std::size_t count = 0;
    for (std::size_t block = first; block < last; ++block) {
      chosen[block] = within(block, time_of(begin), time_of(end));
      count += std::popcount(chosen[block]);
    }
    starts[first / stretch + 1] = count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  resize_with_room(rows, starts.back());
  workers.for_stretches(blocks_.size(), stretch, [&](std::size_t first, std::size_t last) {
    std::uint32_t* next = rows.data() + starts[first / stretch];
    for (std::size_t block = first; block < last; ++block) {
      for (std::uint64_t bits = chosen[block]; bits != 0; bits &= bits - 1) {
        *next++ = static_cast<std::uint32_t>(block * Block::size + std::countr_zero(bits));
      }
    }
  });
}

}  // namespace sagitta
