// A slice holds the clusters from its cut up to one drift time beyond the next, so it sees whole
// every track that starts between the two. It keeps those, and their clusters are withheld from
// the slices that follow: no track can be doubled, and what is not kept is looked at again.
#include "algorithms/runtime/slicing.hpp"

#include <array>
#include <bit>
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

/// Makes `to` one event with the picked rows of a frame.
void copy_picked(Workers& workers, TpcClusters const& from, std::span<PickedRows const> picked,
                 Clusters& to) {
  make_room(from, to, rows_in(picked));
  workers.for_stretches(picked.size(), stretch_rows / block_rows,
                        [&](std::size_t begin, std::size_t end) {
                          std::array<std::uint32_t, stretch_rows> rows;
                          std::size_t count = 0;
                          for (PickedRows const& some : picked.subspan(begin, end - begin)) {
                            for (std::uint64_t bits = some.rows; bits != 0; bits &= bits - 1) {
                              rows[count++] = some.block * block_rows + std::countr_zero(bits);
                            }
                          }
                          copy_rows(from, std::span(rows).first(count), to, picked[begin].before);
                        });
}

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

void Slicer::pick(Workers& workers, Slice& slice, FrameIndex const& frame, std::int64_t cut,
                  std::int64_t end) const {
  frame.select(workers, cut - 1, end, slice.picked);
  if (needs_copies_) {
    // With room for the longest, no column moves from slice to slice.
    std::size_t const most = std::min(max_hits_, frame.clusters().time.size());
    for_each_column(
        [&](ColumnInfo, auto source, auto& column) { column.reserve(source.empty() ? 0 : most); },
        frame.clusters(), slice.copy);
    copy_picked(workers, frame.clusters(), slice.picked, slice.copy);
  }
}

void Slicer::keep(Workers& workers, Slice& slice) {
  std::vector<std::size_t> tracks;
  for (std::size_t track = 0; track < slice.is_kept.size(); ++track) {
    if (slice.is_kept[track] != 0) {
      tracks.push_back(track);
    }
  }
  slice.is_kept.clear();
  kept_.add(workers, slice.found, tracks);
}

void Slicer::run(Batch<TpcClusters> const& frame, Chamber const& chamber, bool strict,
                 Tracks& tracks) {
  FrameIndex const whole(frame, chamber, strict, *workers_);
  needs_copies_ = !engine_->reads_in_place(frame.hits);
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
  bool is_picked = false;
  for (std::int64_t cut = -beyond; cut != beyond;) {
    Bounds const own = bounds_from(whole, cut, max_hits);
    bool const is_last = own.next_cut == beyond;
    if (!is_last && own.next_cut <= whole.first_from(cut)) {
      throw OverLimit("one drift time of the frame does not fit the memory limit");
    }
    if (!std::exchange(is_picked, false)) {
      pick(*workers_, slice_, whole, cut, own.end);
    }

    // While a GPU computes, the host finishes the slice before and starts the one after.
    std::future<void> beside;
    if (engine_->is_remote()) {
      beside = std::async(std::launch::async, [&, max_hits] {
        keep(*helpers_, other_);
        if (!is_last) {
          pick(*helpers_, other_, whole, own.next_cut,
               bounds_from(whole, own.next_cut, max_hits).end);
        }
        // A track's collision is up to a drift time before its first cluster.
        kept_.write_until(*helpers_, whole.time_of(cut - 3 * overlap_steps / 2));
      });
    }
    slice_.found.clear();
    task::TrackSlice const task{frame, slice_.picked,
                                needs_copies_ ? std::optional(slice_.copy.view()) : std::nullopt,
                                cut == -beyond, whole.start_of(own.next_cut)};
    bool const has_fit = fits([&] {
      engine_->run({task, max_hits_ * tpc_workspace_per_hit},
                   {.tracks = &slice_.found, .is_kept = &slice_.is_kept});
    });
    if (beside.valid()) {
      beside.get();
    }
    if (!has_fit) {
      max_hits = rows_in(slice_.picked) * 3 / 4;
      continue;
    }
    // A slice has only valid clusters, but all hits of the other sources.
    rejected = whole.rejected() + slice_.found.rejected_hits.front();
    is_picked = engine_->is_remote() && !is_last;
    if (is_picked) {
      std::swap(slice_, other_);
    } else {
      keep(*workers_, slice_);
    }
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
