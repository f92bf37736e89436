#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "io/files/scratch_file.hpp"

namespace sagitta {

/// The rows of a table that are in memory at a time, unless one event has more.
inline constexpr std::size_t rows_at_a_time = std::size_t{1} << 17U;

/// Takes the rows of a table in any order, and gives them back by event, each event's in the order
/// in which they came. A `Row` is plain data with a member `event`, which counts from 0.
template <class Row>
class EventRows {
 public:
  /// A large table waits on the disk, beside the file `beside`; without that, in memory.
  explicit EventRows(std::filesystem::path beside) : beside_(std::move(beside)) {}

  void add(Row const& row) {
    if (held_.size() == rows_at_a_time && !beside_.empty()) {
      spill();
    }
    held_.push_back(row);
    counts_.resize(std::max<std::size_t>(counts_.size(), row.event + 1));
    ++counts_[row.event];
  }

  /// Ends the adding, and puts the events in an order. They are then known by their place in it.
  void arrange(std::vector<std::uint32_t> const& order) {
    counts_.resize(order.size());
    std::vector<std::uint64_t> next(order.size());  // Where each event's next row belongs.
    for (std::uint32_t const event : order) {
      next[event] = offsets_.back();
      offsets_.push_back(offsets_.back() + counts_[event]);
    }
    if (!file_) {
      std::ranges::stable_sort(held_, {}, [&](Row const& row) { return next[row.event]; });
      return;
    }
    spill();
    if (!is_rising_ || !std::ranges::is_sorted(order)) {
      file_ = sorted_file(next);
    }
    held_ = std::vector<Row>();
  }

  /// Each event's range of rows.
  [[nodiscard]] std::vector<std::uint64_t> const& offsets() const { return offsets_; }

  /// Those of the events from `first` up to `end`.
  [[nodiscard]] std::vector<Row> rows(std::size_t first, std::size_t end) const {
    std::vector<Row> some(offsets_[end] - offsets_[first]);
    if (file_) {
      file_->read(offsets_[first] * sizeof(Row), std::as_writable_bytes(std::span(some)));
    } else {
      std::ranges::copy(std::span(held_).subspan(offsets_[first], some.size()), some.begin());
    }
    return some;
  }

 private:
  void spill() {
    if (!file_) {
      file_ = std::make_unique<ScratchFile>(beside_);
    }
    for (Row const& row : held_) {
      is_rising_ = is_rising_ && row.event >= last_event_;
      last_event_ = row.event;
    }
    file_->write(spilled_ * sizeof(Row), std::as_bytes(std::span(held_)));
    spilled_ += held_.size();
    held_.clear();
  }

  std::unique_ptr<ScratchFile> sorted_file(std::vector<std::uint64_t>& next) {
    auto sorted = std::make_unique<ScratchFile>(beside_);
    for (std::uint64_t done = 0; done < spilled_; done += held_.size()) {
      held_.resize(std::min<std::uint64_t>(rows_at_a_time, spilled_ - done));
      file_->read(done * sizeof(Row), std::as_writable_bytes(std::span(held_)));
      std::ranges::stable_sort(held_, {}, &Row::event);
      for (auto first = held_.begin(); first != held_.end();) {
        auto const end =
            std::ranges::upper_bound(first, held_.end(), first->event, {}, &Row::event);
        sorted->write(next[first->event] * sizeof(Row), std::as_bytes(std::span(first, end)));
        next[first->event] += end - first;
        first = end;
      }
    }
    return sorted;
  }

  std::filesystem::path beside_;
  std::vector<Row> held_;
  std::unique_ptr<ScratchFile> file_;
  std::uint64_t spilled_ = 0;
  std::uint32_t last_event_ = 0;  ///< Of the rows in the file.
  bool is_rising_ = true;         ///< Whether their events do.
  std::vector<std::uint64_t> counts_;
  std::vector<std::uint64_t> offsets_{0};
};

}  // namespace sagitta
