// Times in doubles that are too late for a float.
#include <algorithm>
#include <cmath>

#include "io/events/event_file.hpp"

namespace sagitta {
namespace {

/// A float holds the times under this to 1/256 of a bin.
constexpr double early = 65536;

/// 0 if floats hold the times well enough; else a round time near their median.
double origin_for(std::span<double const> times) {
  std::vector<double> finite(times.begin(), times.end());
  std::erase_if(finite, [](double time) { return !(std::abs(time) < 0x1p53); });
  if (std::ranges::all_of(finite, [](double time) { return static_cast<float>(time) == time; })) {
    return 0;
  }
  auto const middle = finite.begin() + std::ssize(finite) / 2;
  std::ranges::nth_element(finite, middle);
  return std::abs(*middle) < early ? 0 : 1024 * std::floor(*middle / 1024);
}

}  // namespace

bool may_have_late_times(EventFile const& input) {
  return input.table() == cluster_table && input.file().text("readout") == "continuous" &&
         input.file().value_bytes(input.table() + "/time") > sizeof(float);
}

bool recount_late_times(EventFile const& input, Events events, HitTable& hits,
                        MatchingTables& matching, EventLabels& labels) {
  hdf5::Reader const& file = input.file();
  if (!may_have_late_times(input)) {
    return false;
  }
  bool moved = false;
  Column<double> times;
  for (std::uint64_t event = events.begin; event < events.end; ++event) {
    std::size_t const own = event - events.begin;
    auto const read = [&](std::string const& table) {
      Column<std::uint64_t> ends{0, file.rows(table + "/time")};
      if (file.has(table + "/offsets")) {
        file.read(table + "/offsets", {event, event + 2}, ends);
      }
      file.read(table + "/time", {ends[0], ends[1]}, times);
    };
    read(cluster_table);
    double const origin = origin_for(times);
    if (origin == 0) {
      continue;
    }
    auto const recount = [&](auto& table) {
      std::ranges::transform(times, table.time.data() + table.offsets[own],
                             [origin](double time) { return static_cast<float>(time - origin); });
    };
    recount(hits);
    for (Source const& source : sources) {
      if (!matching[source].time.empty()) {
        read(source.table);
        recount(matching[source]);
      }
    }
    labels.time_origin[own] += static_cast<std::int64_t>(origin);
    moved = true;
  }
  return moved;
}

}  // namespace sagitta
