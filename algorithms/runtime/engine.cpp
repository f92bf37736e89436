// A TPC's engine: its chain, with the cluster finder before it or compression after it.
#include "algorithms/clustering/finder.hpp"
#include "algorithms/compression/units.hpp"
#include "algorithms/chains/tpc.cpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

using Parts = std::vector<std::shared_ptr<clustering::Found const>>;

/// The columns that tracking reads of the clusters of some parts, as one input. They never leave
/// the memory of the kernels.
Staged<TpcClusters> join(Stream& stream, Parts const& parts, std::vector<std::uint64_t>& offsets) {
  std::vector<int> own(parts.front()->table.offsets.size());
  stream.download(own.data(), parts.front()->table.offsets.data(), own.size());
  offsets.assign(own.begin(), own.end());
  for (auto const& part : std::span(parts).subspan(1)) {
    offsets.back() += part->table.sector.size();
  }
  Staged<TpcClusters> all{{.offsets = offsets}, {}, {}};
  std::vector<Copy> copies;
  auto const join_column = [&]<class T>(std::span<T const>& column,
                                        Buffer<T> ClusterColumns<Buffer>::*member) {
    std::byte* to =
        all.copies.emplace_back(stream.buffer<std::byte>(countable(offsets.back()) * sizeof(T)))
            .data();
    column = {reinterpret_cast<T const*>(to), offsets.back()};
    for (auto const& part : parts) {
      Buffer<T> const& from = part->table.*member;
      to += copies.emplace_back(Copy{to, from.data(), from.size() * sizeof(T)}).bytes;
    }
  };
  join_column(all.resident.sector, &ClusterTable::sector);
  join_column(all.resident.row, &ClusterTable::row);
  join_column(all.resident.pad, &ClusterTable::pad);
  join_column(all.resident.time, &ClusterTable::time);
  join_column(all.resident.q_max, &ClusterTable::q_max);
  join_column(all.resident.q_tot, &ClusterTable::q_tot);
  join_column(all.resident.flags, &ClusterTable::flags);
  stream.copy_within(copies);
  return all;
}

class Chamber final : public ChainEngine<TpcChain, TpcEngine> {
 public:
  Chamber(Detector const& detector, Conditions const& conditions, Settings const& settings,
          Execution const& execution)
      : ChainEngine(detector, conditions, settings, execution),
        finder_(streams().kernels, detector.tpc, chain().gains(), settings) {}

  using ChainEngine::run;

  void run(std::span<Part<TpcDigits> const> parts, bool with_tracks, RawResult& result) override {
    run_parts(parts, with_tracks, result);
  }
  void run(std::span<Part<TpcPages> const> parts, bool with_tracks, RawResult& result) override {
    run_parts(parts, with_tracks, result);
  }

  void compress(std::span<Batch<TpcClusters> const> batches, packed::Header const& header,
                Packed& packed, Tracks* tracks) override {
    using Compressed = std::pair<compression::EncodedUnit, TrackTable>;
    streams().pipeline(
        batches.size(),
        [&](Stream& stream, std::size_t i) {
          auto input = stage_batch(stream, batches[i]);
          input.with_dedx = tracks != nullptr;
          return input;
        },
        [&](Stream& stream, std::size_t /*i*/, Input<TpcClusters> const& input) {
          TrackTable table = compute(input);
          packed::Header own = header;
          auto arranged = compression::arrange(stream, input.hits, input.first_event, table, own);
          auto unit = compression::encode(stream, std::move(arranged), table, std::move(own));
          return Compressed{std::move(unit), std::move(table)};
        },
        [&](Stream& stream, std::size_t /*i*/, Compressed const& done) {
          compression::append_unit(stream, done.first, packed);
          if (tracks != nullptr) {
            append_tracks(stream, done.second, *tracks);
          }
        });
  }

 private:
  struct Output {
    Parts::value_type found;
    std::optional<TrackTable> tracks;
  };

  template <class Raw>
  void run_parts(std::span<Part<Raw> const> parts, bool with_tracks, RawResult& result) {
    Parts waiting;
    streams().pipeline(
        parts.size(), [&](Stream& stream, std::size_t i) { return stage(stream, parts[i].view()); },
        [&](Stream& stream, std::size_t i, Staged<Raw> const& input) {
          PartPlace const& place = parts[i].place;
          Output output{std::make_shared<clustering::Found>(
                            clustering::find_clusters(stream, input, place, finder_)),
                        {}};
          if (with_tracks) {
            waiting.push_back(output.found);
          }
          if (with_tracks && !place.goes_on) {
            std::vector<std::uint64_t> offsets;
            output.tracks = compute(Input<TpcClusters>{
                join(stream, std::exchange(waiting, {}), offsets), place.first_event, true});
          }
          return output;
        },
        [&](Stream& stream, std::size_t i, Output const& output) {
          append_rows(stream, output.found->table, result.clusters, parts[i].place.continues);
          append_log(output.found->log, result.log, parts[i].place.continues);
          if (output.tracks) {
            append_tracks(stream, *output.tracks, result.tracks);
          }
        });
  }

  clustering::Setup finder_;
};

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND

template <>
std::unique_ptr<sagitta::TpcEngine> sagitta::make_tpc_engine<sagitta::SAGITTA_BACKEND::backend>(
    Detector const& detector, Conditions const& conditions, Settings const& settings,
    Execution const& execution) {
  using namespace SAGITTA_BACKEND;
  return std::make_unique<Chamber>(detector, conditions, settings, execution);
}
