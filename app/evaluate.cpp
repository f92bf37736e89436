#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "html/score_page.hpp"
#include "made_with.hpp"
#include "marks.hpp"
#include "pairing.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t hits_per_read = 1U << 22U;

struct EvaluateOptions {
  std::string events;
  std::string tracks;
  ComputeOptions flags;  ///< Only --detector.
  std::string html;
  std::string timing;
  bool json = false;
};

/// The events with their tracks.
struct Files {
  explicit Files(EvaluateOptions const& options)
      : pair(options.events, options.tracks, Pairing::Original::taken, options.flags),
        made_with(pair.tracks, pair.events, options.flags),
        known(options.events, pair.events.is_raw() && pair.events.file().has(true_cluster_table)
                                  ? true_cluster_table
                                  : pair.events.table()),
        detector(made_with.detector()),
        residuals(detector) {}

  /// Calls `visit(events, their content)`, for some at a time.
  template <class Visit>
  void for_each_batch(ScorePage* page, Visit const& visit) {
    PairedEvents some;
    for (Events batch{0, pair.range().begin}; batch.end < pair.range().end;) {
      batch = pair.batch(batch.end, hits_per_read);
      pair.read(batch, detector, some, true);
      failed_events += count_marks(some.tracks.status);
      residuals.add(some.hits, some.tracks);
      if (page != nullptr) {
        page->gather(some.tracks);
      }
      visit(batch, some);
    }
  }

  Pairing pair;
  MadeWith made_with;
  EventFile known;  ///< The events again, with the table that has the truth.
  Detector detector;
  ResidualScore residuals;
  std::uint64_t failed_events = 0;
};

TruthScore against_truth(Files& files, ScorePage* page) {
  TruthScore score(files.detector);
  HitTable hits;
  files.for_each_batch(page, [&](Events batch, PairedEvents const& some) {
    Truth const truth = files.known.read_truth(batch);
    if (files.pair.own) {
      files.known.read(batch, hits, false);
      score.add(hits, truth, some.hits, some.tracks, some.matching);
    } else {
      score.add(some.hits, truth, some.tracks, some.matching);
    }
  });
  return score;
}

Json evaluate(Files& files, ScorePage* page) {
  hdf5::Reader const& own = files.pair.tracks.file();
  auto const show = [&]<class Score>(Score const& score) {
    Json figures = figures_of(score);
    if constexpr (std::is_same_v<Score, TruthScore>) {
      if (own.has("/vertices") && score.vertices.extra.count() > 0) {
        figures.update(figures_of(score.vertices));
      }
      if (own.has("/v0s") && files.known.file().has("/particles/parent")) {
        figures.update(figures_of(score.kaons));
      }
    }
    figures.update(figures_of(files.residuals));
    if (page != nullptr) {
      page->add_figures(figures);
      page->add(score);
    }
    return figures;
  };
  hdf5::Reader const& file = files.known.file();
  if (file.has("/particles") && file.has(files.known.table() + "/particle")) {
    return show(against_truth(files, page));
  }
  if (file.has("/reference_tracks")) {
    ReferenceScore score;
    files.for_each_batch(page, [&](Events batch, PairedEvents const& some) {
      score.add(files.known.read_reference(batch), some.tracks);
    });
    return show(score);
  }
  if (page == nullptr && !own.has("/track_hits")) {
    file.fail(fmt::format(
        "has neither /particles with {}/particle nor /reference_tracks to compare with; --html "
        "shows the tracks' distributions",
        files.known.table()));
  }
  std::size_t tracks = 0;
  files.for_each_batch(page,
                       [&](Events, PairedEvents const& some) { tracks += some.tracks.size(); });
  Json figures = counts_of(tracks, files.failed_events);
  figures.update(figures_of(files.residuals));
  return figures;
}

void print_tables(Json const& figures) {
  std::vector<Table> const tables = tables_of(figures);
  for (auto const& row : tables.front()) {
    fmt::print("{:<18}{:>10}\n", row[0], row[1]);
  }
  for (Table const& table : std::span(tables).subspan(1)) {
    fmt::print("\n");
    for (auto const& row : table) {
      fmt::print("{:<14}{:>14}\n", row[0], fmt::join(row.begin() + 1, row.end(), ""));
    }
  }
}

std::string failures_of(Files const& files) {
  return fmt::format(
      "{} of {} events are marked as failed in /events/status, and left out of the figures",
      files.failed_events, files.pair.range().size());
}

Json evaluate_with_page(EvaluateOptions const& options, Files& files) {
  for (std::string const& input :
       {options.events, options.tracks, options.flags.detector, options.timing}) {
    check_distinct(options.html, input);
  }
  PendingFile output(options.html);
  Timing const timing =
      options.timing.empty()
          ? measure_timing(options.events, options.flags.detector, files.pair.tracks)
          : read_timing(options.timing);
  ScorePage page;
  Json figures = evaluate(files, &page);
  page.add_distributions();
  page.add(timing);
  auto const name = [](std::filesystem::path const& path) { return path.filename().string(); };
  output.commit(page.html(
      name(options.tracks),
      fmt::format("{} tracks in {} events of {}, in {}{}", figures["tracks"].get<std::size_t>(),
                  files.pair.range().size(), name(options.events), files.detector.name,
                  files.failed_events > 0 ? ". " + failures_of(files) : "")));
  return figures;
}

void run(EvaluateOptions const& options) {
  Files files(options);
  Json const figures =
      options.html.empty() ? evaluate(files, nullptr) : evaluate_with_page(options, files);
  options.json ? fmt::print("{}\n", figures.dump(2)) : print_tables(figures);
  if (files.failed_events > 0) {
    fmt::print(stderr, "sagitta: warning: {}\n", failures_of(files));
  }
}

}  // namespace

void add_evaluate(CLI::App& app) {
  auto const options = std::make_shared<EvaluateOptions>();
  CLI::App& command =
      *app.add_subcommand("evaluate", "Score tracks against truth or reference tracks");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks")->required();
  command.add_option("--detector", options->flags.detector,
                     "A preset or a TOML file, in place of that of the tracks");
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
