#include "job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "commands.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t most_named = 10;

void warn(std::uint64_t count, std::string_view what) {
  if (count > 0) {
    fmt::print(stderr, "sagitta: warning: {} {}\n", count, what);
  }
}

}  // namespace

void JobOptions::add_to(CLI::App& command, std::string const& what) {
  command.add_option("-o,--output", output, what)->required();
  ComputeOptions::add_to(command);
  command.add_option("--report", report, "Write counts, times and memory to a JSON file");
  command.add_option("--repeat", repeat, "Compute this many times, and report the median")
      ->check(CLI::Range(1, 100000));
}

void describe_run(TrackWriter& writer, Usage const& usage, Settings const& settings) {
  writer.expect(settings);
  writer.set("sagitta_version", SAGITTA_VERSION);
  writer.set("backend", std::string(to_string(usage.backend)));
  writer.set("configuration", to_toml(settings));
}

Job::Job(JobOptions const& options, std::vector<std::string> inputs, bool is_helper)
    : execution_(options.execution()), files_(std::move(inputs)) {
  std::ranges::copy(options.files(), std::back_inserter(files_));
  for (std::string const& output : {options.output, options.report}) {
    check_harmless(output);
    files_.push_back(output);
  }
  execution_.time_kernels = !options.report.empty();
  execution_.pin_columns = true;
  if (!options.report.empty() && !is_helper) {
    report_file_.emplace(options.report);
  }
  report.compute_seconds.resize(options.repeat);
}

void Job::check_harmless(std::string const& path) const {
  for (std::string const& file : files_) {
    check_distinct(path, file);
  }
}

void Job::note(EventIndex const& file, RawLog const& log) {
  std::string const& path = file.path();
  for (PageFault const& fault : log.page_faults) {
    if (report.lost_pages < most_named) {
      fmt::print(stderr, "sagitta: warning: {}: {}\n", path, to_string(fault));
    }
    report.lost_pages += fault.pages;
  }
  for (HotPad const& pad : log.hot_pads) {
    if (report.hot_pads++ < most_named) {
      fmt::print(stderr,
                 "sagitta: warning: {}: event {}, sector {}, row {}, pad {} fires all the time\n",
                 path, pad.event, pad.sector, pad.row, pad.pad);
    }
  }
  report.rejected_digits = std::accumulate(log.rejected_digits.begin(), log.rejected_digits.end(),
                                           report.rejected_digits);
  report.duplicate_digits = std::accumulate(log.duplicate_digits.begin(),
                                            log.duplicate_digits.end(), report.duplicate_digits);
}

void Job::note_marks(std::string const& path, std::span<std::uint8_t const> status,
                     std::uint64_t first_event) {
  for (std::size_t event = 0; event < status.size(); ++event) {
    if (status[event] != event_status::done && report.failed_events++ < most_named) {
      fmt::print(stderr, "sagitta: {}: event {} failed in an earlier step, and stays marked\n",
                 path, first_event + event);
    }
  }
}

void Job::note(EventIndex const& file, Outcome const& outcome) {
  Tracks const& tracks = outcome.result.tracks;
  auto const& offsets = outcome.input_offsets;
  std::string_view const rows = file.table() == digit_table ? "digits" : "hits";
  auto const& earlier = outcome.from.labels.status;
  note_marks(file.path(), earlier, outcome.from.first_event);
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    report.rejected_hits += tracks.rejected_hits[event];
    if (tracks.status[event] != earlier[event] && report.failed_events++ < most_named) {
      fmt::print(
          stderr, "sagitta: {}: event {}, with {} {}, {}\n", file.path(),
          outcome.from.first_event + event, offsets[event + 1] - offsets[event],
          file.table() == page_table ? "pages" : rows,
          execution_.memory_limit > 0
              ? "does not fit --memory-limit or has too many combinations, and cannot be cut "
                "further"
              : "has too many combinations; is it noise, or are --min-pt too low or the "
                "errors of its hits too large?");
    }
  }
  note(file, outcome.result.log);
  report.events += tracks.events();
  report.hits += file.is_raw() ? outcome.result.clusters.size() : offsets.back();
  report.digits += file.table() == digit_table ? offsets.back() : 0;
  report.pages += file.table() == page_table ? offsets.back() : 0;
  report.tracks += tracks.size();
  if (beam) {
    beam->add(tracks);
  }
}

void Job::finish(Usage const& usage, std::function<void()> const& commit, std::string const& done) {
  report.usage = usage;
  report.total_seconds = total_.seconds();
  if (report_file_) {
    report_file_->commit(report.json());
  }
  commit();
  warn(report.rejected_hits,
       fmt::format("of {} hits were left out as not finite or not in the detector; "
                   "/events/rejected_hits counts them, and --strict names the first",
                   report.hits));
  warn(report.rejected_digits,
       "digits were left out as not finite or not in the detector; --strict names the first");
  warn(report.duplicate_digits,
       "digits are duplicates of a pad and time bin; the largest charge was kept");
  warn(report.clamped_digits, "digits have charges that the format cannot hold, and were clamped");
  warn(report.lost_pages,
       "pages are damaged or missing, and their digits lost; /page_faults lists them");
  warn(report.hot_pads, "hot pads were masked; /hot_pads lists them");
  // The hits of events that failed are no sign of a wrong beam line.
  if (auto const warning =
          beam ? beam->warning(report.failed_events > 0 ? 0 : report.hits) : std::nullopt) {
    fmt::print(stderr, "sagitta: warning: {}\n", *warning);
  }
  fmt::print(stderr, "{} {}\n", done, report.summary());
}

void Job::check_all_done() const {
  if (report.failed_events > 0) {
    throw SomeEventsFailed(
        fmt::format("{} of {} events have no tracks, and are marked in /events/status",
                    report.failed_events, report.events));
  }
}

}  // namespace sagitta::app
