// Kernels do not affect each other's time, so one run tries a choice for all of them at once.
#include "sagitta/algorithms/detail/tuning.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "core/support/stopwatch.hpp"
#include "policies/tables.hpp"

namespace sagitta {
namespace {

/// A choice replaces the first only if it takes at most this share of its time.
constexpr double clear_gain = 0.97;
/// The share of the time that goes to kernels; batches and the comparison get the rest.
constexpr double kernel_share = 0.5;

struct Timing {
  double seconds;
  std::vector<KernelTime> kernels;
};

/// Of a run that allocates and pins nothing.
Timing measure(Reconstructor reconstructor, EventData const& hits, RawResult& output) {
  reconstruct(reconstructor, hits, output);
  if (reconstructor.usage().backend >= Backend::cuda) {
    reconstruct(reconstructor, hits, output);
  }
  Usage const first = reconstructor.usage();
  Stopwatch const watch;
  reconstruct(reconstructor, hits, output);
  Timing timing{watch.seconds(), reconstructor.usage().kernels};
  for (KernelTime const& before : first.kernels) {
    std::ranges::find(timing.kernels, before.name, &KernelTime::name)->seconds -= before.seconds;
  }
  return timing;
}

/// Some alternatives, with the least time that each has taken.
template <class Choice>
class Contest {
 public:
  explicit Contest(std::vector<Choice> choices)
      : choices_(std::move(choices)),
        seconds_(choices_.size(), std::numeric_limits<double>::infinity()) {}

  [[nodiscard]] Choice const& choice(std::size_t trial) const {
    return choices_[trial % choices_.size()];
  }
  void record(std::size_t trial, double seconds) {
    double& least = seconds_[trial % choices_.size()];
    least = std::min(least, seconds);
  }
  [[nodiscard]] Choice const& winner() const {
    auto const best = std::ranges::min_element(seconds_);
    return choices_[*best < clear_gain * seconds_.front() ? best - seconds_.begin() : 0];
  }
  [[nodiscard]] double first_seconds() const { return seconds_.front(); }

 private:
  std::vector<Choice> choices_;
  std::vector<double> seconds_;
};

/// Each team size with each vector length. A team may be smaller than its launch bounds, `most`.
void add_team_shapes(int warp, int most, std::vector<KernelPolicy>& choices) {
  for (int team = 2 * warp; team <= std::max(most, 2 * warp); team *= 2) {
    for (int length = warp / 8; length <= warp; length *= 2) {
      choices.push_back({.team_size = team, .vector_length = length});
    }
  }
}

/// Other launch bounds, as each vendor means them.
void add_bounds(Backend backend, policy::Launch const& usual, std::vector<KernelPolicy>& choices) {
  if (backend == Backend::sycl) {
    // Any smaller work-group will do, without bounds to compile in.
    for (int team = 2 * policy::Table<policy::Intel>::warp; team < usual.team_size; team *= 2) {
      choices.push_back({.team_size = team});
    }
  } else if (SAGITTA_IS_TUNING != 0) {
    for (policy::Launch const& bounds : policy::tuning_bounds(backend)) {
      KernelPolicy& choice = choices.emplace_back(KernelPolicy{.team_size = bounds.team_size});
      (backend == Backend::hip ? choice.min_waves : choice.min_blocks) =
          policy::occupancy_bound(bounds, backend);
    }
  }
}

/// Sizes of batches, with each number of streams. A CPU's streams take turns, and gain nothing.
std::vector<Policies> pipeline_choices(Policies const& start, Backend backend, std::uint64_t hits) {
  bool const on_gpu = backend >= Backend::cuda;
  std::vector<Policies> choices{start};
  for (int size = on_gpu ? 1 << 20 : 1 << 14; size <= 1 << 24; size *= on_gpu ? 2 : 4) {
    for (int streams = 1; streams <= (on_gpu ? 4 : 1); ++streams) {
      // Beyond the hits that there are, all choices are the same.
      if (static_cast<std::uint64_t>(size) * streams < 2 * hits) {
        choices.push_back(start);
        choices.back().batch_hits = size;
        choices.back().streams = on_gpu ? streams : start.streams;
      }
    }
  }
  return choices;
}

}  // namespace

bool is_strict_build() { return SAGITTA_IS_STRICT != 0; }

std::vector<KernelPolicy> kernel_choices(Backend backend, std::string_view label) {
  std::vector<KernelPolicy> choices{{}};
  policy::Launch const on_gpus = policy::launch_for<policy::OtherNvidia>(label);
  int const warp = backend == Backend::hip    ? policy::Table<policy::OtherAmd>::warp
                   : backend == Backend::sycl ? policy::Table<policy::Intel>::warp
                                              : policy::Table<policy::OtherNvidia>::warp;
  int const scratch = on_gpus.scratch;
  bool const takes_team = scratch > 0;
  if (label == "sagitta::clustering::find_clusters") {
    // Its scratch is a tile, whatever the chunk.
    for (int team = warp; team <= on_gpus.team_size; team *= 2) {
      int const share = scratch * team / on_gpus.team_size;
      choices.push_back({.team_size = team, .scratch = share});
      choices.push_back({.team_size = team, .scratch = share / 2});
    }
    return choices;
  }
  constexpr int scratch_per_item = 24;
  if (backend == Backend::serial || backend == Backend::openmp) {
    for (int const chunk : {64, 256, 1024, 4096, 16384}) {
      choices.push_back({.chunk_size = chunk});
    }
    if (takes_team) {
      choices.push_back({.chunk_size = 1024, .scratch = 1024 * scratch_per_item});
    }
    return choices;
  }
  if (takes_team) {
    for (int const team : {64, 128, 256}) {
      for (int const chunk : {team, 4 * team}) {
        choices.push_back(
            {.team_size = team, .chunk_size = chunk, .scratch = chunk * scratch_per_item});
        choices.push_back({.team_size = team, .chunk_size = chunk, .scratch = 0});
      }
    }
  } else if (on_gpus.vector_length > 1) {
    add_team_shapes(warp, on_gpus.team_size, choices);
  } else {
    // A thread takes several items only where there are enough of them.
    for (int const chunk : {2, 4}) {
      choices.push_back(
          {.chunk_size = chunk, .least_threads = std::max(on_gpus.least_threads, 1 << 16)});
    }
  }
  for (int threads = 1 << 15; on_gpus.least_threads > 0 && threads <= 1 << 21; threads *= 4) {
    choices.push_back({.least_threads = threads});
  }
  add_bounds(backend, on_gpus, choices);
  return choices;
}

Tuning tune(std::function<Reconstructor(Execution const&)> const& make, Execution const& given,
            EventData const& hits, double seconds) {
  Stopwatch const watch;
  Policies const& start = given.policies;
  RawResult output;
  Tuning result{start};
  // Timing each kernel costs time, so whole runs are timed apart from that.
  auto const run = [&](Policies const& policies, bool time_kernels = false) {
    ++result.trials;
    Execution execution = given;
    execution.policies = policies;
    execution.time_kernels = time_kernels;
    execution.pin_columns = true;
    return measure(make(execution), hits, output);
  };

  Backend const backend = make(given).usage().backend;
  std::map<std::string, Contest<KernelPolicy>> kernels;
  for (std::size_t trial = 0; trial == 0 || watch.seconds() < kernel_share * seconds; ++trial) {
    Policies policies = start;
    policies.streams = 1;  // Else each kernel's time has that of another in it.
    for (auto const& [label, contest] : kernels) {
      policies.kernels[label] = contest.choice(trial);
    }
    for (KernelTime const& kernel : run(policies, true).kernels) {
      auto choices = kernel_choices(backend, kernel.name);
      if (start.kernels.contains(kernel.name)) {
        choices.insert(choices.begin(), start.kernels.find(kernel.name)->second);
      }
      kernels.try_emplace(kernel.name, choices).first->second.record(trial, kernel.seconds);
    }
  }
  // A kernel that takes no time to speak of has a winner by chance.
  double total = 0;
  for (auto const& [label, contest] : kernels) {
    total += contest.first_seconds();
  }
  for (auto const& [label, contest] : kernels) {
    if (contest.first_seconds() > 0.01 * total && contest.winner() != KernelPolicy{} &&
        !label.starts_with("sagitta::stream::")) {
      result.policies.kernels[label] = contest.winner();
    }
  }

  Contest fragments(std::vector<std::optional<int>>{start.fragment_bins, 250, 1000, 4000, 16000});
  for (std::size_t trial = 0; hits.kind != EventData::Kind::hits && watch.seconds() < 0.6 * seconds;
       ++trial) {
    Policies policies = result.policies;
    policies.fragment_bins = fragments.choice(trial);
    fragments.record(trial, run(policies).seconds);
  }
  result.policies.fragment_bins = fragments.winner();

  Contest batches(pipeline_choices(result.policies, backend, hits.offsets().back()));
  for (std::size_t trial = 0; hits.events() > 1 && watch.seconds() < 0.88 * seconds; ++trial) {
    batches.record(trial, run(batches.choice(trial)).seconds);
  }
  result.policies = batches.winner();

  result.seconds_before = result.seconds_after = std::numeric_limits<double>::infinity();
  do {
    result.seconds_before = std::min(result.seconds_before, run(start).seconds);
    result.seconds_after = std::min(result.seconds_after, run(result.policies).seconds);
  } while (watch.seconds() < 0.95 * seconds);
  if (result.seconds_after >= result.seconds_before) {
    result.policies = start;
    result.seconds_after = result.seconds_before;
  }
  return result;
}

}  // namespace sagitta
