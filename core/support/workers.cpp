#include "core/support/workers.hpp"

#include "core/support/stopwatch.hpp"

namespace sagitta {
namespace {

/// Waits for a condition without sleeping, but not for long. To wake a dozen threads can take a
/// millisecond, which is as much as a short job takes.
template <class Condition>
void linger(Condition const& condition) {
  constexpr double longest = 2e-4;  // Seconds.
  for (Stopwatch const watch; !condition() && watch.seconds() < longest;) {
    std::this_thread::yield();
  }
}

}  // namespace

Workers::~Workers() {
  {
    std::scoped_lock const lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& helper : helpers_) {
    helper.join();
  }
}

void Workers::for_each(std::size_t count, std::function<void(std::size_t)> const& work) {
  while (helpers_.size() + 1 < std::min(threads_, count)) {
    helpers_.emplace_back([this] { serve(); });
  }
  Job job{work, count};
  std::unique_lock lock(mutex_, std::defer_lock);
  if (count > 1) {
    lock.lock();
    job_ = &job;
    lock.unlock();
    ++jobs_;
    has_work_.notify_all();
  }
  take_items(job);
  linger([this] { return busy_ == 0; });
  lock.lock();
  job_ = nullptr;
  is_idle_.wait(lock, [this] { return busy_ == 0; });
  if (job.failure) {
    std::rethrow_exception(job.failure);
  }
}

void Workers::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock,
                   [this] { return is_stopping_ || (job_ != nullptr && job_->next < job_->end); });
    if (is_stopping_) {
      return;
    }
    Job& job = *job_;
    ++busy_;
    lock.unlock();
    take_items(job);
    std::size_t const seen = jobs_;
    if (--busy_ == 0) {
      lock.lock();  // So the caller either has yet to look, or waits already.
      lock.unlock();
      is_idle_.notify_one();
    }
    linger([&] { return jobs_ != seen; });
  }
}

void Workers::take_items(Job& job) {
  for (std::size_t item = job.next++; item < job.end; item = job.next++) {
    try {
      job.work(item);
    } catch (...) {
      std::scoped_lock const lock(mutex_);
      if (item < job.end) {
        job.end = item;
        job.failure = std::current_exception();
      }
    }
  }
}

}  // namespace sagitta
