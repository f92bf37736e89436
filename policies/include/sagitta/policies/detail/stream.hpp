#pragma once

#include <span>
#include <thread>

#include "sagitta/core/detail/arena.hpp"
#include "sagitta/core/detail/stopwatch.hpp"
#include "sagitta/policies/detail/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// An execution-space instance with the memory and the launch settings of the work queued on it.
class Stream {
 public:
  explicit Stream(Space const& space = {}, Policies policies = {}, bool time_kernels = false);

  /// On a GPU, an instance whose work can overlap that of the others.
  [[nodiscard]] static Space separate_instance();

  [[nodiscard]] Space const& space() const { return space_; }
  [[nodiscard]] Arena& arena() { return arena_; }
  [[nodiscard]] int batch_hits() const;
  [[nodiscard]] Usage usage() const;

  /// The table's settings for a kernel, with the caller's on top.
  [[nodiscard]] policy::Launch settings(std::string_view label, policy::Launch table) const;

  /// Calls `enqueue`, and books it under `label`.
  template <class Enqueue>
  void record(std::string_view label, Enqueue const& enqueue) {
    Stopwatch const watch;
    enqueue();
    book(label, watch);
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
  void book(std::string_view label, Stopwatch const& watch);
  void fill_bytes(void* to, std::size_t bytes, unsigned char byte);
  void upload_bytes(void* to, void const* from, std::size_t bytes);
  void download_bytes(void* to, void const* from, std::size_t bytes);
  /// Copies bytes, or without a source sets them, on as many threads as the caller may use.
  void write_on_host(void* to, void const* from, std::size_t bytes, unsigned char byte = 0) const;
  /// The half of the staging memory that was not handed out last.
  char* next_stage();

  Space space_;
  Policies policies_;
  bool time_kernels_;
  std::thread::id owner_ = std::this_thread::get_id();
  Arena arena_;
  Kokkos::View<char*, StagingMemory> staging_;
  bool second_stage_ = false;
  std::vector<KernelTime> kernels_;
};

}  // namespace sagitta::SAGITTA_BACKEND
