#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "html/score_page.hpp"
#include "options.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t hits_per_read = 1U << 22U;

struct Options {
  std::string events;
  std::string tracks;
  std::string detector;
  std::string html;
  std::string timing;
  bool json = false;
};

/// The events with their tracks, which may be those of a range of them.
struct Files {
  explicit Files(Options const& options)
      : events(options.events, hit_table(options.events)),
        tracks(options.tracks),
        first(tracks.first_source(events)) {}

  static std::string hit_table(std::string const& path) {
    EventFile const file(path);
    return file.is_raw() && file.file().has(true_cluster_table) ? true_cluster_table : "";
  }

  /// Calls `visit(events, the same in the file of tracks, their tracks)`, for some at a time.
  template <class Visit>
  void for_each_batch(ScorePage* page, Visit const& visit) const {
    for (Events batch{first, first}; batch.end < first + tracks.events();) {
      batch = events.batch(batch.end, first + tracks.events(), hits_per_read);
      Events const own{batch.begin - first, batch.end - first};
      Tracks const found = tracks.read(own);
      if (page != nullptr) {
        page->gather(found);
      }
      visit(batch, own, found);
    }
  }

  EventFile events;
  TrackFile tracks;
  std::uint64_t first;
};

TruthScore against_truth(Detector const& detector, Files const& files, ScorePage* page) {
  TruthScore score(detector);
  EventFile const& events = files.events;
  // Tracks from raw or packed data name the clusters in their own file.
  std::optional<EventFile> named;
  if (files.tracks.file().has(cluster_table) && events.table() != point_table) {
    named.emplace(files.tracks.file().path(), cluster_table);
  }
  HitTable hits;
  HitTable clusters;
  MatchingTables matching;
  files.for_each_batch(page, [&](Events batch, Events own, Tracks const& found) {
    events.read(batch, hits);
    events.read_matching(batch, detector, matching, true);
    if (named) {
      named->read(own, clusters, false);
      score.add(hits, events.read_truth(batch), clusters, found, matching);
    } else {
      score.add(hits, events.read_truth(batch), found, matching);
    }
  });
  return score;
}

Json evaluate(Options const& options, Files const& files, ScorePage* page) {
  auto const show = [page](auto const& score) {
    Json figures = figures_of(score);
    if (page != nullptr) {
      page->add_figures(figures);
      page->add(score);
    }
    return figures;
  };
  hdf5::Reader const& file = files.events.file();
  if (file.has("/particles") && file.has(files.events.table() + "/particle")) {
    return show(against_truth(
        options.detector.empty() ? files.events.detector() : load_detector(options.detector), files,
        page));
  }
  if (file.has("/reference_tracks")) {
    ReferenceScore score;
    files.for_each_batch(page, [&](Events batch, Events /*own*/, Tracks const& found) {
      score.add(files.events.read_reference(batch), found);
    });
    return show(score);
  }
  if (page == nullptr) {
    file.fail(fmt::format(
        "has neither /particles with {}/particle nor /reference_tracks to compare with; --html "
        "shows the tracks' distributions",
        files.events.table()));
  }
  std::size_t tracks = 0;
  files.for_each_batch(page, [&](Events, Events, Tracks const& found) { tracks += found.size(); });
  return {{"tracks", tracks}};
}

void print_tables(Json const& figures) {
  std::vector<Table> const tables = tables_of(figures);
  for (auto const& row : tables.front()) {
    fmt::print("{:<18}{:>10}\n", row[0], row[1]);
  }
  for (Table const& table : std::span(tables).subspan(1)) {
    fmt::print("\n");
    for (auto const& row : table) {
      fmt::print("{:<12}{:>14}\n", row[0], fmt::join(row.begin() + 1, row.end(), ""));
    }
  }
}

Json evaluate_with_page(Options const& options, Files const& files) {
  for (std::string const& input :
       {options.events, options.tracks, options.detector, options.timing}) {
    check_distinct(options.html, input);
  }
  PendingFile output(options.html);
  Timing const timing = options.timing.empty()
                            ? measure_timing(options.events, options.detector, files.tracks)
                            : read_timing(options.timing);
  ScorePage page;
  Json figures = evaluate(options, files, &page);
  page.add_distributions();
  page.add(timing);
  auto const name = [](std::filesystem::path const& path) { return path.filename().string(); };
  output.commit(page.html(
      name(options.tracks),
      fmt::format("{} tracks in {} events of {}, in {}", figures["tracks"].get<std::size_t>(),
                  files.tracks.events(), name(options.events),
                  files.tracks.file().text("detector").value_or("an unnamed detector"))));
  return figures;
}

void run(Options const& options) {
  Files const files(options);
  Json const figures =
      options.html.empty() ? evaluate(options, files, nullptr) : evaluate_with_page(options, files);
  options.json ? fmt::print("{}\n", figures.dump(2)) : print_tables(figures);
}

}  // namespace

void add_evaluate(CLI::App& app) {
  auto const options = std::make_shared<Options>();
  CLI::App& command =
      *app.add_subcommand("evaluate", "Score tracks against truth or reference tracks");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks")->required();
  command.add_option("--detector", options->detector,
                     "A preset or a TOML file, in place of the input's");
  command.add_flag("--json", options->json, "Print JSON, not a table");
  auto* const html = command.add_option("--html", options->html, "Also write a page of plots");
  command
      .add_option("--timing", options->timing,
                  "The file of reconstruct --report, for the page; default: time a few events now")
      ->needs(html);
  command.footer(
      "Examples:\n"
      "  sagitta evaluate events.h5 tracks.h5\n"
      "  sagitta evaluate events.h5 tracks.h5 --html plots.html --timing run.json");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
