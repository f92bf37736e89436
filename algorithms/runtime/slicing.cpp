// A slice holds the clusters from its cut up to one drift time beyond the next, so it sees whole
// every track that starts between the two. It keeps those, and their clusters are withheld from
// the slices that follow: no track can be doubled, and what is not kept is looked at again.
#include "algorithms/runtime/slicing.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <map>
#include <numeric>

#include "core/support/arena.hpp"
#include "core/tables/events.hpp"
#include "core/tables/gather.hpp"
#include "core/tables/invalid_hits.hpp"

namespace sagitta {
namespace {

/// A slice's copy of a cluster, with its row in the frame.
constexpr std::size_t copy_per_hit = 16;
/// Cuts are at multiples of this part of the drift time, with one to spare at each end.
constexpr int steps_per_drift = 32;
constexpr int overlap_steps = steps_per_drift + 1;
/// A step after all clusters.
constexpr std::int64_t beyond = std::int64_t{1} << 62U;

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
    std::int64_t step = beyond;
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

/// How many valid clusters each step of time has. `step_of(row)` gives none for an invalid one.
template <class StepOf>
StepCounts count_steps(Workers& workers, std::size_t rows, StepOf const& step_of) {
  std::size_t const share = std::max(rows / workers.threads() + 1, stretch_rows);
  std::vector<StepCounter> counters(rows / share + 1);
  workers.for_stretches(rows, share, [&](std::size_t begin, std::size_t end) {
    StepCounter& counter = counters[begin / share];
    for (std::size_t row = begin; row < end; ++row) {
      if (std::optional<std::int64_t> const step = step_of(row)) {
        counter.add(*step);
      }
    }
  });
  StepCounts counts;
  for (StepCounter& counter : counters) {
    counter.move_to(counts);
  }
  return counts;
}

}  // namespace

/// A frame's clusters, and how many valid ones each step of time has.
class Slicer::Frame {
 public:
  TpcClusters clusters;
  std::size_t rejected;

  Frame(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict, Workers& workers)
      : clusters(frame.hits),
        rejected(clusters.time.size()),
        chamber_(chamber),
        step_(chamber.half_length / chamber.drift_per_bin / steps_per_drift) {
    counts_ = count_steps(workers, clusters.time.size(), [&](std::size_t row) {
      if (is_valid(row)) {
        return std::optional(step_of(clusters.time[row]));
      }
      if (strict) {
        throw invalid_hit(clusters, row, row, frame.first_event);
      }
      return std::optional<std::int64_t>();
    });
    for (auto const& [step, count] : counts_) {
      rejected -= count;
    }
  }

  [[nodiscard]] bool is_valid(std::size_t row) const {
    return chamber_.is_valid_cluster(clusters.sector[row], clusters.row[row], clusters.pad[row],
                                     clusters.time[row]);
  }
  [[nodiscard]] std::int64_t step_of(float time) const {
    return static_cast<std::int64_t>(std::floor(time / step_));
  }
  [[nodiscard]] double time_of(std::int64_t step) const {
    return step_ * static_cast<double>(step);
  }

  /// The first step from `begin` on that has a cluster.
  [[nodiscard]] std::int64_t first_from(std::int64_t begin) const { return slice_end(begin, 0); }

  /// The first step that a slice from `begin` has no room for.
  [[nodiscard]] std::int64_t slice_end(std::int64_t begin, std::size_t max_hits) const {
    std::size_t hits = 0;
    for (auto step = counts_.lower_bound(begin); step != counts_.end(); ++step) {
      if ((hits += step->second) > max_hits) {
        return step->first;
      }
    }
    return beyond;
  }

 private:
  Chamber chamber_;
  double step_;  ///< Time bins.
  StepCounts counts_;
};

Slicer::Slicer(Engine& engine, Workers& workers, std::size_t memory_limit)
    : engine_(&engine),
      workers_(&workers),
      max_hits_(memory_limit / (tpc_workspace_per_hit + copy_per_hit)) {}

void Slicer::fill(Slice& slice, Frame const& frame, std::int64_t begin, std::int64_t end) const {
  auto const times = frame.clusters.time;
  // With room for the rows that are looked at again, no column moves from slice to slice.
  std::size_t const most = std::min(max_hits_, times.size());
  slice.rows.reserve(most);
  for_each_column(
      [&](ColumnInfo, auto source, auto& column) { column.reserve(source.empty() ? 0 : most); },
      frame.clusters, slice.clusters);
  select_rows(
      *workers_, times.size(),
      [&frame, times, from = frame.time_of(begin), to = frame.time_of(end)](std::size_t row) {
        return times[row] >= from && times[row] < to && frame.is_valid(row);
      },
      slice.rows);
  gather_rows(*workers_, frame.clusters, slice.rows, slice.clusters);
}

Column<std::uint32_t> Slicer::settle(Frame const& frame, std::int64_t cut) {
  constexpr std::size_t stretch_tracks = 1024;
  auto const& times = slice_.clusters.time;
  std::vector<std::uint8_t> is_kept(found_.size());
  is_withheld_.resize(times.size());
  std::ranges::fill(is_withheld_, std::uint8_t{0});
  workers_->for_stretches(found_.size(), stretch_tracks, [&](std::size_t begin, std::size_t end) {
    for (std::size_t track = begin; track < end; ++track) {
      auto const is_early = [&](std::uint32_t hit) { return frame.step_of(times[hit]) < cut; };
      if (std::ranges::any_of(found_.hits(track), is_early)) {
        is_kept[track] = 1;
        for (auto i = found_.hit_offsets[track]; i < found_.hit_offsets[track + 1]; ++i) {
          is_withheld_[found_.hit_index[i]] = 1;
          found_.hit_index[i] = slice_.rows[found_.hit_index[i]];
        }
      }
    }
  });

  std::vector<std::size_t> tracks;
  for (std::size_t track = 0; track < found_.size(); ++track) {
    if (is_kept[track] != 0) {
      by_time_.push_back(kept_.size() + tracks.size());
      tracks.push_back(track);
    }
  }
  gather_tracks(*workers_, found_, tracks, kept_);
  // The tracks of each slice are in the order of time already.
  std::ranges::inplace_merge(by_time_, by_time_.end() - std::ssize(tracks), {},
                             [this](std::size_t track) { return kept_.t0[track]; });

  Column<std::uint32_t> again;
  select_rows(
      *workers_, times.size(),
      [&, from = frame.time_of(cut - 1)](std::size_t hit) {
        return times[hit] >= from && is_withheld_[hit] == 0;
      },
      again);
  for (std::uint32_t& hit : again) {
    hit = slice_.rows[hit];
  }
  return again;
}

void Slicer::run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                 Tracks& tracks) {
  Frame const whole(frame, chamber, strict, *workers_);
  kept_.clear();
  by_time_.clear();
  std::vector<float> cuts;
  std::size_t max_hits = max_hits_;
  // A slice is the clusters that none has seen, and those that the one before has left over.
  std::int64_t unseen = -beyond;
  Column<std::uint32_t> left_over;
  bool is_filled = false;
  for (std::int64_t cut = -beyond; cut != beyond;) {
    std::int64_t const end = whole.slice_end(cut - 1, max_hits);
    std::int64_t const next_cut = end == beyond ? beyond : end - overlap_steps;
    if (next_cut != beyond && next_cut <= whole.first_from(cut)) {
      throw OverLimit("one drift time of the frame does not fit the memory limit");
    }
    if (!std::exchange(is_filled, false)) {
      fill(slice_, whole, unseen, end);
    }
    gather_rows(*workers_, whole.clusters, left_over, slice_.clusters, slice_.rows.size());
    slice_.rows.insert(slice_.rows.end(), left_over.begin(), left_over.end());

    std::future<void> filled;
    if (engine_->is_remote() && next_cut != beyond) {
      filled = std::async(std::launch::async,
                          [&, from = end, to = whole.slice_end(next_cut - 1, max_hits)] {
                            fill(next_, whole, from, to);
                          });
    }
    found_.clear();
    Batch<TpcClusters> const batch{slice_.clusters.view(), frame.first_event, frame.matching,
                                   frame.gains_applied};
    try {
      engine_->run({task::FindTracks<TpcClusters>{{&batch, 1}}, max_hits_ * tpc_workspace_per_hit},
                   {.tracks = &found_});
    } catch (OverLimit const&) {
      max_hits = slice_.rows.size() * 3 / 4;
      continue;
    }
    if ((is_filled = filled.valid())) {
      filled.get();
    }
    left_over = settle(whole, next_cut);
    if (is_filled) {
      std::swap(slice_, next_);
    }
    unseen = end;
    if ((cut = next_cut) != beyond) {
      cuts.push_back(static_cast<float>(whole.time_of(cut)));
    }
  }

  gather_tracks(*workers_, kept_, by_time_, tracks);
  tracks.cut_times.insert(tracks.cut_times.end(), cuts.begin(), cuts.end());
  // A slice has only valid clusters, but all hits of the other sources.
  end_event(tracks, whole.rejected + found_.rejected_hits.front(), event_status::done);
}

}  // namespace sagitta
