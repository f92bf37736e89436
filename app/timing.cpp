#include "timing.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "inputs.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t usual_hits = 1U << 20U;
constexpr std::uint64_t most_hits = 10'000'000;

Timing measure(Inputs const& inputs, Settings const& settings) {
  EventFile const& file = inputs.files.front();
  Events const events = file.batch(0, file.events(), usual_hits);
  if (file.offsets()[events.end] > most_hits) {
    throw InputError("the first event is too large to reconstruct again");
  }
  EventData input;
  file.read(events, input, false);
  file.read_matching(events, inputs.detector, input.matching);
  input.channels = inputs.channels.front();
  RawResult result;
  if (file.table() == packed_table) {
    Unpacker unpacker(Execution{});
    unpack(unpacker, input.packed, result.clusters);
  }
  Reconstructor reconstructor(inputs.detector, inputs.conditions, settings, {.time_kernels = true});
  reconstruct(reconstructor, input, result);
  Usage usage = reconstructor.usage();
  return {fmt::format("Measured for this page: {} of {} events on {}, threads: {}", events.size(),
                      file.events(), to_string(usage.backend), usage.threads),
          std::move(usage.kernels)};
}

}  // namespace

Timing read_timing(std::string const& path) {
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path)) {
    throw InputError(fmt::format("{}: cannot be read", path));
  }
  try {
    auto const report = nlohmann::json::parse(file);
    Timing timing{fmt::format(
        "From {}: {} events on {}, threads: {}", std::filesystem::path(path).filename().string(),
        report.at("events").get<long>(), report.at("backend").get<std::string>(),
        report.at("threads").get<int>())};
    for (auto const& kernel : report.at("kernels")) {
      timing.kernels.push_back({kernel.at("name"), kernel.at("calls"), kernel.at("seconds")});
    }
    return timing;
  } catch (nlohmann::json::exception const& error) {
    throw InputError(fmt::format("{}: is no file of --report ({})", path, error.what()));
  }
}

Timing measure_timing(std::string const& events, std::string const& detector,
                      TrackFile const& tracks) {
  try {
    hdf5::Reader const& run = tracks.file();
    ComputeOptions flags;
    flags.detector = detector;
    if (auto const bz = run.number("bz"); bz != hdf5::Reader(events).number("bz")) {
      flags.bz = bz;
    }
    return measure(Inputs({events}, flags),
                   parse_settings(run.text("configuration").value_or(""), run.path().string()));
  } catch (Error const& error) {
    return {fmt::format("Not measured: {}. Give --timing the file of reconstruct --report.",
                        error.what())};
  }
}

}  // namespace sagitta::app
