#include <fmt/format.h>

#include "commands.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/core/detail/units.hpp"
#include "sagitta/io/detail/misfit.hpp"

namespace sagitta::app {
namespace {

struct Options : JobOptions {
  std::string events;
  std::string tracks;
  bool outwards = false;
  bool silicon_only = false;
};

/// A track keeps its curvature in another field, and not its momentum.
void guess_momenta(Tracks& tracks, double scale) {
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    tracks.state[state_size * (track + 1) - 1] *= static_cast<float>(scale);
  }
}

void run(Options const& options) {
  Job job(options, {options.events, options.tracks});
  Settings const settings = options.settings();
  EventFile const events(options.events);
  TrackFile const stored(options.tracks);
  std::uint64_t const first = stored.first_source(events);
  Detector const detector = options.detector_of(events);
  check_suits(events, detector);
  Conditions conditions = options.conditions_of(events, detector);
  // Tracks from raw or packed data name the clusters in their own file.
  std::optional<EventFile> own;
  if (events.gives_clusters()) {
    own.emplace(options.tracks, cluster_table);
    if (own->file().number("gains_applied").value_or(0) != 0) {
      conditions.calibration.pad_gain.clear();
    }
  }
  EventFile const& source = own ? *own : events;
  std::uint64_t const skipped = own ? 0 : first;
  double const old_bz = stored.file().number("bz").value_or(0);

  TrackWriter writer(options.output, source, detector, conditions);
  writer.expect(events, detector);
  if (own) {
    writer.copy(own->file(), cluster_table);
  }
  Reconstructor reconstructor(detector, conditions, settings, job.execution());
  describe_run(writer, reconstructor.usage(), settings);
  writer.set("source_files", options.events);
  Refit const how{
      .direction = options.outwards ? Refit::Direction::outwards : Refit::Direction::inwards,
      .silicon_only = options.silicon_only};

  Progress progress(stored.events());
  Report& report = job.report;
  HitTable hits;
  MatchingTables matching;
  EventLabels labels;
  Tracks before;
  Tracks after;
  for (Events batch{skipped, skipped}; batch.end < skipped + stored.events();) {
    batch = source.batch(batch.end, skipped + stored.events(), reconstructor.batch_hits());
    Events const in_tracks{batch.begin - skipped, batch.end - skipped};
    Events const in_events{in_tracks.begin + first, in_tracks.end + first};
    Job::timed(report.read_seconds, [&] {
      source.read(batch, hits, false);
      events.read_matching(in_events, detector, matching);
      before = stored.read(in_tracks);
      labels = events.read_labels(in_events);
      recount_late_times(source, batch, hits, matching, labels);
    });
    guess_momenta(before, bend_of(conditions.bz) != 0 ? old_bz / conditions.bz : 0);
    job.compute(source, [&] {
      after = hits.is_clusters ? reconstructor.refit(hits.clusters(), matching.view(), before, how)
                               : reconstructor.refit(hits.points(), matching.view(), before, how);
      sort_tracks(after, conditions.readout == Readout::continuous);
    });
    Job::timed(report.write_seconds, [&] { writer.append(after, {0, in_events.begin, labels}); });
    report.events += batch.size();
    report.hits += hits.size();
    report.tracks += after.size();
    progress.advance(batch.size());
  }
  job.finish(
      reconstructor.usage(), [&] { writer.commit(); },
      fmt::format("{} tracks refitted", report.tracks));
}

}  // namespace

void add_refit(CLI::App& app) {
  auto const options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(
      "refit", "Fit stored tracks again, with another field, calibration, material or mass");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks")->required();
  command.add_flag("--outwards", options->outwards,
                   "Fit along the flight, for the state at the last hit");
  command.add_flag("--silicon-only", options->silicon_only,
                   "Fit only the silicon hits of a TPC's tracks");
  options->add_to(command, "The HDF5 file of refitted tracks");
  command.footer(
      "Examples:\n"
      "  sagitta refit events.h5 tracks.h5 -o protons.h5 --set mass=0.938\n"
      "  sagitta refit events.h5 tracks.h5 -o better.h5 --field-map field.h5");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
