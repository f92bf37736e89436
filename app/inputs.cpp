#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace sagitta::app {
namespace {

Events parse_range(std::string_view range, std::uint64_t total) {
  if (range.empty()) {
    return {0, total};
  }
  auto const colon = range.find(':');
  auto const number = [&](std::string_view word, std::uint64_t otherwise) {
    auto const [end, error] = std::from_chars(word.begin(), word.end(), otherwise);
    if (colon == std::string::npos ||
        (!word.empty() && (error != std::errc{} || end != word.end()))) {
      throw ConfigError(
          fmt::format("--events takes A:B, for A up to but not including B, not '{}'", range));
    }
    return otherwise;
  };
  Events const events{number(range.substr(0, colon), 0),
                      std::min(number(range.substr(colon + 1), total), total)};
  if (events.begin > events.end) {
    throw ConfigError(
        fmt::format("--events {} is no range within the {} events of the input", range, total));
  }
  return events;
}

}  // namespace

Inputs::Inputs(std::vector<std::string> const& paths, ComputeOptions const& options)
    : files(paths.begin(), paths.end()),
      detector(options.detector_of(files.front())),
      conditions(files.front().conditions(options.bz)) {
  for (EventFile const& file : std::span(files).subspan(1)) {
    if (options.detector_of(file).tpc != detector.tpc ||
        file.conditions(options.bz) != conditions) {
      file.file().fail(fmt::format(
          "its detector, field, readout or beam line differs from that of {}", paths.front()));
    }
  }
}

std::vector<Batch> Inputs::batches(std::string const& range, std::uint64_t hits) const {
  std::uint64_t total = 0;
  for (EventFile const& file : files) {
    total += file.events();
  }
  Events const wanted = parse_range(range, total);
  std::vector<Batch> all;
  std::uint64_t before = 0;
  for (std::uint32_t index = 0; index < files.size(); ++index) {
    EventFile const& file = files[index];
    auto const in_file = [&](std::uint64_t event) {
      return std::clamp(event, before, before + file.events()) - before;
    };
    for (std::uint64_t first = in_file(wanted.begin); first < in_file(wanted.end);
         first = all.back().events.end) {
      all.push_back({index, file.batch(first, in_file(wanted.end), hits)});
    }
    before += file.events();
  }
  return all;
}

void reconstruct(Reconstructor& reconstructor, HitTable const& hits, EventFile const& file,
                 std::uint64_t first_event, Tracks& tracks) {
  try {
    if (hits.is_clusters) {
      reconstructor.reconstruct(hits.clusters(), tracks, first_event);
    } else {
      reconstructor.reconstruct(hits.points(), tracks, first_event);
    }
  } catch (InputError const& error) {
    file.file().fail(fmt::format("{}: {}", file.table(), error.what()));
  } catch (ConfigError const& error) {
    file.file().fail(fmt::format("{}: {}", file.table(), error.what()));
  }
}

}  // namespace sagitta::app
