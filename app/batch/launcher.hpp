#pragma once

#include <cstdlib>
#include <initializer_list>

namespace sagitta::app {

/// How many processes mpirun or srun says that it has started as one MPI job.
inline long launched_ranks() {
  bool const has_pmix = std::getenv("PMIX_RANK") != nullptr;
  for (char const* const name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", has_pmix ? "SLURM_STEP_NUM_TASKS" : "PMI_SIZE"}) {
    if (char const* const value = std::getenv(name)) {
      return std::strtol(value, nullptr, 10);
    }
  }
  return has_pmix ? 2 : 1;  // Under another launcher, only MPI can tell.
}

}  // namespace sagitta::app
