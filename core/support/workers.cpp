#include "core/support/workers.hpp"

#include <utility>

namespace sagitta {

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
  std::unique_lock lock(mutex_);
  while (helpers_.size() + 1 < std::min(threads_, count)) {
    helpers_.emplace_back([this] { serve(); });
  }
  job_ = {.work = &work, .end = count};
  if (count > 1) {
    has_work_.notify_all();
  }
  take_items(lock);
  is_idle_.wait(lock, [this] { return busy_ == 0; });
  if (std::exception_ptr const failure = std::exchange(job_, {}).failure) {
    std::rethrow_exception(failure);
  }
}

void Workers::serve() {
  for (std::unique_lock lock(mutex_); !is_stopping_; has_work_.wait(lock)) {
    take_items(lock);
    is_idle_.notify_one();
  }
}

void Workers::take_items(std::unique_lock<std::mutex>& lock) {
  while (job_.next < job_.end) {
    std::size_t const item = job_.next++;
    auto const& work = *job_.work;
    std::exception_ptr failure;
    ++busy_;
    lock.unlock();
    try {
      work(item);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --busy_;
    if (failure && item < job_.end) {
      job_.end = item;
      job_.failure = failure;
    }
  }
}

}  // namespace sagitta
