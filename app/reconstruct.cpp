#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "batch/pipeline.hpp"
#include "commands.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct ReconstructOptions : JobOptions {
  std::vector<std::string> inputs;
  std::string events;
  bool resume = false;
};

/// What the first rank tells the others.
struct Start {
  std::uint64_t done = 0;  ///< Events that need no computing.
  std::uint64_t batch_hits = 0;
  std::string job;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Start, done, batch_hits, job)

/// A line for all that the tracks depend on, but for the content of files.
std::string describe_settings(ReconstructOptions const& options, Settings const& settings,
                              Backend backend) {
  std::string lines = fmt::format(
      "version {}\ncomputed on {}\n--events {}\n--bz {}\n--memory-limit {}\n", SAGITTA_VERSION,
      backend >= Backend::cuda ? to_string(backend) : "a CPU", options.events,
      options.bz ? fmt::to_string(*options.bz) : "", options.memory_limit);
  for (SettingInfo const& setting : settings.list()) {
    lines += fmt::format("{} = {}\n", setting.key, setting.value);
  }
  return lines;
}

std::string describe_files(ReconstructOptions const& options, Detector const& detector) {
  std::string lines = fmt::format("{} inputs\n", options.inputs.size());
  for (std::size_t i = 0; i < options.inputs.size(); ++i) {
    lines += fmt::format("input {} of {}\n", i, fingerprint(options.inputs[i]));
  }
  for (auto const& [flag, path] : {std::pair("--calibration", options.calibration),
                                   {"--field-map", options.field_map},
                                   {"--channel-map", options.channel_map}}) {
    lines += fmt::format("{} {}\n", flag, path.empty() ? "" : fingerprint(path));
  }
  return lines + fmt::format("detector {}\n{}\n", detector.name, detector.toml);
}

/// Writes what an earlier run has left in the journal, and returns the number of its events.
std::uint64_t resume(ReconstructOptions const& options, Inputs const& inputs,
                     std::string const& settings, std::unique_ptr<Journal>& journal,
                     auto const& open_writer, Job& job) {
  std::string const path = options.output + ".partial";
  job.check_harmless(path);
  journal = std::make_unique<Journal>(path, settings + describe_files(options, inputs.detector));
  if (!journal->is_locked()) {
    fmt::print(stderr, "sagitta: warning: {}: its file system has no locks; start no second job\n",
               path);
  }
  remove_stale_files(options.output);
  TrackWriter& writer = open_writer();
  journal->replay([&](Outcome const& outcome) {
    job.note(inputs.files[outcome.from.file], outcome);
    writer.append(outcome.result, outcome.from);
  });
  if (job.report.events > 0) {
    fmt::print(stderr, "resuming after the {} events in {}\n", job.report.events, path);
  }
  return job.report.resumed_events = job.report.events;
}

/// Gives every rank the first one's start.
void agree(Ranks const& ranks, Start& start) {
  if (ranks.rank() > 0) {
    Start const first = nlohmann::json::from_cbor(ranks.receive(0));
    if (first.job != start.job) {
      throw ConfigError("the ranks of a job must have the same inputs, output and settings");
    }
    start = first;
  }
  for (int rank = 1; ranks.rank() == 0 && rank < ranks.size(); ++rank) {
    ranks.send(rank, nlohmann::json::to_cbor(nlohmann::json(start)));
  }
}

void finish(Ranks const& ranks, Destination& destination, Usage const& usage, bool has_tracks,
            Job& job) {
  Report& report = job.report;
  for (int rank = 1; rank < ranks.size(); ++rank) {
    Bytes const text = ranks.receive(rank);
    report.helpers.emplace_back(text.begin(), text.end());
  }
  job.finish(
      usage, [&] { destination.writer->commit(); },
      has_tracks ? fmt::format("{} tracks from {} hits", report.tracks, report.hits)
                 : fmt::format("{} clusters", report.hits));
  if (destination.journal) {
    destination.journal->remove();
  }
  job.check_all_done();
}

void run(ReconstructOptions options) {
  Ranks ranks(!options.events.empty());
  if (options.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr) {
    options.threads = ranks.threads();
  }
  bool const is_first = ranks.rank() == 0;
  Job job(options, options.inputs, !is_first);
  Settings const settings = options.settings();
  Inputs const inputs(options.inputs, options);
  bool const has_tracks = settings.stop_after == StopAfter::tracks;
  if (!has_tracks && !inputs.files.front().is_raw()) {
    inputs.files.front().file().fail(
        "stop_after=clusters is for digits or pages, and it has neither");
  }
  Engines engines{{inputs.detector, inputs.conditions, settings, job.execution()}, {}};
  if (inputs.files.front().table() == packed_table) {
    engines.unpacker.emplace(job.execution());
  }

  job.beam.emplace(inputs.detector, inputs.conditions, settings);

  Destination destination;
  std::string const sources = fmt::to_string(fmt::join(options.inputs, "\n"));
  auto const open_writer = [&]() -> TrackWriter& {
    destination.writer =
        std::make_unique<TrackWriter>(options.output, inputs.files.front(), inputs.detector,
                                      inputs.conditions, settings.stop_after, options.given_maps());
    TrackWriter& writer = *destination.writer;
    writer.expect(inputs.columns);
    describe_run(writer, engines.usage(), settings);
    writer.set("memory_limit", std::to_string(options.memory_limit));
    writer.set("source_files", sources);
    return writer;
  };
  std::string const described = describe_settings(options, settings, engines.usage().backend);
  Start start{0, engines.reconstructor.batch_hits(), described + sources + options.output};
  if (is_first && options.resume) {
    start.done = resume(options, inputs, described, destination.journal, open_writer, job);
  } else if (is_first) {
    open_writer();
  }
  agree(ranks, start);

  run_pipeline(inputs,
               share_out(inputs, options.events, start.done, start.batch_hits, ranks.size()),
               engines, ranks, destination, job);
  if (is_first) {
    finish(ranks, destination, engines.usage(), has_tracks, job);
  } else {
    job.report.usage = engines.usage();
    std::string const text = job.report.json();
    ranks.send(0, Bytes(text.begin(), text.end()));
  }
}

}  // namespace

void add_reconstruct(CLI::App& app) {
  auto const options = std::make_shared<ReconstructOptions>();
  CLI::App& command = *app.add_subcommand("reconstruct", "Find and fit the tracks of events");
  command
      .add_option("inputs", options->inputs,
                  "HDF5 files of space points, clusters, packed clusters, digits or pages")
      ->required();
  command.add_option("--events", options->events, "A:B, for events A up to but not including B");
  command.add_flag("--resume", options->resume,
                   "Keep the work in OUTPUT.partial, and go on from there if the job was killed");
  options->add_to(command, "The HDF5 file of tracks");
  command.footer(
      "Examples:\n"
      "  sagitta reconstruct events.h5 -o tracks.h5\n"
      "  sagitta reconstruct events.h5 -o part.h5 --events 100:200 --min-pt 0.3 --report run.json\n"
      "  mpirun -n 4 sagitta reconstruct a.h5 b.h5 -o tracks.h5 --resume");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
