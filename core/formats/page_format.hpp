#pragma once

#include <array>
#include <cstdint>

#include "sagitta/core/raw.hpp"

// The fixed numbers of ALICE's zero-suppressed pages. docs/raw.md describes the layouts.
namespace sagitta::page {

inline constexpr int size = static_cast<int>(page_bytes);

// Offsets in the raw data header, with which every page starts.
inline constexpr int header_size = 64;
inline constexpr int source_at = 2;
inline constexpr int size_at = 10;
inline constexpr int link_at = 12;
inline constexpr int orbit_at = 20;
inline constexpr int counter_at = 36;
inline constexpr int kind_at = 48;
inline constexpr int zero_suppressed = 2;

inline constexpr int row_stream = 15;
inline constexpr int link_stream = 21;
inline constexpr int dense_stream = 22;

// Offsets in the payload header.
inline constexpr int span_at = 1;
inline constexpr int cru_at = 2;
inline constexpr int time_offset_at = 4;
inline constexpr int samples_at = 6;
inline constexpr int first_data_at = 8;
inline constexpr int blocks_at = 10;
inline constexpr int flags_at = 12;
inline constexpr int marker_at = 15;
inline constexpr int marker = 0xFD;

// Offsets in the header of a link-based block, whose marker is where the payload header's is.
inline constexpr int block_time_at = 10;
inline constexpr int block_card_at = 13;
inline constexpr int block_marker = 0xFC;

inline constexpr int has_trigger = 1;
inline constexpr int long_span = 2;
inline constexpr int spills = 4;

/// The size of a link-based payload header, of a block's header and of a trigger word.
inline constexpr int word = 16;
inline constexpr int row_records_at = header_size + 8;

inline constexpr int crossings_per_orbit = 3564;
inline constexpr int crossings_per_bin = 8;
/// Pages are read up to the orbit of this time bin. With all that a page can add, times then stay
/// under 2^24.
inline constexpr int time_limit = 16'700'000;

inline constexpr int regions = 10;
inline constexpr int endpoints = 2 * regions;
inline constexpr int channels = 80;
inline constexpr int groups = channels / 8;
/// The cards that a dense page can name.
inline constexpr int card_places = 32;

/// Of each endpoint in the row-based formats, and then the number of rows.
inline constexpr std::array<int, endpoints + 1> first_row{
    0, 8, 17, 24, 32, 40, 48, 55, 63, 72, 81, 89, 97, 105, 113, 120, 127, 133, 140, 146, 152};
inline constexpr std::array<int, regions> cards{15, 15, 18, 18, 18, 18, 20, 20, 20, 20};

/// The endpoint of a row in the row-based formats.
int endpoint_of_row(int row);

/// The endpoint of a pad in the link-based formats.
inline int endpoint_of(PadChannel const& pad) {
  return 2 * pad.region + (pad.fec >= (cards.at(pad.region) + 1) / 2 ? 1 : 0);
}

/// Throws ConfigError unless pages can address every pad of the detector.
void check_fits(TpcGeometry const& geometry);

/// Throws ConfigError unless each entry has a pad of the detector and a channel of its own.
void check_channels(std::span<PadChannel const> map, TpcGeometry const& geometry);

}  // namespace sagitta::page
