#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace sagitta {

/// Hands the items from 0 up to a count to any number of threads, in their order.
class ItemQueue {
 public:
  explicit ItemQueue(std::size_t count) : end_(count) {}

  /// Calls `work` for items until none is left, or only those after one that has failed.
  void take(std::function<void(std::size_t)> const& work) noexcept;
  /// When all threads are done, throws what the lowest item that failed did.
  void rethrow() const;

 private:
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> end_;  ///< After a failure, the item that failed.
  std::mutex failing_;
  std::exception_ptr failure_;
};

/// Threads for the host's work around the kernels: reading files, and cutting and joining tables.
/// They sleep when they have been idle for a moment. A second team of OpenMP would spin on, and
/// slow down that of the kernels. One thread at a time may hand out work, and takes part in it.
class Workers {
 public:
  /// `threads` counts the caller's. The others start when there is first work for them.
  explicit Workers(int threads = 1) : threads_(std::max(threads, 1)) {}
  Workers(Workers const&) = delete;
  Workers& operator=(Workers const&) = delete;
  ~Workers();

  [[nodiscard]] std::size_t threads() const { return threads_; }

  /// Calls `work(item)` for the items from 0 up to `count`, each of which should take some
  /// microseconds at least. If any throw, it throws what the lowest of them did.
  void for_each(std::size_t count, std::function<void(std::size_t)> const& work);

  /// Calls `work(begin, end)` for the stretches of `length` that `size` items make up.
  template <class Work>
  void for_stretches(std::size_t size, std::size_t length, Work const& work) {
    for_each((size + length - 1) / length,
             [&](std::size_t i) { work(i * length, std::min(size, (i + 1) * length)); });
  }

 private:
  struct Job {
    std::function<void(std::size_t)> const& work;
    ItemQueue items;
  };

  void announce();
  void serve();

  std::size_t threads_;
  std::atomic<Job*> job_ = nullptr;  ///< While it has items that no thread has taken.
  std::atomic<int> news_ = 0;        ///< It changes with each job, and at the end.
  std::atomic<int> busy_ = 0;        ///< The helpers that may have seen the job.
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace sagitta
