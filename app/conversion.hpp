#pragma once

#include "io/events/misfit.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "reading.hpp"

namespace sagitta::app {

struct ConversionOptions : JobOptions {
  std::string input;
};

/// A command that turns one table of an event file into another, and keeps the rest of the file.
class Conversion {
 public:
  Conversion(ConversionOptions const& options, std::string const& from,
             std::vector<std::string> const& replaced)
      : job(options, {options.input}),
        input(options.input, from),
        detector(options.detector_of(input)),
        output(options.output, input, replaced) {
    check_suits(input, detector);
    if (!options.detector.empty()) {
      write_detector(output.file(), detector);
    }
    if (options.bz) {
      write_field(output.file(), *options.bz);
    }
  }

  /// Takes the events through `read(events, later)`, `compute(events)` and `write()`, some at a
  /// time. A file without events goes through once. `threads` are those that compute.
  template <class Read, class Compute, class Write>
  void run(int threads, Read const& read, Compute const& compute, Write const& write) {
    constexpr std::uint64_t hits_per_read = 1U << 23U;
    Progress progress(input.events());
    Workers workers(reading_threads(threads));
    Events events{0, 0};
    do {
      events = input.batch(events.end, input.events(), hits_per_read);
      Job::timed(job.report.read_seconds, [&] {
        hdf5::Transfers later;
        read(events, later);
        later.run(workers);
      });
      job.note_marks(input.path(), input.read_status(events), events.begin);
      job.compute(input, [&] { compute(events); });
      Job::timed(job.report.write_seconds, write);
      job.report.events += events.size();
      progress.advance(events.size());
    } while (events.end < input.events());
  }

  void finish(Usage const& usage, std::string const& done) {
    job.finish(
        usage, [this] { output.commit(); }, done);
  }

  Job job;
  EventFile input;
  Detector detector;
  ConvertedFile output;
};

}  // namespace sagitta::app
