#include <fmt/format.h>

#include "commands.hpp"
#include "html/scene.hpp"
#include "io/events/misfit.hpp"
#include "known_truth.hpp"
#include "made_with.hpp"
#include "marks.hpp"
#include "pairing.hpp"

namespace sagitta::app {
namespace {

/// A browser holds a text of up to 2²⁹ letters, and a hit takes 16.
constexpr std::uint64_t most_hits = 20'000'000;

struct DisplayOptions {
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

/// What is drawn.
struct Picture {
  Detector detector;
  Conditions conditions;
  PairedEvents content{};
  SceneExtras extras{};
};

Picture hits_alone(DisplayOptions const& options, ComputeOptions const& flags) {
  EventFile const events(options.events);
  Events const event = check_event(events, options.event);
  Detector const detector = flags.detector_of(events);
  check_suits(events, detector);
  if (events.gives_clusters()) {
    events.fail(
        fmt::format("has {}; give its file of tracks too, which has the clusters", events.table()));
  }
  Picture picture{detector, flags.conditions_of(events, detector)};
  PairedEvents& content = picture.content;
  events.read(event, content.hits, false);
  events.read_matching(event, detector, content.matching);
  content.labels = events.read_labels(event);
  recount_late_times(events, event, content.hits, content.matching, content.labels);
  return picture;
}

SceneTruth truth_of(KnownTruth const& known, Events event, Picture const& picture) {
  PairedEvents const& content = picture.content;
  Truth truth = known.events.read_truth(event);
  HitTable true_hits;
  Column<std::int32_t> labels = truth.hit_particle;
  if (known.is_of_other_hits) {
    known.events.read(event, true_hits, false);
    labels = nearest_labels(content.hits, true_hits, truth);
  }
  TruthScore const rules(picture.detector);
  MatchedEvent matched(0, known.is_of_other_hits ? true_hits : content.hits, truth, labels,
                       content.tracks, rules.min_purity);
  return {std::move(truth), known.context, std::move(labels), std::move(matched),
          rules.soft().min_rows};
}

/// The hits and tracks can be drawn without the field and the truth, so a fault in those only
/// warns.
void add_extras(Pairing const& pair, std::string const& detector, Events event, Picture& picture) {
  auto const add = [](char const* what, auto const& read) {
    try {
      read();
    } catch (InputError const& error) {
      fmt::print(stderr, "sagitta: warning: the page has no {}: {}\n", what, error.what());
    }
  };
  if (pair.tracks.file().has("/tracks/state")) {
    add("fitted curves", [&] {
      ComputeOptions flags;
      flags.detector = detector;
      HeldMaps held;
      picture.extras.fitted_in =
          MadeWith(pair.tracks, pair.events, flags).conditions(picture.detector, held);
    });
  }
  add("truth", [&] {
    if (KnownTruth const known(pair); known.has_ids() && !has_failed(picture.content.tracks, 0)) {
      picture.extras.truth = truth_of(known, event, picture);
    }
  });
}

Picture with_tracks(DisplayOptions const& options, ComputeOptions const& flags) {
  Pairing pair(options.events, options.tracks, Pairing::Original::taken, flags);
  Events const event = check_event(pair.events, options.event);
  if (event.begin < pair.range().begin || event.end > pair.range().end) {
    pair.tracks.file().fail(
        fmt::format("has no tracks for event {} of {}", options.event, options.events));
  }
  if (pair.own) {
    check_event(*pair.own, event.begin - pair.range().begin);
  }
  MadeWith const made_with(pair.tracks, pair.events, flags);
  Picture picture{made_with.detector(), made_with.drift()};
  pair.read(event, picture.detector, picture.content);
  check_suits(pair.events, picture.detector);
  add_layers(picture.detector, picture.content.hits);
  add_extras(pair, options.detector, event, picture);
  return picture;
}

void run(DisplayOptions const& options) {
  for (std::string const& input : {options.events, options.tracks, options.detector}) {
    check_distinct(options.output, input);
  }
  PendingFile output(options.output);
  ComputeOptions flags;
  flags.detector = options.detector;
  flags.bz = 0;  // The hits need none.
  auto const [detector, conditions, content, extras] =
      options.tracks.empty() ? hits_alone(options, flags) : with_tracks(options, flags);
  auto const& [hits, matching, labels, tracks, checksums] = content;
  bool const is_marked = count_marks(labels.status) + count_marks(tracks.status) > 0;

  Json scene = scene_of(detector, conditions, hits, matching, tracks, extras);
  scene["title"] = fmt::format("Event {} of {}", options.event,
                               std::filesystem::path(options.events).filename().string());
  scene["subtitle"] =
      fmt::format("{} hits and {} tracks in {}{}", hits.size() + matching.size(), tracks.size(),
                  detector.name, is_marked ? ". The event is marked as failed" : "");
  output.commit(html_page(PageKind::display, scene));
  if (is_marked) {
    fmt::print(stderr, "sagitta: warning: event {} is marked as failed in /events/status\n",
               options.event);
  }
}

}  // namespace

void add_display(CLI::App& app) {
  auto const options = std::make_shared<DisplayOptions>();
  CLI::App& command = *app.add_subcommand("display", "Draw an event as a page for a browser");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks");
  command.add_option("--event", options->event, "Its number in the file of events; default: 0")
      ->check(CLI::NonNegativeNumber);
  command.add_option("-o,--output", options->output, "The HTML file")->required();
  command.add_option("--detector", options->detector,
                     "A preset or a TOML file, in place of that of the tracks or events");
  command.footer(
      "Examples:\n"
      "  sagitta display events.h5 tracks.h5 --event 3 -o event.html\n"
      "  sagitta display events.h5 -o hits.html");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
