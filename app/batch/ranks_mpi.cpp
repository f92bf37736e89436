// Ranks over MPI. Its default error handler ends the job, so no call's status is checked.
#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <thread>

#include "launcher.hpp"
#include "ranks.hpp"

namespace sagitta::app {
namespace {

/// MPI counts in an int.
constexpr std::size_t most_bytes = std::size_t{1} << 30U;

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// MPI's own waiting spins, on a core that the tracker needs.
void wait(MPI_Request& request, std::atomic<bool> const& cancelled) {
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    if (cancelled) {
      throw MachineError("the job is ending");
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

int share_of_processors([[maybe_unused]] MPI_Comm node) {
  int share = 0;
#ifdef CPU_COUNT
  int neighbours = 0;
  MPI_Comm_size(node, &neighbours);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> all(neighbours);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, node);
  auto const sharing = std::ranges::count_if(all, [&](cpu_set_t other) {
    CPU_AND(&other, &other, &own);
    return CPU_COUNT(&other) > 0;
  });
  share = sharing > 1 ? std::max(CPU_COUNT(&own) / static_cast<int>(sharing), 1) : 0;
#endif
  return share;
}

/// Such as "Open MPI v4.1.4".
std::string library_name() {
  std::string name(MPI_MAX_LIBRARY_VERSION_STRING, 0);
  int length = 0;
  MPI_Get_library_version(name.data(), &length);
  return name.substr(0, std::min(name.find_first_of(",\n"), name.find('\0')));
}

/// Starts MPI, and returns why it does not join the tasks of a launch; nothing if it does.
std::optional<std::string> join(Launch const& launch) {
  if (!launch.offers_mpi) {
    return "srun was given no MPI plugin; add --mpi=pmix, or another that 'srun --mpi=list' names";
  }
  std::string misfit = "the launcher does not suit this build's " + library_name() +
                       "; use that MPI's own mpirun, or srun with its --mpi plugin";
#ifdef OPEN_MPI
  if (launch.is_mpichs) {  // Starting it there may fail with a message of its own.
    return misfit;
  }
#endif
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 && launch.tasks > 1) {  // Each task is a world of its own.
    MPI_Finalize();
    return misfit;
  }
  if (provided < MPI_THREAD_SERIALIZED) {
    throw MachineError(
        "this MPI lacks MPI_THREAD_SERIALIZED; use a build of it that allows threads");
  }
  return std::nullopt;
}

}  // namespace

Ranks::Ranks(bool has_own_events) {
  Launch const launch = find_launch();
  if (launch.tasks == 1) {
    return;
  }
  if (auto const cause = join(launch)) {
    if (has_own_events) {
      return;
    }
    refuse_lone_tasks(launch, *cause);
  }
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node);
  threads_ = share_of_processors(node);
  // Kokkos deals out a node's GPUs by the local rank, which it takes from the launcher or from
  // here.
  int place = 0;
  MPI_Comm_rank(node, &place);
  setenv("MPI_LOCALRANKID", std::to_string(place).c_str(), 0);
  MPI_Comm_free(&node);
}

void Ranks::send(int to, std::span<std::uint8_t const> bytes) const {
  // Static, since MPI may still use it after a cancelled wait.
  static std::uint64_t size = 0;
  size = bytes.size();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(&size, 1, MPI_UINT64_T, to, 0, MPI_COMM_WORLD, &request);
  wait(request, cancelled_);
  for (std::size_t at = 0; at < size; at += most_bytes) {
    MPI_Send(&bytes[at], static_cast<int>(std::min(size - at, most_bytes)), MPI_BYTE, to, 0,
             MPI_COMM_WORLD);
  }
}

Bytes Ranks::receive(int from) const {
  static std::uint64_t size = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&size, 1, MPI_UINT64_T, from, 0, MPI_COMM_WORLD, &request);
  wait(request, cancelled_);
  Bytes bytes(size);
  for (std::size_t at = 0; at < size; at += most_bytes) {
    MPI_Recv(&bytes[at], static_cast<int>(std::min(size - at, most_bytes)), MPI_BYTE, from, 0,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return bytes;
}

std::string rank_prefix() {
  int rank = 0;
  if (!is_running()) {
    return {};
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return "rank " + std::to_string(rank) + ": ";
}

void leave_ranks(bool failed, int status) {
  if (is_running()) {
    failed ? MPI_Abort(MPI_COMM_WORLD, status) : MPI_Finalize();
  }
}

}  // namespace sagitta::app
