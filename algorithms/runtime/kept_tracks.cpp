#include "algorithms/runtime/kept_tracks.hpp"

#include <numeric>

#include "core/tables/gather.hpp"

namespace sagitta {

void KeptTracks::start(Tracks& output) {
  output_ = &output;
  earlier_ = output.size();
  kept_.clear();
  by_time_.clear();
  written_ = 0;
}

void KeptTracks::add(Workers& workers, Tracks const& found, std::span<std::size_t const> tracks) {
  if (tracks.empty()) {
    return;
  }
  if (written_ > 0 && found.t0[tracks.front()] < kept_.t0[by_time_[written_ - 1]]) {
    take_back();
  }
  auto const before = std::ssize(by_time_);
  gather_tracks(workers, found, tracks, kept_);
  by_time_.resize(kept_.size());
  std::iota(by_time_.begin() + before, by_time_.end(), before);
  std::inplace_merge(by_time_.begin() + static_cast<std::ptrdiff_t>(written_),
                     by_time_.begin() + before, by_time_.end(),
                     [this](std::size_t a, std::size_t b) { return kept_.t0[a] < kept_.t0[b]; });
}

void KeptTracks::write_until(Workers& workers, double time) {
  auto const waiting = std::span(by_time_).subspan(written_);
  std::span const due(waiting.begin(),
                      std::ranges::partition_point(
                          waiting, [&](std::size_t track) { return !(kept_.t0[track] > time); }));
  gather_tracks(workers, kept_, due, *output_);
  written_ += due.size();
}

void KeptTracks::take_back() {
  drop_tracks(*output_, earlier_);
  written_ = 0;
}

}  // namespace sagitta
