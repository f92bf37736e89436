// From blocks to sorted columns. Whatever a block holds, no read or write leaves its place.
#include <cmath>

#include "sagitta/algorithms/detail/primitives/scan.hpp"
#include "symbols.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

/// Writes the symbol of each slot.
struct SpreadSymbols {
  static constexpr char const* label = "sagitta::compression::spread_symbols";
  Slots const* slots;
  std::uint8_t* symbol_of_slot;

  SAGITTA_INLINE void operator()(int token) const {
    Slots const share = slots[token];
    std::uint8_t* const out = symbol_of_slot + token / symbols * scale + share.first;
    for (int i = 0; i < share.count; ++i) {
      out[i] = static_cast<std::uint8_t>(token % symbols);
    }
  }
};

struct BlockReader {
  std::uint32_t const* words;
  int last;  ///< The block's last word. Reads beyond it give that one.
  Array<std::uint32_t, coder_states> states;
  int bit;   ///< The next plain one.
  int half;  ///< The coder's next 16 bits.

  SAGITTA_INLINE std::uint32_t bits(int count) {
    std::uint64_t const two =
        words[min(bit >> 5, last)] | std::uint64_t{words[min((bit >> 5) + 1, last)]} << 32U;
    std::uint32_t const value = low_bits(two >> (bit & 31), count);
    bit += count;
    return value;
  }

  SAGITTA_INLINE std::uint32_t number(Field field, int table, Slots const* slots,
                                      std::uint8_t const* symbol_of_slot) {
    std::uint32_t state = states[field % coder_states];
    std::uint32_t const slot = state % scale;
    int const symbol = symbol_of_slot[table * scale + slot];
    Slots const share = slots[table * symbols + symbol];
    state = share.count * (state >> scale_bits) + slot - share.first;
    int const is_low = state < least_state ? 1 : 0;
    std::uint32_t const next = words[min(half >> 1, last)] >> 16 * (half & 1);
    states[field % coder_states] = state << 16 * is_low | (next & 0xFFFFU * is_low);
    half += is_low;
    return symbol < direct ? symbol : least_number_of(symbol) + bits(plain_bits_of(symbol));
  }

  /// Whether all was read, and the coder is back where it started.
  [[nodiscard]] SAGITTA_INLINE bool is_at_end() const {
    return (half + 1) / 2 == last + 1 &&
           (bit + 31) / 32 == block_head + static_cast<int>(words[0]) && states[0] == least_state &&
           states[1] == least_state && states[2] == least_state && states[3] == least_state;
  }
};

/// A block for each lane.
struct BlocksReader {
  Slots const* slots;
  std::uint8_t const* symbol_of_slot;
  unsigned active;
  Array<BlockReader, lanes> readers;

  template <class Read>
  SAGITTA_INLINE Whole each(Read const& read) {
    Whole values = 0;
    for (unsigned left = active; left != 0;) {
      int const l = pop_lane<Real>(left);
      values.set(l, static_cast<int>(read(l)));
    }
    return values;
  }

  SAGITTA_INLINE int bits_of_lane(int l, int count, int /*value*/) {
    return static_cast<int>(readers[l].bits(count));
  }
  SAGITTA_INLINE Whole bits(Whole count, Whole /*value*/) {
    return each([&](int l) { return readers[l].bits(count[l]); });
  }
  SAGITTA_INLINE Whole number(Field field, Whole context, Whole /*value*/) {
    Whole const table = field * contexts_per_field + context;
    return each([&](int l) { return readers[l].number(field, table[l], slots, symbol_of_slot); });
  }
};

/// A ClusterFilter on the storage grid.
struct Wanted {
  Array<std::uint32_t, 16> sectors;  ///< A bit for each.
  std::int64_t first_time;
  std::int64_t end_time;

  [[nodiscard]] SAGITTA_INLINE bool holds(Stored const& c) const {
    return (sectors[c.sector() / 32] >> c.sector() % 32 & 1U) != 0 && c.time >= first_time &&
           c.time < end_time;
  }
};

struct DecodeBlocks {
  static constexpr char const* label = "sagitta::compression::decode_blocks";
  using Model = ClusterModel<BlocksReader>;
  Geometry geometry;
  Blocks blocks;
  Slots const* slots;
  std::uint8_t const* symbol_of_slot;
  std::uint32_t const* words;
  std::uint64_t const* offsets;
  Block const* directory;
  Wanted wanted;
  Stored* clusters;
  int* events;
  int* first_damaged;

  /// Lane l's cluster goes to `slot + l · block_clusters`.
  SAGITTA_INLINE void keep(LaneClusters const& c, unsigned active, int slot) const {
    Whole const labels = Stored::label_of(c.sector, c.row, c.flags);
    while (active != 0) {
      int const l = pop_lane<Real>(active);
      Stored const cluster{c.time[l],
                           c.pad[l],
                           static_cast<std::uint16_t>(c.sigma_pad[l]),
                           static_cast<std::uint16_t>(c.sigma_time[l]),
                           static_cast<std::uint16_t>(c.q_max[l]),
                           static_cast<std::uint16_t>(c.q_tot[l]),
                           static_cast<std::uint32_t>(labels[l])};
      clusters[slot + l * block_clusters] = cluster;
      events[slot + l * block_clusters] = wanted.holds(cluster) ? c.event[l] : -1;
    }
  }

  /// Returns the lanes whose blocks hold something impossible.
  SAGITTA_INLINE unsigned decode(BlockGroup const& group, unsigned intact,
                                 BlocksReader& reader) const {
    Model model(geometry, reader);
    int const first = blocks.clusters(group.first).begin;
    Whole left = 0;  // Of each piece.
    Whole event = 0;
    for (int i = 0; i < group.sizes[0]; ++i) {
      reader.active = intact & lane_bits(group.sizes > i);
      LaneClusters c;
      if (group.is_attached) {
        for (unsigned ended = reader.active & lane_bits(equal(left, 0)); ended != 0;) {
          int const l = pop_lane<Real>(ended);
          Piece const piece = model.start_piece(l, {});
          left.set(l, piece.size);
          event.set(l, piece.event);
        }
        left = left - one_if(group.sizes > i);
        model.attached(c);
        c.event = event;
      } else {
        model.unattached(c);
      }
      keep(c, reader.active, first + i);
    }
    return model.unsound | lane_bits(!equal(left, 0));
  }

  SAGITTA_FUNCTION void operator()(int item) const {
    BlockGroup const group(blocks, item);
    BlocksReader reader{slots, symbol_of_slot, 0, {}};
    unsigned intact = 0;
    for (int l = 0; l < group.count; ++l) {
      int const block = group.first + l;
      std::uint32_t const* const own = words + offsets[block];
      auto const size = static_cast<int>(directory[block].words);
      if (checksum(own, size, block) == directory[block].checksum &&
          own[0] <= static_cast<std::uint32_t>(size)) {
        reader.readers[l] = {own,
                             size - 1,
                             {own[1], own[2], own[3], own[4]},
                             32 * block_head,
                             2 * (block_head + static_cast<int>(own[0]))};
        intact |= 1U << static_cast<unsigned>(l);
      }
    }
    intact &= ~decode(group, intact, reader);
    for (int l = 0; l < group.count; ++l) {
      if ((intact >> l & 1U) == 0 || !reader.readers[l].is_at_end()) {
        Kokkos::atomic_fetch_min(first_damaged, group.first + l);
      }
    }
  }
};

struct WriteUnpacked {
  static constexpr char const* label = "sagitta::compression::write_clusters";
  Stored const* clusters;
  ClusterColumns<Pointer> out;

  SAGITTA_INLINE static void put(float* column, int i, int value, float steps) {
    if (column != nullptr) {
      column[i] = to_float(value) * (1 / steps);
    }
  }

  SAGITTA_INLINE void operator()(int i) const {
    Stored const c = clusters[i];
    out.sector[i] = static_cast<std::uint16_t>(c.sector());
    out.row[i] = static_cast<std::uint16_t>(c.row());
    put(out.pad, i, c.pad, position_steps);
    put(out.time, i, c.time, position_steps);
    put(out.sigma_pad, i, c.sigma_pad, width_steps);
    put(out.sigma_time, i, c.sigma_time, width_steps);
    put(out.q_max, i, c.q_max, 1);
    put(out.q_tot, i, c.q_tot, 1);
    if (out.flags != nullptr) {
      out.flags[i] = static_cast<std::uint8_t>(c.flags());
    }
  }
};

Wanted on_grid(ClusterFilter const& filter) {
  auto const step_at = [](double time) {
    return static_cast<std::int64_t>(std::ceil(std::clamp(time * position_steps, -1e12, 1e12)));
  };
  Wanted wanted{{}, step_at(filter.first_time), step_at(filter.end_time)};
  std::ranges::fill(wanted.sectors.values, filter.sectors.empty() ? ~0U : 0U);
  for (std::uint16_t const sector : filter.sectors) {
    wanted.sectors[sector / 32] |= 1U << sector % 32;
  }
  return wanted;
}

SortedClusters decode_sorted(Stream& stream, Unit const& unit, std::uint32_t const* words,
                             ClusterFilter const& filter) {
  Header const& header = unit.header;
  Blocks const blocks = blocks_of(header);
  GeometryBuffers const geometry(stream, header);
  auto const slots = stream.upload<Slots>(slots_of(header));
  auto const symbol_of_slot = stream.buffer<std::uint8_t>(std::size_t{contexts} * scale);
  launch(stream, slots.count(), SpreadSymbols{slots.data(), symbol_of_slot.data()});
  std::vector<std::uint64_t> starts{0};
  for (Block const& block : header.blocks) {
    starts.push_back(starts.back() + block.words);
  }
  auto const offsets = stream.upload<std::uint64_t>(starts);
  auto const directory = stream.upload<Block>(header.blocks);
  auto const clusters = stream.buffer<Stored>(blocks.all);
  auto const events = stream.buffer<int>(blocks.all);
  auto const first_damaged = stream.filled<int>(1, 0x7F);
  launch(stream, BlockGroup::groups(blocks),
         DecodeBlocks{geometry.view, blocks, slots.data(), symbol_of_slot.data(), words,
                      offsets.data(), directory.data(), on_grid(filter), clusters.data(),
                      events.data(), first_damaged.data()});
  if (int const block = stream.read(first_damaged.data()); block < blocks.count()) {
    throw unit.damaged(block, "is damaged");
  }
  return sort_clusters(stream, {clusters.data(), events.data(), blocks.all}, header);
}

}  // namespace

ClusterTable decode(Stream& stream, Unit const& unit, std::uint32_t const* blocks,
                    ClusterFilter const& filter) {
  // One block of memory, so that the columns take the place of what the sort no longer needs.
  constexpr std::size_t bytes_per_cluster = 60;
  stream.arena().reserve(bytes_per_cluster * unit.header.clusters() + (std::size_t{4} << 20U));
  SortedClusters sorted = decode_sorted(stream, unit, blocks, filter);
  ClusterTable table;
  ClusterColumns<Pointer> out = table.allocate(stream, sorted.count);
  auto const unless_stored = [&](std::uint32_t bit, auto& column, auto& pointer) {
    if ((unit.header.columns & bit) == 0) {
      column = {};
      pointer = nullptr;
    }
  };
  unless_stored(has_sigma_pad, table.sigma_pad, out.sigma_pad);
  unless_stored(has_sigma_time, table.sigma_time, out.sigma_time);
  unless_stored(has_q_max, table.q_max, out.q_max);
  unless_stored(has_q_tot, table.q_tot, out.q_tot);
  unless_stored(has_flags, table.flags, out.flags);
  launch(stream, sorted.count, WriteUnpacked{sorted.clusters.data(), out});
  table.offsets = std::move(sorted.event_offsets);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
