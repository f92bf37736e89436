#include <fmt/format.h>

#include "commands.hpp"
#include "html/scene.hpp"
#include "options.hpp"
#include "sagitta/io/detail/misfit.hpp"
#include "sagitta/io/detail/track_file.hpp"

namespace sagitta::app {
namespace {

/// A browser holds a text of up to 2²⁹ letters, and a hit takes 16.
constexpr std::uint64_t most_hits = 20'000'000;

struct Options {
  std::string events;
  std::string tracks;
  std::string output;
  std::string detector;
  std::uint64_t event = 0;
};

Events check_event(EventFile const& file, std::uint64_t event) {
  if (event >= file.events()) {
    file.file().fail(
        fmt::format("has {} events, counted from 0, and so no event {}", file.events(), event));
  }
  if (std::uint64_t const hits = file.offsets()[event + 1] - file.offsets()[event];
      hits > most_hits && !file.gives_clusters()) {
    file.file().fail(
        fmt::format("event {} has {} hits, but a page holds {}", event, hits, most_hits));
  }
  return {event, event + 1};
}

void run(Options const& options) {
  for (std::string const& input : {options.events, options.tracks, options.detector}) {
    check_distinct(options.output, input);
  }
  PendingFile output(options.output);
  EventFile const events(options.events);
  Events const event = check_event(events, options.event);
  ComputeOptions flags;
  flags.detector = options.detector;
  flags.bz = 0;  // The picture needs none.
  Detector const detector = flags.detector_of(events);
  check_suits(events, detector);

  HitTable hits;
  MatchingTables matching;
  Tracks tracks;
  bool has_hits = false;
  if (!options.tracks.empty()) {
    TrackFile const stored(options.tracks);
    std::uint64_t const own = options.event - stored.first_source(events);
    if (own >= stored.events()) {
      stored.file().fail(fmt::format("has no tracks for event {}", options.event));
    }
    tracks = stored.read({own, own + 1});
    if ((has_hits = stored.file().has(cluster_table))) {
      EventFile const clusters(options.tracks, cluster_table);
      clusters.read(check_event(clusters, own), hits, false);
    }
  }
  if (!has_hits && events.gives_clusters()) {
    events.file().fail(
        fmt::format("has {}; give its file of tracks too, which has the clusters", events.table()));
  }
  events.read_matching(event, detector, matching);
  if (!has_hits) {
    events.read(event, hits, false);
    EventLabels labels = events.read_labels(event);
    recount_late_times(events, event, hits, matching, labels);
  }

  Json scene = scene_of(detector, flags.conditions_of(events, detector), hits, matching, tracks);
  scene["title"] = fmt::format("Event {} of {}", options.event,
                               std::filesystem::path(options.events).filename().string());
  scene["subtitle"] = fmt::format("{} hits and {} tracks in {}",
                                  hits.size() + matching.its.x.size() + matching.trd.x.size(),
                                  tracks.size(), detector.name);
  output.commit(html_page(PageKind::display, scene));
}

}  // namespace

void add_display(CLI::App& app) {
  auto const options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("display", "Draw an event as a page for a browser");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks");
  command.add_option("--event", options->event, "Its number in the file of events; default: 0")
      ->check(CLI::NonNegativeNumber);
  command.add_option("-o,--output", options->output, "The HTML file")->required();
  command.add_option("--detector", options->detector,
                     "A preset or a TOML file, in place of the input's");
  command.footer(
      "Examples:\n"
      "  sagitta display events.h5 tracks.h5 --event 3 -o event.html\n"
      "  sagitta display events.h5 -o hits.html");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
