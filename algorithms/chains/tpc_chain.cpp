// The TPC chain: the stages in their order, from clusters or raw data to tracks or packed clusters.
#include "chain_engine.hpp"
#include "sagitta/algorithms/detail/clustering/finder.hpp"
#include "sagitta/algorithms/detail/compression/units.hpp"
#include "sagitta/algorithms/detail/tpc/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

Segments find_segments(Stream& stream, Points& points, TpcSetup const& setup) {
  TpcModel const& model = setup.model;
  auto const occupancy = map_occupancy(stream, points, model);
  Claims claims{stream.filled<std::uint32_t>(points.count, 0), {}, {}, 0};
  for (Pass const& pass : setup.passes) {
    auto const seeds = find_seeds(stream, points, pass, model);
    auto candidates = follow(stream, seeds, points, occupancy.view, pass.cuts, model);
    select_segments(stream, candidates, pass.cuts, model, points, claims);
  }
  return settle_shared_hits(stream, std::move(claims));
}

TrackTable find_tracks(Stream& stream, Points points, TpcSetup const& setup) {
  TpcModel const& model = setup.model;
  auto const segments = find_segments(stream, points, setup);
  points.drop_grid();
  auto const ends = fit_segments(stream, segments, points, model);
  auto const links = link_segments(stream, segments, ends, points.events, model);
  auto const chains = build_chains(stream, segments, ends, links, model);
  auto const fits = fit_chains(stream, chains, segments, ends, links, points, model);
  return write_tracks(stream, chains, fits, segments, links, points, model);
}

struct TpcChain {
  static constexpr std::size_t bytes_per_hit = tpc_workspace_per_hit;
  TpcSetup setup;

  TpcChain(Stream& stream, Detector const& detector, Conditions const& conditions,
           Settings const& settings)
      : setup(make_tpc_setup(stream, detector, conditions, settings)) {}

  template <class Hits>
  TrackTable operator()(Stream& stream, Staged<Hits> const& input, std::size_t first_event) const {
    return find_tracks(stream, index_points(stream, input, first_event, setup.model), setup);
  }
};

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
  join_column(all.resident.flags, &ClusterTable::flags);
  stream.copy_within(copies);
  return all;
}

class Chamber final : public ChainEngine<TpcChain, TpcEngine> {
 public:
  Chamber(Detector const& detector, Conditions const& conditions, Settings const& settings,
          Execution const& execution)
      : ChainEngine(detector, conditions, settings, execution),
        finder_(streams().kernels, detector.tpc, conditions.calibration, settings) {}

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
        [&](Stream& stream, std::size_t i) { return stage(stream, batches[i].hits); },
        [&](Stream& stream, std::size_t i, Staged<TpcClusters> const& input) {
          TrackTable table = compute(input, batches[i].first_event);
          packed::Header own = header;
          auto arranged = compression::arrange(stream, input, batches[i].first_event, table, own);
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
            auto const clusters = join(stream, std::exchange(waiting, {}), offsets);
            output.tracks = compute(clusters, place.first_event);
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
