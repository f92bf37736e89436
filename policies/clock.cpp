#include "policies/clock.hpp"

#include <algorithm>
#include <utility>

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
/// False if the second has not passed yet.
bool measure(void* begin, void* end, float& milliseconds) {
  return cudaEventQuery(static_cast<cudaEvent_t>(end)) == cudaSuccess &&
         cudaEventElapsedTime(&milliseconds, static_cast<cudaEvent_t>(begin),
                              static_cast<cudaEvent_t>(end)) == cudaSuccess;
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
bool measure(void* begin, void* end, float& milliseconds) {
  return hipEventQuery(static_cast<hipEvent_t>(end)) == hipSuccess &&
         hipEventElapsedTime(&milliseconds, static_cast<hipEvent_t>(begin),
                             static_cast<hipEvent_t>(end)) == hipSuccess;
}

#else
constexpr bool has_events = false;

void* make_event(Space const& /*space*/) { return nullptr; }
void destroy(void* /*event*/) {}
void enqueue(void* /*event*/, Space const& /*space*/) {}
bool measure(void* /*begin*/, void* /*end*/, float& /*milliseconds*/) { return false; }
#endif

}  // namespace

QueueClock::~QueueClock() {
  clear();
  if (begin_ != nullptr) {
    spare_events_.push_back(begin_);
  }
  // A host program may have finalised Kokkos first.
  if (Kokkos::is_initialized()) {
    std::ranges::for_each(spare_events_, destroy);
  }
}

void* QueueClock::mark() {
  if (spare_events_.empty()) {
    spare_events_.push_back(make_event(space_));
  }
  void* const event = spare_events_.back();
  spare_events_.pop_back();
  enqueue(event, space_);
  return event;
}

void QueueClock::start() {
  if (!has_events) {
    watch_ = {};
  } else if (begin_ != nullptr) {
    enqueue(begin_, space_);  // The work after the last start threw.
  } else {
    begin_ = mark();
  }
}

void QueueClock::stop(std::size_t account) {
  seconds_.resize(std::max(seconds_.size(), account + 1));
  if (has_events) {
    open_.push_back({std::exchange(begin_, nullptr), mark(), account});
  } else {
    space_.fence();
    seconds_[account] += watch_.seconds();
  }
}

void QueueClock::settle() {
  for (float milliseconds = 0;
       !open_.empty() && measure(open_.front().begin, open_.front().end, milliseconds);
       open_.pop_front()) {
    seconds_[open_.front().account] += milliseconds / 1000;
    spare_events_.insert(spare_events_.end(), {open_.front().begin, open_.front().end});
  }
}

double QueueClock::seconds(std::size_t account) {
  if (!open_.empty() && Kokkos::is_initialized()) {
    space_.fence();
    settle();
  }
  return account < seconds_.size() ? seconds_[account] : 0;
}

void QueueClock::clear() {
  for (Span const& span : std::exchange(open_, {})) {
    spare_events_.insert(spare_events_.end(), {span.begin, span.end});
  }
  seconds_.clear();
}

}  // namespace sagitta::SAGITTA_BACKEND
