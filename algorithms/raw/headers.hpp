#pragma once

#include "algorithms/raw/pages.hpp"

// Reading the two headers of a page.
namespace sagitta::SAGITTA_BACKEND::raw {

using Cause = PageFault::Cause;

/// Fills in a page's head from the payload header of a link-based or dense page, and tells whether
/// that is possible.
SAGITTA_INLINE bool read_block_header(Bytes const& bytes, int at, PageHead& head) {
  head.records = bytes.u16(at + page::blocks_at);
  head.first = bytes.u16(at + page::first_data_at);
  int least_bytes = 2;
  if (head.version == 3) {
    head.first = page::header_size + page::word * (1 + head.first);
    least_bytes = page::word;
  } else {
    head.flags = bytes[at + page::flags_at];
    head.end = at - ((head.flags & page::has_trigger) != 0 ? page::word : 0);
  }
  // A block that spills may have a single byte here.
  int const spare = (head.flags & page::spills) != 0 ? 1 : 0;
  return bytes[at + page::marker_at] == page::marker && head.first >= page::header_size &&
         head.records >= spare && head.first + head.records * least_bytes <= head.end + spare;
}

/// The same for any page that has a payload header.
SAGITTA_INLINE bool read_payload_header(Bytes const& bytes, int stream, PageHead& head) {
  int const at = stream == page::dense_stream ? bytes.end - page::word : page::header_size;
  head.version = bytes[at];
  head.time_offset = bytes.u16(at + page::time_offset_at);
  head.samples = bytes.u16(at + page::samples_at);
  head.end = bytes.end;
  if (bytes.u16(at + page::cru_at) != head.sector * page::regions + head.endpoint / 2) {
    return false;
  }
  if (stream == page::row_stream) {
    head.first = page::row_records_at;
    head.records = bytes[at + page::span_at];
    return (head.version == 1 || head.version == 2) && head.first + 2 * head.records <= head.end;
  }
  bool const suits =
      stream == page::link_stream ? head.version == 3 : head.version == 4 || head.version == 5;
  return suits && read_block_header(bytes, at, head);
}

/// Reads a page whose row, event, sector and endpoint are in `head`. If that leaves it damaged,
/// the result is why.
SAGITTA_INLINE Cause read_head(std::uint8_t const* start, std::uint32_t first_orbit,
                               Chamber const& chamber, PageHead& head) {
  Bytes bytes{start, page::header_size};
  head.orbit = bytes.u32(page::orbit_at);
  head.counter = bytes.u16(page::counter_at);
  int const source = bytes.u16(page::source_at);
  int const stream = source & 63;
  int const size = bytes.u16(page::size_at);
  head.is_damaged = bytes[1] != page::header_size || size < page::header_size || size > page::size;
  bool const has_digits =
      size > page::header_size && bytes.u32(page::kind_at) == page::zero_suppressed &&
      (stream == page::row_stream || stream == page::link_stream || stream == page::dense_stream);
  Cause cause = Cause::header;
  if (!head.is_damaged && has_digits) {
    bytes.end = size;
    head.is_damaged = head.sector >= chamber.plane_count || head.endpoint >= page::endpoints ||
                      source >> 6 != head.sector * page::endpoints + head.endpoint ||
                      !read_payload_header(bytes, stream, head);

    constexpr std::uint32_t last_orbit =
        page::time_limit * page::crossings_per_bin / page::crossings_per_orbit;
    if (!head.is_damaged && head.orbit - first_orbit > last_orbit) {
      head.is_damaged = true;
      cause = Cause::orbit;
    }
  }
  if (head.is_damaged || !has_digits) {
    head.version = head.records = head.flags = 0;
  } else {
    head.first_crossing = static_cast<int>(head.orbit - first_orbit) * page::crossings_per_orbit;
  }
  return cause;
}

}  // namespace sagitta::SAGITTA_BACKEND::raw
