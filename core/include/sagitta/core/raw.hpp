#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/tables.hpp"

// What a TPC gives before there are clusters. Offsets are as in tables.hpp.
namespace sagitta {

/// Samples above threshold, in the caller's memory.
struct TpcDigits {
  std::span<std::uint16_t const> sector{};
  std::span<std::uint16_t const> row{};
  std::span<std::uint16_t const> pad{};
  std::span<std::uint32_t const> time{};
  std::span<float const> charge{};  ///< ADC counts.
  std::span<std::uint64_t const> offsets{};
};

/// The same, owned.
struct Digits {
  Column<std::uint16_t> sector, row, pad;
  Column<std::uint32_t> time;
  Column<float> charge;
  Column<std::uint64_t> offsets{0};

  [[nodiscard]] TpcDigits view() const { return {sector, row, pad, time, charge, offsets}; }
  bool operator==(Digits const&) const = default;
};

inline constexpr std::size_t page_bytes = 8192;

/// The layouts of ALICE's zero-suppressed pages. The value is the version in a page's header.
enum class PageFormat { row10 = 1, row12, link, dense, dense10 };

/// Where in the electronics a pad is read, the same in every sector.
struct PadChannel {
  std::uint16_t row = 0;
  std::uint16_t pad = 0;
  std::uint16_t region = 0;
  std::uint16_t fec = 0;  ///< The front-end card in the region.
  std::uint16_t channel = 0;
  bool operator==(PadChannel const&) const = default;
};
using ChannelMap = std::vector<PadChannel>;

/// The map in which a region's pads fill its cards by row and pad. Throws ConfigError if they are
/// too many.
ChannelMap plain_channel_map(TpcGeometry const& geometry);

/// Raw pages in any order, in the caller's memory.
struct TpcPages {
  std::span<std::uint8_t const> pages{};  ///< `page_bytes` for each.
  std::span<std::uint8_t const> sector{};
  std::span<std::uint8_t const> endpoint{};
  std::span<std::uint64_t const> offsets{};
  std::span<std::uint32_t const> first_orbit{};  ///< For each event; without it, 0.
  std::span<PadChannel const> channels{};        ///< Link-based pages are refused without it.
};

/// The same, owned.
struct Pages {
  Column<std::uint8_t> pages, sector, endpoint;
  Column<std::uint64_t> offsets{0};
  Column<std::uint32_t> first_orbit;

  [[nodiscard]] TpcPages view(std::span<PadChannel const> channels = {}) const {
    return {pages, sector, endpoint, offsets, first_orbit, channels};
  }
};

/// A page whose digits are lost.
struct PageFault {
  enum class Cause : std::uint8_t {
    missing = 1,  ///< Its neighbours show that there was one.
    header,       ///< A header is impossible, or disagrees with the page's sector or endpoint.
    orbit,        ///< It is before `first_orbit`, or over 16.7 million time bins after.
    payload,      ///< The data overrun the page, disagree with its counts or name no pad.
    spill,        ///< Only its last block is lost, which does not end as the next page says.
  };

  std::uint64_t event = 0;  ///< As messages count.
  std::uint8_t sector = 0;
  std::uint8_t endpoint = 0;
  std::uint32_t orbit = 0;
  Cause cause = Cause::missing;
  std::uint16_t pages = 1;  ///< For missing ones, at least this many in a row.
  auto operator<=>(PageFault const&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Such as "event 0, sector 4, endpoint 12, orbit 7: a page is missing".
std::string to_string(PageFault const& fault);

/// A pad that fired all through an event, and was masked there.
struct HotPad {
  std::uint64_t event = 0;  ///< As messages count.
  std::uint16_t sector = 0;
  std::uint16_t row = 0;
  std::uint16_t pad = 0;
  auto operator<=>(HotPad const&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// What was wrong with raw input.
struct RawLog {
  Column<std::uint32_t> rejected_digits;   ///< Per event: left out as invalid.
  Column<std::uint32_t> duplicate_digits;  ///< Per event: given again. The largest charge counts.
  std::vector<PageFault> page_faults;
  std::vector<HotPad> hot_pads;
  bool operator==(RawLog const&) const = default;
};

/// All that comes of digits or pages.
struct RawResult {
  Clusters clusters;  ///< Sorted by sector, row and time.
  Tracks tracks;      ///< Of those clusters. With `StopAfter::clusters` its events are empty.
  RawLog log;
};

}  // namespace sagitta
