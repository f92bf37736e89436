#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"
#include "sagitta/io/config.hpp"
#include "sagitta/io/detail/track_file.hpp"

namespace sagitta::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t hits_per_read = 1U << 22U;

struct Options {
  std::string events;
  std::string tracks;
  std::string detector;
  bool json = false;
};

Json to_json(Figure figure) { return figure ? Json(*figure) : Json(); }

Json against_truth(Detector const& detector, EventFile const& events, TrackFile const& tracks) {
  TruthScore score(detector);
  HitTable hits;
  // Tracks from raw data name the clusters in their own file.
  std::optional<EventFile> found;
  HitTable clusters;
  MatchingTables matching;
  if (events.table() == true_cluster_table) {
    found.emplace(tracks.file().path(), cluster_table);
  }
  for (Events batch{0, 0}; batch.end < events.events();) {
    batch = events.batch(batch.end, events.events(), hits_per_read);
    events.read(batch, hits);
    events.read_matching(batch, detector, matching, true);
    if (found) {
      found->read(batch, clusters, false);
      score.add(hits, events.read_truth(batch), clusters, tracks.read(batch), matching);
    } else {
      score.add(hits, events.read_truth(batch), tracks.read(batch), matching);
    }
  }
  Json figures{{"tracks", score.tracks},
               {"fake_rate", to_json(score.fake_rate.value())},
               {"soft_fake_rate", to_json(score.soft_fake_rate.value())},
               {"pt_resolution", to_json(central_width(score.pt_errors))},
               {"pt_bias", to_json(median(score.pt_errors))},
               {"pull_width", to_json(central_width(score.pulls))}};
  if (!score.pion_dedx.empty()) {
    figures["dedx_resolution"] = to_json(score.dedx_resolution());
  }
  for (SelectionScore const& selection : score.selections) {
    figures[selection.name] = {{"particles", selection.efficiency.count()},
                               {"efficiency", to_json(selection.efficiency.value())},
                               {"clone_rate", to_json(selection.clone_rate.value())},
                               {"completeness", to_json(selection.completeness.value())},
                               {"right_charge", to_json(selection.right_charge.value())}};
  }
  for (auto const& [name, part] : {std::pair("its", &score.its), {"trd", &score.trd}}) {
    if (part->efficiency.count() > 0) {
      figures[name] = {{"particles", part->efficiency.count()},
                       {"efficiency", to_json(part->efficiency.value())},
                       {"wrong_rate", to_json(part->wrong_rate.value())}};
    }
  }
  for (auto const& [name, figure] :
       {std::pair("pull_means", &median), {"pull_widths", &central_width}}) {
    std::array const parameters{"d0", "z0", "phi", "tan_lambda", "q_over_pt"};
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      figures[name][parameters.at(k)] = to_json(figure(score.perigee_pulls.at(k)));
    }
  }
  return figures;
}

Json against_reference(EventFile const& events, TrackFile const& tracks) {
  ReferenceScore score;
  for (Events batch{0, 0}; batch.end < events.events();) {
    batch = events.batch(batch.end, events.events(), hits_per_read);
    score.add(events.read_reference(batch), tracks.read(batch));
  }
  return {{"tracks", score.tracks},
          {"reference_tracks", score.efficiency.count()},
          {"efficiency", to_json(score.efficiency.value())},
          {"clone_rate", to_json(score.clone_rate.value())},
          {"pt_resolution", to_json(central_width(score.pt_errors))},
          {"pt_bias", to_json(median(score.pt_errors))},
          {"phi_resolution", to_json(central_width(score.phi_errors))}};
}

std::string label(std::string key) {
  std::ranges::replace(key, '_', ' ');
  if (key.starts_with("dedx ")) {
    return "dE/dx" + key.substr(4);
  }
  return key.starts_with("pt ") ? "pT" + key.substr(2) : key;
}

std::string cell(std::string const& key, Json const& value) {
  if (!value.is_number_float()) {
    return value.is_null() ? "-" : value.dump();
  }
  bool const is_share = !key.starts_with("pull_") && key != "phi_resolution";
  return is_share ? fmt::format("{:.2f}%", 100 * value.get<double>())
                  : fmt::format("{:.3g}", value.get<double>());
}

/// The plain figures one to a line, then a row for each group of them.
void print_table(Json const& figures) {
  std::string last_heading;
  for (auto const& [key, value] : figures.items()) {
    if (!value.is_object()) {
      fmt::print("{:<18}{:>10}\n", label(key), cell(key, value));
      continue;
    }
    std::string heading;
    std::string row;
    for (auto const& [column, figure] : value.items()) {
      heading += fmt::format("{:>14}", label(column));
      row += fmt::format("{:>14}", cell(key, figure));
    }
    if (std::exchange(last_heading, heading) != heading) {
      fmt::print("\n{:<12}{}\n", "", heading);
    }
    fmt::print("{:<12}{}\n", label(key), row);
  }
}

void run(Options const& options) {
  EventFile const events(options.events,
                         EventFile(options.events).is_raw() ? true_cluster_table : "");
  TrackFile const tracks(options.tracks);
  if (tracks.events() != events.events()) {
    tracks.file().fail(fmt::format("has {} events, but {} has {}", tracks.events(), options.events,
                                   events.events()));
  }
  bool const has_truth = events.file().has("/particles");
  if (!has_truth && !events.file().has("/reference_tracks")) {
    events.file().fail("has neither /particles nor /reference_tracks to compare with");
  }
  Json const figures =
      has_truth ? against_truth(options.detector.empty() ? events.detector()
                                                         : load_detector(options.detector),
                                events, tracks)
                : against_reference(events, tracks);
  if (options.json) {
    fmt::print("{}\n", figures.dump(2));
  } else {
    print_table(figures);
  }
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
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
