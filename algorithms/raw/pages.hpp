#pragma once

#include "algorithms/raw/records.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND::raw {

/// What the headers of a page say, as far as it can be true.
struct PageHead {
  int row;        ///< In the input.
  int next = -1;  ///< The page that holds the rest of its last block.
  int event = 0;
  std::uint32_t orbit = 0;
  int first_crossing = 0;  ///< Of its orbit, counted from the event's first.
  int sector = 0;
  int endpoint = 0;
  int counter = 0;
  int version = 0;  ///< 0 for a page that is empty, damaged or of another kind.
  int flags = 0;
  int first = 0;  ///< Where its records start, and end at the latest.
  int end = 0;
  int tail_size = 0;
  int records = 0;
  int samples = 0;
  int time_offset = 0;
  bool is_damaged = false;
  Array<bool, 3> filler{};  ///< See `has_open_tail`.
};

struct Record {
  int head;
  int time = 0;
  std::uint16_t start = 0;
  std::uint16_t samples = 0;  ///< Where those of a dense block start.
  int digits = 0;             ///< 0 if it is lost.
};

/// Checked pages, as a source of digits in blocks, which are their records.
struct PageSource {
  ConstView<std::uint8_t> pages;
  ConstView<PageHead> heads;
  ConstView<Record> records;
  int blocks;
  Chamber chamber;
  Cards cards;
  Array<std::uint8_t, page::endpoints + 1> first_row;

  [[nodiscard]] SAGITTA_INLINE std::uint8_t const* page_at(int row) const {
    return checked(pages, page_bytes * row, page::size);
  }
  [[nodiscard]] SAGITTA_INLINE Bytes bytes(PageHead const& head) const {
    return {page_at(head.row), head.end, page_at(max(head.next, 0)) + page::header_size,
            head.tail_size};
  }

  [[nodiscard]] SAGITTA_INLINE Cards cards_of(PageHead const& head) const {
    int const first = head.endpoint / 2 * page::card_places;
    return {cards.pads.subspan(first * page::channels), cards.wired.subspan(first * page::groups)};
  }

  [[nodiscard]] SAGITTA_INLINE RowRecord row_based(PageHead const& head) const {
    return {bytes(head),
            head.version == 1 ? 10 : 12,
            {first_row[head.endpoint], min(first_row[head.endpoint + 1], chamber.row_count)},
            chamber.rows};
  }
  [[nodiscard]] SAGITTA_INLINE LinkRecord link_based(PageHead const& head) const {
    return {bytes(head), cards_of(head)};
  }
  [[nodiscard]] SAGITTA_INLINE DenseRecord dense(PageHead const& head) const {
    return {bytes(head), cards_of(head), head.version == 5};
  }

  /// The time bins that a block's digits are in.
  [[nodiscard]] SAGITTA_INLINE Range times(int block) const {
    return {records[block].time, records[block].time + (records[block].digits > 0 ? 1 : 0)};
  }

  /// Calls `visit(digit)` for each digit of a block that has some.
  template <class Visit>
  SAGITTA_INLINE void for_each(int block, Visit const& visit) const {
    Record const record = records[block];
    PageHead const head = heads[record.head];
    float const unit = head.version == 1 ? 1 : 0.25F;
    auto const as_digit = [&](int row, int pad, int code) {
      visit(Digit{head.event, head.sector, row, pad, record.time, unit * to_float(code)});
    };
    if (head.version <= 2) {
      row_based(head).for_each(record.start, as_digit);
    } else if (head.version == 3) {
      link_based(head).for_each(record.start, as_digit);
    } else {
      dense(head).for_each(record.start, record.samples, record.digits, as_digit);
    }
  }
};

/// Owns what a PageSource points to. Its pages are sorted by event, sector, endpoint and time.
struct PageIndex {
  RunTables cards;
  int events = 0;
  PageSource source{};
  Buffer<PageHead> heads{};
  Buffer<Record> records{};
  std::vector<PageFault> faults{};
};

/// Checks the pages of a batch and finds their records. Throws InputError for link-based pages
/// without a channel map, and for any fault if `strict`.
PageIndex index_pages(Stream& stream, Staged<TpcPages> const& input, std::size_t first_event,
                      Chamber const& chamber, bool strict);

DigitTable write_digits(Stream& stream, PageSource const& source, int events);

}  // namespace sagitta::SAGITTA_BACKEND::raw
