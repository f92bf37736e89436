#include "policies/clock.hpp"

#include <algorithm>

#include "policies/host_threads.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

// A call that fails leaves a time out. The fault itself shows when the instance is waited for.
#if defined(SAGITTA_FOR_CUDA)
constexpr bool has_events = true;

void* make_event(Space const& space) {
  cudaEvent_t event = nullptr;
  cudaSetDevice(space.cuda_device());
  cudaEventCreate(&event);
  return event;
}
void destroy(void* event) { cudaEventDestroy(static_cast<cudaEvent_t>(event)); }
void enqueue(void* event, Space const& space) {
  cudaEventRecord(static_cast<cudaEvent_t>(event), space.cuda_stream());
}
float milliseconds(void* begin, void* end) {
  float between = 0;
  cudaEventElapsedTime(&between, static_cast<cudaEvent_t>(begin), static_cast<cudaEvent_t>(end));
  return between;
}

#elif defined(SAGITTA_FOR_HIP)
constexpr bool has_events = true;

void* make_event(Space const& space) {
  hipEvent_t event = nullptr;
  static_cast<void>(hipSetDevice(space.hip_device()));
  static_cast<void>(hipEventCreate(&event));
  return event;
}
void destroy(void* event) { static_cast<void>(hipEventDestroy(static_cast<hipEvent_t>(event))); }
void enqueue(void* event, Space const& space) {
  static_cast<void>(hipEventRecord(static_cast<hipEvent_t>(event), space.hip_stream()));
}
float milliseconds(void* begin, void* end) {
  float between = 0;
  static_cast<void>(
      hipEventElapsedTime(&between, static_cast<hipEvent_t>(begin), static_cast<hipEvent_t>(end)));
  return between;
}

#else
constexpr bool has_events = false;

void* make_event(Space const& /*space*/) { return nullptr; }
void destroy(void* /*event*/) {}
void enqueue(void* /*event*/, Space const& /*space*/) {}
float milliseconds(void* /*begin*/, void* /*end*/) { return 0; }
#endif

}  // namespace

QueueClock::~QueueClock() {
  // A host program may have finalised Kokkos first.
  if (Kokkos::is_initialized()) {
    std::ranges::for_each(marks_, destroy, &Mark::event);
    std::ranges::for_each(spare_events_, destroy);
  }
}

void QueueClock::mark(std::size_t account) {
  if (spare_events_.empty()) {
    spare_events_.push_back(make_event(space_));
  }
  marks_.push_back({spare_events_.back(), account});
  spare_events_.pop_back();
  enqueue(marks_.back().event, space_);
}

void QueueClock::start() {
  if (!has_events) {
    watch_ = {};
  } else if (passed_ == marks_.size()) {
    mark(idle);
  }
}

void QueueClock::stop(std::size_t account) {
  seconds_.resize(std::max(seconds_.size(), account + 1));
  if (has_events) {
    mark(account);
  } else {
    space_.fence();
    seconds_[account] += watch_.seconds() / solos_at_work();
  }
}

void QueueClock::settle() {
  for (; passed_ > 1; --passed_) {
    if (marks_[1].account != idle) {
      seconds_[marks_[1].account] += milliseconds(marks_[0].event, marks_[1].event) / 1000;
    }
    spare_events_.push_back(marks_.front().event);
    marks_.pop_front();
  }
}

void QueueClock::wait() {
  settle();  // The host has nothing else to do now.
  space_.fence();
  passed_ = marks_.size();
}

double QueueClock::seconds(std::size_t account) {
  if (marks_.size() > 1 && Kokkos::is_initialized()) {
    wait();
    settle();
  }
  return account < seconds_.size() ? seconds_[account] : 0;
}

void QueueClock::clear() {
  for (Mark& mark : marks_) {
    mark.account = idle;
  }
  seconds_.clear();
}

}  // namespace sagitta::SAGITTA_BACKEND
