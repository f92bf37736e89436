#include "inputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>

#include "io/events/misfit.hpp"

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

InputFiles::Stamp InputFiles::stamp_of(std::string const& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return {};
  }
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

// A stamp is taken before its file is first read, and compared after it is opened again.
InputFiles::InputFiles(std::string const& first) : known_{{stamp_of(first), {}}}, first_(first) {
  known_.front().index = first_.index();
}

EventFile const& InputFiles::add(std::string const& path) {
  Stamp const stamp = stamp_of(path);
  other_place_ = 0;
  EventFile const& file = other_.emplace(path);
  known_.push_back({stamp, file.index()});
  return file;
}

EventFile const& InputFiles::open(std::size_t file) const {
  if (file == 0) {
    return first_;
  }
  if (other_ && other_place_ == file) {
    return *other_;
  }
  Known const& known = known_.at(file);
  auto const check = [&](bool has_same_events) {
    if (!has_same_events || stamp_of(known.index.path()) != known.stamp) {
      known.index.fail("was changed or removed after the job began");
    }
  };
  check(true);
  EventFile const& again = other_.emplace(known.index.path());
  other_place_ = file;
  check(again.index() == known.index);
  return again;
}

Inputs::Inputs(std::vector<std::string> const& paths, ComputeOptions const& options)
    : files(paths.front()),
      detector(options.detector_of(files.front())),
      conditions(options.conditions_of(files.front(), detector)) {
  take(files.front(), options);
  for (std::string const& path : std::span(paths).subspan(1)) {
    EventFile const& file = files.add(path);
    check_agrees(file, options);
    take(file, options);
  }
}

void Inputs::check_agrees(EventFile const& file, ComputeOptions const& options) const {
  EventFile const& first = files.front();
  if (Detector const own = options.detector_of(file);
      !is_same_geometry(own, detector) || options.conditions_of(file, detector) != conditions) {
    file.fail(fmt::format(
        "its detector, field, calibration, readout or beam line differs from that of {}",
        first.path()));
  }
  if (file.is_raw() != first.is_raw() || file.gives_clusters() != first.gives_clusters()) {
    file.fail(fmt::format("has {}, which cannot go into one output with the {} of {}", file.table(),
                          first.table(), first.path()));
  }
}

void Inputs::take(EventFile const& file, ComputeOptions const& options) {
  check_suits(file, detector);
  columns.add(file, detector);
  ChannelMap map = options.channels_of(file, detector);
  auto const known = std::ranges::find(maps_, map);
  channels.emplace_back(known != maps_.end() ? *known : maps_.emplace_back(std::move(map)));
}

std::vector<Portion> Inputs::batches(std::string const& range, std::uint64_t done,
                                     std::uint64_t hits) const {
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < files.size(); ++index) {
    total += files[index].events();
  }
  Events wanted = parse_range(range, total);
  wanted.begin += done;
  std::vector<Portion> all;
  std::uint64_t before = 0;
  for (std::uint32_t index = 0; index < files.size(); ++index) {
    EventIndex const& file = files[index];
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
