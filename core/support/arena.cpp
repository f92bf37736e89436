#include "core/support/arena.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

#include "core/support/text.hpp"

#ifdef SAGITTA_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#endif

namespace sagitta {
namespace {

/// Tells AddressSanitizer which bytes of a block belong to a piece.
void mark([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes,
          [[maybe_unused]] bool in_use) {
#ifdef SAGITTA_CHECKS_ADDRESSES
  in_use ? __asan_unpoison_memory_region(start, bytes) : __asan_poison_memory_region(start, bytes);
#endif
}

}  // namespace

Arena::~Arena() {
  for (Block const& block : blocks_) {
    source_.release(block.start);
  }
}

void Arena::release_idle() {
  std::erase_if(blocks_, [this](Block const& block) {
    bool const idle = block.taken == 0;
    if (idle) {
      source_.release(block.start);
      allocated_ -= block.bytes;
    }
    return idle;
  });
}

void Arena::grow(std::size_t bytes) {
  release_idle();  // They were too small: one that replaces them splits up less.
  auto* const start = static_cast<std::byte*>(source_.allocate(bytes));
  mark(start, bytes, false);
  blocks_.push_back({start, bytes, {{start, bytes, true}}});
  allocated_ += bytes;
  peak_allocated_ = std::max(peak_allocated_, allocated_);
}

void Arena::reserve(std::size_t bytes) {
  bytes = std::min(bytes, room());
  if (allocated_ - in_use_ < bytes) {
    grow(bytes);
  }
}

void* Arena::take(std::size_t wanted) {
  std::size_t const used =
      (std::max<std::size_t>(wanted, 1) + alignment - 1) / alignment * alignment;
  if (in_use_ + used > limit_) {
    throw OverLimit(
        text("the workspace needs over ", in_use_ + used, " bytes, but the limit is ", limit_));
  }
  std::size_t const bytes = used + guard_bytes;
  // The first fit keeps to low addresses, so that the rest of a block is never paged in.
  for (;; grow(std::max(bytes, allocated_ / 8))) {
    for (Block& block : blocks_) {
      if (block.bytes - block.taken < bytes) {
        continue;
      }
      auto found = std::ranges::find_if(
          block.pieces, [bytes](Piece const& piece) { return piece.free && piece.bytes >= bytes; });
      if (found == block.pieces.end()) {
        continue;
      }
      if (found->bytes > bytes) {
        found =
            block.pieces.insert(found + 1, {found->start + bytes, found->bytes - bytes, true}) - 1;
      }
      *found = {found->start, bytes, false};
      block.taken += bytes;
      in_use_ += used;
      peak_in_use_ = std::max(peak_in_use_, in_use_);
      mark(found->start, wanted, true);
      return found->start;
    }
  }
}

void Arena::give_back(void* piece) noexcept {
  for (Block& block : blocks_) {
    if (std::less<>()(piece, block.start) || !std::less<>()(piece, block.start + block.bytes)) {
      continue;
    }
    auto const found = std::ranges::lower_bound(block.pieces, piece, {}, &Piece::start);
    block.taken -= found->bytes;
    mark(piece, found->bytes, false);
    in_use_ -= found->bytes - guard_bytes;
    found->free = true;
    if (auto const next = std::next(found); next != block.pieces.end() && next->free) {
      found->bytes += next->bytes;
      block.pieces.erase(next);
    }
    if (found != block.pieces.begin() && std::prev(found)->free) {
      std::prev(found)->bytes += found->bytes;
      block.pieces.erase(found);
    }
    return;
  }
}

}  // namespace sagitta
