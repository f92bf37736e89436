#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "io/hdf5/hdf5.hpp"
#include "sagitta/algorithms/detail/tuning.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

void describe_program() {
  std::vector<std::string_view> backends;
  for (Backend const backend : built_backends()) {
    backends.push_back(to_string(backend));
  }
  fmt::print(
      "sagitta {}\nback ends: {}\nbits of a CPU on every back end: {}\nMPI: {}\ndevices:\n  "
      "{}\ndetectors: {}\n\nsettings and their "
      "defaults:\n{}",
      SAGITTA_VERSION, fmt::join(backends, ", "),
      is_strict_build() || built_backends().front() < Backend::cuda ? "yes" : "no", SAGITTA_HAS_MPI,
      fmt::join(visible_devices(), "\n  "), fmt::join(detector_presets(), ", "),
      to_toml(Settings{}));
}

std::string describe_attribute(hdf5::Reader const& file, std::string const& name) {
  try {
    return file.is_text(name) ? file.text(name).value_or("")
                              : fmt::to_string(file.number(name).value_or(0));
  } catch (InputError const&) {
    return "(not a single value)";
  }
}

void describe_file(std::string const& path) {
  hdf5::Reader const file(path);
  for (std::string const& name : file.attributes()) {
    std::string const value = describe_attribute(file, name);
    fmt::print("{}:{}{}\n", name, value.find('\n') == std::string::npos ? " " : "\n", value);
  }
  for (std::string const& table : file.members("/")) {
    std::string const offsets = fmt::format("/{}/offsets", table);
    try {
      static_cast<void>(file.has(offsets));
    } catch (InputError const& error) {  // A link that leads nowhere, or a table of pandas.
      fmt::print("/{}: {}\n", table, error.what());
      continue;
    }
    std::string size;
    if (std::uint64_t const count = file.has(offsets) ? file.rows(offsets) : 0; count > 0) {
      Column<std::uint64_t> last;
      file.read(offsets, {count - 1, count}, last);
      size = fmt::format(" {} rows in {} events;", last.front(), count - 1);
    }
    fmt::print("/{}:{} {}\n", table, size, fmt::join(file.members(table), ", "));
  }
}

}  // namespace

void add_info(CLI::App& app) {
  auto const path = std::make_shared<std::string>();
  CLI::App& command =
      *app.add_subcommand("info", "Describe a file, or this build and its settings");
  auto* const file = command.add_option("file", *path, "An HDF5 file of events or tracks");
  CLI::Option* const defaults = command.add_flag("--defaults");
  defaults->excludes(file)->description(
      "Print only the settings, each with its unit and meaning, as a file for --config");
  command.footer(
      "Examples:\n  sagitta info\n  sagitta info tracks.h5\n  sagitta info --defaults > "
      "settings.toml");
  command.callback([path, defaults] {
    if (defaults->count() > 0) {
      fmt::print("{}", to_toml(Settings{}));
    } else {
      path->empty() ? describe_program() : describe_file(*path);
    }
  });
}

}  // namespace sagitta::app
