#pragma once

#include <algorithm>
#include <bit>

#include "core/simd/portable.hpp"
#include "sagitta/core/tables.hpp"

// A *block* is some neighbouring rows of a caller's clusters. Readout gives them by sector, pad row
// and time, so the rows of a block mostly share a *line*: a sector and a pad row, in one word.
namespace sagitta {

inline constexpr int block_rows = 64;
/// Stands for a line that has to be read from each row.
inline constexpr std::uint32_t mixed_lines = ~0U;

template <class Columns>
SAGITTA_INLINE std::uint32_t line_at(Columns const& clusters, std::size_t i) {
  return std::uint32_t{clusters.sector[i]} << 16U | clusters.row[i];
}
SAGITTA_INLINE std::uint16_t sector_of(std::uint32_t line) { return line >> 16U; }
SAGITTA_INLINE std::uint16_t pad_row_of(std::uint32_t line) { return line & 0xFFFFU; }

/// The line of all rows of a block, or `mixed_lines`.
inline std::uint32_t line_of_block(TpcClusters const& c, std::size_t block) {
  std::size_t const first = block * block_rows;
  std::size_t const end = std::min(first + block_rows, c.row.size());
  std::uint16_t others = 0;
  for (std::size_t i = first; i < end; ++i) {
    others |= (c.sector[i] ^ c.sector[first]) | (c.row[i] ^ c.row[first]);
  }
  return others == 0 ? line_at(c, first) : mixed_lines;
}

/// Some rows of a block.
struct PickedRows {
  std::uint64_t rows;  ///< A bit for each.
  std::uint32_t block;
  std::uint32_t line;
  std::uint64_t before;  ///< The rows that are picked from earlier blocks.
};

inline std::size_t rows_in(std::span<PickedRows const> picked) {
  return picked.empty() ? 0 : picked.back().before + std::popcount(picked.back().rows);
}

}  // namespace sagitta
