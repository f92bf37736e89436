#pragma once

#include "algorithms/primitives/bits.hpp"
#include "algorithms/raw/digit.hpp"
#include "core/formats/page_format.hpp"
#include "policies/crew.hpp"

// The four page layouts. A *record* holds digits of one time bin and decodes on its own: a time-bin
// record of a row-based page, or a block of a link-based one. Each layout has `measure`, which
// trusts nothing and gives all members of a crew the same, and `for_each`, which is only for
// records that `measure` has passed.
namespace sagitta::SAGITTA_BACKEND::raw {

/// The data of a page, and after them the rest of a block that spills. Beyond that they are zeros.
struct Bytes {
  std::uint8_t const* page;
  int end;
  std::uint8_t const* tail = nullptr;
  int tail_size = 0;

  SAGITTA_INLINE int operator[](int at) const {
    if (at < end) {
      return page[at];
    }
    return at - end < tail_size ? tail[at - end] : 0;
  }
  [[nodiscard]] SAGITTA_INLINE int u16(int at) const { return (*this)[at] | (*this)[at + 1] << 8; }
  [[nodiscard]] SAGITTA_INLINE std::uint32_t u32(int at) const {
    return static_cast<std::uint32_t>(u16(at)) | static_cast<std::uint32_t>(u16(at + 2)) << 16U;
  }
  /// A sample of 10 or 12 bits, which never touches a third byte.
  [[nodiscard]] SAGITTA_INLINE int sample(int start, int bit, int width) const {
    return u16(start + (bit >> 3)) >> (bit & 7) & ((1 << width) - 1);
  }
};

struct Measured {
  bool valid;
  int end = 0;  ///< Where the next record starts.
  int digits = 0;
  int crossing = 0;  ///< Of a block, as its header has it.
  int samples = 0;   ///< Where those of a dense block start.
};

struct RowRecord {
  Bytes bytes;
  int width;   ///< Of a sample.
  Range rows;  ///< Of the endpoint.
  std::span<PlaneRow const> pad_rows;

  [[nodiscard]] SAGITTA_INLINE Measured measure(Crew const& /*crew*/, int start) const {
    int mask = bytes.u16(start) & 0x7FFF;
    Measured record{.valid = mask >> max(rows.size(), 0) == 0,
                    .end = start + 2 * max(count_bits(mask), 1)};
    for (int index = 0; mask != 0 && record.valid; ++index) {
      int const at = record.end;
      int const in_row = pad_rows[rows.begin + pop_bit(mask)].pads;
      int const runs = bytes[at];
      int samples = 0;
      record.valid = runs > 0 && (index == 0 || bytes.u16(start + 2 * index) == at);
      for (int run = 0; run < runs && record.valid; ++run) {
        int const length = bytes[at + 2 * run + 2] - samples;
        record.valid = length > 0 && bytes[at + 2 * run + 1] + length <= in_row;
        samples += length;
      }
      record.end += 1 + 2 * runs + (samples * width + 7) / 8;
      record.digits += samples;
    }
    record.valid = record.valid && record.end <= bytes.end;
    record.end += record.end % 2;
    return record;
  }

  /// Calls `visit(row, pad, code)` for each digit.
  template <class Visit>
  SAGITTA_INLINE void for_each(int start, Visit const& visit) const {
    int mask = bytes.u16(start) & 0x7FFF;
    for (int at = start + 2 * count_bits(mask); mask != 0;) {
      int const row = rows.begin + pop_bit(mask);
      int const samples = at + 1 + 2 * bytes[at];
      int i = 0;
      for (int run = at + 1; run < samples; run += 2) {
        for (int pad = bytes[run], end = bytes[run + 1]; i < end; ++i, ++pad) {
          visit(row, pad, bytes.sample(samples, i * width, width));
        }
      }
      at = samples + (i * width + 7) / 8;
    }
  }
};

/// The cards of one region.
struct Cards {
  std::span<std::uint16_t const> pads;  ///< Row and pad in a byte each, by card and channel.
  std::span<std::uint8_t const> wired;  ///< The channels that have a pad, by card and group.

  /// Adds the channels of a group to a record.
  SAGITTA_INLINE void count(int card, int group, int channels, Measured& record) const {
    record.valid = record.valid && (channels & ~wired[card * page::groups + group]) == 0;
    record.digits += count_bits(channels);
  }

  /// Calls `visit(row, pad)` for the lowest of some channels of a group, and removes it.
  template <class Visit>
  SAGITTA_INLINE void pop(int card, int group, int& channels, Visit const& visit) const {
    int const place = pads[card * page::channels + 8 * group + pop_bit(channels)];
    visit(place >> 8, place & 0xFF);
  }
};

struct LinkRecord {
  Bytes bytes;
  Cards cards;

  [[nodiscard]] SAGITTA_INLINE Measured measure(Crew const& /*crew*/, int start) const {
    int const card = bytes[start + page::block_card_at];
    int const words = bytes.u16(start + page::block_time_at) >> 12;
    Measured record{
        .valid = card < page::card_places && bytes[start + page::marker_at] == page::block_marker,
        .end = start + page::word * (1 + words),
        .crossing = bytes.u16(start + page::block_time_at) & 0xFFF};
    for (int group = 0; group < page::groups && record.valid; ++group) {
      cards.count(card, group, bytes[start + group], record);
    }
    record.valid = record.valid && words == (record.digits + 9) / 10 && record.end <= bytes.end;
    return record;
  }

  template <class Visit>
  SAGITTA_INLINE void for_each(int start, Visit const& visit) const {
    int const card = bytes[start + page::block_card_at];
    int i = 0;
    for (int group = 0; group < page::groups; ++group) {
      for (int channels = bytes[start + group]; channels != 0; ++i) {
        cards.pop(card, group, channels, [&](int row, int pad) {
          visit(row, pad, bytes.sample(start + page::word + i / 5 * 8, i % 5 * 12, 12));
        });
      }
    }
  }
};

struct DenseRecord {
  Bytes bytes;
  Cards cards;
  bool may_be_narrow;  ///< Version 5.

  /// The header of one card.
  struct Card {
    int number = 0;
    int groups = 0;  ///< A bit for each that is present.
    int at = 0;      ///< Where their masks of channels start.
  };

  [[nodiscard]] SAGITTA_INLINE Card card_at(int at) const {
    int const head = bytes[at];
    bool const has_all = (head & 32) != 0;
    return {head & 31, has_all ? 0x3FF : head >> 6 << 8 | bytes[at + 1], at + (has_all ? 1 : 2)};
  }

  [[nodiscard]] SAGITTA_INLINE int width(int start) const {
    return may_be_narrow && (bytes[start] & 16) != 0 ? 10 : 12;
  }

  /// All members go from card to card, and each counts the channels of its own.
  [[nodiscard]] SAGITTA_INLINE Measured measure(Crew const& crew, int start) const {
    Measured record{.valid = start < bytes.end,
                    .crossing = bytes.u16(start) >> 4 & (may_be_narrow ? ~3 : ~0),
                    .samples = start + 2};
    for (int left = bytes[start] & 15; left > 0; left -= crew.size()) {
      Card own;
      for (int turn = 0; turn < min(left, crew.size()); ++turn) {
        Card const card = card_at(record.samples);
        record.samples = card.at + count_bits(card.groups);
        own = turn == crew.member() ? card : own;
      }
      while (own.groups != 0) {
        cards.count(own.number, pop_bit(own.groups), bytes[own.at++], record);
      }
    }
    record.digits = crew.sum(record.digits);
    record.valid = crew.least(record.valid ? 1 : 0) == 1;
    record.end = record.samples + (record.digits * width(start) + 7) / 8;
    record.valid = record.valid && record.end <= bytes.end + bytes.tail_size;
    return record;
  }

  /// `samples` is where those of the `digits` start. With one loop over these, and not three in
  /// each other, the threads of a warp stay in step.
  template <class Visit>
  SAGITTA_INLINE void for_each(int start, int samples, int digits, Visit const& visit) const {
    int const bits = width(start);
    Card card{.at = start + 2};
    int group = 0;
    int channels = 0;
    for (int bit = 0; bit < digits * bits; bit += bits) {
      while (channels == 0) {
        while (card.groups == 0) {
          card = card_at(card.at);
        }
        group = pop_bit(card.groups);
        channels = bytes[card.at++];
      }
      cards.pop(card.number, group, channels,
                [&](int row, int pad) { visit(row, pad, bytes.sample(samples, bit, bits)); });
    }
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::raw
