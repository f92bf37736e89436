#pragma once

#include <cstdint>

#include "core/simd/math.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

struct alignas(16) Keyed {
  std::uint64_t key;
  int tie = 0;   ///< Orders equal keys.
  int item = 0;  ///< What the key belongs to; orders equal ties.

  SAGITTA_INLINE bool operator<(Keyed const& other) const {
    if (key != other.key) {
      return key < other.key;
    }
    return tie != other.tie ? tie < other.tie : item < other.item;
  }
};

/// A key that orders by a group, and within it by a value.
SAGITTA_INLINE std::uint64_t key_in_group(int group, float value) {
  return static_cast<std::uint64_t>(group) << 32U | sortable(value);
}

/// A parallel merge sort, whose time does not depend on how the keys are spread.
void key_sort(Stream& stream, Buffer<Keyed>& keys);

/// A faster sort for keys whose upper 32 bits number many small groups. Returns as `group_offsets`.
Buffer<int> sort_in_groups(Stream& stream, Buffer<Keyed>& keys, int groups);

/// For sorted keys whose upper 32 bits number a group: each group's offset, and the total.
Buffer<int> group_offsets(Stream& stream, Buffer<Keyed> const& sorted, int groups);

}  // namespace sagitta::SAGITTA_BACKEND
