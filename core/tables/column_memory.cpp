#include "core/tables/column_memory.hpp"

#include <sys/mman.h>

#include <map>
#include <mutex>
#include <new>

namespace sagitta {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
/// The largest ordinary page of any system.
constexpr std::size_t whole_page = std::size_t{64} << 10U;

struct LargeColumn {
  std::size_t bytes;
  bool was_tried = false;          ///< A driver that refuses to pin it is not asked again.
  void (*unpin)(void*) = nullptr;  ///< Set while it is pinned.
};

struct LargeColumns {
  std::mutex mutex;
  std::map<std::byte*, LargeColumn, std::greater<>> by_start;

  /// The end if there is none.
  auto holding(void const* address) {
    auto const* const byte = static_cast<std::byte const*>(address);
    auto const found = by_start.lower_bound(byte);
    return found != by_start.end() && std::less<>()(byte, found->first + found->second.bytes)
               ? found
               : by_start.end();
  }
};

/// It is never destroyed, since a global column may be the last thing to go.
LargeColumns& large_columns() {
  static auto* const all = new LargeColumns;
  return *all;
}

}  // namespace

void ask_for_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(huge_page, huge_page, block, bytes) != nullptr) {
    madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

void* detail::allocate_large_column(std::size_t bytes) {
  bytes = (bytes + whole_page - 1) / whole_page * whole_page;
  void* const block = ::operator new (bytes, std::align_val_t{huge_page});
  ask_for_huge_pages(block, bytes);
  LargeColumns& all = large_columns();
  std::scoped_lock const lock(all.mutex);
  all.by_start.emplace(static_cast<std::byte*>(block), LargeColumn{bytes});
  return block;
}

void detail::free_large_column(void* block) noexcept {
  LargeColumns& all = large_columns();
  std::unique_lock lock(all.mutex);
  auto const entry = all.by_start.extract(static_cast<std::byte*>(block));
  lock.unlock();
  if (entry && entry.mapped().unpin != nullptr) {
    entry.mapped().unpin(block);
  }
  ::operator delete (block, std::align_val_t{huge_page});
}

void pin_column(void const* address, Pinning const& pinning) {
  LargeColumns& all = large_columns();
  std::scoped_lock const lock(all.mutex);
  auto const found = all.holding(address);
  if (found != all.by_start.end() && !std::exchange(found->second.was_tried, true) &&
      pinning.pin(found->first, found->second.bytes)) {
    found->second.unpin = pinning.unpin;
  }
}

bool is_in_pinned_column(void const* address) {
  LargeColumns& all = large_columns();
  std::scoped_lock const lock(all.mutex);
  auto const found = all.holding(address);
  return found != all.by_start.end() && found->second.unpin != nullptr;
}

}  // namespace sagitta
