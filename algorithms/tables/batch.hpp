#pragma once

#include <algorithm>
#include <vector>

#include "core/simd/portable.hpp"
#include "sagitta/core/raw.hpp"

// The portions of a caller's input that share launches.
namespace sagitta {

/// Whole events. The offsets are checked, and the columns start at their first.
template <class Hits>
struct Batch {
  Hits hits;
  std::size_t first_event;  ///< For messages.
  MatchingHits matching{};
  bool gains_applied = false;  ///< By the cluster finder.
};

template <class Hits>
std::size_t hits_in(Hits const& hits) {
  return hits.offsets.empty() ? 0 : hits.offsets.back() - hits.offsets.front();
}

/// The hits of the largest of some batches.
template <class Hits>
std::size_t most_hits(std::span<Batch<Hits> const> batches) {
  std::size_t most = 0;
  for (Batch<Hits> const& batch : batches) {
    most = std::max(most, hits_in(batch.hits));
  }
  return most;
}

struct PartPlace {
  std::size_t first_event;    ///< For messages.
  std::size_t first_row = 0;  ///< Within that event.
  Range sectors;
  bool continues = false;  ///< Whether the part before has the start of its event.
  bool goes_on = false;    ///< Whether the next part has more of it.
};

/// Digits or pages: a batch, or some sectors of one large event.
template <class Raw>
struct Part {
  Raw rows;  ///< Without offsets.
  std::vector<std::uint64_t> offsets;
  PartPlace place;

  [[nodiscard]] Raw view() const {
    Raw all = rows;
    all.offsets = offsets;
    return all;
  }
};

/// Appends the log of some events to another. If it `continues`, its one event is the rest of the
/// last.
void append_log(RawLog const& from, RawLog& to, bool continues);

}  // namespace sagitta
