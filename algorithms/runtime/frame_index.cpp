#include "algorithms/runtime/frame_index.hpp"

#include <array>
#include <bit>
#include <climits>
#include <limits>
#include <utility>

#include "core/tables/gather.hpp"
#include "core/tables/invalid_hits.hpp"

namespace sagitta {
namespace {

using StepCounts = std::map<std::int64_t, std::size_t>;

/// Counts by step. Steps may be far apart, but most frames have few, and for those an array does.
class StepCounter {
 public:
  void add(std::int64_t step) {
    Slot& slot = slots_[static_cast<std::uint64_t>(step) % slot_count];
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
  static constexpr std::size_t slot_count = std::size_t{1} << 12U;

  struct Slot {
    std::int64_t step = FrameIndex::beyond;
    std::size_t count = 0;
  };

  static void move_to(StepCounts& counts, Slot& slot) {
    if (slot.count > 0) {
      counts[slot.step] += std::exchange(slot.count, 0);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(slot_count);
  StepCounts spilled_;
};

/// A bit for each of so many rows that is a valid cluster. Those of one pad row, as most are, take
/// a loop without a branch or a table.
std::uint64_t valid_rows(TpcClusters const& c, std::size_t first, std::size_t size,
                         std::uint32_t line, Chamber const& chamber) {
  std::size_t const end = first + size;
  if (line != mixed_lines && chamber.has_row(c.sector[first], c.row[first])) {
    PlaneRow const row = chamber.rows[c.row[first]];
    unsigned faults = 0;
    for (std::size_t i = first; i < end; ++i) {
      faults |= static_cast<unsigned>(!Chamber::is_on(row, c.pad[i])) |
                static_cast<unsigned>(!chamber.is_in_time(c.time[i]));
    }
    if (faults == 0) {
      return ~std::uint64_t{0} >> (64 - size);
    }
  }
  std::uint64_t valid = 0;
  for (std::size_t i = first; i < end; ++i) {
    bool const is_valid = chamber.is_valid_cluster(c.sector[i], c.row[i], c.pad[i], c.time[i]);
    valid |= static_cast<std::uint64_t>(is_valid) << (i - first);
  }
  return valid;
}

/// Counts some times by their steps and finds their range, in loops that use whole registers. It
/// does nothing and fails if any is negative or very late.
template <std::size_t Size>
bool count_at_once(std::span<float const, Size> times, double step, StepCounter& counter,
                   float& earliest, float& latest) {
  // Floats from 0 on have the order of their bits, and others are negative as integers.
  int least = INT_MAX;
  int most = 0;
  for (float const time : times) {
    least = std::min(least, bits_of(time));
    most = std::max(most, bits_of(time));
  }
  if (least < 0 || from_bits(most) / step >= INT_MAX) {
    return false;
  }
  earliest = from_bits(least);
  latest = from_bits(most);
  std::array<int, Size> steps;
  std::ranges::transform(times, steps.begin(),
                         [step](float time) { return static_cast<int>(time / step); });
  // Neighbours are mostly in one step, and each would wait for the count of the one before.
  constexpr std::size_t stride = 8;
  for (std::size_t start = 0; start < stride; ++start) {
    for (std::size_t k = start; k < Size; k += stride) {
      counter.add(steps[k]);
    }
  }
  return true;
}

}  // namespace

FrameIndex::FrameIndex(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                       Workers& workers)
    : clusters_(frame.hits),
      rejected_(clusters_.time.size()),
      step_(chamber.half_length / chamber.drift_per_bin / steps_per_drift),
      blocks_((clusters_.time.size() + block_rows - 1) / block_rows) {
  std::size_t const share =
      std::max(blocks_.size() / workers.threads() + 1, stretch_rows / block_rows);
  std::vector<StepCounter> counters(blocks_.size() / share + 1);
  workers.for_stretches(blocks_.size(), share, [&](std::size_t begin, std::size_t end) {
    constexpr float never = std::numeric_limits<float>::infinity();
    StepCounter& counter = counters[begin / share];
    TpcClusters const c = clusters_;
    Chamber const pads = chamber;
    for (std::size_t number = begin; number < end; ++number) {
      std::size_t const first = number * block_rows;
      std::size_t const size = std::min<std::size_t>(block_rows, c.time.size() - first);
      std::uint32_t const line = line_of_block(c, number);
      Block block{never, -never, valid_rows(c, first, size, line, pads), line};
      if (auto const invalid = std::countr_one(block.valid);
          strict && std::cmp_less(invalid, size)) {
        throw invalid_hit(clusters_, first + invalid, first + invalid, frame.first_event);
      }
      auto const times = c.time.subspan(first, size);
      std::uint64_t bits = block.valid;
      if (~bits == 0 &&
          count_at_once(times.first<block_rows>(), step_, counter, block.earliest, block.latest)) {
        bits = 0;
      }
      for (; bits != 0; bits &= bits - 1) {
        float const time = times[std::countr_zero(bits)];
        block.earliest = std::min(block.earliest, time);
        block.latest = std::max(block.latest, time);
        counter.add(step_of(time));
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

std::uint64_t FrameIndex::within(std::size_t block, float from, float to) const {
  Block const& own = blocks_[block];
  if (own.latest < from || own.earliest >= to) {
    return 0;
  }
  if (own.earliest >= from && own.latest < to) {
    return own.valid;
  }
  auto const times = clusters_.time.subspan(block * block_rows);
  std::uint64_t bits = 0;
  for (std::size_t k = 0; k < std::min<std::size_t>(block_rows, times.size()); ++k) {
    bits |= static_cast<std::uint64_t>(times[k] >= from) << k &
            static_cast<std::uint64_t>(times[k] < to) << k;
  }
  return bits & own.valid;
}

void FrameIndex::select(Workers& workers, std::int64_t begin, std::int64_t end,
                        Column<PickedRows>& picked) const {
  constexpr std::size_t stretch = 4096;
  struct Share {
    std::vector<PickedRows> picked;
    std::size_t blocks_before = 0;
    std::size_t rows_before = 0;
  };
  std::vector<Share> shares(blocks_.size() / stretch + 2);
  float const from = start_of(begin);
  float const to = start_of(end);
  workers.for_stretches(blocks_.size(), stretch, [&](std::size_t first, std::size_t last) {
    std::vector<PickedRows> own;
    for (std::size_t block = first; block < last; ++block) {
      if (std::uint64_t const rows = within(block, from, to); rows != 0) {
        own.push_back({rows, static_cast<std::uint32_t>(block), blocks_[block].line, rows_in(own)});
      }
    }
    shares[first / stretch].picked = std::move(own);
  });
  for (std::size_t i = 1; i < shares.size(); ++i) {
    shares[i].blocks_before = shares[i - 1].blocks_before + shares[i - 1].picked.size();
    shares[i].rows_before = shares[i - 1].rows_before + rows_in(shares[i - 1].picked);
  }
  picked.clear();
  resize_with_room(picked, shares.back().blocks_before);
  workers.for_each(shares.size(), [&](std::size_t i) {
    std::ranges::transform(shares[i].picked, picked.data() + shares[i].blocks_before,
                           [&](PickedRows some) {
                             some.before += shares[i].rows_before;
                             return some;
                           });
  });
}

}  // namespace sagitta
