// The four page layouts, written.
#include "algorithms/raw/page_writers.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "core/formats/page_format.hpp"

namespace sagitta {
namespace {

using Samples = std::span<CodedDigit const>;
using Bytes = std::vector<std::uint8_t>;

constexpr int max_span = 255;

int length_of(auto const& range) { return static_cast<int>(range.size()); }

int orbit_of(CodedDigit const& sample) {
  return static_cast<int>(sample.time) * page::crossings_per_bin / page::crossings_per_orbit;
}

/// Within the sample's orbit.
int crossing_of(CodedDigit const& sample) {
  return static_cast<int>(sample.time) * page::crossings_per_bin % page::crossings_per_orbit;
}

/// The samples from the first on that have its `key`.
template <class Key>
Samples run_of(Samples samples, Key const& key) {
  auto const first = std::invoke(key, samples.front());
  return {samples.begin(), std::ranges::find_if(samples, [&](CodedDigit const& sample) {
            return std::invoke(key, sample) != first;
          })};
}

template <class Key, class Visit>
void for_each_run(Samples samples, Key const& key, Visit const& visit) {
  while (!samples.empty()) {
    Samples const run = run_of(samples, key);
    visit(run);
    samples = samples.subspan(run.size());
  }
}

void put_bits(Bytes& bytes, int at, int bit, std::uint32_t value) {
  at += bit / 8;
  for (std::uint64_t rest = std::uint64_t{value} << bit % 8; rest != 0; rest >>= 8U) {
    bytes[at++] |= static_cast<std::uint8_t>(rest);
  }
}

void put(Bytes& bytes, int at, int value) { put_bits(bytes, at, 0, value); }

/// Appends `size` zero bytes, and returns where they start.
int grow(Bytes& bytes, int size) {
  bytes.resize(bytes.size() + size);
  return length_of(bytes) - size;
}

void pad_to(Bytes& bytes, int multiple) {
  grow(bytes, (multiple - length_of(bytes) % multiple) % multiple);
}

void append_packed(Bytes& bytes, Samples samples, int width) {
  int const at = grow(bytes, (length_of(samples) * width + 7) / 8);
  for (int i = 0; i < length_of(samples); ++i) {
    put_bits(bytes, at, i * width, samples[i].code);
  }
}

std::array<std::uint8_t, page::groups> mask_of(Samples of_card) {
  std::array<std::uint8_t, page::groups> mask{};
  for (CodedDigit const& sample : of_card) {
    mask.at(sample.channel / 8) |= 1 << sample.channel % 8;
  }
  return mask;
}

/// What a payload header says of its page.
struct Content {
  int time_offset = 0;
  int span = 0;
  int samples = 0;
  int blocks = 0;
  int first_data = 0;
  int flags = 0;
};

/// Writes the pages of one endpoint and orbit.
class OrbitWriter {
 public:
  OrbitWriter(PageFormat format, int sector, int endpoint, int orbit, Pages& pages)
      : format_(format), sector_(sector), endpoint_(endpoint), orbit_(orbit), pages_(pages) {}

  void write(Samples samples) {
    if (format_ >= PageFormat::dense) {
      write_dense(samples);
      return;
    }
    while (!samples.empty()) {
      samples = samples.subspan(format_ == PageFormat::link ? write_link_page(samples)
                                                            : write_row_page(samples));
    }
  }

  /// Adds the raw data header to a page, and hands it over.
  void emit(Bytes& bytes) {
    constexpr int header_version = 7;
    int stream = format_ == PageFormat::link ? page::link_stream : page::row_stream;
    stream = format_ >= PageFormat::dense ? page::dense_stream : stream;
    put(bytes, 0, header_version | page::header_size << 8);
    put(bytes, page::source_at, stream | (sector_ * page::endpoints + endpoint_) << 6);
    put(bytes, page::size_at, length_of(bytes));
    put(bytes, page::link_at, stream);
    put(bytes, page::orbit_at, orbit_);
    put(bytes, page::counter_at, counter_++ & 0xFFFF);
    put(bytes, page::kind_at, page::zero_suppressed);
    bytes.resize(page_bytes);
    pages_.pages.insert(pages_.pages.end(), bytes.begin(), bytes.end());
    pages_.sector.push_back(static_cast<std::uint8_t>(sector_));
    pages_.endpoint.push_back(static_cast<std::uint8_t>(endpoint_));
  }

 private:
  void put_payload_header(Bytes& bytes, int at, Content const& content) const {
    put(bytes, at, static_cast<int>(format_));
    put(bytes, at + page::span_at, content.span & max_span);
    put(bytes, at + page::cru_at, sector_ * page::regions + endpoint_ / 2);
    put(bytes, at + page::time_offset_at, content.time_offset);
    put(bytes, at + page::samples_at, content.samples);
    if (format_ >= PageFormat::link) {
      put(bytes, at + page::first_data_at, content.first_data);
      put(bytes, at + page::blocks_at, content.blocks);
      put(bytes, at + page::flags_at,
          content.flags | (content.span > max_span ? page::long_span : 0));
      put(bytes, at + page::marker_at, page::marker);
    }
  }

  /// Appends the record of some samples of one time bin.
  void append_row_record(Bytes& bytes, Samples samples) const {
    int const start = grow(bytes, 2);
    int rows = 0;
    for_each_run(samples, &CodedDigit::unit, [&](Samples row) {
      put(bytes, start, 1 << row.front().unit | endpoint_ % 2 << 15);
      grow(bytes, rows++ > 0 ? 2 : 0);
    });
    int index = 0;
    for_each_run(samples, &CodedDigit::unit, [&](Samples row) {
      int const at = grow(bytes, 1);
      put(bytes, start + 2 * index, index > 0 ? at : 0);
      ++index;
      for (int i = 0; i < length_of(row); ++i) {
        if (i == 0 || row[i].channel != row[i - 1].channel + 1) {
          ++bytes[at];
          bytes.insert(bytes.end(), {row[i].channel, 0});
        }
        bytes.back() = static_cast<std::uint8_t>(i + 1);
      }
      append_packed(bytes, row, format_ == PageFormat::row10 ? 10 : 12);
    });
    pad_to(bytes, 2);
  }

  /// Each writes one page, and returns how many samples that took. A time bin or a block that does
  /// not fit whole is left for the next.
  int write_row_page(Samples samples) {
    Bytes bytes(page::row_records_at);
    Content content{.time_offset = crossing_of(samples.front())};
    while (content.samples < length_of(samples)) {
      Samples const bin = run_of(samples.subspan(content.samples), &CodedDigit::time);
      int const span = static_cast<int>(bin.front().time - samples.front().time) + 1;
      int const before = grow(bytes, 2 * (span - 1 - content.span));
      append_row_record(bytes, bin);
      if (span > max_span || length_of(bytes) > page::size) {
        bytes.resize(before);
        break;
      }
      content.span = span;
      content.samples += length_of(bin);
    }
    return finish_simple(bytes, content);
  }

  int write_link_page(Samples samples) {
    Bytes bytes(page::header_size + page::word);
    Content content{.time_offset = crossing_of(samples.front())};
    while (content.samples < length_of(samples)) {
      Samples const block = run_of(samples.subspan(content.samples),
                                   [](CodedDigit const& s) { return std::pair(s.time, s.unit); });
      int const span = static_cast<int>(block.front().time - samples.front().time);
      int const words = (length_of(block) + 9) / 10;
      if (span > max_span || length_of(bytes) + page::word * (1 + words) > page::size) {
        break;
      }
      int const at = grow(bytes, page::word * (1 + words));
      std::ranges::copy(mask_of(block), bytes.begin() + at);
      put(bytes, at + page::block_time_at, span * page::crossings_per_bin | words << 12);
      put(bytes, at + page::block_card_at, block.front().unit);
      put(bytes, at + page::marker_at, page::block_marker);
      for (int i = 0; i < length_of(block); ++i) {
        put_bits(bytes, at + page::word + i / 5 * 8, i % 5 * 12, block[i].code);
      }
      content.span = span;
      content.samples += length_of(block);
      ++content.blocks;
    }
    return finish_simple(bytes, content);
  }

  int finish_simple(Bytes& bytes, Content const& content) {
    pad_to(bytes, page::word);
    put_payload_header(bytes, page::header_size, content);
    emit(bytes);
    return content.samples;
  }

  void append_dense_block(Bytes& bytes, Samples bin) const {
    bool const narrow =
        format_ == PageFormat::dense10 &&
        std::ranges::all_of(bin, [](CodedDigit const& sample) { return sample.code < 1024; });
    int const start = grow(bytes, 2);
    put(bytes, start, crossing_of(bin.front()) << 4 | (narrow ? 16 : 0));
    for_each_run(bin, &CodedDigit::unit, [&](Samples card) {
      ++bytes[start];
      auto const mask = mask_of(card);
      int present = 0;
      for (int group = 0; group < page::groups; ++group) {
        present |= mask.at(group) != 0 ? 1 << group : 0;
      }
      if (present == (1 << page::groups) - 1) {
        put(bytes, grow(bytes, 1), card.front().unit | 32);
      } else {
        put(bytes, grow(bytes, 2), card.front().unit | present >> 8 << 6 | (present & 0xFF) << 8);
      }
      std::ranges::remove_copy(mask, std::back_inserter(bytes), 0);
    });
    append_packed(bytes, bin, narrow ? 10 : 12);
  }

  void write_dense(Samples samples) {
    constexpr int end = page::size - page::word;
    Bytes bytes(page::header_size);
    Content content{.first_data = page::header_size};
    auto const finish = [&](int flags) {
      grow(bytes, (flags & page::has_trigger) != 0 ? 2 * page::word : page::word);
      pad_to(bytes, 2 * page::word);
      content.flags = flags;
      put_payload_header(bytes, length_of(bytes) - page::word, content);
      emit(bytes);
    };
    auto const turn_page = [&] {
      Bytes next(page::header_size);
      next.insert(next.end(), bytes.begin() + std::min(length_of(bytes), end), bytes.end());
      bytes.resize(end);
      finish(length_of(next) > page::header_size ? page::spills : 0);
      bytes = next;
      content = {.time_offset = content.time_offset, .first_data = length_of(next)};
    };
    for_each_run(samples, &CodedDigit::time, [&](Samples bin) {
      if (length_of(bytes) >= end) {
        turn_page();
      }
      content.time_offset = content.blocks++ == 0 ? crossing_of(bin.front()) : content.time_offset;
      content.span = (crossing_of(bin.front()) - content.time_offset) / page::crossings_per_bin;
      content.samples += length_of(bin);
      append_dense_block(bytes, bin);
    });
    if (length_of(bytes) > end - page::word) {
      turn_page();
    }
    finish(page::has_trigger);
  }

  PageFormat format_;
  int sector_;
  int endpoint_;
  int orbit_;
  int counter_ = 0;
  Pages& pages_;
};

}  // namespace

void write_endpoint(Samples samples, PageFormat format, int sector, int endpoint, Pages& pages) {
  if (samples.empty()) {
    Bytes empty(page::header_size);
    OrbitWriter(format, sector, endpoint, 0, pages).emit(empty);
  }
  for_each_run(samples, orbit_of, [&](Samples orbit) {
    OrbitWriter(format, sector, endpoint, orbit_of(orbit.front()), pages).write(orbit);
  });
}

}  // namespace sagitta
