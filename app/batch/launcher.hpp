#pragma once

#include <cstdlib>
#include <string>

#include "sagitta/core/errors.hpp"

namespace sagitta::app {

/// What mpirun or srun says, in the environment, of the tasks that it has started together.
struct Launch {
  long tasks = 1;           ///< 0 if only MPI can tell.
  bool offers_mpi = false;  ///< The launcher has left the means for some MPI to join them.
  bool is_mpichs = false;   ///< It is the launcher of MPICH, or of an MPI made from it.
};

inline Launch find_launch() {
  auto const is_set = [](char const* name) { return std::getenv(name) != nullptr; };
  auto const number = [](char const* name) {
    char const* const value = std::getenv(name);
    return value != nullptr ? std::strtol(value, nullptr, 10) : 0;
  };
  // Within a Slurm job, mpirun starts its helpers with srun, whose count is then not of the ranks.
  if (is_set("OMPI_COMM_WORLD_SIZE")) {
    return {number("OMPI_COMM_WORLD_SIZE"), true};
  }
  if (is_set("PMI_SIZE")) {
    return {number("PMI_SIZE"), true, is_set("MPI_LOCALNRANKS")};
  }
  bool const offers_mpi = is_set("PMIX_RANK") || is_set("PMI_RANK") || is_set("PMI_PORT");
  // SLURM_NTASKS is also set for a batch script and the shell of salloc, which run once. So does
  // the shell of srun --pty. Steps with the highest numbers are Slurm's own.
  constexpr long first_special_step = 0xFFFFFFF0;
  if (is_set("SLURM_STEP_NUM_TASKS") && number("SLURM_STEP_ID") < first_special_step &&
      !is_set("SLURM_PTY_PORT")) {
    return {number("SLURM_STEP_NUM_TASKS"), offers_mpi};
  }
  long const on_node = number("MPI_LOCALNRANKS");
  return {!offers_mpi ? 1 : on_node > 1 ? on_node : 0, offers_mpi};
}

/// For tasks that know nothing of each other.
[[noreturn]] inline void refuse_lone_tasks(Launch const& launch, std::string const& cause) {
  throw ConfigError("this is one of " +
                    (launch.tasks > 1 ? std::to_string(launch.tasks) : "several") +
                    " tasks that MPI does not join, so each would do all events: " + cause +
                    "; or give each task its own --events and its own output");
}

}  // namespace sagitta::app
