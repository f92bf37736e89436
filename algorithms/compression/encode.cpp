// From arranged clusters to blocks. The model turns each into tokens, a sample of the tokens gives
// the frequencies, and the entropy coder then goes through each block backwards.
#include "algorithms/compression/headers.hpp"
#include "algorithms/compression/tokens.hpp"
#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {
namespace {

constexpr int token_kinds = contexts * symbols;
constexpr int sampled_blocks = 256;

/// Each item counts the tokens of one field in some of the sampled blocks, with counters of its
/// own.
struct CountTokens {
  static constexpr char const* label = "sagitta::compression::count_tokens";
  int copies;
  Blocks blocks;
  int stride;
  ConstView<Tokens> tokens;
  View<int> counts;

  SAGITTA_INLINE void operator()(int item) const {
    int const copy = item / fields;
    for (int block = copy * stride; block < blocks.count(); block += copies * stride) {
      Range const slots = blocks.clusters(block);
      for (int slot = slots.begin; slot < slots.end; ++slot) {
        ++counts[copy * token_kinds + tokens[slot][item % fields]];
      }
    }
  }
};

struct SumCounts {
  static constexpr char const* label = "sagitta::compression::sum_counts";
  int copies;
  View<int> counts;

  SAGITTA_INLINE void operator()(int token) const {
    int sum = 0;
    for (int copy = 0; copy < copies; ++copy) {
      sum += counts[copy * token_kinds + token];
    }
    counts[token] = sum;
  }
};

/// A symbol's slots, with what divides a state by their count in one multiplication. A state is
/// under 2^20 times the count, so the product fits, and the quotient is exact.
struct alignas(16) Divisor {
  static constexpr unsigned bits = 44;
  std::uint64_t inverse;
  std::uint32_t count;
  std::uint32_t first;
};

std::vector<Divisor> divisors_of(Header const& header) {
  std::vector<Divisor> all;
  for (Slots const share : slots_of(header)) {
    all.push_back(
        {share.count > 0 ? ((std::uint64_t{1} << Divisor::bits) - 1) / share.count + 1 : 0,
         share.count, share.first});
  }
  return all;
}

struct CodedBlock {
  Array<std::uint32_t, coder_states> states;
  int halves;  ///< The 16-bit words that the coder wrote, which end where the block's tokens did.
};

struct CodeBlocks {
  static constexpr char const* label = "sagitta::compression::code_blocks";
  Blocks blocks;
  bool has_flags;
  ConstView<Divisor> slots;
  ConstView<int> plain_words;
  View<Tokens> tokens;
  View<CodedBlock> coded;
  View<std::uint64_t> sizes;

  SAGITTA_FUNCTION void operator()(int block) const {
    Range const clusters = blocks.clusters(block);
    // A token gives at most one word, so the words can take the place of the tokens that were read.
    auto* const end = reinterpret_cast<std::uint16_t*>(
        checked(tokens, clusters.begin, clusters.size()) + clusters.size());
    std::uint16_t* out = end;
    Array<std::uint32_t, coder_states> states{least_state, least_state, least_state, least_state};
    for (int i = clusters.end - 1; i >= clusters.begin; --i) {
      Tokens const own = tokens[i];
      SAGITTA_UNROLL
      for (int field = fields - 1; field >= 0; --field) {
        if (field == field_flags && !has_flags) {
          continue;
        }
        Divisor const share = slots[own[field]];
        std::uint32_t state = states[field % coder_states];
        unsigned const is_full = state >> (32 - scale_bits) >= share.count ? 1 : 0;
        if (!on_device || is_full != 0) {
          out[-1] = static_cast<std::uint16_t>(state);
        }
        out -= is_full;
        state >>= 16 * is_full;
        states[field % coder_states] =
            state +
            static_cast<std::uint32_t>(state * share.inverse >> Divisor::bits) *
                (context_slots - share.count) +
            share.first;
      }
    }
    coded[block] = {states, static_cast<int>(end - out)};
    sizes[block] = block_head + plain_words[block] + (coded[block].halves + 1) / 2;
  }
};

struct GatherBlocks {
  static constexpr char const* label = "sagitta::compression::gather_blocks";
  Blocks blocks;
  ConstView<CodedBlock> coded;
  ConstView<Tokens> tokens;
  ConstView<std::uint32_t> plain;
  int room;
  ConstView<int> plain_words;
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> words;

  SAGITTA_INLINE void operator()(Crew const& crew, int block) const {
    std::uint64_t const head = offsets[block];
    crew.share({0, int{block_head}}, [&](int i) {
      words[head + i] = i == 0 ? plain_words[block] : coded[block].states[i - 1];
    });
    std::uint64_t const plain_part = head + block_head;
    crew.share({0, plain_words[block]}, [&](int i) {
      words[plain_part + i] = plain[static_cast<std::size_t>(block) * room + i];
    });
    std::uint64_t const coded_part = plain_part + plain_words[block];
    int const halves = coded[block].halves;
    std::uint16_t const* const from =
        reinterpret_cast<std::uint16_t const*>(&tokens[blocks.clusters(block).end - 1] + 1) -
        halves;
    crew.share({0, (halves + 1) / 2}, [&](int i) {
      words[coded_part + i] =
          from[2 * i] | (2 * i + 1 < halves ? std::uint32_t{from[2 * i + 1]} << 16U : 0U);
    });
  }
};

struct SealBlocks {
  static constexpr char const* label = "sagitta::compression::seal_blocks";
  ConstView<std::uint64_t> offsets;
  ConstView<std::uint32_t> words;
  View<Block> directory;

  SAGITTA_INLINE void operator()(int block) const {
    auto const size = static_cast<int>(offsets[block + 1] - offsets[block]);
    directory[block] = {static_cast<std::uint32_t>(size),
                        checksum(checked(words, offsets[block], size), size, block)};
  }
};

void measure_frequencies(Stream& stream, Tokenised const& in, Header& header) {
  Blocks const blocks = blocks_of(header);
  int const stride = blocks.count() / sampled_blocks + 1;
  int const copies = std::clamp(blocks.count() / 4, 1, grains.token_counters);
  auto const counts = stream.filled<int>(static_cast<std::size_t>(copies) * token_kinds, 0);
  launch(stream, copies * fields, CountTokens{copies, blocks, stride, in.tokens, counts});
  launch(stream, token_kinds, SumCounts{copies, counts});
  std::vector<int> counted(token_kinds);
  stream.download(counted.data(), counts.data(), token_kinds);
  set_frequencies(counted, stride > 1 || header.least_frequency > 0, header);
}

}  // namespace

EncodedUnit encode(Stream& stream, Arranged arranged, TrackTable const& tracks, Header header) {
  Blocks const blocks = blocks_of(header);
  Tokenised const in = tokenise(stream, arranged, tracks, header);
  arranged = {};
  if (header.frequencies.empty()) {
    measure_frequencies(stream, in, header);
  }

  auto const slots = stream.upload<Divisor>(divisors_of(header));
  auto const coded = stream.buffer<CodedBlock>(blocks.count());
  auto offsets = stream.buffer<std::uint64_t>(blocks.count() + 1);
  launch(stream, blocks.count(),
         CodeBlocks{blocks, (header.columns & has_flags) != 0, slots, in.plain_words, in.tokens,
                    coded, offsets});
  auto words = stream.buffer<std::uint32_t>(counts_to_offsets(stream, offsets));
  launch(stream, blocks.count(),
         GatherBlocks{blocks, coded, in.tokens, in.plain, in.room, in.plain_words, offsets, words});
  auto const directory = stream.buffer<Block>(blocks.count());
  launch(stream, blocks.count(), SealBlocks{offsets, words, directory});
  header.blocks.resize(directory.size());
  stream.download(header.blocks.data(), directory.data(), directory.size());
  return {std::move(header), std::move(words)};
}

void append_unit(Stream& stream, EncodedUnit const& unit, Packed& packed) {
  std::vector<std::uint32_t> const header = serialise(unit.header);
  auto const* const start = reinterpret_cast<std::uint8_t const*>(header.data());
  packed.bytes.insert(packed.bytes.end(), start, start + header.size() * sizeof(std::uint32_t));
  std::size_t const size = unit.blocks.size() * sizeof(std::uint32_t);
  packed.bytes.resize(packed.bytes.size() + size);
  stream.download(packed.bytes.data() + packed.bytes.size() - size,
                  reinterpret_cast<std::uint8_t const*>(unit.blocks.data()), size);
  for (std::uint32_t const clusters : unit.header.events) {
    packed.offsets.push_back(packed.offsets.back() + clusters);
  }
  packed.unit_offsets.push_back(packed.bytes.size());
  packed.unit_events.push_back(packed.offsets.size() - 1);
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
