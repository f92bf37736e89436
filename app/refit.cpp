#include <fmt/format.h>

#include "commands.hpp"
#include "io/events/misfit.hpp"
#include "job.hpp"
#include "made_with.hpp"
#include "pairing.hpp"
#include "progress.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta::app {
namespace {

struct RefitOptions : JobOptions {
  std::string events;
  std::string tracks;
  bool outwards = false;
  bool silicon_only = false;
};

void run(RefitOptions const& options) {
  Job job(options, {options.events, options.tracks});
  Pairing pair(options.events, options.tracks, Pairing::Original::refused, options);
  EventFile const& events = pair.events;
  MadeWith const made_with(pair.tracks, events, options);
  Settings const settings = made_with.settings();
  Detector const detector = made_with.detector();
  check_suits(events, detector);
  HeldMaps held;
  Conditions const conditions = made_with.conditions(detector, held);
  if (conditions.readout == Readout::continuous && !pair.tracks.file().has("/tracks/t0")) {
    pair.tracks.file().fail("in continuous readout, a refit needs each track's time in /tracks/t0");
  }

  EventFile const& source = pair.own ? *pair.own : events;
  TrackWriter writer(options.output, source, detector, conditions, StopAfter::tracks,
                     pair.own ? HeldMaps{true, true} : held);
  TrackColumns columns;
  columns.add(source, detector);
  columns.add(events, detector);
  writer.expect(columns);
  if (pair.own) {
    writer.copy(source.file(), cluster_table);
  }
  Execution execution = job.execution();
  execution.pin_columns = false;  // Each refit makes new columns.
  Reconstructor reconstructor(detector, conditions, settings, execution);
  describe_run(writer, reconstructor.usage(), settings);
  writer.set("source_files", options.events);
  Refit const how{
      .direction = options.outwards ? Refit::Direction::outwards : Refit::Direction::inwards,
      .silicon_only = options.silicon_only};

  Progress progress(pair.range().size());
  Report& report = job.report;
  PairedEvents some;
  Tracks after;
  for (Events batch{0, pair.range().begin}; batch.end < pair.range().end;) {
    batch = pair.batch(batch.end, reconstructor.batch_hits());
    Job::timed(report.read_seconds, [&] { pair.read(batch, detector, some); });
    HitTable const& hits = some.hits;
    MatchingTables const& matching = some.matching;
    Tracks& before = some.tracks;
    job.note_marks(options.events, before.status, batch.begin);
    job.compute(source, [&] {
      after = hits.is_clusters ? reconstructor.refit(hits.clusters(), matching.view(), before, how)
                               : reconstructor.refit(hits.points(), matching.view(), before, how);
      sort_tracks(after, conditions.readout == Readout::continuous);
    });
    Job::timed(report.write_seconds, [&] {
      writer.append(after, {0, batch.begin, some.labels, some.checksums});
    });
    report.events += batch.size();
    report.hits += hits.size();
    report.tracks += after.size();
    progress.advance(batch.size());
  }
  job.finish(
      reconstructor.usage(), [&] { writer.commit(); },
      fmt::format("{} tracks refitted", report.tracks));
  job.check_all_done();
}

}  // namespace

void add_refit(CLI::App& app) {
  auto const options = std::make_shared<RefitOptions>();
  CLI::App& command = *app.add_subcommand(
      "refit", "Fit stored tracks again, with another field, calibration, material or mass");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command
      .add_option("tracks", options->tracks,
                  "The HDF5 file of their tracks, or of lists of hits alone")
      ->required();
  command.add_flag("--outwards", options->outwards,
                   "Fit along the flight, for the state at the last hit");
  command.add_flag("--silicon-only", options->silicon_only,
                   "Fit only the silicon hits of a TPC's tracks");
  options->add_to(command, "The HDF5 file of refitted tracks");
  command.footer(
      "The detector, field, calibration and settings that made the tracks are kept, unless a flag\n"
      "changes them.\n\n"
      "Examples:\n"
      "  sagitta refit events.h5 tracks.h5 -o protons.h5 --set mass=0.938\n"
      "  sagitta refit events.h5 tracks.h5 -o better.h5 --field-map field.h5");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
