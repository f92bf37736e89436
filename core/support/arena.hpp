#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "sagitta/core/errors.hpp"

// GCC defines the first macro; older Clangs have only the feature test.
#if defined(__SANITIZE_ADDRESS__)
#define SAGITTA_CHECKS_ADDRESSES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SAGITTA_CHECKS_ADDRESSES
#endif
#endif

namespace sagitta {

/// Work needs more memory than the caller allows.
class OverLimit : public MachineError {
 public:
  using MachineError::MachineError;
};

/// Hands out pieces of a few large blocks, which it keeps from event to event. It never touches
/// the memory, so that may be a device's. A piece can be given back while kernels that use it are
/// still queued, provided that all users share one queue.
class Arena {
 public:
  /// Where blocks come from. `allocate` throws if it cannot.
  struct Source {
    void* (*allocate)(std::size_t bytes);
    void (*release)(void* block);
  };
  static constexpr std::size_t alignment = 256;
  /// Poisoned bytes after each piece, without which an overrun could land in the next one unseen.
  /// They do not count as in use.
#ifdef SAGITTA_CHECKS_ADDRESSES
  static constexpr std::size_t guard_bytes = alignment;
#else
  static constexpr std::size_t guard_bytes = 0;
#endif

  explicit Arena(Source source) : source_(source) {}
  Arena(Arena const&) = delete;
  Arena& operator=(Arena const&) = delete;
  ~Arena();

  /// From now on `take` throws OverLimit rather than have more than this in use.
  void set_limit(std::size_t bytes) { limit_ = bytes; }
  /// Makes sure that `bytes` are free, so that the pieces to come need no allocation.
  void reserve(std::size_t bytes);
  /// Frees the blocks of which no piece is in use.
  void release_idle();
  [[nodiscard]] void* take(std::size_t wanted);
  void give_back(void* piece) noexcept;

  /// What may still be taken.
  [[nodiscard]] std::size_t room() const { return limit_ > in_use_ ? limit_ - in_use_ : 0; }
  [[nodiscard]] std::size_t bytes_in_use() const { return in_use_; }
  [[nodiscard]] std::size_t peak_in_use() const { return peak_in_use_; }
  [[nodiscard]] std::size_t peak_allocated() const { return peak_allocated_; }

 private:
  struct Piece {
    std::byte* start;
    std::size_t bytes;
    bool free;
  };
  struct Block {
    std::byte* start;
    std::size_t bytes;
    std::vector<Piece> pieces;  ///< By address; they tile the block.
    std::size_t taken = 0;
  };

  void grow(std::size_t bytes);

  Source source_;
  std::vector<Block> blocks_;
  std::size_t limit_ = ~std::size_t{0};
  std::size_t allocated_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_allocated_ = 0;
  std::size_t peak_in_use_ = 0;
};

/// An uninitialised array in an arena, given back when it goes out of scope.
template <class T>
class Allocation {
 public:
  Allocation() = default;
  Allocation(Arena& arena, std::size_t size)
      : arena_(&arena), data_(static_cast<T*>(arena.take(size * sizeof(T)))), size_(size) {}
  Allocation(Allocation&& other) noexcept { swap(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    Allocation(std::move(other)).swap(*this);
    return *this;
  }
  ~Allocation() {
    if (arena_ != nullptr) {
      arena_->give_back(static_cast<void*>(data_));
    }
  }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The size as kernels count.
  [[nodiscard]] int count() const { return static_cast<int>(size_); }

 private:
  void swap(Allocation& other) noexcept {
    std::swap(arena_, other.arena_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  Arena* arena_ = nullptr;
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace sagitta
