#include "timing.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "made_with.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"

namespace sagitta::app {
namespace {

constexpr std::uint64_t usual_hits = 1U << 20U;
constexpr std::uint64_t most_timed_hits = 10'000'000;

Timing measure(EventFile const& file, MadeWith const& made_with) {
  Detector const detector = made_with.detector();
  HeldMaps held;
  Conditions const conditions = made_with.conditions(detector, held);
  ChannelMap const channels = ComputeOptions().channels_of(file, detector);
  Events const events = file.batch(0, file.events(), usual_hits);
  if (file.offsets()[events.end] > most_timed_hits) {
    throw InputError("the first event is too large to reconstruct again");
  }
  EventData input;
  file.read(events, input, false);
  file.read_matching(events, detector, input.matching);
  input.channels = channels;
  RawResult result;
  if (file.table() == packed_table) {
    Unpacker unpacker(Execution{});
    unpack(unpacker, input.packed, result.clusters);
  }
  Reconstructor reconstructor(detector, conditions, made_with.settings(), {.time_kernels = true});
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
    EventFile const file(events);
    ComputeOptions flags;
    flags.detector = detector;
    return measure(file, MadeWith(tracks, file, flags));
  } catch (Error const& error) {
    return {fmt::format("Not measured: {}. Give --timing the file of reconstruct --report.",
                        error.what())};
  }
}

}  // namespace sagitta::app
