#pragma once

#include "core/support/stopwatch.hpp"
#include "io/tracks/outcome.hpp"
#include "options.hpp"
#include "report.hpp"
#include "sagitta/algorithms/detail/beam_check.hpp"

namespace sagitta::app {

/// The flags of a command that computes one file from others.
struct JobOptions : ComputeOptions {
  std::string output;
  std::string report;
  int repeat = 1;

  /// `what` says what the output is.
  void add_to(CLI::App& command, std::string const& what);
};

/// Writes the program's version, the back end and the settings into a track file.
void describe_run(TrackWriter& writer, Usage const& usage, Settings const& settings);

/// The bookkeeping of such a command.
class Job {
 public:
  /// Throws ConfigError if an output would destroy an input, or the report cannot be written.
  /// A helper is a rank that writes nothing.
  Job(JobOptions const& options, std::vector<std::string> inputs, bool is_helper = false);

  /// The same check for another file that the job writes.
  void check_harmless(std::string const& path) const;

  [[nodiscard]] Execution const& execution() const { return execution_; }

  /// Calls `work` and adds its time to `seconds`.
  template <class Work>
  static void timed(double& seconds, Work const& work) {
    Stopwatch const watch;
    work();
    seconds += watch.seconds();
  }

  /// Calls `work` as often as --repeat says. Bad input is blamed on the table of `file`.
  template <class Work>
  void compute(EventIndex const& file, Work const& work) {
    try {
      for (double& seconds : report.compute_seconds) {
        timed(seconds, work);
      }
    } catch (MachineError const&) {
      throw;
    } catch (Error const& error) {
      file.fail(file.table() + ": " + error.what());
    }
  }

  /// Counts what was wrong with raw input, and names the first few faults.
  void note(EventIndex const& file, RawLog const& log);
  /// The same, and counts the events, hits and tracks, and names the first few events that failed.
  void note(EventIndex const& file, Outcome const& outcome);

  /// Counts the events that failed in an earlier step, and names the first few.
  void note_marks(std::string const& path, std::span<std::uint8_t const> status,
                  std::uint64_t first_event);

  /// Writes the report, calls `commit` for the output, and prints warnings and a summary that
  /// starts with `done`.
  void finish(Usage const& usage, std::function<void()> const& commit, std::string const& done);
  /// Throws SomeEventsFailed if any did.
  void check_all_done() const;

  Report report;
  std::optional<BeamCheck> beam;  ///< Of a job that finds tracks.

 private:
  Stopwatch total_;
  Execution execution_;
  std::vector<std::string> files_;  ///< That it reads or writes.
  std::optional<PendingFile> report_file_;
};

}  // namespace sagitta::app
