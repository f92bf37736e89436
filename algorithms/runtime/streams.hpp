#pragma once

#include <future>
#include <optional>

#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// An engine's two execution-space instances.
struct Streams {
  Stream kernels;
  Stream copies;

  explicit Streams(Execution const& execution)
      : kernels(execution.instance ? *static_cast<Space const*>(execution.instance.get())
                                   : Stream::separate_instance(),
                execution.policies, execution.time_kernels),
        copies(Stream::separate_instance(), {}, execution.time_kernels) {
    kernels.set_resident_input(execution.instance != nullptr);
    copies.set_resident_input(execution.instance != nullptr);
  }

  [[nodiscard]] Usage usage() const {
    Usage all = kernels.usage();
    Usage const copying = copies.usage();
    all.peak_device_bytes += copying.peak_device_bytes;
    for (KernelTime const& copy : copying.kernels) {
      all.kernels.push_back({copy.name + "_table", copy.calls, copy.seconds});
    }
    return all;
  }

  /// Takes each item through `input = copy_in(stream, item)`, `output = compute(stream, item,
  /// input)` and `copy_out(stream, item, output)`.
  ///
  /// On a GPU they overlap: while a second thread queues the kernels of one, the caller's threads
  /// copy the one before out and the one after in.
  template <class Item, class CopyIn, class Compute, class CopyOut>
  void pipeline(std::span<Item const> items, CopyIn const& copy_in, Compute const& compute,
                CopyOut const& copy_out) {
    using Input = std::invoke_result_t<CopyIn const&, Stream&, Item const&>;
    using Output = std::invoke_result_t<Compute, Stream&, Item const&, Input const&>;
    std::size_t const count = items.size();
    bool const overlap = on_device && count > 1;
    std::optional<Input> input;
    std::optional<Output> output;
    // Step 0 only copies in, and the last only copies out.
    for (std::size_t step = 0; step <= count + 1; ++step) {
      std::optional<Input> next_input;
      std::future<Output> computed;
      if (input) {
        computed = std::async(overlap ? std::launch::async : std::launch::deferred, [&] {
          Output made = compute(kernels, items[step - 1], *input);
          kernels.space().fence();
          return made;
        });
      }
      if (output) {
        copy_out(copies, items[step - 2], *output);
      }
      if (!overlap) {
        output.reset();  // Else its arena is the other thread's for now.
      }
      if (step < count) {
        next_input = copy_in(copies, items[step]);
        copies.space().fence();
      }
      output = computed.valid() ? std::optional(computed.get()) : std::nullopt;
      input = std::move(next_input);
    }
  }
};

}  // namespace sagitta::SAGITTA_BACKEND
