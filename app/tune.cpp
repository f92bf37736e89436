#include <fmt/format.h>

#include "commands.hpp"
#include "inputs.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/algorithms/detail/tuning.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct TuneOptions : ComputeOptions {
  std::string input;
  std::string output;
  double seconds = 30;
};

struct Workload {
  Detector detector;
  Conditions conditions;
  EventData input;
  ChannelMap channels;
};

/// Enough hits to fill the machine with several batches, and few enough for many trials.
std::uint64_t wanted_hits(Execution const& execution) {
  return execution.backend.value_or(built_backends().front()) >= Backend::cuda ? 1U << 24U
                                                                               : 1U << 20U;
}

Workload from_file(TuneOptions const& options, std::uint64_t hits) {
  Inputs const inputs({options.input}, options);
  EventFile const& file = inputs.files.front();
  if (file.table() == packed_table) {
    file.file().fail("is packed; decompress it to tune with it");
  }
  if (file.offsets().back() == 0) {
    file.file().fail("has no hits to tune with");
  }
  Workload work{inputs.detector,
                inputs.conditions,
                {},
                {inputs.channels.front().begin(), inputs.channels.front().end()}};
  Events const events = file.batch(0, file.events(), hits);
  file.read(events, work.input, false);
  file.read_matching(events, work.detector, work.input.matching);
  return work;
}

/// For a TPC, small events and dense ones, with about as many hits in each kind.
Workload simulated(TuneOptions const& options, std::uint64_t hits) {
  Workload work{
      load_detector(options.detector.empty() ? "alice-tpc" : options.detector), {}, {}, {}};
  work.conditions.bz = options.bz.value_or(usual_field(work.detector));
  work.conditions.validate();
  Truth truth;
  for (std::uint64_t event = 0; work.input.hits.size() < hits && event < hits / 100; ++event) {
    Random random = event_random(1, event);
    Collisions const collisions =
        work.detector.kind == DetectorKind::silicon
            ? Collisions{.per_event = 50}
            : Collisions{.dn_deta = work.input.hits.size() < hits / 2 ? 7.0 : 1000.0};
    simulate_event(work.detector, work.conditions,
                   generate_particles(work.detector, work.conditions, collisions, random),
                   usual_response(work.detector), random, work.input.hits, truth);
  }
  return work;
}

void run(TuneOptions const& options) {
  check_distinct(options.output, options.input);
  for (std::string const& file : options.files()) {
    check_distinct(options.output, file);
  }
  Settings const settings = options.settings();
  Execution const execution = options.execution();
  std::uint64_t const hits = wanted_hits(execution);
  Workload work = options.input.empty() ? simulated(options, hits) : from_file(options, hits);
  work.input.channels = work.channels;
  PendingFile output(options.output);
  auto const make = [&](Execution const& trial) {
    return Reconstructor(work.detector, work.conditions, settings, trial);
  };
  Usage const usage = make(execution).usage();
  Tuning const tuning = tune(make, execution, work.input, options.seconds);
  std::string const summary = fmt::format(
      "{} with {} threads, {} hits in {} events, {} trials: {:.4g} ms before, {:.4g} ms tuned",
      to_string(usage.backend), usage.threads, work.input.offsets().back(), work.input.events(),
      tuning.trials, 1e3 * tuning.seconds_before, 1e3 * tuning.seconds_after);
  output.commit(fmt::format("# {}\n{}", summary, to_toml(tuning.policies)));
  fmt::print(stderr, "{}\n", summary);
}

}  // namespace

void add_tune(CLI::App& app) {
  auto const options = std::make_shared<TuneOptions>();
  CLI::App& command =
      *app.add_subcommand("tune", "Find the fastest launch settings for this machine");
  command.add_option("input", options->input, "Events to tune with; default: simulated ones");
  command.add_option("-o,--output", options->output, "The TOML file for --policies")->required();
  command.add_option("--seconds", options->seconds, "The time to spend")
      ->check(CLI::Range(0.0, 1e6))
      ->capture_default_str();
  options->add_to(command);
  command.footer(
      "Examples:\n"
      "  sagitta tune events.h5 -o policies.toml --seconds 60\n"
      "  sagitta reconstruct events.h5 -o tracks.h5 --policies policies.toml");
  command.callback([options] { run(*options); });
}

}  // namespace sagitta::app
