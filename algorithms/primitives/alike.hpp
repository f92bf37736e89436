#pragma once

#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Calls `visit(items, count)` for packs of `Width` items, of which only the last may have fewer
/// and then repeats its last. A pack takes as long as its longest item, so those with the same
/// `length_of(item)` go together.
template <int Width, class LengthOf, class Visit>
SAGITTA_INLINE void for_each_pack_of_alike(Range todo, LengthOf const& length_of,
                                           Visit const& visit) {
  constexpr int block = Width > 1 ? 1024 : 1;
  constexpr int longest = 31;  // Longer items count as equal.
  for (; todo.size() > 0; todo.begin += block) {
    int const size = min(todo.size(), block);
    Array<int, block> order{todo.begin};
    if constexpr (Width > 1) {
      Array<int, longest + 2> starts{};
      for (int i = todo.begin; i < todo.begin + size; ++i) {
        ++starts[min(length_of(i), longest) + 1];
      }
      for (int length = 1; length <= longest; ++length) {
        starts[length] += starts[length - 1];
      }
      for (int i = todo.begin; i < todo.begin + size; ++i) {
        order[starts[min(length_of(i), longest)]++] = i;
      }
    }
    for (int first = 0; first < size; first += Width) {
      Array<int, Width> items;
      for (int l = 0; l < Width; ++l) {
        items[l] = order[min(first + l, size - 1)];
      }
      visit(items, min(Width, size - first));
    }
  }
}

}  // namespace sagitta::SAGITTA_BACKEND
