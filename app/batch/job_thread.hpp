#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace sagitta::app {

/// A thread that runs jobs in their order. Once one has failed, the later ones fail likewise.
/// Declare it after all that they use: its destructor waits for the job in hand and drops the rest.
class JobThread {
 public:
  JobThread() : thread_([this](std::stop_token const& stop) { work(stop); }) {}

  std::future<void> submit(std::function<void()> job) {
    std::scoped_lock const lock(mutex_);
    auto done = jobs_.emplace_back(std::move(job), std::promise<void>()).second.get_future();
    waiting_.notify_one();
    return done;
  }

 private:
  void work(std::stop_token const& stop) {
    for (std::exception_ptr failure;;) {
      std::unique_lock lock(mutex_);
      waiting_.wait(lock, stop, [this] { return !jobs_.empty(); });
      if (stop.stop_requested()) {
        return;
      }
      auto [job, done] = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      try {
        failure ? std::rethrow_exception(failure) : job();
        done.set_value();
      } catch (...) {
        done.set_exception(failure = std::current_exception());
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable_any waiting_;
  std::deque<std::pair<std::function<void()>, std::promise<void>>> jobs_;
  std::jthread thread_;
};

}  // namespace sagitta::app
