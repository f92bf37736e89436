#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace sagitta::app {

/// The one thread that calls HDF5 while the main thread computes. It runs jobs in their order.
/// Declare it after all that they use: its destructor waits for the job in hand and drops the rest.
class FileThread {
 public:
  FileThread() : thread_([this](std::stop_token const& stop) { work(stop); }) {}

  std::future<void> submit(std::function<void()> job) {
    std::scoped_lock const lock(mutex_);
    auto done = jobs_.emplace_back(std::move(job)).get_future();
    waiting_.notify_one();
    return done;
  }

 private:
  void work(std::stop_token const& stop) {
    for (;;) {
      std::unique_lock lock(mutex_);
      waiting_.wait(lock, stop, [this] { return !jobs_.empty(); });
      if (stop.stop_requested()) {
        return;
      }
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any waiting_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::jthread thread_;
};

}  // namespace sagitta::app
