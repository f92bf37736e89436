// A slice holds the clusters from its cut up to one drift time beyond the next, so it sees whole
// every track that starts between the two. It keeps those, and their clusters are withheld from
// the slices that follow: no track can be doubled, and what is not kept is looked at again.
#include "algorithms/runtime/slicing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/support/arena.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "core/tables/invalid_hits.hpp"

namespace sagitta {
namespace {

/// A slice's copy of a cluster, with its row in the frame.
constexpr std::size_t copy_per_hit = 16;
/// Cuts are at multiples of this part of the drift time, with one to spare at each end.
constexpr int steps_per_drift = 32;
constexpr int overlap_steps = steps_per_drift + 1;

class Slicer {
 public:
  Slicer(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
         std::size_t workspace)
      : workspace_(workspace),
        whole_(frame),
        frame_(frame.hits),
        step_(chamber.half_length / chamber.drift_per_bin / steps_per_drift),
        withheld_(frame_.time.size()) {
    auto last = counts_.end();
    for (std::size_t i = 0; i < withheld_.size(); ++i) {
      if (chamber.is_valid_cluster(frame_.sector[i], frame_.row[i], frame_.pad[i],
                                   frame_.time[i])) {
        if (last == counts_.end() || last->first != step_of(i)) {
          last = counts_.try_emplace(step_of(i)).first;
        }
        ++last->second;
      } else if (strict) {
        throw invalid_hit(frame_, i, i, frame.first_event);
      } else {
        withheld_[i] = true;
        ++rejected_;
      }
    }
  }

  void run(Engine& engine, std::size_t max_hits, Tracks& tracks) {
    std::vector<float> cuts;
    for (std::int64_t cut = -beyond; cut != beyond;) {
      std::int64_t const end = slice_end(cut - 1, max_hits);
      std::int64_t const next_cut = end == beyond ? beyond : end - overlap_steps;
      auto const first = counts_.lower_bound(cut);
      if (first != counts_.end() && next_cut <= first->first) {
        throw OverLimit("one drift time of the frame does not fit the memory limit");
      }
      try {
        run_slice(engine, cut - 1, next_cut, end);
      } catch (OverLimit const&) {
        max_hits = slice_.size() * 3 / 4;
        continue;
      }
      if ((cut = next_cut) != beyond) {
        cuts.push_back(static_cast<float>(step_ * static_cast<double>(cut)));
      }
    }

    std::vector<std::size_t> order(kept_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t track) { return kept_.t0[track]; });
    tracks.hit_index.reserve(tracks.hit_index.size() + kept_.hit_index.size());
    for (std::size_t const track : order) {
      append_track(kept_, track, tracks);
    }
    tracks.cut_times.insert(tracks.cut_times.end(), cuts.begin(), cuts.end());
    // A slice has only valid clusters, but all hits of the other sources.
    end_event(tracks, rejected_ + found_.rejected_hits.front(), event_status::done);
  }

 private:
  static constexpr std::int64_t beyond = std::int64_t{1} << 62U;

  [[nodiscard]] std::int64_t step_of(std::size_t cluster) const {
    return static_cast<std::int64_t>(std::floor(frame_.time[cluster] / step_));
  }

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

  void run_slice(Engine& engine, std::int64_t begin, std::int64_t cut, std::int64_t end) {
    double const from = step_ * static_cast<double>(begin);
    double const to = step_ * static_cast<double>(end);
    rows_.clear();
    for (std::uint32_t i = 0; i < withheld_.size(); ++i) {
      if (frame_.time[i] >= from && frame_.time[i] < to && !withheld_[i]) {
        rows_.push_back(i);
      }
    }
    for_each_column(
        [this](ColumnInfo, auto& column, auto source) {
          column.resize(source.empty() ? 0 : rows_.size());
          for (std::size_t i = 0; i < column.size(); ++i) {
            column[i] = source[rows_[i]];
          }
        },
        slice_, frame_);
    slice_.offsets = {0, rows_.size()};

    found_.clear();
    Batch<TpcClusters> const batch{slice_.clusters(), whole_.first_event, whole_.matching,
                                   whole_.gains_applied};
    engine.run({task::FindTracks<TpcClusters>{{&batch, 1}}, workspace_}, {.tracks = &found_});
    for (std::uint32_t& hit : found_.hit_index) {
      hit = rows_[hit];
    }
    for (std::size_t track = 0; track < found_.size(); ++track) {
      if (std::ranges::any_of(found_.hits(track),
                              [&](std::uint32_t hit) { return step_of(hit) < cut; })) {
        append_track(found_, track, kept_);
        for (std::uint32_t const hit : found_.hits(track)) {
          withheld_[hit] = true;
        }
      }
    }
  }

  std::size_t workspace_;  ///< Bytes.
  Batch<TpcClusters> whole_;
  TpcClusters frame_;
  double step_;  ///< Time bins.
  std::vector<bool> withheld_;
  std::uint32_t rejected_ = 0;
  std::map<std::int64_t, std::size_t> counts_;  ///< Of the valid clusters, by step.
  std::vector<std::uint32_t> rows_;
  HitTable slice_;
  Tracks found_;
  Tracks kept_;
};

}  // namespace

void run_in_slices(Engine& engine, Batch<TpcClusters> const& frame, Chamber const& chamber,
                   bool strict, std::size_t memory_limit, Tracks& tracks) {
  std::size_t const max_hits = memory_limit / (tpc_workspace_per_hit + copy_per_hit);
  Slicer(frame, chamber, strict, max_hits * tpc_workspace_per_hit).run(engine, max_hits, tracks);
}

}  // namespace sagitta
