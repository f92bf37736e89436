// From arranged clusters to tokens and plain bits.
#include "algorithms/compression/headers.hpp"
#include "algorithms/compression/tokens.hpp"
#include "algorithms/tables/batch_events.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

struct BitWriter {
  std::uint32_t* plain = nullptr;
  int last = 0;  ///< Words beyond this are counted and not written.
  int words = 0;
  std::uint64_t pending = 0;
  int pending_bits = 0;

  SAGITTA_INLINE std::uint32_t put(int count, std::uint32_t value) {
    value = low_bits(value, count);
    std::uint64_t const all = pending | std::uint64_t{value} << pending_bits;
    int const full = (pending_bits + count) & 32;
    int const at = min(words, last);
    words += full >> 5;
    pending = all >> full;
    pending_bits = (pending_bits + count) & 31;
    plain[at] = static_cast<std::uint32_t>(all);
    return value;
  }
};

struct TokenWriter {
  unsigned active = 0;
  Array<Whole, fields> tokens{};
  Array<BitWriter, lanes> writers;

  /// Plain bits wait here, so that a lane's writer is mostly called once for a cluster.
  Whole waiting = 0;
  Whole waiting_bits = 0;

  SAGITTA_INLINE int bits_of_lane(int l, int count, int value) {
    return static_cast<int>(writers[l].put(count, value));
  }

  SAGITTA_INLINE void flush() {
    for (unsigned left = active; left != 0;) {
      int const l = pop_lane<Real>(left);
      writers[l].put(waiting_bits[l], waiting[l]);
    }
    waiting = waiting_bits = 0;
  }

  SAGITTA_INLINE Whole bits(Whole count, Whole value) {
    if (any(waiting_bits + count > 31)) {
      flush();
    }
    value = value & ((Whole(1) << count) - 1);
    waiting = waiting | value << waiting_bits;
    waiting_bits = waiting_bits + count;
    return value;
  }

  SAGITTA_INLINE Whole number(Field field, Whole context, Whole value) {
    Symbol const symbol = symbol_of(value);
    tokens[field] = ((field * contexts_per_field + context) << symbol_bits) + symbol.number;
    bits(symbol.plain_bits, value);
    return value;
  }

  /// Lane l's go to `out[slot + l · block_clusters]`.
  SAGITTA_INLINE void store(View<Tokens> const& out, int slot) {
    flush();
    Array<Whole, fields / 2> pairs;
    SAGITTA_UNROLL
    for (int k = 0; k < fields / 2; ++k) {
      pairs[k] = tokens[2 * k] | tokens[2 * k + 1] << 16;
    }
    for (unsigned left = active; left != 0;) {
      int const l = pop_lane<Real>(left);
      alignas(Tokens)
          Array<int, fields / 2> const own{pairs[0][l], pairs[1][l], pairs[2][l], pairs[3][l]};
      ::memcpy(out[slot + l * block_clusters].values, own.values, sizeof own);
    }
  }
};

SAGITTA_INLINE LaneClusters load_lanes(Array<Stored const*, lanes> const& from) {
  Whole const label = Whole::from_lanes([&](int l) { return from[l]->label; });
  Whole const widths = Whole::from_lanes(
      [&](int l) { return from[l]->sigma_pad | std::uint32_t{from[l]->sigma_time} << 16U; });
  Whole const charges = Whole::from_lanes(
      [&](int l) { return from[l]->q_max | std::uint32_t{from[l]->q_tot} << 16U; });
  return {.sector = label >> 12 & 0xFFF,
          .row = label & 0xFFF,
          .pad = Whole::from_lanes([&](int l) { return from[l]->pad; }),
          .time = Whole::from_lanes([&](int l) { return from[l]->time; }),
          .sigma_pad = widths & 0xFFFF,
          .sigma_time = as_unsigned_right(widths, 16),
          .q_max = charges & 0xFFFF,
          .q_tot = as_unsigned_right(charges, 16),
          .flags = as_unsigned_right(label, 24)};
}

/// The attached clusters, track after track.
struct TrackSource {
  ConstView<Stored> stored;
  ConstView<int> input_offsets;
  EventOffsets events;  ///< Of the tracks.
  int count;
  ConstView<int> first_slots;
  ConstView<std::uint64_t> hit_offsets;
  ConstView<std::uint32_t> hit_index;
  ConstView<float> pt;
};

/// A lane's place among the tracks.
struct TrackCursor {
  int track = 0;
  int left = 0;  ///< Clusters of the piece.
  std::uint32_t const* hit = nullptr;
  Stored const* of_event = nullptr;
};

struct Tokenise {
  static constexpr char const* label = "sagitta::compression::tokenise";
  using Model = ClusterModel<TokenWriter>;
  Constants constants;
  Blocks blocks;
  TrackSource tracks;
  ConstView<Stored> unattached;
  EventOffsets unattached_events;
  int room;
  View<Tokens> tokens;
  View<std::uint32_t> plain;
  View<int> plain_words;
  View<int> most_words;

  SAGITTA_INLINE static int stiffness_of(float pt) {
    int stiffness = 0;
    float bound = 0.7F * stiffest_pt;
    while (pt < bound && stiffness < stiffnesses - 1) {
      ++stiffness;
      bound /= 2;
    }
    return stiffness;
  }

  /// Moves a cursor to the piece that is the start of `slots`.
  SAGITTA_INLINE Piece next_piece(TrackCursor& at, Range slots) const {
    at.track = partition_point({at.track, tracks.count},
                               [&](int t) { return tracks.first_slots[t + 1] <= slots.begin; });
    int const event = tracks.events.event_of(at.track);
    at.of_event = &tracks.stored[tracks.input_offsets[event]];
    at.left = min(tracks.first_slots[at.track + 1], slots.end) - slots.begin;
    at.hit = checked(tracks.hit_index,
                     tracks.hit_offsets[at.track] + (slots.begin - tracks.first_slots[at.track]),
                     at.left);
    Stored const& first = at.of_event[*at.hit];
    return {event,
            at.left,
            first.sector(),
            first.row(),
            at.left > 1 && at.of_event[at.hit[1]].row() < first.row() ? 1 : 0,
            stiffness_of(tracks.pt[at.track])};
  }

  SAGITTA_INLINE void along_tracks(BlockGroup const& group, TokenWriter& writer) const {
    constexpr int ahead = 3;
    Model model(constants, writer);
    int const first = blocks.clusters(group.first).begin;
    std::uint32_t const* const last_hit = &tracks.hit_index[tracks.hit_offsets[tracks.count] - 1];
    Array<TrackCursor, lanes> cursors;
    Array<Stored const*, lanes> from;
    for (int l = 0; l < lanes; ++l) {
      from[l] = &tracks.stored[0];
    }
    for (int i = 0; i < group.sizes[0]; ++i) {
      writer.active = lane_bits(group.sizes > i);
      for (unsigned left = writer.active; left != 0;) {
        int const l = pop_lane<Real>(left);
        TrackCursor& at = cursors[l];
        if (at.left == 0) {
          model.start_piece(l, next_piece(at, {first + l * block_clusters + i,
                                               first + l * block_clusters + group.sizes[l]}));
        }
        if constexpr (!on_device) {
          std::ptrdiff_t const coming =
              at.hit[last_hit - at.hit > ahead ? ahead : 0] * std::ptrdiff_t{sizeof(Stored)};
          prefetch(reinterpret_cast<char const*>(at.of_event), coming);
          prefetch(reinterpret_cast<char const*>(at.of_event),
                   coming + std::ptrdiff_t{sizeof(Stored)} - 1);
        }
        from[l] = at.of_event + *at.hit++;
        --at.left;
      }
      LaneClusters clusters = load_lanes(from);
      model.attached(clusters);
      writer.store(tokens, first + i);
    }
  }

  SAGITTA_INLINE void along_rows(BlockGroup const& group, TokenWriter& writer) const {
    Model model(constants, writer);
    int const first = blocks.clusters(group.first).begin;
    for (int i = 0; i < group.sizes[0]; ++i) {
      writer.active = lane_bits(group.sizes > i);
      auto const place = [&](int l) {
        return min(first + l * block_clusters + i, blocks.all - 1) - blocks.attached;
      };
      Array<Stored const*, lanes> from;
      for (int l = 0; l < lanes; ++l) {
        from[l] = &unattached[place(l)];
      }
      LaneClusters clusters = load_lanes(from);
      clusters.event =
          Whole::from_lanes([&](int l) { return unattached_events.event_of(place(l)); });
      model.unattached(clusters);
      writer.store(tokens, first + i);
    }
  }

  SAGITTA_FUNCTION void operator()(int item) const {
    BlockGroup const group(blocks, item);
    TokenWriter writer;
    writer.tokens[field_flags] = field_flags * contexts_per_field * symbols;
    for (int l = 0; l < group.count; ++l) {
      writer.writers[l] = {checked(plain, static_cast<std::size_t>(group.first + l) * room, room),
                           room - 1};
    }
    group.is_attached ? along_tracks(group, writer) : along_rows(group, writer);
    for (int l = 0; l < group.count; ++l) {
      BitWriter& own = writer.writers[l];
      own.put((32 - own.pending_bits) % 32, 0);
      plain_words[group.first + l] = own.words;
      Kokkos::atomic_fetch_max(&most_words[0], own.words);
    }
  }
};

}  // namespace

Tokenised tokenise(Stream& stream, Arranged const& in, TrackTable const& table,
                   Header const& header) {
  Blocks const blocks = blocks_of(header);
  ConstantBuffers const constants(stream, header);
  int const events = constants.view.events;
  TrackSource const tracks{
      in.stored,      in.input_offsets,   {table.offsets, events}, table.columns.pt.count(),
      in.first_slots, table.hits.offsets, table.hits.index,        table.columns.pt};
  // Real clusters have under 48 plain bits. If these have more, it is done again with room for
  // them.
  Tokenised out{stream.buffer<Tokens>(blocks.all),
                stream.buffer<int>(blocks.count()),
                {},
                3 * block_clusters / 2};
  auto const most_words = stream.filled<int>(1, 0);
  for (;;) {
    out.plain = stream.buffer<std::uint32_t>(static_cast<std::size_t>(blocks.count()) * out.room);
    launch(stream, BlockGroup::groups(blocks),
           Tokenise{constants.view,
                    blocks,
                    tracks,
                    in.unattached.clusters,
                    {in.unattached.event_offsets, events},
                    out.room,
                    out.tokens,
                    out.plain,
                    out.plain_words,
                    most_words});
    int const needed = stream.read(most_words) + 1;
    if (needed <= out.room) {
      return out;
    }
    out.room = needed;
    out.plain = {};
  }
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
