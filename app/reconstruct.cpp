#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numeric>

#include "commands.hpp"
#include "file_thread.hpp"
#include "inputs.hpp"
#include "progress.hpp"
#include "report.hpp"
#include "sagitta/algorithms/detail/tuning.hpp"
#include "sagitta/io/config.hpp"
#include "sagitta/io/detail/track_file.hpp"

namespace sagitta::app {
namespace {

struct Options : ComputeOptions {
  std::vector<std::string> inputs;
  std::string output;
  std::string events;
  std::string report;
  int repeat = 1;
};

/// A batch on its way from the input to the output.
struct Slot {
  HitTable hits;
  Tracks tracks;
  Provenance from;
  std::future<void> read;
  std::future<void> written;
};

void compute(Reconstructor& reconstructor, EventFile const& file, Slot& slot, Report& report) {
  try {
    for (double& seconds : report.compute_seconds) {
      Stopwatch const watch;
      reconstruct(reconstructor, slot.hits, slot.tracks, slot.from.first_event);
      seconds += watch.seconds();
    }
  } catch (MachineError const&) {
    throw;
  } catch (Error const& error) {
    file.file().fail(fmt::format("{}: {}", file.table(), error.what()));
  }
  for (std::size_t event = 0; event < slot.hits.events(); ++event) {
    report.rejected_hits += slot.tracks.rejected_hits[event];
    if (slot.tracks.status[event] != event_status::done && ++report.failed_events <= 10) {
      fmt::print(stderr,
                 "sagitta: {}: event {}, with {} hits, does not fit --memory-limit and cannot be "
                 "cut further\n",
                 file.file().path().string(), slot.from.first_event + event,
                 slot.hits.offsets[event + 1] - slot.hits.offsets[event]);
    }
  }
  report.events += slot.hits.events();
  report.hits += slot.hits.size();
  report.tracks += slot.tracks.size();
}

/// While one batch is computed, the file thread writes the one before and reads the one after.
void run_pipeline(Inputs const& inputs, std::vector<Portion> const& batches,
                  Reconstructor& reconstructor, TrackWriter& writer, Report& report) {
  Progress progress(
      std::accumulate(batches.begin(), batches.end(), std::uint64_t{0},
                      [](auto sum, Portion const& batch) { return sum + batch.events.size(); }));
  std::array<Slot, 2> slots;
  FileThread file_thread;
  auto const start_reading = [&](std::size_t index) {
    if (index < batches.size()) {
      Slot& slot = slots.at(index % slots.size());
      slot.read = file_thread.submit([&, batch = batches[index]] {
        Stopwatch const watch;
        inputs.files[batch.file].read(batch.events, slot.hits);
        slot.from = {batch.file, batch.events.begin,
                     inputs.files[batch.file].read_labels(batch.events)};
        report.read_seconds += watch.seconds();
      });
    }
  };
  auto const wait = [](std::future<void>& job) {
    if (job.valid()) {
      job.get();
    }
  };

  start_reading(0);
  start_reading(1);
  for (std::size_t index = 0; index < batches.size(); ++index) {
    Slot& slot = slots.at(index % slots.size());
    wait(slot.written);
    wait(slot.read);
    compute(reconstructor, inputs.files[slot.from.file], slot, report);
    progress.advance(slot.hits.events());
    slot.written = file_thread.submit([&] {
      Stopwatch const watch;
      writer.append(slot.tracks, slot.from);
      report.write_seconds += watch.seconds();
    });
    start_reading(index + slots.size());
  }
  for (Slot& slot : slots) {
    wait(slot.written);
  }
}

void run(Options const& options) {
  Stopwatch const total;
  for (std::string const& input : options.inputs) {
    check_distinct(options.output, input);
    check_distinct(options.report, input);
  }
  check_distinct(options.report, options.output);
  Settings const settings = options.settings();
  Execution execution = options.execution();
  execution.time_kernels = !options.report.empty();
  Inputs const inputs(options.inputs, options);
  std::optional<PendingFile> report_file;
  if (!options.report.empty()) {
    report_file.emplace(options.report);
  }
  TrackWriter writer(options.output, inputs.files.front(), inputs.detector, inputs.conditions);
  Reconstructor reconstructor(inputs.detector, inputs.conditions, settings, execution);
  writer.set("sagitta_version", SAGITTA_VERSION);
  writer.set("backend", std::string(to_string(reconstructor.usage().backend)));
  writer.set("configuration", to_toml(settings));
  writer.set("memory_limit", std::to_string(execution.memory_limit));
  writer.set("source_files", fmt::to_string(fmt::join(options.inputs, "\n")));

  Report report;
  report.compute_seconds.resize(options.repeat);
  run_pipeline(inputs, inputs.batches(options.events, reconstructor.batch_hits()), reconstructor,
               writer, report);
  report.usage = reconstructor.usage();
  report.total_seconds = total.seconds();
  if (report_file) {
    report_file->commit(report.json());
  }
  writer.commit();

  if (report.rejected_hits > 0) {
    fmt::print(
        stderr,
        "sagitta: warning: {} of {} hits were left out as not finite or not in the detector; "
        "/events/rejected_hits counts them, and --strict names the first\n",
        report.rejected_hits, report.hits);
  }
  fmt::print(stderr, "{}\n", report.summary());
  if (report.failed_events > 0) {
    throw SomeEventsFailed(
        fmt::format("{} of {} events have no tracks, and are marked in /events/status",
                    report.failed_events, report.events));
  }
}

}  // namespace

void add_reconstruct(CLI::App& app) {
  auto const options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("reconstruct", "Find and fit the tracks of events");
  command.add_option("inputs", options->inputs, "HDF5 files of clusters or space points")
      ->required();
  command.add_option("-o,--output", options->output, "The HDF5 file of tracks")->required();
  command.add_option("--events", options->events, "A:B, for events A up to but not including B");
  options->add_to(command);
  command.add_option("--report", options->report, "Write counts, times and memory to a JSON file");
  command.add_option("--repeat", options->repeat, "Compute this many times, and report the median")
      ->check(CLI::Range(1, 100000));
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
