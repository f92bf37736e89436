// From blocks to sorted columns. Whatever a block holds, no read or write leaves its place.
#include <cmath>

#include "algorithms/compression/symbols.hpp"
#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

/// Writes the symbol of each slot.
struct SpreadSymbols {
  static constexpr char const* label = "sagitta::compression::spread_symbols";
  ConstView<Slots> slots;
  View<std::uint8_t> symbol_of_slot;

  SAGITTA_INLINE void operator()(int token) const {
    Slots const share = slots[token];
    auto const out =
        span_of(symbol_of_slot, token / symbols * context_slots + share.first, share.count);
    for (int i = 0; i < share.count; ++i) {
      out[i] = static_cast<std::uint8_t>(token % symbols);
    }
  }
};

/// Reads a block in each lane. The tables miss the cache, so all lanes' loads are made together.
class BlocksReader {
 public:
  /// Until it is opened, a lane reads the word `any`.
  SAGITTA_INLINE BlocksReader(std::span<Slots const> slots,
                              std::span<std::uint8_t const> symbol_of_slot,
                              std::uint32_t const* any)
      : slots_(slots), symbol_of_slot_(symbol_of_slot) {
    for (int l = 0; l < lanes; ++l) {
      words_[l] = any;
    }
  }

  unsigned active = 0;

  SAGITTA_INLINE void open(int l, std::uint32_t const* block, int size) {
    words_[l] = block;
    last_.set(l, size - 1);
    for (int i = 0; i < coder_states; ++i) {
      states_[i].set(l, static_cast<int>(block[1 + i]));
    }
    bit_.set(l, 32 * block_head);
    half_.set(l, 2 * (block_head + static_cast<int>(block[0])));
  }

  SAGITTA_INLINE void activate(Mask which) {
    is_active_ = which;
    active = lane_bits(which);
  }

  SAGITTA_INLINE int bits_of_lane(int l, int count, int /*value*/) {
    int const bit = bit_[l];
    std::uint64_t const two = words_[l][min(bit >> 5, last_[l])] |
                              std::uint64_t{words_[l][min((bit >> 5) + 1, last_[l])]} << 32U;
    bit_.set(l, bit + count);
    return static_cast<int>(low_bits(two >> (bit & 31), count));
  }

  /// Up to 31 of them.
  SAGITTA_INLINE Whole bits(Whole count, Whole /*value*/) {
    Whole const wanted = select(is_active_, count, 0);
    Whole const used = bit_ & 31;
    Whole const low = as_unsigned_right(word(bit_ >> 5), used);
    Whole const high = word((bit_ >> 5) + 1) << 1 << (31 - used);  // No shift may be by 32.
    bit_ = bit_ + wanted;
    return (low | high) & ((Whole(1) << wanted) - 1);
  }

  SAGITTA_INLINE Whole number(Field field, Whole context, Whole /*value*/) {
    Whole& state = states_[field % coder_states];
    Whole const table = select(is_active_, field * contexts_per_field + context, 0);
    Whole const slot = state & (context_slots - 1);
    Whole const place = (table << scale_bits) + slot;
    Whole const symbol = Whole::from_lanes([&](int l) { return symbol_of_slot_[place[l]]; });
    Whole const token = (table << symbol_bits) + symbol;
    Whole const share = Whole::from_lanes([&](int l) {
      return slots_[token[l]].first | static_cast<std::uint32_t>(slots_[token[l]].count) << 16U;
    });
    Whole const next = as_unsigned_right(word(half_ >> 1), (half_ & 1) << 4) & 0xFFFF;
    Whole const rest = as_unsigned_right(share, 16) * as_unsigned_right(state, scale_bits) + slot -
                       (share & 0xFFFF);
    Mask const is_low = is_active_ && is_below(rest, least_state);
    state = select(is_low, rest << 16 | next, select(is_active_, rest, state));
    half_ = half_ + one_if(is_low);

    Whole value = select(is_active_, symbol, 0);
    for (unsigned large = lane_bits(value > direct - 1); large != 0;) {
      int const l = pop_lane<Real>(large);
      value.set(l, static_cast<int>(least_number_of(symbol[l]) +
                                    bits_of_lane(l, plain_bits_of(symbol[l]), 0)));
    }
    return value;
  }

  /// Whether all was read, and the coder is back where it started.
  [[nodiscard]] SAGITTA_INLINE bool is_at_end(int l) const {
    bool is_back = true;
    for (int i = 0; i < coder_states; ++i) {
      is_back = is_back && states_[i][l] == least_state;
    }
    return is_back && (half_[l] + 1) / 2 == last_[l] + 1 &&
           (bit_[l] + 31) / 32 == block_head + static_cast<int>(words_[l][0]);
  }

 private:
  [[nodiscard]] SAGITTA_INLINE Whole word(Whole index) const {
    Whole const at = min(index, last_);
    return Whole::from_lanes([&](int l) { return words_[l][at[l]]; });
  }

  std::span<Slots const> slots_;
  std::span<std::uint8_t const> symbol_of_slot_;
  Array<std::uint32_t const*, lanes> words_;
  Mask is_active_{};
  Whole last_ = 0;  ///< The block's last word. Reads beyond it give that one.
  Array<Whole, coder_states> states_{};
  Whole bit_ = 0;   ///< The next plain one.
  Whole half_ = 0;  ///< The coder's next 16 bits.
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
  Constants constants;
  Blocks blocks;
  ConstView<Slots> slots;
  ConstView<std::uint8_t> symbol_of_slot;
  ConstView<std::uint32_t> words;
  ConstView<std::uint64_t> offsets;
  ConstView<Block> directory;
  Wanted wanted;
  View<Stored> clusters;
  View<int> events;
  View<int> first_damaged;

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
    Model model(constants, reader);
    int const first = blocks.clusters(group.first).begin;
    Whole left = 0;  // Of each piece.
    Whole event = 0;
    Whole const sizes =
        Whole::from_lanes([&](int l) { return (intact >> l & 1U) != 0 ? group.sizes[l] : 0; });
    for (int i = 0; i < group.sizes[0]; ++i) {
      reader.activate(sizes > i);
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
    BlocksReader reader(span_of(slots, 0, size_of(slots)),
                        span_of(symbol_of_slot, 0, size_of(symbol_of_slot)),
                        &words[offsets[group.first]]);
    unsigned intact = 0;
    for (int l = 0; l < group.count; ++l) {
      int const block = group.first + l;
      auto const size = static_cast<int>(directory[block].words);
      std::uint32_t const* const own = checked(words, offsets[block], size);
      if (checksum(own, size, block) == directory[block].checksum &&
          own[0] <= static_cast<std::uint32_t>(size)) {
        reader.open(l, own, size);
        intact |= 1U << static_cast<unsigned>(l);
      }
    }
    intact &= ~decode(group, intact, reader);
    for (int l = 0; l < group.count; ++l) {
      if ((intact >> l & 1U) == 0 || !reader.is_at_end(l)) {
        Kokkos::atomic_fetch_min(&first_damaged[0], group.first + l);
      }
    }
  }
};

struct WriteUnpacked {
  static constexpr char const* label = "sagitta::compression::write_clusters";
  ConstView<Stored> clusters;
  ClusterColumns<View> out;

  SAGITTA_INLINE static void put(View<float> const& column, int i, int value, float steps) {
    if (is_given(column)) {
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
    if (is_given(out.flags)) {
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

SortedClusters decode_sorted(Stream& stream, Unit const& unit,
                             ConstView<std::uint32_t> const& words, ClusterFilter const& filter) {
  Header const& header = unit.header;
  Blocks const blocks = blocks_of(header);
  ConstantBuffers const constants(stream, header);
  auto const slots = stream.upload<Slots>(slots_of(header));
  auto const symbol_of_slot = stream.buffer<std::uint8_t>(std::size_t{contexts} * context_slots);
  launch(stream, slots.count(), SpreadSymbols{slots, symbol_of_slot});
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
         DecodeBlocks{constants.view, blocks, slots, symbol_of_slot, words, offsets, directory,
                      on_grid(filter), clusters, events, first_damaged});
  if (int const block = stream.read(first_damaged); block < blocks.count()) {
    throw unit.damaged(block, "is damaged");
  }
  return sort_clusters(stream, {clusters, events, blocks.all}, header);
}

}  // namespace

ClusterTable decode(Stream& stream, Unit const& unit, ConstView<std::uint32_t> const& blocks,
                    ClusterFilter const& filter) {
  // One block of memory, so that the columns take the place of what the sort no longer needs.
  constexpr std::size_t bytes_per_cluster = 60;
  stream.arena().reserve(bytes_per_cluster * unit.header.clusters() + (std::size_t{4} << 20U));
  SortedClusters sorted = decode_sorted(stream, unit, blocks, filter);
  ClusterTable table;
  ClusterColumns<View> out = allocate<ClusterColumns>(stream, table, sorted.count);
  auto const unless_stored = [&](std::uint32_t bit, auto& column, auto& view) {
    if ((unit.header.columns & bit) == 0) {
      column = {};
      view = {};
    }
  };
  unless_stored(has_sigma_pad, table.sigma_pad, out.sigma_pad);
  unless_stored(has_sigma_time, table.sigma_time, out.sigma_time);
  unless_stored(has_q_max, table.q_max, out.q_max);
  unless_stored(has_q_tot, table.q_tot, out.q_tot);
  unless_stored(has_flags, table.flags, out.flags);
  launch(stream, sorted.count, WriteUnpacked{sorted.clusters, out});
  table.offsets = std::move(sorted.event_offsets);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
