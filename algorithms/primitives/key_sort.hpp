#pragma once

#include <cstdint>

#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

struct Keyed {
  std::uint64_t key;
  int tie;   ///< Orders equal keys.
  int item;  ///< What the key belongs to; orders equal ties.

  SAGITTA_INLINE bool operator<(Keyed const& other) const {
    if (key != other.key) {
      return key < other.key;
    }
    return tie != other.tie ? tie < other.tie : item < other.item;
  }
};

/// A parallel merge sort, whose time does not depend on how the keys are spread.
void key_sort(Stream& stream, Buffer<Keyed>& keys);

/// A faster sort for keys whose upper 32 bits number many small groups. Returns as `group_offsets`.
Buffer<int> sort_in_groups(Stream& stream, Buffer<Keyed>& keys, int groups);

/// For sorted keys whose upper 32 bits number a group: each group's offset, and the total.
Buffer<int> group_offsets(Stream& stream, Buffer<Keyed> const& sorted, int groups);

}  // namespace sagitta::SAGITTA_BACKEND
