#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "algorithms/primitives/scan.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/invalid_hits.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Where the events of a batch start among its hits.
struct EventOffsets {
  ConstView<int> offsets;
  int count;

  [[nodiscard]] SAGITTA_INLINE int event_of(int hit) const {
    return partition_point({1, count}, [&](int event) { return offsets[event] <= hit; }) - 1;
  }
};

/// The same, with the count of each event's invalid hits.
struct EventsView : EventOffsets {
  View<std::uint32_t> rejected;
  View<int> first_invalid;

  SAGITTA_INLINE void reject(int hit) const {
    Kokkos::atomic_fetch_add(&rejected[event_of(hit)], 1U);
    Kokkos::atomic_fetch_min(&first_invalid[0], hit);
  }
};

class BatchEvents {
 public:
  BatchEvents(Stream& stream, std::span<std::uint64_t const> offsets)
      : on_host_(from_zero(offsets)),
        offsets_(stream.upload<int>(on_host_)),
        rejected_(stream.filled<std::uint32_t>(offsets.size() - 1, 0)),
        first_invalid_(stream.filled<int>(1, 0x7F)) {}

  [[nodiscard]] int count() const { return static_cast<int>(on_host_.size()) - 1; }
  [[nodiscard]] int hits() const { return on_host_.back(); }
  [[nodiscard]] EventsView view() const { return {{offsets_, count()}, rejected_, first_invalid_}; }
  [[nodiscard]] ConstView<int> offsets() const { return offsets_; }
  [[nodiscard]] bool has_rejected(Stream& stream) const {
    return stream.read(first_invalid_) < hits();
  }
  [[nodiscard]] Buffer<std::uint32_t> take_rejected() { return std::move(rejected_); }

  [[nodiscard]] Buffer<int> take_offsets() { return std::move(offsets_); }

  /// The error for the first hit that was rejected.
  template <class Hits>
  [[nodiscard]] InputError first_error(Stream& stream, Hits const& hits, std::size_t first_event,
                                       std::size_t first_row = 0) const {
    int const i = stream.read(first_invalid_);
    auto const start = std::ranges::upper_bound(on_host_, i) - 1;
    Hits one = rows_of(hits, i, i + 1);
    std::deque<std::uint64_t> fetched;
    if (stream.has_resident_input()) {
      for_each_column(
          [&]<class T>(ColumnInfo, std::span<T const>& column) {
            auto* const place = reinterpret_cast<T*>(&fetched.emplace_back());
            stream.download(place, column.data(), column.size());
            column = {place, column.size()};
          },
          one);
    }
    return invalid_hit(one, 0, first_row + i - *start, first_event + (start - on_host_.begin()));
  }

 private:
  static std::vector<int> from_zero(std::span<std::uint64_t const> offsets) {
    std::vector<int> moved(offsets.size());
    std::ranges::transform(offsets, moved.begin(), [&](std::uint64_t offset) {
      return static_cast<int>(offset - offsets.front());
    });
    return moved;
  }

  std::vector<int> on_host_;
  Buffer<int> offsets_;
  Buffer<std::uint32_t> rejected_;
  Buffer<int> first_invalid_;
};

}  // namespace sagitta::SAGITTA_BACKEND
