// Takes the batches of a request through its chain: in, through the kernels, and out.
#include "algorithms/runtime/engine.hpp"

#include "algorithms/chains/raw.hpp"
#include "algorithms/chains/silicon.hpp"
#include "algorithms/chains/tpc.hpp"
#include "algorithms/fit/extrapolate.hpp"
#include "algorithms/runtime/lone_batch.hpp"
#include "algorithms/runtime/one_slice.hpp"
#include "algorithms/runtime/solos.hpp"
#include "algorithms/runtime/streams.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// The first of very many items says little about the rest.
constexpr double most_growth = 20;

/// How many times as long as after this item the output will be after all, if they are alike.
template <class Item>
double growth_after(Item const& item, std::span<Item const> items) {
  return std::min(static_cast<double>(items.size()) / static_cast<double>(&item - items.data() + 1),
                  most_growth);
}

/// Batches differ in size, so the output is taken to grow with their hits.
template <class Hits>
double growth_after(Batch<Hits> const& batch, std::span<Batch<Hits> const> batches) {
  auto const hits_until = [&](Batch<Hits> const& last) {
    return static_cast<double>(1 + last.hits.offsets.back() - batches.front().hits.offsets.front());
  };
  return std::min(hits_until(batches.back()) / hits_until(batch), most_growth);
}

class ChainEngine final : public Engine {
 public:
  explicit ChainEngine(Execution const& execution) : streams_(execution) {}

  void load(Geometry const& geometry, Conditions const& conditions,
            Settings const& settings) override {
    if (geometry.has_chamber) {
      tpc::Setup const& setup = tpc_.emplace(kernels(), geometry, conditions, settings).setup();
      finder_.emplace(setup.model, setup.gains, settings);
    } else {
      silicon_.emplace(kernels(), geometry, conditions, settings);
    }
    aligner_.emplace(kernels(), geometry);
    kernels().wait();  // The other streams read these tables too.
  }

  void run(Request const& request, Result const& result) override {
    // Pinning costs more than one copy saves, so a caller who makes only one call is spared it.
    if (has_run_) {
      streams_.start_pinning();
    }
    has_run_ = has_run_ || !std::holds_alternative<task::Reserve>(request.task);
    has_limit_ = request.memory_limit != no_limit;
    kernels().arena().set_limit(request.memory_limit);
    std::visit([&](auto const& task) { perform(task, result); }, request.task);
  }

  [[nodiscard]] bool has_run() const override { return has_run_; }
  void forget_runs() override {
    has_run_ = false;
    streams_.first().kernels.forget_kernels();
    streams_.first().copies.forget_kernels();
  }

  [[nodiscard]] bool is_remote() const override { return streams_.first().kernels.is_remote(); }
  [[nodiscard]] bool reads_in_place(TpcClusters const& frame) override {
    streams_.start_pinning();
    return in_place(streams_.first().copies, frame).has_value();
  }
  [[nodiscard]] std::size_t batch_hits() const override {
    return streams_.first().kernels.batch_hits();
  }
  [[nodiscard]] std::size_t streams() const override { return streams_.most(); }
  [[nodiscard]] std::size_t solos() const override { return streams_.solos(); }
  [[nodiscard]] std::size_t solo_hits() const override {
    return std::min<std::size_t>(batch_hits(), policy::Table<Architecture>::batch_hits);
  }
  [[nodiscard]] Usage usage() const override { return streams_.usage(); }

 private:
  Stream& kernels() { return streams_.first().kernels; }

  /// Returns `use(chain, aligned input)` for the detector's chain. Only a TPC is asked to take
  /// clusters.
  template <class Hits, class Use>
  [[nodiscard]] TrackTable with_chain(Stream& stream, Input<Hits> const& given,
                                      Use const& use) const {
    // NOLINTBEGIN(bugprone-unchecked-optional-access): it throws
    Input<Hits> const input = aligned(stream, given, aligner_.value());
    if constexpr (OfPoints<Hits>) {
      if (silicon_) {
        return use(*silicon_, input);
      }
    }
    return use(tpc_.value(), input);
    // NOLINTEND(bugprone-unchecked-optional-access)
  }

  [[nodiscard]] std::size_t workspace_for(std::size_t hits) const {
    constexpr std::size_t least_bytes = std::size_t{1} << 22U;
    return least_bytes + hits * (silicon_ ? silicon_workspace_per_hit : tpc_workspace_per_hit);
  }

  /// Makes the workspaces for some batches, and returns the number of streams that they get.
  template <class Hits>
  std::size_t reserve_for(std::span<Batch<Hits> const> batches) {
    std::size_t largest = most_hits(batches);
    if (batches.size() <= 1) {
      kernels().arena().reserve(workspace_for(largest));
      return 1;
    }
    // Each stream has its own, so long frames get fewer. All calls ask for the same if they can,
    // with room for the tracks of the batch before.
    largest = std::max(largest, batch_hits());
    std::size_t const count = std::clamp<std::size_t>(batches_per_call * batch_hits() / largest, 1,
                                                      std::min(streams_.most(), batches.size()));
    for (std::size_t pair = 0; pair < count; ++pair) {
      streams_[pair].kernels.arena().reserve(workspace_for(largest + largest / 4));
    }
    return count;
  }

  template <class Hits>
  TrackTable track(Stream& stream, Input<Hits> const& input) const {
    stream.arena().reserve(workspace_for(hits_in(input.hits.host)));
    return with_chain(stream, input, [&](auto const& chain, Input<Hits> const& hits) {
      return chain.track(stream, hits);
    });
  }

  template <class Hits>
  void perform(task::FindTracks<Hits> const& task, Result const& result) {
    auto const compute = [this](Stream& stream, Batch<Hits> const& /*batch*/,
                                Input<Hits> const& input) { return track(stream, input); };
    if constexpr (OfClusters<Hits>) {
      // A small batch is copied sooner than a thread starts, and masses need the charges early.
      if (task.batches.size() == 1 && is_remote() && tpc_ && !tpc_->identifies() &&
          !kernels().has_resident_input() &&
          hits_in(task.batches.front().hits) >= batch_hits() / 4) {
        overlap_within(streams_.first(), lines_, task.batches.front(), compute, *result.tracks);
        return;
      }
    }
    auto const copy_out = [&](Stream& stream, Batch<Hits> const& batch, TrackTable const& table) {
      append_tracks(stream, table, *result.tracks, growth_after(batch, task.batches));
    };
    if (task.solo) {
      std::size_t const largest = most_hits(task.batches);
      share_among_solos(streams_, workspace_for(largest + largest / 4), task.batches,
                        stage_batch<Hits>, compute, copy_out);
    } else {
      streams_.deal(reserve_for(task.batches), task.batches, stage_batch<Hits>, compute, copy_out);
    }
  }

  void perform(task::TrackSlice const& task, Result const& result) {
    auto const compute = [this](Stream& stream, Input<TpcClusters> const& input) {
      return track(stream, input);
    };
    if (task.is_first) {
      taken_ = {};
      taken_ = streams_.first().copies.filled<std::uint64_t>(
          hits_in(task.frame.hits) / block_rows + 1, 0);
    }
    // Before the copy of a slice takes a part of it.
    kernels().arena().reserve(workspace_for(rows_in(task.picked)));
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it throws
    track_slice(streams_.first(), task, taken_, tpc_.value().identifies(), compute, result);
  }

  template <class Hits>
  void perform(task::RefitTracks<Hits> const& task, Result const& result) {
    using Both = std::pair<Input<Hits>, StoredTracks>;
    streams_.first().pipeline(
        task.batches,
        [&](Stream& stream, Batch<Hits> const& batch) {
          auto const first = static_cast<int>(batch.first_event);
          auto const events = static_cast<int>(batch.hits.offsets.size()) - 1;
          return Both{
              stage_batch(stream, batch),
              stage_tracks(stream, *task.stored, {first, first + events}, task.options.from_state)};
        },
        [&](Stream& stream, Batch<Hits> const& /*batch*/, Both const& both) {
          return with_chain(stream, both.first, [&](auto const& chain, Input<Hits> const& hits) {
            return chain.refit(stream, hits, both.second, task.options);
          });
        },
        [&](Stream& stream, Batch<Hits> const& /*batch*/, TrackTable const& table) {
          append_tracks(stream, table, *result.tracks);
        });
  }

  /// Calls `use(stored tracks, the first of them, their last event + 1)` for some events at a time.
  template <class Use>
  void for_each_portion(Tracks const& tracks, Use const& use) {
    constexpr std::uint64_t usual_tracks = 1U << 12U;
    auto const events = static_cast<int>(tracks.events());
    for (int first = 0, end = 1; first < events; first = end++) {
      while (end < events && tracks.offsets[end + 1] - tracks.offsets[first] <= usual_tracks) {
        ++end;
      }
      use(stage_states(tracks, {first, end}), tracks.offsets[first], end);
    }
  }

  [[nodiscard]] vertex::Model const& vertex_model() const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it throws
    return silicon_ ? silicon_->vertex_model() : tpc_.value().vertex_model();
  }

  void perform(task::FindVertices const& /*task*/, Result const& result) {
    Tracks& tracks = *result.tracks;
    for_each_portion(tracks, [&](StoredTracks const& stored, std::uint64_t first, int end) {
      TrackTable const table = find_anew(kernels(), stored, vertex_model());
      kernels().download(tracks.vertex.data() + first, table.columns.vertex.data(),
                         stored.tracks.size());
      append_vertices(kernels(), table, tracks, end);
    });
  }

  void perform(task::Extrapolate const& task, Result const& result) {
    for_each_portion(*task.stored, [&](StoredTracks const& stored, std::uint64_t, int) {
      append_plain(kernels(), extrapolate(kernels(), stored, task.target, vertex_model().navigator),
                   *result.extrapolated);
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
    // Without tracks, and a limit that all would share, the parts do not depend on each other.
    bool const are_apart = result.tracks == nullptr && !has_limit_;
    streams_.deal(
        are_apart ? std::min(streams_.most(), task.parts.size()) : 1, task.parts, stage_part<Raw>,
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
          append_rows(stream, output.found->table, *result.clusters, part.place.continues,
                      growth_after(part, task.parts));
          append_log(output.found->log, *result.log, part.place.continues);
          if (output.tracks) {
            append_tracks(stream, *output.tracks, *result.tracks);
          }
        });
  }

  void perform(task::Compress const& task, Result const& result) {
    using Compressed = std::pair<compression::EncodedUnit, TrackTable>;
    streams_.first().pipeline(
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

  void perform(task::Pack const& task, Result const& result) {
    auto& [stream, copies] = streams_.first();
    if (!is_remote()) {
      taken_ = {};
      copies.arena().release_idle();  // The pieces take the place of the frame's slices.
    }
    Input<TpcClusters> input = stage_batch(copies, task.clusters);
    input.hits.rows = task.rows;
    copies.wait();
    TrackTable table;
    table.offsets = stream.upload<int>(std::array{0, static_cast<int>(task.tracks->size())});
    table.hits = {stream.upload<std::uint64_t>(task.tracks->hit_offsets),
                  stream.upload<std::uint32_t>(task.tracks->hit_index)};
    table.columns.pt = stream.upload<float>(task.tracks->pt);
    compression::append_unit(stream, pack(stream, input, table, task.header), *result.packed);
  }

  void perform(task::Reserve const& task, Result const& /*result*/) { reserve_for(task.batches); }

  void perform(task::Decode const& task, Result const& result) {
    RunTables tables(kernels());
    Chamber const chamber = task.chamber->view(tables);
    streams_.first().pipeline(
        task.parts, stage_part<TpcPages>,
        [&](Stream& stream, Part<TpcPages> const& part, Staged<TpcPages> const& input) {
          return decode_pages(stream, input, part.place, chamber, task.strict);
        },
        [&](Stream& stream, Part<TpcPages> const& part, Decoded const& decoded) {
          append_rows(stream, decoded.digits, *result.digits, part.place.continues,
                      growth_after(part, task.parts));
          append_log(decoded.log, *result.log, part.place.continues);
        });
  }

  void perform(task::Decompress const& task, Result const& result) {
    streams_.first().pipeline(
        task.units,
        [](Stream& stream, packed::Unit const& unit) { return stream.upload(unit.blocks); },
        [&](Stream& stream, packed::Unit const& unit, Buffer<std::uint8_t> const& blocks) {
          return unpack(stream, unit, blocks, task.filter);
        },
        [&](Stream& stream, packed::Unit const& unit, ClusterTable const& table) {
          append_rows(stream, table, *result.clusters, false, growth_after(unit, task.units));
        });
  }

  Streams streams_;
  TakenRows taken_;  ///< Of the frame that is being cut.
  LineStager lines_{(host_threads() + 1) / 2};
  bool has_run_ = false;
  bool has_limit_ = false;
  std::optional<Aligner> aligner_;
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
