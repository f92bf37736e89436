#include "core/support/workers.hpp"

#include "core/support/stopwatch.hpp"

namespace sagitta {
namespace {

/// Waits until a number is no longer `seen`, at first without sleeping. To wake a dozen threads can
/// take a millisecond, which is as much as a short job takes.
void await_change(std::atomic<int> const& number, int seen) {
  constexpr double longest = 3e-4;  // Seconds.
  for (Stopwatch const watch; number == seen && watch.seconds() < longest;) {
    std::this_thread::yield();
  }
  number.wait(seen);
}

}  // namespace

void ItemQueue::take(std::function<void(std::size_t)> const& work) noexcept {
  for (std::size_t item = next_++; item < end_; item = next_++) {
    try {
      work(item);
    } catch (...) {
      std::scoped_lock const lock(failing_);
      if (item < end_) {
        end_ = item;
        failure_ = std::current_exception();
      }
    }
  }
}

void ItemQueue::rethrow() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

Workers::~Workers() {
  is_stopping_ = true;
  announce();
  for (std::thread& helper : helpers_) {
    helper.join();
  }
}

void Workers::announce() {
  ++news_;
  news_.notify_all();
}

void Workers::for_each(std::size_t count, std::function<void(std::size_t)> const& work) {
  while (helpers_.size() + 1 < std::min(threads_, count)) {
    helpers_.emplace_back([this] { serve(); });
  }
  Job job{work, ItemQueue(count)};
  if (count > 1) {
    job_ = &job;
    announce();
  }
  job.items.take(work);
  // A helper counts itself before it looks for the job, so none is missed here.
  job_ = nullptr;
  for (int busy = busy_; busy > 0; busy = busy_) {
    await_change(busy_, busy);
  }
  job.items.rethrow();
}

void Workers::serve() {
  for (int seen = news_; !is_stopping_; seen = news_) {
    ++busy_;
    if (Job* const job = job_) {
      job->items.take(job->work);
    }
    if (--busy_ == 0) {
      busy_.notify_one();
    }
    await_change(news_, seen);
  }
}

}  // namespace sagitta
