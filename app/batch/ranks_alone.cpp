// Ranks in a build without MPI.
#include "launcher.hpp"
#include "ranks.hpp"

namespace sagitta::app {

Ranks::Ranks(bool has_own_events) {
  if (Launch const launch = find_launch(); launch.tasks != 1 && !has_own_events) {
    refuse_lone_tasks(launch, "this build has no MPI; build with -DSAGITTA_MPI=ON");
  }
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are not with MPI
void Ranks::send(int /*to*/, std::span<std::uint8_t const> /*bytes*/) const {
  throw std::logic_error("there is no other rank");
}

Bytes Ranks::receive(int /*from*/) const { throw std::logic_error("there is no other rank"); }
// NOLINTEND(readability-convert-member-functions-to-static)

std::string rank_prefix() { return {}; }

void leave_ranks(bool /*failed*/, int /*status*/) {}

}  // namespace sagitta::app
