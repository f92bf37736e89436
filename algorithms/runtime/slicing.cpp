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
constexpr std::size_t stretch_tracks = 128;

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
  std::array const steps{unseen, std::max(unseen, bounds.next_cut - 1),
                         std::max(unseen, bounds.next_cut), bounds.end};
  for (std::size_t stretch = 0; stretch < slice.ends.size(); ++stretch) {
    frame.select(workers, steps.at(stretch), steps.at(stretch + 1), slice.rows);
    slice.ends.at(stretch) = slice.rows.size();
  }
  slice.has_late_left_overs = unseen > bounds.next_cut - 1;
  gather_rows(workers, frame.clusters(), slice.rows, slice.clusters);
}

void Slicer::settle(Slice& slice, FrameIndex const& frame, std::int64_t cut) {
  auto const times = std::span(slice.clusters.time);
  std::size_t const early = slice.ends[0];
  std::size_t const late_rows = (slice.has_late_left_overs ? times.size() : slice.ends[2]) - early;
  auto const is_before_cut = [&](std::uint32_t hit) {
    return hit < slice.ends[1] || (hit >= slice.ends[2] && frame.step_of(times[hit]) < cut);
  };
  Tracks const& found = slice.found;
  auto const settle_track = [&](std::size_t track, Column<std::uint64_t>& bits) {
    auto const hits = found.hits(track);
    if (std::ranges::none_of(hits, is_before_cut)) {
      return;
    }
    slice.is_kept[track] = 1;
    for (std::uint32_t const hit : hits) {
      if (std::size_t const late = hit - early; late < late_rows) {
        bits[late / 64] |= std::uint64_t{1} << late % 64;
      }
    }
  };
  slice.is_kept.assign(found.size(), 0);
  withheld_.resize(workers_->threads());
  workers_->for_each(withheld_.size(), [&](std::size_t part) {
    Column<std::uint64_t>& bits = withheld_[part];
    bits.assign(late_rows / 64 + 1, 0);
    // The late tracks come last, and all threads get some.
    for (std::size_t first = part * stretch_tracks; first < found.size();
         first += withheld_.size() * stretch_tracks) {
      for (auto track = first; track < std::min(first + stretch_tracks, found.size()); ++track) {
        settle_track(track, bits);
      }
    }
  });
  Column<std::uint64_t>& withheld = withheld_.front();
  workers_->for_stretches(withheld.size(), stretch_rows / 64,
                          [&](std::size_t from, std::size_t to) {
                            for (auto const& more : std::span(withheld_).subspan(1)) {
                              std::transform(&more[from], more.data() + to, &withheld[from],
                                             &withheld[from], std::bit_or());
                            }
                          });

  select_rows(
      *workers_, late_rows,
      [&, from = frame.time_of(cut - 1)](std::size_t late) {
        return static_cast<unsigned>(times[early + late] >= from) >
               (withheld[late / 64] >> late % 64 & 1U);
      },
      left_over_);
}

void Slicer::hand_over(Slice const& slice, Slice* next) {
  if (left_over_.empty()) {
    return;
  }
  std::size_t const early = slice.ends[0];
  std::size_t const filled = next != nullptr ? next->rows.size() : 0;
  if (next != nullptr) {
    gather_rows(*workers_, rows_of(slice.clusters.view(), early, slice.rows.size()), left_over_,
                next->clusters, filled);
    resize_with_room(next->rows, filled + left_over_.size());
  }
  workers_->for_stretches(left_over_.size(), stretch_rows, [&](std::size_t begin, std::size_t end) {
    auto const some = std::span(left_over_).subspan(begin, end - begin);
    for (std::uint32_t& hit : some) {
      hit = slice.rows[early + hit];
    }
    if (next != nullptr) {
      std::ranges::copy(some, &next->rows[filled + begin]);
    }
  });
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
  left_over_.clear();
  bool is_filled = false;
  for (std::int64_t cut = -beyond; cut != beyond;) {
    Bounds const own = bounds_from(whole, cut, max_hits);
    bool const is_last = own.next_cut == beyond;
    if (!is_last && own.next_cut <= whole.first_from(cut)) {
      throw OverLimit("one drift time of the frame does not fit the memory limit");
    }
    if (!std::exchange(is_filled, false)) {
      fill(*workers_, slice_, whole, unseen, own);
      gather_rows(*workers_, whole.clusters(), left_over_, slice_.clusters, slice_.rows.size());
      slice_.rows.insert(slice_.rows.end(), left_over_.begin(), left_over_.end());
    }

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
    settle(slice_, whole, own.next_cut);
    is_filled = engine_->is_remote() && !is_last;
    hand_over(slice_, is_filled ? &other_ : nullptr);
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
