#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "html/score_page.hpp"
#include "known_truth.hpp"
#include "made_with.hpp"
#include "marks.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t hits_per_read = 1U << 22U;

struct EvaluateOptions {
  std::string events;
  std::string tracks;
  std::string compare;
  ComputeOptions flags;  ///< Only --detector.
  SelectionCuts cuts;
  std::string html;
  std::string timing;
  bool json = false;
};

/// The events with one file of their tracks.
struct Files {
  Files(EvaluateOptions const& options, std::string const& tracks)
      : pair(options.events, tracks, Pairing::Original::taken, options.flags),
        known(pair),
        detector(MadeWith(pair.tracks, pair.events, options.flags).detector()),
        residuals(detector),
        needs_plots(options.json || !options.html.empty()) {
    run.name = tracks;
    run.has_holes = pair.tracks.file().has("/tracks/holes");
  }

  /// Calls `visit(events, their content)`, for some at a time.
  template <class Visit>
  void for_each_batch(Visit const& visit) {
    PairedEvents some;
    for (Events batch{0, pair.range().begin}; batch.end < pair.range().end;) {
      batch = pair.batch(batch.end, hits_per_read);
      pair.read(batch, detector, some, true);
      add_layers(detector, some.hits);
      failed_events += count_marks(some.tracks.status);
      residuals.add(some.hits, some.tracks);
      if (needs_plots) {
        run.gather(some.tracks);
      }
      visit(batch, some);
    }
  }

  Pairing pair;
  KnownTruth known;
  Detector detector;
  ResidualScore residuals;
  bool needs_plots;
  ScoredRun run;
  std::uint64_t failed_events = 0;
};

void check_cuts(SelectionCuts const& cuts) {
  for (auto const& [flag, cut] : {std::pair("--min-pt", cuts.min_pt),
                                  {"--max-pt", cuts.max_pt},
                                  {"--max-eta", cuts.max_eta},
                                  {"--max-radius", cuts.max_radius}}) {
    if (cut && !(*cut >= 0)) {
      throw ConfigError(fmt::format("{} is {}, but must be 0 or more", flag, *cut));
    }
  }
  if (cuts.min_hits && *cuts.min_hits < 1) {
    throw ConfigError(fmt::format("--min-hits is {}, but must be 1 or more", *cuts.min_hits));
  }
  if (cuts.min_purity && !(*cuts.min_purity > 0.5 && *cuts.min_purity <= 1)) {
    throw ConfigError(
        fmt::format("--min-purity is {}, but must be above 0.5, for a track to match one particle, "
                    "and at most 1",
                    *cuts.min_purity));
  }
  if (cuts.min_pt && cuts.max_pt && *cuts.max_pt <= *cuts.min_pt) {
    throw ConfigError(fmt::format("--max-pt is {}, but must be above --min-pt, which is {}",
                                  *cuts.max_pt, *cuts.min_pt));
  }
}

void against_truth(Files& files, SelectionCuts const& cuts) {
  KnownTruth const& known = files.known;
  if (!known.context.has_momenta && (cuts.min_pt || cuts.max_pt || cuts.max_eta)) {
    known.events.fail(
        "has ids but no /particles, whose momenta --min-pt, --max-pt and --max-eta need");
  }
  if (!known.context.has_vertices && cuts.max_radius) {
    known.events.fail("has no /particles with vx, vy and vz, which --max-radius needs");
  }
  TruthScore score(files.detector, cuts, known.context);
  check_cuts(score.cuts);
  HitTable hits;
  files.for_each_batch([&](Events batch, PairedEvents const& some) {
    Truth const truth = known.events.read_truth(batch);
    if (known.is_of_other_hits) {
      known.events.read(batch, hits, false);
      score.add(hits, truth, some.hits, some.tracks, some.matching);
    } else {
      score.add(some.hits, truth, some.tracks, some.matching);
    }
  });
  ScoredRun& run = files.run;
  hdf5::Reader const& own = files.pair.tracks.file();
  run.figures = figures_of(score);
  if (own.has("/vertices") && score.vertices.extra.count() > 0) {
    run.figures.update(figures_of(score.vertices));
  }
  if (own.has("/v0s") && known.events.file().has("/particles/parent")) {
    run.figures.update(figures_of(score.kaons));
  }
  run.basis = known.context.has_momenta ? ScoredRun::Basis::particles : ScoredRun::Basis::ids;
  run.plots_soft_ones = score.is_usual;
  run.entries = std::move(score.entries);
  run.pulls = std::move(score.perigee_pulls);
}

void against_reference(Files& files, SelectionCuts const& cuts) {
  if (cuts.min_hits || cuts.max_radius || cuts.min_purity) {
    files.known.events.fail(
        "has only /reference_tracks, but --min-hits, --max-radius and --min-purity need truth");
  }
  ReferenceScore score(cuts);
  files.for_each_batch([&](Events batch, PairedEvents const& some) {
    score.add(files.known.events.read_reference(batch), some.tracks);
  });
  files.run.figures = figures_of(score);
  files.run.basis = ScoredRun::Basis::reference;
  files.run.entries = std::move(score.entries);
}

void against_nothing(Files& files, EvaluateOptions const& options) {
  bool const shows_something = !options.html.empty() || files.pair.tracks.file().has("/track_hits");
  if (bool const has_cuts = options.cuts.limits() || options.cuts.min_purity;
      has_cuts || !shows_something) {
    files.known.events.fail(
        fmt::format("has neither {}/particle nor /reference_tracks to {}; --html shows the tracks' "
                    "distributions",
                    files.known.events.table(), has_cuts ? "select from" : "compare with"));
  }
  std::size_t tracks = 0;
  files.for_each_batch([&](Events, PairedEvents const& some) { tracks += some.tracks.size(); });
  files.run.figures = counts_of(tracks, files.failed_events);
}

std::string failures_of(Files const& files) {
  return fmt::format(
      "{} of {} events are marked as failed in /events/status, and left out of the figures",
      files.failed_events, files.pair.range().size());
}

ScoredRun evaluate(Files& files, EvaluateOptions const& options) {
  KnownTruth const& known = files.known;
  bool const has_reference = known.events.file().has("/reference_tracks");
  if (known.has_ids() && (known.context.has_momenta || !has_reference)) {
    against_truth(files, options.cuts);
  } else if (has_reference) {
    against_reference(files, options.cuts);
  } else {
    against_nothing(files, options);
  }
  files.run.figures.update(figures_of(files.residuals));
  if (files.failed_events > 0) {
    fmt::print(stderr, "sagitta: warning: {}{}\n",
               options.compare.empty() ? "" : files.run.name + ": ", failures_of(files));
  }
  return std::move(files.run);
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
  if (std::string const words = selection_text(figures); !words.empty()) {
    fmt::print("\n{}\n", words);
  }
}

void print_runs(std::vector<ScoredRun> const& runs) {
  for (ScoredRun const& run : runs) {
    if (runs.size() > 1) {
      fmt::print("{}== {} ==\n", &run == &runs.front() ? "" : "\n", run.name);
    }
    print_tables(run.figures);
  }
}

std::vector<ScoredRun> evaluate_runs(Files& files, EvaluateOptions const& options) {
  std::optional<Files> other;
  if (!options.compare.empty()) {
    Events const own = files.pair.range();
    if (Events const range = other.emplace(options, options.compare).pair.range();
        range.begin != own.begin || range.end != own.end) {
      throw InputError(fmt::format(
          "{} has the tracks of events {}:{}, but {} those of {}:{}; --compare needs the same",
          options.compare, range.begin, range.end, options.tracks, own.begin, own.end));
    }
  }
  std::vector<ScoredRun> runs;
  runs.push_back(evaluate(files, options));
  if (other) {
    runs.push_back(evaluate(*other, options));
  }
  return runs;
}

void run(EvaluateOptions const& options) {
  check_cuts(options.cuts);
  Files files(options, options.tracks);
  std::optional<PendingFile> output;
  Timing timing;
  if (!options.html.empty()) {
    for (std::string const& input : {options.events, options.tracks, options.compare,
                                     options.flags.detector, options.timing}) {
      check_distinct(options.html, input);
    }
    output.emplace(options.html);
    timing = options.timing.empty()
                 ? measure_timing(options.events, options.flags.detector, files.pair.tracks)
                 : read_timing(options.timing);
  }
  std::vector<ScoredRun> const runs = evaluate_runs(files, options);
  Json figures = runs.front().figures;
  if (files.needs_plots) {
    ScorePage page(runs);
    if (output) {
      page.add(timing);
      auto const name = [](std::filesystem::path const& path) { return path.filename().string(); };
      output->commit(page.html(
          name(options.tracks) + (runs.size() > 1 ? " and " + name(options.compare) : ""),
          fmt::format("{} tracks in {} events of {}, in {}{}", figures["tracks"].get<std::size_t>(),
                      files.pair.range().size(), name(options.events), files.detector.name,
                      files.failed_events > 0 ? ". " + failures_of(files) : "")));
    }
    if (runs.size() > 1) {
      figures["compare"] = runs.back().figures;
    }
    figures["plots"] = page.plots();
  }
  options.json ? fmt::print("{}\n", figures.dump(2, ' ', false, Json::error_handler_t::replace))
               : print_runs(runs);
}

void add_cuts(CLI::App& command, SelectionCuts& cuts) {
  auto const add = [&](char const* flag, auto& cut, char const* help) {
    command.add_option(flag, cut, help)->group("Selection (default: that of the primaries)");
  };
  add("--min-pt", cuts.min_pt, "Particles above this pT, in GeV");
  add("--max-pt", cuts.max_pt, "Particles up to this pT");
  add("--max-eta", cuts.max_eta, "Particles under this |eta|");
  add("--min-hits", cuts.min_hits, "Particles with hits in this many layers or rows");
  add("--max-radius", cuts.max_radius,
      "Particles made within this many cm of the beam line, primary or not");
  add("--min-purity", cuts.min_purity,
      "The share of a track's hits from the particle that it matches, for all figures");
}

}  // namespace

void add_evaluate(CLI::App& app) {
  auto const options = std::make_shared<EvaluateOptions>();
  CLI::App& command =
      *app.add_subcommand("evaluate", "Score tracks against truth or reference tracks");
  command.add_option("events", options->events, "The HDF5 file of events")->required();
  command.add_option("tracks", options->tracks, "The HDF5 file of their tracks")->required();
  command.add_option("--compare", options->compare,
                     "Other tracks of the same events, to score and plot beside these");
  command.add_option("--detector", options->flags.detector,
                     "A preset or a TOML file, in place of that of the tracks");
  command.add_flag("--json", options->json, "Print JSON with the plots' numbers, not a table");
  auto* const html = command.add_option("--html", options->html, "Also write a page of plots");
  command
      .add_option("--timing", options->timing,
                  "The file of reconstruct --report, for the page; default: time a few events now")
      ->needs(html);
  add_cuts(command, options->cuts);
  command.footer(
      "Examples:\n"
      "  sagitta evaluate events.h5 tracks.h5\n"
      "  sagitta evaluate events.h5 tracks.h5 --min-pt 0.2 --max-eta 4 --max-radius 30\n"
      "  sagitta evaluate events.h5 tracks.h5 --compare other.h5 --html plots.html");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
