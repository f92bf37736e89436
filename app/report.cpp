#include "report.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta::app {
namespace {

using Json = nlohmann::ordered_json;

/// Of several ranks, memory and times are the largest, and kernels the sum.
void add_rank(Json& all, Json const& rank) {
  for (char const* const path : {"/peak_host_bytes", "/peak_device_bytes", "/peak_workspace_bytes",
                                 "/seconds/read", "/seconds/compute"}) {
    Json::json_pointer const key(path);
    all[key] = std::max(all[key], rank.at(key));
  }
  Json& kernels = all["kernels"];
  for (Json const& kernel : rank.at("kernels")) {
    auto const known = std::find_if(kernels.begin(), kernels.end(),
                                    [&](Json const& own) { return own["name"] == kernel["name"]; });
    if (known == kernels.end()) {
      kernels.push_back(kernel);
    } else {
      (*known)["calls"] = known->value("calls", 0UL) + kernel.value("calls", 0UL);
      (*known)["seconds"] = known->value("seconds", 0.0) + kernel.value("seconds", 0.0);
    }
  }
}

}  // namespace

std::string Report::json() const {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  auto kernels = Json::array();
  for (KernelTime const& kernel : usage.kernels) {
    // Of one repetition.
    kernels.push_back(
        {{"name", kernel.name},
         {"calls", (kernel.calls + compute_seconds.size() - 1) / compute_seconds.size()},
         {"seconds", kernel.seconds / static_cast<double>(compute_seconds.size())}});
  }
  Json all{{"backend", to_string(usage.backend)},
           {"threads", usage.threads},
           {"ranks", 1 + helpers.size()},
           {"events", events},
           {"failed_events", failed_events},
           {"resumed_events", resumed_events},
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
  for (std::string const& helper : helpers) {
    add_rank(all, Json::parse(helper));
  }
  return all.dump(2) + "\n";
}

std::string Report::summary() const {
  double const seconds = Json::parse(json())["seconds"]["compute"];
  std::string const rate =
      hits > 0 && resumed_events == 0
          ? fmt::format(", {:.3g} million hits a second", static_cast<double>(hits) / seconds / 1e6)
          : "";
  return fmt::format("in {} event{}: {:.3g} s of compute on {} with {}{} thread{}{}", events,
                     events == 1 ? "" : "s", seconds, to_string(usage.backend),
                     helpers.empty() ? "" : fmt::format("{} ranks of ", 1 + helpers.size()),
                     usage.threads, usage.threads == 1 ? "" : "s", rate);
}

}  // namespace sagitta::app
