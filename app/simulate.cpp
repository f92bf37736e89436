#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "progress.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/core/detail/text.hpp"
#include "sagitta/io/config.hpp"
#include "sagitta/io/detail/event_file.hpp"

namespace sagitta::app {
namespace {

struct Options {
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
  bool digits = false;
  Response response;
};

/// Returns the number of hits.
std::uint64_t write_events(Options const& options, Detector const& detector) {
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
    for (; event < options.events && hits.size() < hits_per_write; ++event) {
      Random random = event_random(options.seed, event);
      auto const particles =
          generate_particles(detector, options.conditions, options.collisions, random);
      simulate_event(detector, options.conditions, particles, options.response, random, hits,
                     truth);
      if (options.digits) {
        digitise(detector.tpc, hits, hits.events() - 1, random, digits);
      }
      progress.advance(1);
    }
    options.digits ? writer.append(digits, hits, truth) : writer.append(hits, truth);
    total += options.digits ? digits.charge.size() : hits.size();
  } while (event < options.events);
  writer.commit();
  return total;
}

void run(Options options) {
  Detector const detector = load_detector(options.detector);
  int const usual_pileup = detector.kind == DetectorKind::tpc ? 1 : 50;
  options.conditions.bz = options.bz.value_or(usual_field(detector));
  options.response.noise = options.noise.value_or(usual_response(detector).noise);
  options.response.missing = options.missing.value_or(usual_response(detector).missing);
  options.collisions.per_event = options.pileup > 0 ? options.pileup : usual_pileup;
  if ((options.frame > 0 || options.digits) &&
      (!detector.tpc.takes_clusters() || options.response.as_points)) {
    throw ConfigError(fmt::format("{} needs clusters, and a detector with pads and drift_per_bin",
                                  options.digits ? "--digits" : "--frame"));
  }
  if (options.digits) {
    options.response.merge_distance = 0;
  }
  if (options.frame > 0) {
    options.conditions.readout = Readout::continuous;
    options.collisions.per_event = options.frame;
  }
  options.conditions.validate();
  check_range("--dn-deta", options.collisions.dn_deta, 0, 1e5);
  check_range("--spacing", options.collisions.spacing, 0, 1e5);
  check_range("--noise", options.response.noise, 0, 1000);
  check_range("--missing", options.response.missing, 0, 1);
  std::uint64_t const hits = write_events(options, detector);
  fmt::print(stderr, "{} {} in {} events of {}\n", hits, options.digits ? "digits" : "hits",
             options.events, detector.name);
}

}  // namespace

void add_simulate(CLI::App& app) {
  auto const o = std::make_shared<Options>();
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
  command.add_flag("--points", o->response.as_points, "Write space points, not clusters");
  command.add_flag("--digits", o->digits, "Write digits, with the true clusters beside them");
  command.callback([o] { run(*o); });
}

}  // namespace sagitta::app
