// A slice holds the clusters from its cut up to one drift time beyond the next, so it sees whole
// every track that starts between the two. It keeps those, and their clusters are withheld from
// the slices that follow: no track can be doubled, and what is not kept is looked at again.
#include "algorithms/runtime/slicing.hpp"

#include <algorithm>
#include <bit>
#include <future>
#include <numeric>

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
  auto const early = static_cast<std::uint32_t>(slice.ends[0]);
  auto const late_rows = static_cast<std::uint32_t>(
      (slice.has_late_left_overs ? times.size() : slice.ends[2]) - early);
  auto const is_before_cut = [&](std::uint32_t hit) {
    return hit < slice.ends[1] || (hit >= slice.ends[2] && frame.step_of(times[hit]) < cut);
  };
  Tracks const& found = slice.found;
  auto const settle_track = [&](std::size_t track, Column<std::uint64_t>& left) {
    auto const hits = found.hits(track);
    if (std::ranges::none_of(hits, is_before_cut)) {
      return;
    }
    slice.is_kept[track] = 1;
    // Most have no late hit, and this loop finds that out a register at a time.
    std::uint32_t earliest = late_rows;
    for (std::uint32_t const hit : hits) {
      earliest = std::min(earliest, hit - early);
    }
    for (std::uint32_t const hit : hits.first(earliest < late_rows ? hits.size() : 0)) {
      if (std::uint32_t const late = hit - early; late < late_rows) {
        left[late / 64] &= ~(std::uint64_t{1} << late % 64);
      }
    }
  };
  slice.is_kept.assign(found.size(), 0);
  left_.resize(workers_->threads());
  workers_->for_each(left_.size(), [&](std::size_t part) {
    left_[part].assign(late_rows / 64, ~std::uint64_t{0});
    left_[part].push_back((std::uint64_t{1} << late_rows % 64) - 1);
    // The late tracks come last, and all threads get some.
    for (std::size_t first = part * stretch_tracks; first < found.size();
         first += left_.size() * stretch_tracks) {
      for (auto track = first; track < std::min(first + stretch_tracks, found.size()); ++track) {
        settle_track(track, left_[part]);
      }
    }
  });
  // Only what was left over before can be too early for the next slice.
  for (std::size_t row = slice.ends[2]; row < early + late_rows; ++row) {
    if (times[row] < frame.time_of(cut - 1)) {
      left_.front()[(row - early) / 64] &= ~(std::uint64_t{1} << (row - early) % 64);
    }
  }
}

void Slicer::hand_over(Slice const& slice, Slice* next) {
  constexpr std::size_t stretch_words = stretch_rows / 64;
  Column<std::uint64_t>& left = left_.front();
  std::vector<std::size_t> starts((left.size() - 1) / stretch_words + 2, 0);
  workers_->for_stretches(left.size(), stretch_words, [&](std::size_t from, std::size_t to) {
    for (auto const& more : std::span(left_).subspan(1)) {
      std::transform(&more[from], more.data() + to, &left[from], &left[from], std::bit_and());
    }
    starts[from / stretch_words + 1] =
        std::transform_reduce(&left[from], left.data() + to, 0, std::plus(),
                              [](std::uint64_t bits) { return std::popcount(bits); });
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  resize_with_room(left_over_, starts.back());
  std::size_t const filled = next != nullptr ? next->rows.size() : 0;
  if (next != nullptr && !left_over_.empty()) {
    make_room(slice.clusters.view(), next->clusters, filled, left_over_.size());
    resize_with_room(next->rows, filled + left_over_.size());
  }
  workers_->for_stretches(left.size(), stretch_words, [&](std::size_t from, std::size_t to) {
    std::size_t const start = starts[from / stretch_words];
    auto const own = std::span(left_over_).subspan(start, starts[from / stretch_words + 1] - start);
    auto hit = own.begin();
    for (std::size_t word = from; word < to; ++word) {
      for (std::uint64_t bits = left[word]; bits != 0; bits &= bits - 1) {
        *hit++ = static_cast<std::uint32_t>(slice.ends[0] + 64 * word + std::countr_zero(bits));
      }
    }
    if (next != nullptr && !own.empty()) {
      copy_rows(slice.clusters.view(), own, next->clusters, filled + start);
    }
    std::ranges::transform(own, own.begin(), [&](std::uint32_t i) { return slice.rows[i]; });
    if (next != nullptr) {
      std::ranges::copy(own, next->rows.data() + filled + start);
    }
  });
}

void Slicer::keep(Workers& workers, Slice& slice) {
  Tracks& found = slice.found;
  std::vector<std::size_t> tracks;
  for (std::size_t track = 0; track < slice.is_kept.size(); ++track) {
    if (slice.is_kept[track] != 0) {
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
  kept_.add(workers, found, tracks);
}

void Slicer::run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                 Tracks& tracks) {
  FrameIndex const whole(frame, chamber, strict, *workers_);
  kept_.start(tracks);
  try {
    cut_up(frame, whole, tracks);
  } catch (...) {
    kept_.take_back();
    throw;
  }
}

void Slicer::cut_up(Batch<TpcClusters> const& frame, FrameIndex const& whole, Tracks& tracks) {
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
        // A track's collision is up to a drift time before its first cluster.
        kept_.write_until(*helpers_, whole.time_of(cut - 3 * overlap_steps / 2));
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

  kept_.write_until(*workers_, HUGE_VAL);
  tracks.cut_times.insert(tracks.cut_times.end(), cuts.begin(), cuts.end());
  end_event(tracks, rejected, event_status::done);
}

}  // namespace sagitta
