#pragma once

#include "algorithms/primitives/append.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// One thread's share of an item that has a long loop of independent steps: those from `first`
/// on, `stride` apart. On a GPU neighbouring threads thus read neighbouring memory, and no thread
/// is left alone with the longest item.
struct Share {
  static constexpr int stride = on_device ? 16 : 1;
  int item;
  int first;
};

template <class Kernel>
struct EachShare {
  static constexpr char const* label = Kernel::label;
  Kernel kernel;

  SAGITTA_INLINE void operator()(int i) const {
    kernel(Share{i / Share::stride, i % Share::stride});
  }
};

/// Launches a kernel with `void operator()(Share)`.
template <class Kernel>
void launch_shares(Stream& stream, int items, Kernel const& kernel) {
  launch(stream, countable(static_cast<std::uint64_t>(items) * Share::stride),
         EachShare<Kernel>{kernel});
}

}  // namespace sagitta::SAGITTA_BACKEND
