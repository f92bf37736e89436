#pragma once

#include "sagitta/algorithms/detail/engine.hpp"
#include "sagitta/algorithms/detail/transfer.hpp"
#include "streams.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// Takes batches through a chain, `TrackTable chain(stream, staged hits, first event)`.
template <class Chain, class Interface = Engine>
class ChainEngine : public Interface {
 public:
  ChainEngine(Detector const& detector, Conditions const& conditions, Settings const& settings,
              Execution const& execution)
      : streams_(execution), chain_(streams_.kernels, detector, conditions, settings) {}

  using Interface::run;

  void run(std::span<Batch<TpcClusters> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }
  void run(std::span<Batch<SpacePoints> const> batches, Tracks& tracks) override {
    run_batches(batches, tracks);
  }

  void set_memory_limit(std::size_t bytes) override { streams_.kernels.arena().set_limit(bytes); }
  [[nodiscard]] std::size_t batch_hits() const override { return streams_.kernels.batch_hits(); }
  [[nodiscard]] Usage usage() const override { return streams_.usage(); }

 protected:
  Streams& streams() { return streams_; }

  template <class Hits>
  TrackTable compute(Staged<Hits> const& input, std::size_t first_event) {
    if constexpr (std::is_invocable_v<Chain const&, Stream&, Staged<Hits> const&, std::size_t>) {
      constexpr std::size_t least_bytes = std::size_t{1} << 22U;
      auto const offsets = input.host.offsets;
      streams_.kernels.arena().reserve(least_bytes +
                                       Chain::bytes_per_hit * (offsets.back() - offsets.front()));
      return chain_(streams_.kernels, input, first_event);
    } else {
      throw ConfigError("this detector does not take this kind of hits");
    }
  }

 private:
  template <class Hits>
  void run_batches(std::span<Batch<Hits> const> batches, Tracks& tracks) {
    streams_.pipeline(
        batches.size(),
        [&](Stream& stream, std::size_t i) { return stage(stream, batches[i].hits); },
        [&](Stream& /*stream*/, std::size_t i, Staged<Hits> const& input) {
          return compute(input, batches[i].first_event);
        },
        [&](Stream& stream, std::size_t /*i*/, TrackTable const& table) {
          append_tracks(stream, table, tracks);
        });
  }

  Streams streams_;
  Chain chain_;
};

}  // namespace sagitta::SAGITTA_BACKEND
