// Takes the batches of a request through its chain: in, through the kernels, and out.
#include "algorithms/runtime/engine.hpp"

#include "algorithms/chains/raw.hpp"
#include "algorithms/chains/silicon.hpp"
#include "algorithms/chains/tpc.hpp"
#include "algorithms/runtime/streams.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

class ChainEngine final : public Engine {
 public:
  explicit ChainEngine(Execution const& execution) : streams_(execution) {}

  void load(Geometry const& geometry, Conditions const& conditions,
            Settings const& settings) override {
    if (geometry.has_chamber) {
      tpc::Setup const& setup =
          tpc_.emplace(streams_.kernels, geometry, conditions, settings).setup();
      finder_.emplace(setup.model, setup.gains, settings);
    } else {
      silicon_.emplace(streams_.kernels, geometry, conditions, settings);
    }
  }

  void run(Request const& request, Result const& result) override {
    streams_.kernels.arena().set_limit(request.memory_limit);
    std::visit([&](auto const& task) { perform(task, result); }, request.task);
  }

  [[nodiscard]] std::size_t batch_hits() const override { return streams_.kernels.batch_hits(); }
  [[nodiscard]] Usage usage() const override { return streams_.usage(); }

 private:
  /// Returns `use(chain)` for the detector's chain. Only a TPC is asked to take clusters.
  template <class Hits, class Use>
  [[nodiscard]] TrackTable with_chain(Use const& use) const {
    if constexpr (OfPoints<Hits>) {
      if (silicon_) {
        return use(*silicon_);
      }
    }
    return use(tpc_.value());  // NOLINT(bugprone-unchecked-optional-access): it throws
  }

  template <class Hits>
  TrackTable track(Stream& stream, Input<Hits> const& input) const {
    constexpr std::size_t least_bytes = std::size_t{1} << 22U;
    auto const offsets = input.hits.host.offsets;
    std::size_t const per_hit = silicon_ ? silicon_workspace_per_hit : tpc_workspace_per_hit;
    stream.arena().reserve(least_bytes + per_hit * (offsets.back() - offsets.front()));
    return with_chain<Hits>([&](auto const& chain) { return chain.track(stream, input); });
  }

  template <class Hits>
  void perform(task::FindTracks<Hits> const& task, Result const& result) {
    streams_.pipeline(
        task.batches, stage_batch<Hits>,
        [&](Stream& stream, Batch<Hits> const& /*batch*/, Input<Hits> const& input) {
          return track(stream, input);
        },
        [&](Stream& stream, Batch<Hits> const& /*batch*/, TrackTable const& table) {
          append_tracks(stream, table, *result.tracks);
        });
  }

  template <class Hits>
  void perform(task::RefitTracks<Hits> const& task, Result const& result) {
    using Both = std::pair<Input<Hits>, StoredTracks>;
    streams_.pipeline(
        task.batches,
        [&](Stream& stream, Batch<Hits> const& batch) {
          auto const first = static_cast<int>(batch.first_event - task.batches.front().first_event);
          auto const events = static_cast<int>(batch.hits.offsets.size()) - 1;
          return Both{stage_batch(stream, batch),
                      stage_tracks(stream, *task.stored, {first, first + events})};
        },
        [&](Stream& stream, Batch<Hits> const& /*batch*/, Both const& both) {
          return with_chain<Hits>([&](auto const& chain) {
            return chain.refit(stream, both.first, both.second, task.options);
          });
        },
        [&](Stream& stream, Batch<Hits> const& /*batch*/, TrackTable const& table) {
          append_tracks(stream, table, *result.tracks);
        });
  }

  template <class Raw>
  static Staged<Raw> stage_part(Stream& stream, Part<Raw> const& part) {
    return stage(stream, part.view());
  }

  struct Clustered {
    std::shared_ptr<clustering::Found const> found;
    std::optional<TrackTable> tracks;
  };

  template <class Raw>
  void perform(task::FindClusters<Raw> const& task, Result const& result) {
    // The parts of an event that is not whole yet. Their clusters stay where kernels wrote them.
    std::vector<std::shared_ptr<ClusterTable const>> waiting;
    streams_.pipeline(
        task.parts, stage_part<Raw>,
        [&](Stream& stream, Part<Raw> const& part, Staged<Raw> const& input) {
          Clustered output{std::make_shared<clustering::Found>(
                               make_clusters(stream, input, part.place, finder_.value())),
                           {}};
          if (result.tracks != nullptr) {
            waiting.emplace_back(output.found, &output.found->table);
          }
          if (result.tracks != nullptr && !part.place.goes_on) {
            std::vector<std::uint64_t> offsets;
            output.tracks =
                track(stream,
                      Input<TpcClusters>{.hits = join(stream, std::exchange(waiting, {}), offsets),
                                         .first_event = part.place.first_event,
                                         .gains_applied = true});
          }
          return output;
        },
        [&](Stream& stream, Part<Raw> const& part, Clustered const& output) {
          append_rows(stream, output.found->table, *result.clusters, part.place.continues);
          append_log(output.found->log, *result.log, part.place.continues);
          if (output.tracks) {
            append_tracks(stream, *output.tracks, *result.tracks);
          }
        });
  }

  void perform(task::Compress const& task, Result const& result) {
    using Compressed = std::pair<compression::EncodedUnit, TrackTable>;
    streams_.pipeline(
        task.batches,
        [&](Stream& stream, Batch<TpcClusters> const& batch) {
          auto input = stage_batch(stream, batch);
          input.with_dedx = result.tracks != nullptr;
          return input;
        },
        [&](Stream& stream, Batch<TpcClusters> const& /*batch*/, Input<TpcClusters> const& input) {
          TrackTable table = track(stream, input);
          auto unit = pack(stream, input, table, task.header);
          return Compressed{std::move(unit), std::move(table)};
        },
        [&](Stream& stream, Batch<TpcClusters> const& /*batch*/, Compressed const& done) {
          compression::append_unit(stream, done.first, *result.packed);
          if (result.tracks != nullptr) {
            append_tracks(stream, done.second, *result.tracks);
          }
        });
  }

  void perform(task::Decode const& task, Result const& result) {
    RunTables tables(streams_.kernels);
    Chamber const chamber = task.chamber->view(tables);
    streams_.pipeline(
        task.parts, stage_part<TpcPages>,
        [&](Stream& stream, Part<TpcPages> const& part, Staged<TpcPages> const& input) {
          return decode_pages(stream, input, part.place, chamber, task.strict);
        },
        [&](Stream& stream, Part<TpcPages> const& part, Decoded const& decoded) {
          append_rows(stream, decoded.digits, *result.digits, part.place.continues);
          append_log(decoded.log, *result.log, part.place.continues);
        });
  }

  void perform(task::Decompress const& task, Result const& result) {
    streams_.pipeline(
        task.units,
        [](Stream& stream, packed::Unit const& unit) { return stream.upload(unit.blocks); },
        [&](Stream& stream, packed::Unit const& unit, Buffer<std::uint8_t> const& blocks) {
          return unpack(stream, unit, blocks, task.filter);
        },
        [&](Stream& stream, packed::Unit const& /*unit*/, ClusterTable const& table) {
          append_rows(stream, table, *result.clusters, false);
        });
  }

  Streams streams_;
  std::optional<TpcChain> tpc_;
  std::optional<clustering::Setup> finder_;
  std::optional<SiliconChain> silicon_;
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND

template <>
std::unique_ptr<sagitta::Engine> sagitta::make_engine<sagitta::SAGITTA_BACKEND::backend>(
    Execution const& execution) {
  return std::make_unique<SAGITTA_BACKEND::ChainEngine>(execution);
}
