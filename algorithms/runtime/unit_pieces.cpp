#include "algorithms/runtime/unit_pieces.hpp"

#include <bit>
#include <numeric>
#include <tuple>

#include "core/support/arena.hpp"
#include "core/tables/gather.hpp"

namespace sagitta {
namespace {

using packed::block_clusters;

/// Some blocks of a unit, whose checksums depend on their numbers.
struct BlockRun {
  std::vector<packed::Block> directory;
  std::vector<std::uint32_t> words;

  /// Appends the blocks `some` of a unit, which start at `bytes`. Returns the bytes after them.
  std::span<std::uint8_t const> append(packed::Unit const& unit, Range some,
                                       std::span<std::uint8_t const> bytes) {
    for (int block = some.begin; block < some.end; ++block) {
      packed::Block const entry = unit.header.blocks[block];
      auto const own = bytes.first(entry.words * sizeof(std::uint32_t));
      bytes = bytes.subspan(own.size());
      words.resize(words.size() + entry.words);
      std::uint32_t* const copy = &words[words.size() - entry.words];
      std::ranges::copy(own, reinterpret_cast<std::uint8_t*>(copy));
      if (packed::checksum(copy, static_cast<int>(entry.words), block) != entry.checksum) {
        throw unit.damaged(block, "is damaged");
      }
      directory.push_back(entry);
    }
    return bytes;
  }

  /// Numbers the blocks from `first` on.
  void seal(std::size_t first) {
    std::uint32_t const* start = words.data();
    for (packed::Block& block : directory) {
      block.checksum = packed::checksum(start, static_cast<int>(block.words), first++);
      start += block.words;
    }
  }
};

template <class T>
std::span<std::uint8_t const> bytes_of(std::vector<T> const& values) {
  return {reinterpret_cast<std::uint8_t const*>(values.data()), values.size() * sizeof(T)};
}

/// The rows of an event in the order in which they are coded, without those that are dropped.
struct CodingOrder {
  Column<std::uint32_t> attached;
  std::vector<std::uint64_t> track_offsets{0};  ///< In `attached`.
  std::vector<float> pt;
  Column<std::uint32_t> unattached;

  CodingOrder(Workers& workers, TpcClusters const& c, Tracks const& tracks, float least_pt) {
    std::vector<std::uint8_t> is_on_track(c.time.size());
    for (auto track = tracks.offsets[tracks.events() - 1]; track < tracks.size(); ++track) {
      auto const hits = tracks.hits(track);
      for (std::uint32_t const hit : hits) {
        is_on_track[hit] = 1;
      }
      if (!(tracks.pt[track] < least_pt)) {
        attached.insert(attached.end(), hits.begin(), hits.end());
        track_offsets.push_back(attached.size());
        pt.push_back(tracks.pt[track]);
      }
    }
    select_rows(
        workers, is_on_track.size(), [&](std::size_t row) { return is_on_track[row] == 0; },
        unattached);
    // By their bits, since no value has been checked yet. A kernel sorts each piece exactly.
    std::ranges::sort(unattached, {}, [&](std::uint32_t row) {
      return std::tuple(c.sector[row], c.row[row], std::bit_cast<std::uint32_t>(c.time[row]),
                        std::bit_cast<std::uint32_t>(c.pad[row]));
    });
  }

  /// The tracks of the clusters `some` of `attached`, cut off at both ends, as one event whose rows
  /// start with those clusters.
  [[nodiscard]] Tracks tracks_of(Range some) const {
    Tracks tracks;
    tracks.hit_index.resize(some.size());
    std::iota(tracks.hit_index.begin(), tracks.hit_index.end(), 0);
    auto end = std::ranges::upper_bound(track_offsets, static_cast<std::uint64_t>(some.begin));
    for (; tracks.hit_offsets.back() < tracks.hit_index.size(); ++end) {
      tracks.hit_offsets.push_back(std::min<std::uint64_t>(*end, some.end) - some.begin);
      tracks.pt.push_back(pt[end - track_offsets.begin() - 1]);
    }
    return tracks;
  }
};

/// One piece's share of so many clusters: whole blocks, unless it is the last.
Range share_of(std::size_t clusters, int piece, int pieces) {
  auto const start = [&](std::size_t of) {
    std::size_t const blocks = packed::blocks_for(static_cast<int>(clusters));
    return static_cast<int>(std::min(blocks * of / pieces * block_clusters, clusters));
  };
  return {start(piece), start(piece + 1)};
}

/// Merges the last `pieces` times `events` events of a table, which are sorted each, into `events`.
void merge_pieces(Workers& workers, std::size_t pieces, std::size_t events, int sectors,
                  Clusters& c) {
  std::size_t const first_event = c.events() - pieces * events;
  std::size_t const first_row = c.offsets[first_event];
  auto const parts = std::span(c.offsets).subspan(first_event);
  Column<std::uint64_t> merged{first_row};
  for (std::size_t event = 0; event < events; ++event) {
    merged.push_back(merged.back());
    for (std::size_t part = event; part < pieces * events; part += events) {
      merged.back() += parts[part + 1] - parts[part];
    }
  }
  auto const is_less = [&](std::size_t a, std::size_t b) {
    auto const place = [&](std::size_t i) { return std::tuple(c.row[i], c.time[i], c.pad[i]); };
    auto const shape = [&](std::size_t i) {
      auto const of = [i](auto const& column) { return column.empty() ? 0 : column[i]; };
      return std::tuple(of(c.sigma_pad), of(c.sigma_time), of(c.q_max), of(c.q_tot), of(c.flags));
    };
    return place(a) != place(b) ? place(a) < place(b) : shape(a) < shape(b);
  };

  Column<std::uint32_t> order(merged.back() - first_row);  // Both count from `first_row`.
  workers.for_each(events * sectors, [&](std::size_t item) {
    std::size_t const event = item / sectors;
    std::vector<std::pair<std::size_t, std::size_t>> runs;
    std::uint32_t* start = order.data() + (merged[event] - first_row);
    for (std::size_t part = event; part < pieces * events; part += events) {
      auto const [from, to] = std::equal_range(c.sector.data() + parts[part],
                                               c.sector.data() + parts[part + 1], item % sectors);
      runs.emplace_back(from - c.sector.data() - first_row, to - from);
      start += from - c.sector.data() - parts[part];
    }
    std::uint32_t* end = start;
    for (auto const& [first, size] : runs) {
      std::uint32_t* const middle = std::exchange(end, end + size);
      std::iota(middle, end, first);
      std::inplace_merge(start, middle, end, [&](std::size_t a, std::size_t b) {
        return is_less(first_row + a, first_row + b);
      });
    }
  });
  // One column at a time, so that the table is never held twice.
  for_each_column(
      [&]<class T>(ColumnInfo, Column<T>& column) {
        if (!column.empty()) {
          Column<T> const old(column.data() + first_row, column.data() + column.size());
          workers.for_stretches(order.size(), stretch_rows, [&](std::size_t i, std::size_t end) {
            for (; i < end; ++i) {
              column[first_row + i] = old[order[i]];
            }
          });
        }
      },
      c);
  c.offsets.resize(first_event);
  c.offsets.insert(c.offsets.end(), merged.begin(), merged.end());
}

}  // namespace

void pack_in_pieces(Engine& engine, Workers& workers, std::size_t memory_limit,
                    Batch<TpcClusters> const& event, Tracks const& tracks, packed::Header header,
                    Packed& packed) {
  CodingOrder const order(workers, event.hits, tracks, header.least_pt());
  std::size_t const clusters = order.attached.size() + order.unattached.size();
  // Each share may be rounded up by a block.
  std::size_t const most = std::max<std::size_t>(memory_limit / compress_workspace_per_hit,
                                                 std::size_t{3} * block_clusters);
  auto const pieces = static_cast<int>(clusters / (most - std::size_t{2} * block_clusters) + 1);

  header.least_frequency = 1;  // Those of the first piece have to serve for all.
  BlockRun attached;
  BlockRun unattached;
  Clusters piece;
  for (int i = 0; i < pieces; ++i) {
    Range const on_tracks = share_of(order.attached.size(), i, pieces);
    Range const others = share_of(order.unattached.size(), i, pieces);
    Column<std::uint32_t> rows(order.attached.begin() + on_tracks.begin,
                               order.attached.begin() + on_tracks.end);
    rows.insert(rows.end(), order.unattached.begin() + others.begin,
                order.unattached.begin() + others.end);
    gather_rows(workers, event.hits, rows, piece);
    Tracks const own = order.tracks_of(on_tracks);
    Packed coded;
    engine.run({task::Pack{{piece.view(), event.first_event}, rows, &own, header}, memory_limit},
               {.packed = &coded});

    std::span<std::uint8_t const> bytes = coded.bytes;
    packed::Unit const unit = packed::take_unit(bytes, 0);
    int const middle = packed::blocks_for(on_tracks.size());
    unattached.append(unit, {middle, static_cast<int>(unit.header.blocks.size())},
                      attached.append(unit, {0, middle}, unit.blocks));
    header = unit.header;
  }

  attached.seal(0);
  unattached.seal(attached.directory.size());
  header.attached = order.attached.size();
  header.events = {static_cast<std::uint32_t>(clusters)};
  header.blocks = attached.directory;
  header.blocks.insert(header.blocks.end(), unattached.directory.begin(),
                       unattached.directory.end());
  std::vector<std::uint32_t> const start = serialise(header);
  for (auto const part : {bytes_of(start), bytes_of(attached.words), bytes_of(unattached.words)}) {
    packed.bytes.insert(packed.bytes.end(), part.begin(), part.end());
  }
  packed.offsets.push_back(packed.offsets.back() + clusters);
  packed.unit_offsets.push_back(packed.bytes.size());
  packed.unit_events.push_back(packed.offsets.size() - 1);
}

void unpack_in_pieces(Engine& engine, Workers& workers, std::size_t memory_limit,
                      packed::Unit const& unit, ClusterFilter const& filter, Clusters& clusters) {
  constexpr std::size_t workspace_per_block = std::size_t{64} * block_clusters;
  packed::Header const& whole = unit.header;
  auto const blocks = static_cast<int>(whole.blocks.size());
  auto const attached = static_cast<int>(whole.attached);
  // The clusters before a block, and those of them that are on tracks.
  auto const attached_before = [&](int block) {
    return std::min<std::int64_t>(std::int64_t{block} * block_clusters, attached);
  };
  auto const before = [&](int block) {
    std::int64_t const others = std::max(block - packed::blocks_for(attached), 0);
    return std::min(attached_before(block) + others * block_clusters,
                    static_cast<std::int64_t>(whole.clusters()));
  };

  auto most = static_cast<int>(
      std::max<std::size_t>(std::min<std::size_t>(memory_limit / workspace_per_block, blocks), 1));
  std::span<std::uint8_t const> rest = unit.blocks;
  std::size_t pieces = 0;
  for (int first = 0; first < blocks || pieces == 0;) {
    Range const some{first, std::min(first + most, blocks)};
    BlockRun run;
    auto const after = run.append(unit, some, rest);
    run.seal(0);
    packed::Unit piece{whole, unit.number, bytes_of(run.words), static_cast<std::size_t>(first)};
    piece.header.blocks = run.directory;
    piece.header.attached = attached_before(some.end) - attached_before(first);
    // Each cluster names its event. The decoder needs only their number, and that of all clusters.
    std::ranges::fill(piece.header.events, 0);
    piece.header.events.front() = before(some.end) - before(first);
    try {
      engine.run({task::Decompress{{&piece, 1}, filter}, memory_limit}, {.clusters = &clusters});
    } catch (OverLimit const&) {
      if (most == 1) {
        throw;
      }
      most = most * 3 / 4;
      continue;
    }
    ++pieces;
    first = some.end;
    rest = after;
  }
  if (pieces > 1) {
    merge_pieces(workers, pieces, whole.events.size(), 2 * static_cast<int>(whole.sectors),
                 clusters);
  }
}

}  // namespace sagitta
