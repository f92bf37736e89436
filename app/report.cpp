#include "report.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta::app {

std::string Report::json() const {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  auto kernels = nlohmann::ordered_json::array();
  for (KernelTime const& kernel : usage.kernels) {
    // Of one repetition.
    kernels.push_back(
        {{"name", kernel.name},
         {"calls", (kernel.calls + compute_seconds.size() - 1) / compute_seconds.size()},
         {"seconds", kernel.seconds / static_cast<double>(compute_seconds.size())}});
  }
  nlohmann::ordered_json const all{{"backend", to_string(usage.backend)},
                                   {"threads", usage.threads},
                                   {"events", events},
                                   {"failed_events", failed_events},
                                   {"hits", hits},
                                   {"rejected_hits", rejected_hits},
                                   {"tracks", tracks},
                                   {"digits", digits},
                                   {"rejected_digits", rejected_digits},
                                   {"duplicate_digits", duplicate_digits},
                                   {"clamped_digits", clamped_digits},
                                   {"hot_pads", hot_pads},
                                   {"pages", pages},
                                   {"lost_pages", lost_pages},
                                   {"packed_bytes", packed_bytes},
                                   {"peak_host_bytes", used.ru_maxrss * 1024},
                                   {"peak_device_bytes", usage.peak_device_bytes},
                                   {"peak_workspace_bytes", usage.peak_workspace_bytes},
                                   {"seconds",
                                    {{"read", read_seconds},
                                     {"compute", median(compute_seconds).value_or(0)},
                                     {"write", write_seconds},
                                     {"total", total_seconds}}},
                                   {"kernels", kernels}};
  return all.dump(2) + "\n";
}

std::string Report::summary() const {
  double const seconds = median(compute_seconds).value_or(0);
  std::string const rate = hits > 0 ? fmt::format(", {:.3g} million hits a second",
                                                  static_cast<double>(hits) / seconds / 1e6)
                                    : "";
  return fmt::format("in {} event{}: {:.3g} s of compute on {} with {} thread{}{}", events,
                     events == 1 ? "" : "s", seconds, to_string(usage.backend), usage.threads,
                     usage.threads == 1 ? "" : "s", rate);
}

}  // namespace sagitta::app
