#pragma once

#include <algorithm>

#include "algorithms/compression/model.hpp"

// Numbers as symbols for the entropy coder (rANS), which is part of the format. A number under 32
// is its own symbol. A larger one's symbol gives its leading bits, and the rest are stored plain.
namespace sagitta::SAGITTA_BACKEND::compression {

inline constexpr int direct = 32;
/// From this symbol on, which is 256's, each has one leading bit. Those before have two.
inline constexpr int first_wide = 38;
/// A coder's state is at least this, and moves 16 bits at a time.
inline constexpr std::uint32_t least_state = 1U << 16U;

struct Symbol {
  Whole number;
  Whole plain_bits;
};

SAGITTA_INLINE Symbol symbol_of(Whole number) {
  Mask const is_small = is_below(number, 256);
  Whole const length = length_in_bits(select(is_small, number, as_unsigned_right(number, 8)));
  Whole const plain = select(is_small, select(number < direct, 0, length - 2), length + 7);
  return {select(is_small, (number >> plain) + select(number < direct, 0, (length << 1) + 18),
                 length + (first_wide - 1)),
          plain};
}

/// For a symbol of `direct` or more.
SAGITTA_INLINE int plain_bits_of(int symbol) {
  return symbol >= first_wide ? min(symbol - first_wide + 8, 31) : symbol / 2 - 12;
}

SAGITTA_INLINE std::uint32_t least_number_of(int symbol) {
  return (symbol >= first_wide ? 1U : 2U + symbol % 2) << plain_bits_of(symbol);
}

SAGITTA_INLINE std::uint32_t low_bits(std::uint64_t value, int count) {
  return static_cast<std::uint32_t>(value & ((std::uint64_t{1} << count) - 1));
}

/// A symbol's share of the slots of its context.
struct alignas(4) Slots {
  std::uint16_t first;
  std::uint16_t count;
};

inline std::vector<Slots> slots_of(Header const& header) {
  std::vector<Slots> all;
  for (auto row = header.frequencies.begin(); row != header.frequencies.end(); row += symbols) {
    // A context that a sample missed has equal shares.
    bool const is_unused =
        std::all_of(row, row + symbols, [](auto frequency) { return frequency == 0; });
    std::uint32_t first = 0;
    for (int symbol = 0; symbol < symbols; ++symbol) {
      std::uint32_t const count =
          is_unused ? context_slots / symbols : row[symbol] + header.least_frequency;
      all.push_back({static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(count)});
      first += count;
    }
  }
  return all;
}

/// The blocks of a unit: first those of the attached clusters, then those of the others.
struct Blocks {
  int attached;
  int all;  ///< Clusters.

  [[nodiscard]] SAGITTA_INLINE int count() const {
    return blocks_for(attached) + blocks_for(all - attached);
  }
  [[nodiscard]] SAGITTA_INLINE bool is_attached(int block) const {
    return block < blocks_for(attached);
  }
  [[nodiscard]] SAGITTA_INLINE Range clusters(int block) const {
    int const first = is_attached(block)
                          ? block * block_clusters
                          : attached + (block - blocks_for(attached)) * block_clusters;
    return {first, min(first + block_clusters, is_attached(block) ? attached : all)};
  }
};

/// Up to a pack of blocks of one kind, which the lanes of a thread go through in step.
struct BlockGroup {
  int first;
  int count;
  bool is_attached;
  Whole sizes;  ///< Of each lane's block; 0 if it has none.

  SAGITTA_INLINE static int groups_of(int blocks) { return (blocks + lanes - 1) / lanes; }
  SAGITTA_INLINE static int groups(Blocks const& blocks) {
    return groups_of(blocks_for(blocks.attached)) +
           groups_of(blocks_for(blocks.all - blocks.attached));
  }

  SAGITTA_INLINE BlockGroup(Blocks const& blocks, int group) {
    int const attached = blocks_for(blocks.attached);
    is_attached = group < groups_of(attached);
    first = is_attached ? group * lanes : attached + (group - groups_of(attached)) * lanes;
    count = min(lanes, (is_attached ? attached : blocks.count()) - first);
    sizes =
        Whole::from_lanes([&](int l) { return l < count ? blocks.clusters(first + l).size() : 0; });
  }
};

inline Blocks blocks_of(Header const& header) {
  return {static_cast<int>(header.attached), static_cast<int>(header.clusters())};
}

}  // namespace sagitta::SAGITTA_BACKEND::compression
