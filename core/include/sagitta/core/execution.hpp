#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sagitta {

enum class Backend { serial, openmp, cuda, hip, sycl };

/// "serial", "openmp", "cuda", "hip" or "sycl".
std::string_view to_string(Backend backend);
/// Throws ConfigError for any other name.
Backend parse_backend(std::string_view name);

/// How one kernel is launched. An empty value keeps that of the built-in table.
struct KernelPolicy {
  std::optional<int> team_size{};      ///< Threads of a GPU block.
  std::optional<int> min_blocks{};     ///< NVIDIA: blocks a multiprocessor must hold.
  std::optional<int> chunk_size{};     ///< Work items that a thread or team takes at a time.
  std::optional<int> scratch{};        ///< Bytes of scratch memory for a team.
  std::optional<int> vector_length{};  ///< Threads of a block that share one item: a power of 2.
  std::optional<int> min_waves{};      ///< AMD: wavefronts a SIMD unit must hold.
  /// Where items are too few for so many threads, each gets more than `vector_length`.
  std::optional<int> least_threads{};

  bool operator==(KernelPolicy const&) const = default;
};

/// Launch settings, as `sagitta tune` finds them. They never change a result.
struct Policies {
  std::optional<int> batch_hits{};  ///< Small events share launches up to this many hits.
  std::map<std::string, KernelPolicy, std::less<>> kernels{};  ///< By kernel label.
  std::optional<int> fragment_bins{};  ///< Time bins in which clusters are found at a time.
  std::optional<int> streams{};  ///< Batches that a GPU computes at a time, each in a workspace.

  bool operator==(Policies const&) const = default;
};

/// Where and how a Reconstructor computes.
struct Execution {
  std::optional<Backend> backend{};  ///< Default: the build's GPU, else OpenMP.
  int threads = 0;  ///< 0: all that the process may use. The first Reconstructor fixes it.
  /// Bytes of workspace, without the columns of input and output; 0 for no limit. A frame that
  /// needs more is cut in time. An event that cannot be cut is marked in `Tracks::status`.
  std::size_t memory_limit = 0;
  Policies policies{};
  bool time_kernels = false;  ///< Time each kernel, to fill `KernelTime::seconds`.
  /// The caller's own execution-space instance of `backend`, as `on_instance` in
  /// sagitta/algorithms/views.hpp sets it. Columns of hits are then in its memory.
  std::shared_ptr<void const> instance{};
  /// For a caller who keeps the columns of input and output. From the second call on, or the first
  /// that cuts a frame, each large `Column` that a GPU copies is pinned until it frees its memory.
  bool pin_columns = false;
};

/// The launches of one kernel. `seconds` needs `Execution::time_kernels`.
struct KernelTime {
  std::string name;
  std::uint64_t calls = 0;
  double seconds = 0;
};

/// What a Reconstructor has used since it was made.
struct Usage {
  Backend backend = Backend::serial;
  int threads = 1;
  std::size_t peak_workspace_bytes = 0;  ///< The most that was in use at one time.
  std::size_t peak_device_bytes = 0;     ///< The most that was allocated on a GPU.
  std::vector<KernelTime> kernels;
};

}  // namespace sagitta
