#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "core/support/text.hpp"
#include "io/events/event_file.hpp"
#include "options.hpp"
#include "progress.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct SimulateOptions {
  std::string output;
  std::string detector = "alice-tpc";
  int events = 10;
  std::uint64_t seed = 1;
  std::optional<float> bz;
  std::optional<double> noise;
  std::optional<double> missing;
  int pileup = 0;
  Conditions conditions;
  Collisions collisions;
  int frame = 0;
  Response response;
  std::string field_map;
  std::string calibration;
  double field_variation = 0;
  double distortion = 0;
  double gain_spread = 0;
};

/// Returns the number of hits.
std::uint64_t write_events(SimulateOptions const& options, Detector const& detector) {
  constexpr std::size_t hits_per_write = 1U << 20U;
  EventWriter writer(options.output, detector, options.conditions);
  Progress progress(options.events);
  std::uint64_t total = 0;
  int event = 0;
  do {
    HitTable hits;
    hits.is_clusters = detector.tpc.takes_clusters() && !options.response.as_points;
    Truth truth;
    Digits digits;
    MatchingTables matching;
    for (; event < options.events && hits.size() < hits_per_write; ++event) {
      Random random = event_random(options.seed, event);
      auto const particles =
          generate_particles(detector, options.conditions, options.collisions, random);
      simulate_event(detector, options.conditions, particles, options.response, random, hits, truth,
                     &matching);
      if (options.response.for_digits) {
        digitise(detector.tpc, hits, hits.events() - 1, random, digits,
                 options.conditions.calibration.pad_gain);
      }
      progress.advance(1);
    }
    options.response.for_digits ? writer.append(digits, hits, truth) : writer.append(hits, truth);
    writer.append(matching);
    total += options.response.for_digits ? digits.charge.size() : hits.size();
  } while (event < options.events);
  writer.commit();
  return total;
}

/// Gives the conditions the maps that are named, or made up.
void add_maps(SimulateOptions& options, Detector const& detector) {
  check_range("--vary-field", options.field_variation, -0.5, 0.5);
  check_range("--distort", options.distortion, -20, 20);
  check_range("--vary-gain", options.gain_spread, 0, 1);
  Conditions& conditions = options.conditions;
  if (!options.field_map.empty()) {
    use_field_map(options.field_map, detector, conditions);
  } else if (options.field_variation != 0) {
    conditions.field = solenoid_field(detector, conditions.bz, options.field_variation);
  }
  if (options.calibration.empty() && options.distortion == 0 && options.gain_spread == 0) {
    return;
  }
  if (!detector.tpc.takes_clusters() || options.response.as_points) {
    throw ConfigError(
        "--calibration, --distort and --vary-gain need clusters, and a detector with pads and "
        "drift_per_bin");
  }
  if (!options.calibration.empty()) {
    conditions.calibration = load_calibration(options.calibration, detector);
  }
  if (options.distortion != 0) {
    conditions.calibration.distortion = space_charge(detector.tpc, options.distortion);
  }
  if (options.gain_spread != 0) {
    Random random = event_random(options.seed, UINT64_MAX);
    conditions.calibration.pad_gain = random_gains(detector.tpc, options.gain_spread, random);
  }
}

void run(SimulateOptions options) {
  Detector const detector = load_detector(options.detector);
  int const usual_pileup = detector.kind == DetectorKind::tpc ? 1 : 50;
  options.conditions.bz = options.bz.value_or(usual_field(detector));
  options.response.noise = options.noise.value_or(usual_response(detector).noise);
  options.response.missing = options.missing.value_or(usual_response(detector).missing);
  options.collisions.per_event = options.pileup > 0 ? options.pileup : usual_pileup;
  options.collisions.with_neutrals = true;
  if ((options.frame > 0 || options.response.for_digits) &&
      (!detector.tpc.takes_clusters() || options.response.as_points)) {
    throw ConfigError(fmt::format("{} needs clusters, and a detector with pads and drift_per_bin",
                                  options.response.for_digits ? "--digits" : "--frame"));
  }
  if (options.response.for_digits) {
    options.response.merge_distance = 0;
  }
  if (options.frame > 0) {
    options.conditions.readout = Readout::continuous;
    options.collisions.per_event = options.frame;
  }
  options.conditions.validate();
  for (std::string const& input : {options.detector, options.field_map, options.calibration}) {
    check_distinct(options.output, input);
  }
  add_maps(options, detector);
  check_range("--dn-deta", options.collisions.dn_deta, 0, 1e5);
  check_range("--spacing", options.collisions.spacing, 0, 1e5);
  check_range("--noise", options.response.noise, 0, 1000);
  check_range("--missing", options.response.missing, 0, 1);
  std::uint64_t const hits = write_events(options, detector);
  fmt::print(stderr, "{} {} in {} events of {}\n", hits,
             options.response.for_digits ? "digits" : "hits", options.events, detector.name);
}

}  // namespace

void add_simulate(CLI::App& app) {
  auto const o = std::make_shared<SimulateOptions>();
  CLI::App& command = *app.add_subcommand("simulate", "Simulate collisions, with their truth");
  command.add_option("-o,--output", o->output, "The HDF5 file of events")->required();
  command.option_defaults()->always_capture_default();
  command.add_option("--detector", o->detector, "A preset or a TOML file");
  command.add_option("--events", o->events, "How many")->check(CLI::NonNegativeNumber);
  command.add_option("--seed", o->seed, "Of the random numbers");
  command.add_option("--bz", o->bz, "The field in tesla; default: 0.5 for a TPC, 3.8 for silicon");
  command
      .add_option("--pileup", o->pileup, "Collisions in an event; 0: one for a TPC, 50 for silicon")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--dn-deta", o->collisions.dn_deta,
                     "Primaries per unit of eta: 7 in pp, 2000 in central Pb-Pb");
  command
      .add_option("--frame", o->frame, "Continuous readout, with this many collisions in an event")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--spacing", o->collisions.spacing,
                     "Mean time bins between a frame's collisions");
  command.add_option("--noise", o->noise, "Random hits per true hit; default: 0.05 or 0.3");
  command.add_option("--missing", o->missing,
                     "Share of crossings without a hit; default: 0.02 or 0.01");
  command.add_option("--field-map", o->field_map, "An HDF5 file of the field in r and z")
      ->excludes("--bz");
  command
      .add_option("--vary-field", o->field_variation,
                  "Share by which the field falls towards the ends, such as 0.05")
      ->excludes("--field-map");
  command.add_option("--calibration", o->calibration,
                     "An HDF5 file of gains, drift velocity, time offset and distortions");
  command.add_option("--distort", o->distortion, "Largest distortion by space charge, in cm");
  command.add_option("--vary-gain", o->gain_spread, "Relative spread of the pads' gains");
  command.add_flag("--points", o->response.as_points, "Write space points, not clusters");
  command.add_flag("--digits", o->response.for_digits,
                   "Write digits, with the true clusters beside them");
  command.footer(
      "Examples:\n"
      "  sagitta simulate -o pp.h5 --events 100\n"
      "  sagitta simulate -o pixels.h5 --detector cms-pixel --pileup 200\n"
      "  sagitta simulate -o barrel.h5 --detector alice-barrel --dn-deta 200 --distort 3");
  command.callback([o] { run(*o); });
}

}  // namespace sagitta::app
