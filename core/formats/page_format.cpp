#include "core/formats/page_format.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {

int page::endpoint_of_row(int row) {
  return static_cast<int>(std::ranges::upper_bound(first_row, row) - first_row.begin()) - 1;
}

void page::check_fits(TpcGeometry const& geometry) {
  constexpr int most_sectors = 25;  // A readout unit's number has nine bits.
  if (!geometry.takes_clusters()) {
    throw ConfigError(
        "raw pages need a TPC with drift_per_bin, and pads and pad_width in every row");
  }
  check_range("for raw pages, sectors", geometry.sectors, 1, most_sectors);
  check_range("for raw pages, the number of rows", static_cast<double>(geometry.rows.size()), 1,
              first_row.back());
  for (PadRow const& row : geometry.rows) {
    check_range("for raw pages, the number of pads in a row", row.pads, 1, 255);
  }
}

void page::check_channels(std::span<PadChannel const> map, TpcGeometry const& geometry) {
  std::vector<bool> has_pad(geometry.rows.size() * 256);
  std::vector<bool> has_channel(std::size_t{regions} * card_places * channels);
  for (PadChannel const& at : map) {
    auto const fail = [&](char const* problem) {
      throw ConfigError(text("the channel map's row ", at.row, ", pad ", at.pad, " (region ",
                             at.region, ", fec ", at.fec, ", channel ", at.channel, ") ", problem));
    };
    if (at.row >= geometry.rows.size() || at.pad >= geometry.rows[at.row].pads) {
      fail("is no pad of the detector");
    }
    if (at.region >= regions || at.fec >= cards.at(at.region) || at.channel >= channels) {
      fail("is on no channel of the electronics");
    }
    auto pad = has_pad[at.row * 256 + at.pad];
    auto channel = has_channel[(at.region * card_places + at.fec) * channels + at.channel];
    if (pad || channel) {
      fail(pad ? "is given twice" : "shares its channel with another pad");
    }
    pad = channel = true;
  }
}

ChannelMap plain_channel_map(TpcGeometry const& geometry) {
  page::check_fits(geometry);
  ChannelMap map;
  std::array<int, page::regions> used{};
  for (int row = 0; row < std::ssize(geometry.rows); ++row) {
    int const region = page::endpoint_of_row(row) / 2;
    for (int pad = 0; pad < geometry.rows[row].pads; ++pad) {
      int const place = used.at(region)++;
      map.push_back({static_cast<std::uint16_t>(row), static_cast<std::uint16_t>(pad),
                     static_cast<std::uint16_t>(region),
                     static_cast<std::uint16_t>(place / page::channels),
                     static_cast<std::uint16_t>(place % page::channels)});
    }
    check_range(text("for link-based pages, the number of pads in region ", region),
                used.at(region), 0, page::cards.at(region) * page::channels);
  }
  return map;
}

std::string to_string(PageFault const& fault) {
  constexpr std::array causes{"a page is missing", "a page's header is damaged",
                              "a page is before first_orbit, or too long after it",
                              "a page's data are damaged",
                              "a block that goes on in the next page is damaged"};
  return text("event ", fault.event, ", sector ", +fault.sector, ", endpoint ", +fault.endpoint,
              ", orbit ", fault.orbit, ": ",
              fault.pages > 1 ? text(fault.pages, " pages are missing")
                              : causes.at(static_cast<std::size_t>(fault.cause) - 1));
}

}  // namespace sagitta
