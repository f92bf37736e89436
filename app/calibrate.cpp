#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "html/calibration_page.hpp"
#include "inputs.hpp"
#include "io/files/pending_file.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct CalibrateOptions : ComputeOptions {
  std::vector<std::string> inputs;
  std::string output;
  std::string events;
  std::string html;
  bool json = false;
  CalibratorOptions how;
};

/// Reads any input, and hands a Calibrator its points or its clusters.
class Feeder {
 public:
  Feeder(Inputs const& inputs, Settings settings, Execution const& execution) : inputs_(&inputs) {
    if (inputs.files.front().is_raw()) {
      settings.stop_after = StopAfter::clusters;
      settings.identify = settings.v0s = false;
      finder_.emplace(inputs.detector, inputs.conditions, settings, execution);
    } else if (inputs.files.front().table() == packed_table) {
      unpacker_.emplace(execution);
    }
  }

  /// Tells whether the round wants more.
  bool feed(Portion const& portion, Calibrator& calibrator) {
    EventFile const& file = inputs_->files.open(portion.file);
    EventLabels labels = file.read_labels(portion.events);
    file.read(portion.events, data_, false);
    file.read_matching(portion.events, inputs_->detector, data_.matching);
    recount_late_times(file, portion.events, data_.hits, data_.matching, labels);
    data_.channels = inputs_->channels[portion.file];
    MatchingHits const matching = data_.matching.view();
    try {
      if (finder_) {
        reconstruct(*finder_, data_, made_, portion.events.begin);
      } else if (unpacker_) {
        unpack(*unpacker_, data_.packed, made_.clusters);
      } else {
        return data_.hits.is_clusters ? calibrator.add(data_.hits.clusters(), matching)
                                      : calibrator.add(data_.hits.points(), matching);
      }
      return calibrator.add(made_.clusters.view(), matching);
    } catch (InputError const& error) {
      file.fail(file.table() + ": " + error.what());
    }
  }

 private:
  Inputs const* inputs_;
  std::optional<Reconstructor> finder_;
  std::optional<Unpacker> unpacker_;
  EventData data_;
  RawResult made_;
};

Calibrated calibrate(CalibrateOptions const& options, Inputs const& inputs) {
  Settings const settings = options.settings();
  Execution const execution = options.execution();
  Conditions conditions = inputs.conditions;
  if (inputs.files.front().is_raw()) {
    conditions.calibration.pad_gain.clear();  // The cluster finder has applied them.
  }
  Calibrator calibrator(inputs.detector, conditions, options.how, settings, execution);
  Feeder feeder(inputs, settings, execution);
  // A round may end with any event, so long batches would be wasted.
  constexpr std::size_t longest_batch = std::size_t{1} << 18U;
  auto const portions =
      inputs.batches(options.events, 0, std::min(calibrator.batch_hits(), longest_batch));
  do {
    for (Portion const& portion : portions) {
      if (!feeder.feed(portion, calibrator)) {
        break;
      }
    }
  } while (calibrator.end_round());
  return calibrator.result();
}

void print_values(Calibrated const& result) {
  fmt::print("{:<30} {:>11} {:>11} {:>11}\n", "", "before", "after", "uncertainty");
  for (auto const& row : rows_of_values(result)) {
    fmt::print("{:<30} {:>11} {:>11} {:>11}\n", row[0], row[1], row[2], row[3]);
  }
  for (std::string const& line : remarks_on(result)) {
    fmt::print("{}\n", line);
  }
}

Json json_of(Calibrated const& result) {
  // A float's own digits, and not those of the double that holds it.
  auto const plain = [](double value) {
    return std::stod(fmt::to_string(static_cast<float>(value)));
  };
  Json values = Json::array();
  for (CalibratedValue const& value : result.values) {
    values.push_back({{"key", value.key},
                      {"before", plain(value.before)},
                      {"after", plain(value.after)},
                      {"uncertainty", plain(value.uncertainty)},
                      {"measured", value.measured}});
  }
  return {{"values", values},        {"held_modes", result.held_modes}, {"notes", result.notes},
          {"rounds", result.rounds}, {"events", result.events},         {"tracks", result.tracks}};
}

/// A beam line that an event file states goes before that of any detector file.
void warn_of_stated_beam(EventFile const& file, Calibrated const& result) {
  constexpr double sigmas = 3;
  constexpr double negligible = 0.002;  // cm, the width of a beam.
  for (auto const& [key, attribute] : {std::pair("beam.x", "beam_x"), {"beam.y", "beam_y"}}) {
    CalibratedValue const& value = *std::ranges::find(result.values, key, &CalibratedValue::key);
    if (file.file().number(attribute) &&
        std::abs(value.after - value.before) > negligible + sigmas * value.uncertainty) {
      fmt::print(stderr,
                 "sagitta: warning: {} states another beam line, which goes before that of a "
                 "detector file; remove or correct its attributes beam_x and beam_y\n",
                 file.path());
      return;
    }
  }
}

void run(CalibrateOptions const& options) {
  std::vector<std::string> others = options.files();
  others.insert(others.end(), options.inputs.begin(), options.inputs.end());
  for (std::string const& other : others) {
    check_distinct(options.output, other);
    check_distinct(options.html, other);
  }
  check_distinct(options.html, options.output);
  Inputs const inputs(options.inputs, options);
  PendingFile output(options.output);
  std::optional<PendingFile> page;
  if (!options.html.empty()) {
    page.emplace(options.html);
  }

  Calibrated const result = calibrate(options, inputs);
  std::string const summary = fmt::format("{} tracks of {} events, in {} rounds", result.tracks,
                                          result.events, result.rounds);
  if (page) {
    page->commit(calibration_page(result, summary));
  }
  output.commit(fmt::format("# Calibrated by sagitta with {}. Lengths are in cm.\n{}", summary,
                            to_toml(result.detector)));
  options.json ? fmt::print("{}\n", json_of(result).dump(2)) : print_values(result);
  warn_of_stated_beam(inputs.files.front(), result);
  fmt::print(stderr, "calibrated with {}\n", summary);
}

}  // namespace

void add_calibrate(CLI::App& app) {
  auto const options = std::make_shared<CalibrateOptions>();
  CLI::App& command = *app.add_subcommand(
      "calibrate", "Find the beam line, the hit errors and the alignment from the tracks");
  command.add_option("inputs", options->inputs, "HDF5 files of events, as for reconstruct")
      ->required();
  command.add_option("-o,--output", options->output, "The new detector file")->required();
  command.add_flag("--align", options->how.align,
                   "Also shift each silicon layer, and shift and turn each sector of a TPC");
  command.add_option("--tracks", options->how.tracks, "Take events until they have so many tracks")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  command.add_option("--max-rounds", options->how.max_rounds, "Give up after so many")
      ->capture_default_str();
  command.add_option("--events", options->events, "A:B, for events A up to but not including B");
  command.add_option("--html", options->html, "Write a page of the residuals before and after");
  command.add_flag("--json", options->json, "Print the values as JSON");
  options->add_to(command);
  command.footer(
      "Examples:\n"
      "  sagitta calibrate events.h5 -o mine.toml --align --html residuals.html\n"
      "  sagitta reconstruct events.h5 -o tracks.h5 --detector mine.toml");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
