// A slice holds the clusters from its cut up to one drift time beyond the next, so it sees whole
// every track that starts between the two. It keeps those, and their clusters are withheld from
// the slices that follow: no track can be doubled, and what is not kept is looked at again.
#include "algorithms/runtime/slicing.hpp"

#include <algorithm>
#include <future>

#include "algorithms/runtime/running.hpp"
#include "core/tables/events.hpp"
#include "core/tables/gather.hpp"

namespace sagitta {
namespace {

/// A slice's copy of a cluster, with its row in the frame.
constexpr std::size_t copy_per_hit = 16;
/// Cuts are at whole steps, with one to spare at each end.
constexpr int overlap_steps = FrameIndex::steps_per_drift + 1;
constexpr std::int64_t beyond = FrameIndex::beyond;
/// The tracks that a thread takes at a time.
constexpr std::size_t stretch_tracks = 1024;

}  // namespace

Slicer::Slicer(Engine& engine, Workers& workers, std::size_t memory_limit)
    : engine_(&engine),
      workers_(&workers),
      helpers_(std::make_unique<Workers>(static_cast<int>(3 * workers.threads() / 4))),
      max_hits_(memory_limit / (tpc_workspace_per_hit + copy_per_hit)) {}

Slicer::Bounds Slicer::bounds_from(FrameIndex const& frame, std::int64_t cut,
                                   std::size_t max_hits) {
  std::int64_t const end = frame.slice_end(cut - 1, max_hits);
  return {end == beyond ? beyond : end - overlap_steps, end};
}

void Slicer::fill(Workers& workers, Slice& slice, FrameIndex const& frame, std::int64_t unseen,
                  Bounds bounds) const {
  // With room for the rows that are looked at again, no column moves from slice to slice.
  std::size_t const most = std::min(max_hits_, frame.clusters().time.size());
  slice.rows.clear();
  slice.rows.reserve(most);
  for_each_column(
      [&](ColumnInfo, auto source, auto& column) { column.reserve(source.empty() ? 0 : most); },
      frame.clusters(), slice.clusters);
  std::int64_t const late = std::max(unseen, bounds.next_cut - 1);
  frame.select(workers, unseen, late, slice.rows);
  slice.early_rows = slice.rows.size();
  frame.select(workers, late, bounds.end, slice.rows);
  gather_rows(workers, frame.clusters(), slice.rows, slice.clusters);
}

Column<std::uint32_t> Slicer::settle(Slice& slice, FrameIndex const& frame, std::int64_t cut) {
  auto const times = std::span(slice.clusters.time);
  std::size_t const early = slice.early_rows;
  Tracks const& found = slice.found;
  slice.is_kept.resize(found.size());
  is_withheld_.assign(times.size() - early, 0);
  workers_->for_stretches(found.size(), stretch_tracks, [&](std::size_t begin, std::size_t end) {
    auto const is_early = [&](std::uint32_t hit) {
      return hit < early || frame.step_of(times[hit]) < cut;
    };
    for (std::size_t track = begin; track < end; ++track) {
      slice.is_kept[track] = std::ranges::any_of(found.hits(track), is_early) ? 1 : 0;
      for (std::uint32_t const hit : found.hits(track)) {
        if (hit >= early && slice.is_kept[track] != 0) {
          is_withheld_[hit - early] = 1;
        }
      }
    }
  });

  Column<std::uint32_t> again;
  select_rows(
      *workers_, is_withheld_.size(),
      [&, from = frame.time_of(cut - 1)](std::size_t late) {
        return is_withheld_[late] == 0 && times[early + late] >= from;
      },
      again);
  for (std::uint32_t& hit : again) {
    hit = slice.rows[early + hit];
  }
  return again;
}

void Slicer::keep(Workers& workers, Slice& slice) {
  Tracks& found = slice.found;
  std::vector<std::size_t> tracks;
  for (std::size_t track = 0; track < slice.is_kept.size(); ++track) {
    if (slice.is_kept[track] != 0) {
      by_time_.push_back(kept_.size() + tracks.size());
      tracks.push_back(track);
    }
  }
  slice.is_kept.clear();
  workers.for_stretches(tracks.size(), stretch_tracks, [&](std::size_t begin, std::size_t end) {
    for (std::size_t const track : std::span(tracks).subspan(begin, end - begin)) {
      for (auto i = found.hit_offsets[track]; i < found.hit_offsets[track + 1]; ++i) {
        found.hit_index[i] = slice.rows[found.hit_index[i]];
      }
    }
  });
  if (!tracks.empty()) {
    gather_tracks(workers, found, tracks, kept_);
  }
  // The tracks of each slice are in the order of time already.
  std::ranges::inplace_merge(by_time_, by_time_.end() - std::ssize(tracks), {},
                             [this](std::size_t track) { return kept_.t0[track]; });
}

void Slicer::run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                 Tracks& tracks) {
  FrameIndex const whole(frame, chamber, strict, *workers_);
  kept_.clear();
  by_time_.clear();
  other_.is_kept.clear();
  std::vector<float> cuts;
  std::size_t max_hits = max_hits_;
  std::size_t rejected = 0;
  // A slice is the clusters that none has seen, and those that the one before has left over.
  std::int64_t unseen = -beyond;
  Column<std::uint32_t> left_over;
  bool is_filled = false;
  for (std::int64_t cut = -beyond; cut != beyond;) {
    Bounds const own = bounds_from(whole, cut, max_hits);
    bool const is_last = own.next_cut == beyond;
    if (!is_last && own.next_cut <= whole.first_from(cut)) {
      throw OverLimit("one drift time of the frame does not fit the memory limit");
    }
    if (!std::exchange(is_filled, false)) {
      fill(*workers_, slice_, whole, unseen, own);
    }
    gather_rows(*workers_, whole.clusters(), left_over, slice_.clusters, slice_.rows.size());
    slice_.rows.insert(slice_.rows.end(), left_over.begin(), left_over.end());

    // While a GPU computes, the host finishes the slice before and starts the one after.
    std::future<void> beside;
    if (engine_->is_remote()) {
      beside = std::async(std::launch::async, [&, max_hits] {
        keep(*helpers_, other_);
        if (!is_last) {
          fill(*helpers_, other_, whole, own.end, bounds_from(whole, own.next_cut, max_hits));
        }
      });
    }
    slice_.found.clear();
    Batch<TpcClusters> const batch{slice_.clusters.view(), frame.first_event, frame.matching,
                                   frame.gains_applied};
    bool const has_fit = fits([&] {
      engine_->run({task::FindTracks<TpcClusters>{{&batch, 1}}, max_hits_ * tpc_workspace_per_hit},
                   {.tracks = &slice_.found});
    });
    if (beside.valid()) {
      beside.get();
    }
    if (!has_fit) {
      max_hits = slice_.rows.size() * 3 / 4;
      continue;
    }
    // A slice has only valid clusters, but all hits of the other sources.
    rejected = whole.rejected() + slice_.found.rejected_hits.front();
    left_over = settle(slice_, whole, own.next_cut);
    is_filled = engine_->is_remote() && !is_last;
    if (is_filled) {
      std::swap(slice_, other_);
    } else {
      keep(*workers_, slice_);
    }
    unseen = own.end;
    cut = own.next_cut;
    if (!is_last) {
      cuts.push_back(static_cast<float>(whole.time_of(cut)));
    }
  }

  gather_tracks(*workers_, kept_, by_time_, tracks);
  tracks.cut_times.insert(tracks.cut_times.end(), cuts.begin(), cuts.end());
  end_event(tracks, rejected, event_status::done);
}

}  // namespace sagitta
