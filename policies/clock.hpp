#pragma once

#include <deque>
#include <vector>

#include "core/support/stopwatch.hpp"
#include "policies/backend.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Times the work that is queued on one instance. CUDA and HIP note the times on the device, so
/// that the host need not wait for each kernel. The other back ends wait. Threads that are solo
/// count their times in equal shares, which add up to that of the wall clock.
class QueueClock {
 public:
  // NOLINTNEXTLINE(modernize-pass-by-value): an instance is a handle
  explicit QueueClock(Space const& space) : space_(space) {}
  QueueClock(QueueClock const&) = delete;
  QueueClock& operator=(QueueClock const&) = delete;
  ~QueueClock();

  void start();
  /// What was queued since `start` counts for this account. So does any time in which the device
  /// has waited for the host since the `stop` before, unless the host has waited for the device.
  void stop(std::size_t account);

  /// Waits for all work.
  void wait();
  [[nodiscard]] double seconds(std::size_t account);
  void clear();

 private:
  static constexpr std::size_t idle = ~std::size_t{0};

  /// An event of the device, and the account for the time since the one before.
  struct Mark {
    void* event;
    std::size_t account;
  };

  void mark(std::size_t account);
  /// Adds up the times between the marks that have passed.
  void settle();

  Space space_;
  Stopwatch watch_;
  std::deque<Mark> marks_;
  std::size_t passed_ = 0;  ///< So many of them are known to have.
  std::vector<void*> spare_events_;
  std::vector<double> seconds_;
};

}  // namespace sagitta::SAGITTA_BACKEND
