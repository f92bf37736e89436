#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "sagitta/io/detail/misfit.hpp"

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
      conditions(options.conditions_of(files.front(), detector)) {
  for (EventFile const& file : std::span(files).subspan(1)) {
    if (Detector const own = options.detector_of(file);
        own.tpc != detector.tpc || own.silicon != detector.silicon ||
        own.material != detector.material || own.its != detector.its || own.trd != detector.trd ||
        options.conditions_of(file, detector) != conditions) {
      file.file().fail(fmt::format(
          "its detector, field, calibration, readout or beam line differs from that of {}",
          paths.front()));
    }
    if (file.is_raw() != files.front().is_raw() ||
        file.gives_clusters() != files.front().gives_clusters()) {
      file.file().fail(fmt::format("has {}, which cannot go into one output with the {} of {}",
                                   file.table(), files.front().table(), paths.front()));
    }
  }
  for (EventFile const& file : files) {
    check_suits(file, detector);
    channels.push_back(options.channels_of(file, detector));
  }
}

std::vector<Portion> Inputs::batches(std::string const& range, std::uint64_t done,
                                     std::uint64_t hits) const {
  std::uint64_t total = 0;
  for (EventFile const& file : files) {
    total += file.events();
  }
  Events wanted = parse_range(range, total);
  wanted.begin += done;
  std::vector<Portion> all;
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

}  // namespace sagitta::app
