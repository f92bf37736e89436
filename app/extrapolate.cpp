#include <fmt/format.h>

#include <numbers>

#include "commands.hpp"
#include "io/files/pending_file.hpp"
#include "job.hpp"
#include "made_with.hpp"
#include "pairing.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta::app {
namespace {

struct ExtrapolateOptions : JobOptions {
  std::string events;
  std::string tracks;
  std::optional<float> radius;
  std::optional<float> z;
  std::optional<float> plane;
  float azimuth_deg = 0;

  [[nodiscard]] Target target() const {
    if (plane) {
      return {Target::Shape::plane, *plane, azimuth_deg * std::numbers::pi_v<float> / 180};
    }
    return z ? Target{Target::Shape::disk, *z}
             : Target{Target::Shape::cylinder, radius.value_or(0)};
  }
};

void run(ExtrapolateOptions const& options) {
  Job job(options, {options.events, options.tracks});
  Pairing const pair(options.events, options.tracks, Pairing::Original::taken, options);
  if (!pair.tracks.file().has("/tracks/state")) {
    pair.tracks.file().fail("has no fitted tracks; sagitta refit makes them from lists of hits");
  }
  MadeWith const made_with(pair.tracks, pair.events, options);
  Detector const detector = made_with.detector();
  HeldMaps held;
  Reconstructor reconstructor(detector, made_with.conditions(detector, held), made_with.settings(),
                              job.execution());
  (void)reconstructor.extrapolate({}, options.target());  // A bad target is no fault of the files.

  PendingFile pending(options.output);
  hdf5::Writer file(pending.temporary());
  file.set("source_files", options.tracks);
  Report& report = job.report;
  std::uint64_t reached = 0;
  Events batch{0, pair.range().begin};
  do {
    batch = pair.batch(batch.end, reconstructor.batch_hits());
    std::uint64_t const first = batch.begin - pair.range().begin;
    Tracks tracks;
    Extrapolated there;
    Job::timed(report.read_seconds, [&] {
      tracks = pair.tracks.read({first, first + batch.size()});
    });
    job.compute(pair.events, [&] { there = reconstructor.extrapolate(tracks, options.target()); });
    Job::timed(report.write_seconds, [&] {
      file.append_offsets("/extrapolated/offsets", tracks.offsets);
      for_each_column(
          [&](ColumnInfo info, auto const& column) {
            file.append(std::string("/extrapolated/") + info.name, column, info.width);
          },
          there);
    });
    report.events += batch.size();
    report.tracks += tracks.size();
    reached += std::ranges::count(there.reached, 1);
  } while (batch.end < pair.range().end);
  job.finish(
      reconstructor.usage(),
      [&] {
        file.close();
        pending.commit();
      },
      fmt::format("{} of {} tracks reach the surface", reached, report.tracks));
}

}  // namespace

void add_extrapolate(CLI::App& app) {
  auto const options = std::make_shared<ExtrapolateOptions>();
  CLI::App& command = *app.add_subcommand(
      "extrapolate", "Carry stored tracks and their errors to a cylinder or a plane");
  command.add_option("events", options->events, "The HDF5 file of events, for its field")
      ->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks")->required();
  auto* const surface = command.add_option_group("Surface")->require_option(1);
  surface->add_option("--radius", options->radius, "A cylinder around the z axis, in cm");
  surface->add_option("--z", options->z, "A plane across the z axis, in cm");
  auto* const plane = surface->add_option("--plane", options->plane,
                                          "A plane along the z axis, this many cm from it");
  command.add_option("--azimuth", options->azimuth_deg, "Of that plane's normal, in degrees")
      ->needs(plane);
  options->add_to(command, "The HDF5 file with a row for each track");
  command.footer(
      "Examples:\n"
      "  sagitta extrapolate events.h5 tracks.h5 -o barrel.h5 --radius 129\n"
      "  sagitta extrapolate events.h5 tracks.h5 -o endcap.h5 --z 315");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
