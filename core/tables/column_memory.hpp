#pragma once

#include <algorithm>

#include "sagitta/core/tables.hpp"

// The memory of large columns. Each has whole pages of its own, so that the system can back it with
// huge ones, and a GPU's driver can pin it.
namespace sagitta {

/// Asks for huge pages in a block, which take a 512th of the faults and of the address cache.
void ask_for_huge_pages(void* block, std::size_t bytes);

/// How a GPU's driver locks pages in place, and lets them go. `pin` tells whether it could.
struct Pinning {
  bool (*pin)(void* block, std::size_t bytes);
  void (*unpin)(void* block);
};

/// If `address` is in a large Column, pins its memory until the column gives that up.
void pin_column(void const* address, Pinning const& pinning);
/// Whether `address` is in a Column that is pinned.
bool is_in_pinned_column(void const* address);

/// Resizes a column that is expected to end up `growth` times as long. If it has to move, it takes
/// an eighth more than that, so that the next event of its kind fits too. Pages that are not
/// written cost nothing until they are pinned.
template <class T>
void resize_with_room(Column<T>& column, std::size_t size, double growth = 1) {
  if (size > column.capacity()) {
    column.reserve(std::max(static_cast<std::size_t>(1.125 * growth * static_cast<double>(size)),
                            2 * column.size()));
  }
  column.resize(size);
}

}  // namespace sagitta
