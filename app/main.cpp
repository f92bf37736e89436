#include <fmt/format.h>
#include <sys/resource.h>

#include <regex>

#include "batch/launcher.hpp"
#include "batch/ranks.hpp"
#include "batch/signals.hpp"
#include "commands.hpp"
#include "io/files/pending_file.hpp"
#include "io/hdf5/process.hpp"
#include "sagitta/core/errors.hpp"

namespace {

constexpr int machine_failed = 1;
constexpr int bad_input = 2;
constexpr int events_failed = 3;

/// The sources of a virtual data set are open together.
void allow_many_files() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 1U << 16U));
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

int fail(int status, char const* message) {
  std::fprintf(stderr, "sagitta: %s%s\n", sagitta::app::rank_prefix().c_str(), message);
  return status;
}

void warn_of_misleading_name(std::string const& output) {
  std::regex const other_formats(
      R"(\.(root|[ct]sv|txt|json|xml|ya?ml|toml|html?|np[yz]|parquet|pq|feather|arrow|pkl|pickle|)"
      R"(xlsx?|mat|fits|db|sqlite|hepmc3?|lhe|slcio|png|pdf|svg|gz|bz2|xz|zst|zip|tar))",
      std::regex::icase);
  if (std::string const ending = std::filesystem::path(output).extension();
      std::regex_match(ending, other_formats)) {
    fmt::print(stderr, "sagitta: warning: {} will be an HDF5 file, although its name ends in {}\n",
               output, ending);
  }
}

int run(int argc, char** argv) {
  CLI::App app("Reconstructs particle tracks in a time projection chamber or in silicon.",
               "sagitta");
  app.set_version_flag("--version", "sagitta " SAGITTA_VERSION);
  app.require_subcommand(1);
  sagitta::app::add_simulate(app);
  sagitta::app::add_reconstruct(app);
  sagitta::app::add_calibrate(app);
  sagitta::app::add_refit(app);
  sagitta::app::add_extrapolate(app);
  sagitta::app::add_evaluate(app);
  sagitta::app::add_display(app);
  sagitta::app::add_import(app);
  sagitta::app::add_encode(app);
  sagitta::app::add_decode(app);
  sagitta::app::add_compress(app);
  sagitta::app::add_decompress(app);
  sagitta::app::add_tune(app);
  sagitta::app::add_info(app);
  for (char const* const command : {"simulate", "reconstruct", "refit", "extrapolate", "import",
                                    "encode", "decode", "compress", "decompress"}) {
    app.get_subcommand(command)->get_option("--output")->each(warn_of_misleading_name);
  }
  try {
    app.parse(argc, argv);
  } catch (CLI::ParseError const& error) {
    return app.exit(error) == 0 ? 0 : bad_input;
  }
  return std::fflush(stdout) == 0 ? 0 : fail(machine_failed, "cannot write to standard output");
}

int status_of_run(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (sagitta::app::SomeEventsFailed const& error) {
    return fail(events_failed, error.what());
  } catch (sagitta::InputError const& error) {
    return fail(bad_input, error.what());
  } catch (sagitta::ConfigError const& error) {
    return fail(bad_input, error.what());
  } catch (std::bad_alloc const&) {
    return fail(machine_failed, "out of memory; give --memory-limit, or the job more memory");
  } catch (std::exception const& error) {
    return fail(machine_failed, error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  sagitta::hdf5::own_process();
  sagitta::app::handle_signals(bad_input);
  if (sagitta::app::find_launch().tasks != 1) {
    sagitta::refuse_shared_outputs();
  }
  allow_many_files();
  int const status = status_of_run(argc, argv);
  sagitta::app::leave_ranks(status != 0 && status != events_failed, status);
  return status;
}
