#pragma once

#include <future>
#include <optional>

#include "sagitta/algorithms/detail/engine.hpp"
#include "sagitta/algorithms/detail/transfer.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Takes batches through a chain, `TrackTable chain(stream, staged hits, first event)`.
///
/// On a GPU the batches overlap on two execution-space instances: while a second thread queues
/// the kernels of one, the caller's threads copy the one before out and the one after in.
template <class Chain>
class ChainEngine final : public Engine {
 public:
  ChainEngine(Detector const& detector, Conditions const& conditions, Settings const& settings,
              Execution const& execution)
      : kernels_(Stream::separate_instance(), execution.policies, execution.time_kernels),
        copies_(Stream::separate_instance(), {}, execution.time_kernels),
        chain_(kernels_, detector, conditions, settings) {}

  void run(std::span<Batch<TpcClusters> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }
  void run(std::span<Batch<SpacePoints> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }
  void set_memory_limit(std::size_t bytes) override { kernels_.arena().set_limit(bytes); }
  [[nodiscard]] std::size_t batch_hits() const override { return kernels_.batch_hits(); }

  [[nodiscard]] Usage usage() const override {
    Usage all = kernels_.usage();
    Usage const copying = copies_.usage();
    all.peak_device_bytes += copying.peak_device_bytes;
    for (KernelTime const& copy : copying.kernels) {
      all.kernels.push_back({copy.name + "_table", copy.calls, copy.seconds});
    }
    return all;
  }

 private:
  template <class Hits>
  TrackTable compute(Staged<Hits> const& input, std::size_t first_event) {
    if constexpr (std::is_invocable_v<Chain const&, Stream&, Staged<Hits> const&, std::size_t>) {
      constexpr std::size_t least_bytes = std::size_t{1} << 22U;
      auto const offsets = input.host.offsets;
      kernels_.arena().reserve(least_bytes +
                               Chain::bytes_per_hit * (offsets.back() - offsets.front()));
      TrackTable table = chain_(kernels_, input, first_event);
      kernels_.space().fence();
      return table;
    } else {
      throw ConfigError("this detector does not take this kind of hits");
    }
  }

  template <class Hits>
  void run_batches(std::span<Batch<Hits> const> batches, Tracks& tracks) {
    bool const overlap = on_device && batches.size() > 1;
    std::optional<Staged<Hits>> input;
    std::optional<TrackTable> output;
    // Step 0 only copies in, and the last only copies out.
    for (std::size_t step = 0; step <= batches.size() + 1; ++step) {
      std::optional<Staged<Hits>> next_input;
      std::future<TrackTable> computed;
      if (input) {
        computed = std::async(overlap ? std::launch::async : std::launch::deferred,
                              [&] { return compute(*input, batches[step - 1].first_event); });
      }
      if (output) {
        append_tracks(copies_, *output, tracks);
      }
      if (!overlap) {
        output.reset();  // Else its arena is the other thread's for now.
      }
      if (step < batches.size()) {
        next_input = stage(copies_, batches[step].hits);
        copies_.space().fence();
      }
      output = computed.valid() ? std::optional(computed.get()) : std::nullopt;
      input = std::move(next_input);
    }
  }

  Stream kernels_;
  Stream copies_;
  Chain chain_;
};

}  // namespace sagitta::SAGITTA_BACKEND
