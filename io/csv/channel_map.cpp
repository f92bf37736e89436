#include <fmt/format.h>

#include <algorithm>

#include "core/formats/page_format.hpp"
#include "io/csv/csv.hpp"
#include "io/events/event_file.hpp"
#include "io/files/text_file.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {

ChannelMap load_channel_map(std::filesystem::path const& path, TpcGeometry const& geometry) {
  page::check_fits(geometry);
  return with_source(path.string(), [&] {
    ChannelMap map;
    for (CsvReader table(open_text_file(path),
                         {{"row"}, {"pad"}, {"region"}, {"fec"}, {"channel"}});
         table.next();) {
      map.push_back({table.small_integer(0), table.small_integer(1), table.small_integer(2),
                     table.small_integer(3), table.small_integer(4)});
    }
    if (map.empty()) {
      throw ConfigError("has no pads");
    }
    page::check_channels(map, geometry);
    return map;
  });
}

std::string channel_order_of(ChannelMap map) {
  std::ranges::sort(map, {}, [](PadChannel const& at) { return std::pair(at.row, at.pad); });
  std::uint64_t hash = 0xCBF29CE484222325U;  // FNV-1a, a number at a time.
  for (PadChannel const& at : map) {
    for (std::uint16_t const value : {at.row, at.pad, at.region, at.fec, at.channel}) {
      hash = (hash ^ value) * 0x100000001B3U;
    }
  }
  return fmt::format("map {:016x}", hash);
}

}  // namespace sagitta
