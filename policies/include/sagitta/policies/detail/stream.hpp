#pragma once

#include <chrono>
#include <span>

#include "sagitta/core/detail/arena.hpp"
#include "sagitta/policies/detail/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A caller's column where kernels can read it: in place on the host, else a copy.
template <class T>
struct Resident {
  T const* data = nullptr;
  Buffer<T> copy;
};

/// An execution-space instance with the memory and the launch settings of the work queued on it.
class Stream {
 public:
  explicit Stream(Space space = {}, Policies policies = {}, bool time_kernels = false);

  [[nodiscard]] Space const& space() const { return space_; }
  [[nodiscard]] Arena& arena() { return arena_; }
  [[nodiscard]] int batch_hits() const;
  [[nodiscard]] Usage usage() const;

  /// The table's settings for a kernel, with the caller's on top.
  [[nodiscard]] policy::Launch settings(std::string_view label, policy::Launch table) const;

  /// Calls `enqueue`, and books it under `label`.
  template <class Enqueue>
  void record(std::string_view label, Enqueue const& enqueue) {
    auto const start = std::chrono::steady_clock::now();
    enqueue();
    book(label, start);
  }

  template <class T>
  [[nodiscard]] Buffer<T> buffer(std::size_t size) {
    return {arena_, size};
  }

  /// A buffer with every byte set to `byte`.
  template <class T>
  [[nodiscard]] Buffer<T> filled(std::size_t size, unsigned char byte) {
    auto made = buffer<T>(size);
    fill_bytes(made.data(), size * sizeof(T), byte);
    return made;
  }

  template <class T>
  [[nodiscard]] Buffer<T> upload(std::span<T const> from) {
    auto made = buffer<T>(from.size());
    upload_bytes(made.data(), from.data(), from.size_bytes());
    return made;
  }

  template <class T>
  [[nodiscard]] Resident<T> resident(std::span<T const> column) {
    if (!on_device || column.empty()) {
      return {column.empty() ? nullptr : column.data(), {}};
    }
    auto copy = upload(column);
    T const* const data = copy.data();
    return {data, std::move(copy)};
  }

  /// Waits for the queue, and copies to the host.
  template <class T>
  void download(T* to, T const* from, std::size_t size) {
    download_bytes(to, from, size * sizeof(T));
  }

  template <class T>
  [[nodiscard]] T read(T const* from) {
    T value{};
    download(&value, from, 1);
    return value;
  }

 private:
  void book(std::string_view label, std::chrono::steady_clock::time_point start);
  void fill_bytes(void* to, std::size_t bytes, unsigned char byte);
  void upload_bytes(void* to, void const* from, std::size_t bytes);
  void download_bytes(void* to, void const* from, std::size_t bytes);
  /// The half of the staging memory that was not handed out last.
  char* next_stage();

  Space space_;
  Policies policies_;
  bool time_kernels_;
  Arena arena_;
  Kokkos::View<char*, StagingMemory> staging_;
  bool second_stage_ = false;
  std::vector<KernelTime> kernels_;
};

}  // namespace sagitta::SAGITTA_BACKEND
