#pragma once

#include <deque>
#include <vector>

#include "core/support/stopwatch.hpp"
#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Times the work that is queued on one instance. CUDA and HIP note the times on the device, so
/// that the host need not wait for each kernel. The other back ends wait.
class QueueClock {
 public:
  // NOLINTNEXTLINE(modernize-pass-by-value): an instance is a handle
  explicit QueueClock(Space const& space) : space_(space) {}
  QueueClock(QueueClock const&) = delete;
  QueueClock& operator=(QueueClock const&) = delete;
  ~QueueClock();

  void start();
  /// What was queued since `start` counts for this account.
  void stop(std::size_t account);

  /// Adds up the work that has ended, without waiting.
  void settle();
  /// Waits for all work.
  [[nodiscard]] double seconds(std::size_t account);
  void clear();

 private:
  /// Between two events of the device.
  struct Span {
    void* begin;
    void* end;
    std::size_t account;
  };

  void* mark();

  Space space_;
  Stopwatch watch_;
  void* begin_ = nullptr;
  std::deque<Span> open_;
  std::vector<void*> spare_events_;
  std::vector<double> seconds_;
};

}  // namespace sagitta::SAGITTA_BACKEND
