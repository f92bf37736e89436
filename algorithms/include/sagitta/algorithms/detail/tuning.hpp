#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "sagitta/algorithms/detail/any_input.hpp"

namespace sagitta {

/// Whether a GPU rounds as a CPU does.
bool is_strict_build();

/// The launch settings that this build can try for a kernel. The first is the table's.
std::vector<KernelPolicy> kernel_choices(Backend backend, std::string_view label);

struct Tuning {
  Policies policies;
  int trials = 0;
  double seconds_before = 0;  ///< Of one reconstruction, with the policies that it started from.
  double seconds_after = 0;
};

/// Searches the launch settings with which `hits` are reconstructed fastest, for about `seconds`.
/// It starts from the policies of `given`. `make` gives a Reconstructor for each trial.
Tuning tune(std::function<Reconstructor(Execution const&)> const& make, Execution const& given,
            EventData const& hits, double seconds);

}  // namespace sagitta
