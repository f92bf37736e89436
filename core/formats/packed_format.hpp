#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/simd/portable.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/packed.hpp"

// The container of packed clusters, as docs/packed.md describes it. Nothing here may change without
// a new version: stored files must stay readable.
namespace sagitta::packed {

static_assert(std::endian::native == std::endian::little, "words are stored as they lie in memory");

inline constexpr std::uint32_t magic = 0x4B504753;  // "SGPK"
inline constexpr std::uint32_t version = 1;

inline constexpr int block_clusters = 2048;
inline constexpr int coder_states = 4;
/// A block starts with its number of words of plain bits, and the coder's states.
inline constexpr int block_head = 1 + coder_states;

inline constexpr int fields = 8;
inline constexpr int contexts_per_field = 64;
inline constexpr int contexts = fields * contexts_per_field;
inline constexpr int symbol_bits = 6;
inline constexpr int symbols = 1 << symbol_bits;
inline constexpr int scale_bits = 12;
/// The sum of a context's frequencies.
inline constexpr int context_slots = 1 << scale_bits;

/// The filter has gains for each stiffness of a track, and each number of clusters seen.
inline constexpr int stiffnesses = 6;
inline constexpr int ages = 64;
inline constexpr int gain_count = stiffnesses * ages;

/// The steps of the storage grid in a pad or a time bin.
inline constexpr int position_steps = 64;
inline constexpr int width_steps = 32;

/// The bits of `Header::columns`.
inline constexpr std::uint32_t has_sigma_pad = 1;
inline constexpr std::uint32_t has_sigma_time = 2;
inline constexpr std::uint32_t has_q_max = 4;
inline constexpr std::uint32_t has_q_tot = 8;
inline constexpr std::uint32_t has_flags = 16;

/// The track model's lengths are in units of a usual row pitch and a usual pad width, with so many
/// bits after the point.
inline constexpr int x_bits = 7;
inline constexpr int y_bits = 9;

struct Row {
  std::uint32_t x;
  std::uint32_t pad_width;
  std::uint32_t pads;
};

/// What becomes of a residual.
struct Gain {
  std::uint32_t rest;   ///< The share that the value does not take, in 2^-12.
  std::uint32_t slope;  ///< In 2^-15.
  std::uint32_t curve;  ///< In 2^-18.
};

struct Block {
  std::uint32_t words;
  std::uint32_t checksum;
};

/// All of a unit but its blocks.
struct Header {
  std::uint32_t columns = 0;
  std::uint32_t truncated = 0;
  std::uint32_t drop_below_kev = 0;
  std::uint32_t sectors = 0;     ///< Per side.
  std::uint32_t sector_tan = 0;  ///< The tangent of a sector's angle, in 2^-16.
  std::uint32_t diagonal = 0;    ///< The model's slope of y for a track at 45°.
  std::uint32_t attached = 0;    ///< The clusters on tracks, whose blocks come first.
  std::vector<Row> rows;
  std::vector<Gain> gains;
  std::vector<std::uint32_t> events;       ///< The clusters of each.
  std::vector<std::uint32_t> frequencies;  ///< By context and symbol, above the least.
  std::uint32_t least_frequency = 0;       ///< 1 if they come from a sample.
  std::vector<Block> blocks;

  [[nodiscard]] std::uint64_t clusters() const;
  /// In GeV. The clusters of softer tracks are left out.
  [[nodiscard]] float least_pt() const { return 1e-6F * static_cast<float>(drop_below_kev); }
};

SAGITTA_INLINE int blocks_for(int clusters) {
  return (clusters + block_clusters - 1) / block_clusters;
}

/// Each step is one to one, so a change within one word always shows.
SAGITTA_INLINE std::uint32_t checksum(std::uint32_t const* words, int count, std::uint32_t seed) {
  std::uint32_t sum = seed ^ magic;
  for (int i = 0; i < count; ++i) {
    sum = (sum ^ words[i]) * 0x9E3779B1U;
    sum = sum << 15U | sum >> 17U;
  }
  return sum;
}

/// The start of a unit, up to its first block.
std::vector<std::uint32_t> serialise(Header const& header);

struct Unit {
  Header header;
  std::size_t number;  ///< For messages.
  std::span<std::uint8_t const> blocks;
  std::size_t first_block = 0;  ///< For messages, if it is only a piece of that unit.

  [[nodiscard]] InputError damaged(std::size_t block, std::string_view how) const;
};

/// Takes a unit from the front of `bytes`. Throws InputError if it is cut short, or if its header
/// is damaged or impossible. The blocks' checksums are left to whoever decodes them.
Unit take_unit(std::span<std::uint8_t const>& bytes, std::size_t number);

/// Throws InputError for the first unit or block that is damaged.
void check_all(std::span<std::uint8_t const> bytes, std::size_t first_unit);

}  // namespace sagitta::packed
