#include "targets.hpp"

#include <algorithm>
#include <cmath>

#include "core/formats/packed_format.hpp"
#include "core/formats/page_format.hpp"
#include "core/tables/columns.hpp"
#include "io/csv/point_import.hpp"
#include "io/events/misfit.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::test {
namespace {

void require(bool holds, char const* promise) {
  if (!holds) {
    throw std::logic_error(promise);
  }
}

void add_page(FuzzInput payload, int stream, Pages& pages) {
  std::size_t const size = std::min(page::header_size + payload.size(), page_bytes);
  pages.pages.resize(pages.pages.size() + page_bytes, 0);
  auto const bytes = std::span(pages.pages).last(page_bytes);
  bytes[1] = page::header_size;
  bytes[page::source_at] = static_cast<std::uint8_t>(stream);
  bytes[page::size_at] = static_cast<std::uint8_t>(size);
  bytes[page::size_at + 1] = static_cast<std::uint8_t>(size >> 8U);
  bytes[page::counter_at] = static_cast<std::uint8_t>(pages.sector.size());
  bytes[page::kind_at] = page::zero_suppressed;
  std::ranges::copy(payload.first(size - page::header_size), &bytes[page::header_size]);
  pages.sector.push_back(0);
  pages.endpoint.push_back(0);
}

std::size_t fuzz_pages(FuzzInput input, int stream) {
  static TpcGeometry const geometry = load_detector("alice-tpc").tpc;
  static ChannelMap const channels = [] {
    ChannelMap map = plain_channel_map(geometry);
    std::erase_if(map, [](PadChannel const& at) { return at.region > 0; });
    return map;
  }();
  if (input.size() < 2) {
    return 0;
  }
  std::size_t const cut = std::min<std::size_t>(input[0] | input[1] << 8U, input.size() - 2);
  Pages pages;
  add_page(input.subspan(2, cut), stream, pages);
  add_page(input.subspan(2 + cut), stream, pages);
  pages.offsets.push_back(2);
  Digits digits;
  RawLog log;
  Unpacker({.threads = 1}).decode(pages.view(channels), geometry, digits, log);
  for (std::size_t i = 0; i < digits.charge.size(); ++i) {
    require(digits.sector[i] == 0 && digits.row[i] < page::first_row[2] &&
                digits.pad[i] < geometry.rows[digits.row[i]].pads,
            "a digit is on a pad of its region");
    require(digits.charge[i] >= 0 && digits.charge[i] < 1024 && digits.time[i] < 1U << 14U,
            "a digit's charge and time are in range");
  }
  return digits.charge.size();
}

FuzzInput as_bytes(std::vector<std::uint32_t> const& words) {
  return {reinterpret_cast<std::uint8_t const*>(words.data()),
          words.size() * sizeof(std::uint32_t)};
}

std::vector<std::uint32_t> as_words(FuzzInput bytes) {
  std::vector<std::uint32_t> words(bytes.size() / sizeof(std::uint32_t));
  std::ranges::copy(bytes.first(words.size() * sizeof(std::uint32_t)),
                    reinterpret_cast<std::uint8_t*>(words.data()));
  return words;
}

/// The first unit of the input with right checksums, and its header.
std::pair<std::vector<std::uint32_t>, packed::Header> mended(FuzzInput input) {
  std::vector<std::uint32_t> words = as_words(input);
  if (words.size() > 4 && words[2] <= words.size() - 4) {
    words[3] = packed::checksum(words.data() + 4, static_cast<int>(words[2]), words[2]);
  }
  FuzzInput rest = as_bytes(words);
  packed::Unit unit = packed::take_unit(rest, 0);
  std::vector<std::uint32_t> const blocks = as_words(unit.blocks);
  std::uint32_t const* start = blocks.data();
  std::uint32_t number = 0;
  for (packed::Block& block : unit.header.blocks) {
    block.checksum = packed::checksum(std::exchange(start, start + block.words),
                                      static_cast<int>(block.words), number++);
  }
  words = packed::serialise(unit.header);
  words.insert(words.end(), blocks.begin(), blocks.end());
  return {words, unit.header};
}

}  // namespace

std::size_t fuzz_packed(FuzzInput input) {
  try {
    auto const [words, header] = mended(input);
    Clusters clusters;
    Unpacker({.threads = 1}).decompress(as_bytes(words), clusters);
    require(clusters.size() == header.clusters() && clusters.events() == header.events.size(),
            "the counts are the header's");
    for (std::size_t i = 0; i < clusters.size(); ++i) {
      require(clusters.sector[i] < 2 * header.sectors && clusters.row[i] < header.rows.size(),
              "a cluster is in the detector");
    }
    return clusters.size();
  } catch (InputError const&) {
    return 0;
  }
}

std::size_t fuzz_csv(FuzzInput input) {
  static std::array const detectors{load_detector("alice-tpc-run1"),
                                    load_detector("trackml-pixel")};
  if (input.empty()) {
    return 0;
  }
  Detector const& detector = detectors.at(input[0] % 2);
  ImportOptions options;
  if ((input[0] & 2U) != 0) {
    options.columns = {{"x", "1"}, {"y", "2"}, {"z", "4"}, {"event", "3"}};
  }
  try {
    Imported const events =
        parse_points(std::string(input.begin() + 1, input.end()), detector, options);
    std::size_t const hits = checked_rows(events.hits.view());
    require(events.hits.offsets.back() == hits, "every hit is in an event");
    require(events.event_id.empty() || events.event_id.size() + 1 == events.hits.offsets.size(),
            "every event has an id");
    if (hits <= 64) {
      static_cast<void>(misfit(events.hits.view(), detector));
    }
    return hits;
  } catch (ConfigError const&) {
    return 0;
  }
}

std::size_t fuzz_detector(FuzzInput input) {
  try {
    Detector const detector = parse_detector(std::string(input.begin(), input.end()), "fuzzed");
    Extent const extent = detector.extent();
    require(extent.radius > 0 && std::isfinite(extent.radius + extent.low_z + extent.high_z),
            "a detector has a finite size");
    return detector.tpc.rows.size() + detector.silicon.layers.size();
  } catch (ConfigError const&) {
    return 0;
  }
}

std::size_t fuzz_row_pages(FuzzInput input) { return fuzz_pages(input, page::row_stream); }
std::size_t fuzz_link_pages(FuzzInput input) { return fuzz_pages(input, page::link_stream); }
std::size_t fuzz_dense_pages(FuzzInput input) { return fuzz_pages(input, page::dense_stream); }

}  // namespace sagitta::test
