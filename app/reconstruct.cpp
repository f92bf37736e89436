#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numeric>

#include "commands.hpp"
#include "file_thread.hpp"
#include "inputs.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"
#include "sagitta/io/detail/track_file.hpp"

namespace sagitta::app {
namespace {

struct Options : JobOptions {
  std::vector<std::string> inputs;
  std::string events;
};

/// A batch on its way from the input to the output.
struct Slot {
  EventData input;
  RawResult result;
  Provenance from;
  std::future<void> read;
  std::future<void> written;
};

struct Workers {
  Reconstructor reconstructor;
  std::optional<Unpacker> unpacker;

  [[nodiscard]] Usage usage() const {
    Usage all = reconstructor.usage();
    if (unpacker) {
      Usage const more = unpacker->usage();
      all.peak_device_bytes += more.peak_device_bytes;
      all.kernels.insert(all.kernels.end(), more.kernels.begin(), more.kernels.end());
    }
    return all;
  }
};

void compute(Workers& workers, EventFile const& file, Slot& slot, Job& job) {
  job.compute(file, [&] {
    if (workers.unpacker) {
      unpack(*workers.unpacker, slot.input.packed, slot.result.clusters);
    }
    reconstruct(workers.reconstructor, slot.input, slot.result, slot.from.first_event);
  });
  Report& report = job.report;
  Tracks const& tracks = slot.result.tracks;
  auto const& offsets = slot.input.offsets();
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    report.rejected_hits += tracks.rejected_hits[event];
    if (tracks.status[event] != event_status::done && ++report.failed_events <= 10) {
      fmt::print(stderr,
                 "sagitta: {}: event {}, with {} {}, does not fit --memory-limit and cannot be cut "
                 "further\n",
                 file.file().path().string(), slot.from.first_event + event,
                 offsets[event + 1] - offsets[event],
                 file.table() == page_table ? "pages" : "hits");
    }
  }
  job.note(file, slot.result.log);
  report.events += tracks.events();
  report.hits += file.is_raw() ? slot.result.clusters.size() : offsets.back();
  report.digits += file.table() == digit_table ? offsets.back() : 0;
  report.pages += file.table() == page_table ? offsets.back() : 0;
  report.tracks += tracks.size();
}

/// While one batch is computed, the file thread writes the one before and reads the one after.
void run_pipeline(Inputs const& inputs, std::vector<Portion> const& batches, Workers& workers,
                  TrackWriter& writer, Job& job) {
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
        inputs.files[batch.file].read(batch.events, slot.input, false);
        inputs.files[batch.file].read_matching(batch.events, inputs.detector, slot.input.matching);
        slot.input.channels = inputs.channels[batch.file];
        slot.from = {batch.file, batch.events.begin,
                     inputs.files[batch.file].read_labels(batch.events)};
        job.report.read_seconds += watch.seconds();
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
    compute(workers, inputs.files[slot.from.file], slot, job);
    progress.advance(slot.input.events());
    slot.written = file_thread.submit([&] {
      Stopwatch const watch;
      writer.append(slot.result, slot.from);
      job.report.write_seconds += watch.seconds();
    });
    start_reading(index + slots.size());
  }
  for (Slot& slot : slots) {
    wait(slot.written);
  }
}

void run(Options const& options) {
  Job job(options, options.inputs);
  Settings const settings = options.settings();
  Inputs const inputs(options.inputs, options);
  bool const has_tracks = settings.stop_after == StopAfter::tracks;
  if (!has_tracks && !inputs.files.front().is_raw()) {
    inputs.files.front().file().fail(
        "stop_after=clusters is for digits or pages, and it has neither");
  }
  TrackWriter writer(options.output, inputs.files.front(), inputs.detector, inputs.conditions,
                     settings.stop_after);
  for (EventFile const& file : inputs.files) {
    writer.expect(file, inputs.detector);
  }
  Workers workers{{inputs.detector, inputs.conditions, settings, job.execution()}, {}};
  if (inputs.files.front().table() == packed_table) {
    workers.unpacker.emplace(job.execution());
  }
  describe_run(writer, workers.usage(), settings);
  writer.set("memory_limit", std::to_string(options.memory_limit));
  writer.set("source_files", fmt::to_string(fmt::join(options.inputs, "\n")));

  run_pipeline(inputs, inputs.batches(options.events, workers.reconstructor.batch_hits()), workers,
               writer, job);
  Report const& report = job.report;
  job.finish(
      workers.usage(), [&] { writer.commit(); },
      has_tracks ? fmt::format("{} tracks from {} hits", report.tracks, report.hits)
                 : fmt::format("{} clusters", report.hits));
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
  command
      .add_option("inputs", options->inputs,
                  "HDF5 files of space points, clusters, packed clusters, digits or pages")
      ->required();
  command.add_option("--events", options->events, "A:B, for events A up to but not including B");
  options->add_to(command, "The HDF5 file of tracks");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
