#pragma once

#include "algorithms/runtime/engine.hpp"
#include "algorithms/fit/track_table.hpp"
#include "algorithms/runtime/streams.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A batch, where kernels can read it.
template <class Hits>
struct Input {
  Staged<Hits> hits;
  std::size_t first_event;
  bool gains_applied = false;
  Staged<SpacePoints> its{};
  Staged<SpacePoints> trd{};
  bool with_dedx = true;
};

template <class Hits>
Input<Hits> stage_batch(Stream& stream, Batch<Hits> const& batch) {
  Input<Hits> input{stage(stream, batch.hits), batch.first_event, batch.gains_applied};
  if (!batch.matching.its.offsets.empty()) {
    input.its = stage(stream, batch.matching.its);
  }
  if (!batch.matching.trd.offsets.empty()) {
    input.trd = stage(stream, batch.matching.trd);
  }
  return input;
}

/// Takes batches through a chain: `chain(stream, input)` and `chain.refit(stream, input, stored,
/// options)` each give a TrackTable.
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

  void refit(std::span<Batch<TpcClusters> const> batches, Tracks const& stored,
             Refit const& options, Tracks& tracks) override {
    refit_batches(batches, stored, options, tracks);
  }
  void refit(std::span<Batch<SpacePoints> const> batches, Tracks const& stored,
             Refit const& options, Tracks& tracks) override {
    refit_batches(batches, stored, options, tracks);
  }

  void set_memory_limit(std::size_t bytes) override { streams_.kernels.arena().set_limit(bytes); }
  [[nodiscard]] std::size_t batch_hits() const override { return streams_.kernels.batch_hits(); }
  [[nodiscard]] Usage usage() const override { return streams_.usage(); }

 protected:
  Streams& streams() { return streams_; }

  [[nodiscard]] Chain const& chain() const { return chain_; }

  template <class Hits>
  TrackTable compute(Input<Hits> const& input) {
    constexpr std::size_t least_bytes = std::size_t{1} << 22U;
    auto const offsets = input.hits.host.offsets;
    streams_.kernels.arena().reserve(least_bytes +
                                     Chain::bytes_per_hit * (offsets.back() - offsets.front()));
    return chain_(streams_.kernels, input);
  }

 private:
  template <class Hits>
  static constexpr bool takes = std::is_invocable_v<Chain const&, Stream&, Input<Hits> const&>;

  template <class Hits>
  void run_batches(std::span<Batch<Hits> const> batches, Tracks& tracks) {
    if constexpr (takes<Hits>) {
      streams_.pipeline(
          batches.size(),
          [&](Stream& stream, std::size_t i) { return stage_batch(stream, batches[i]); },
          [&](Stream& /*stream*/, std::size_t /*i*/, Input<Hits> const& input) {
            return compute(input);
          },
          [&](Stream& stream, std::size_t /*i*/, TrackTable const& table) {
            append_tracks(stream, table, tracks);
          });
    } else {
      throw ConfigError("this detector does not take this kind of hits");
    }
  }

  template <class Hits>
  void refit_batches(std::span<Batch<Hits> const> batches, Tracks const& stored,
                     Refit const& options, Tracks& tracks) {
    if constexpr (takes<Hits>) {
      using Both = std::pair<Input<Hits>, StoredTracks>;
      streams_.pipeline(
          batches.size(),
          [&](Stream& stream, std::size_t i) {
            auto const first =
                static_cast<int>(batches[i].first_event - batches.front().first_event);
            return Both{stage_batch(stream, batches[i]),
                        stage_tracks(
                            stream, stored,
                            {first, first + static_cast<int>(batches[i].hits.offsets.size()) - 1})};
          },
          [&](Stream& stream, std::size_t /*i*/, Both const& both) {
            return chain_.refit(stream, both.first, both.second, options);
          },
          [&](Stream& stream, std::size_t /*i*/, TrackTable const& table) {
            append_tracks(stream, table, tracks);
          });
    } else {
      throw ConfigError("this detector does not take this kind of hits");
    }
  }

  Streams streams_;
  Chain chain_;
};

}  // namespace sagitta::SAGITTA_BACKEND
