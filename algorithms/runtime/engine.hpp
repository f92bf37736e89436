#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "algorithms/tables/batch.hpp"
#include "algorithms/tables/row_blocks.hpp"
#include "core/formats/packed_format.hpp"
#include "core/geometry/geometry.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/refit.hpp"

// The one way from the public classes, which know no back end, to the chains of one.
namespace sagitta {

/// The bytes of workspace that a usual event needs. They are the same on every back end, since they
/// decide where a frame is cut.
inline constexpr std::size_t tpc_workspace_per_hit = 56;
inline constexpr std::size_t silicon_workspace_per_hit = 256;

/// A call is worth so many batches: a GPU overlaps the copies of one with the kernels of another,
/// and a caller who reads files does well to read more than a CPU's batch at a time.
inline constexpr std::size_t batches_per_call = 6;

inline constexpr std::size_t no_limit = ~std::size_t{0};

/// What an engine can be asked for. Each says which parts of a Result it appends to.
namespace task {

/// Tracks.
template <class Hits>
struct FindTracks {
  std::span<Batch<Hits> const> batches;
  bool solo = false;  ///< Each batch is for one thread of a CPU.
};

/// Tracks, and a flag for each: one slice of a time frame, without the clusters that the kept
/// tracks of the slices before have taken. The hits of kept tracks are rows of the frame.
struct TrackSlice {
  Batch<TpcClusters> frame;
  std::span<PickedRows const> picked;
  std::optional<TpcClusters> copy;  ///< Of the picked rows, unless the engine `reads_in_place`.
  bool is_first;
  float cut;  ///< A track is kept if it has a cluster before this time.
};

/// Tracks. `stored` is checked, and its events are numbered as those of the batches are.
template <class Hits>
struct RefitTracks {
  std::span<Batch<Hits> const> batches;
  Tracks const* stored;
  Refit options;
};

/// The vertices and V0s of the result's own tracks, which are a TPC's and have none yet.
struct FindVertices {};

/// Extrapolated tracks. `stored` is checked.
struct Extrapolate {
  Tracks const* stored;
  Target target;
};

/// Clusters and a log, and tracks if there is a place for them.
template <class Raw>
struct FindClusters {
  std::span<Part<Raw> const> parts;
};

/// A packed unit for each batch, and tracks if there is a place for them.
struct Compress {
  std::span<Batch<TpcClusters> const> batches;
  packed::Header header;  ///< What each unit's starts as.
};

/// A packed unit of some clusters of one event, with the tracks that are given.
struct Pack {
  Batch<TpcClusters> clusters;
  std::span<std::uint32_t const> rows;  ///< Theirs in the event, for messages.
  Tracks const* tracks;                 ///< Only the lists of hits and `pt`.
  packed::Header header;
};

/// Nothing: it makes the streams and the workspaces for such batches, which need only offsets.
struct Reserve {
  std::span<Batch<SpacePoints> const> batches;
};

/// Digits and a log. This and the next need no detector in the engine.
struct Decode {
  std::span<Part<TpcPages> const> parts;
  ChamberTable const* chamber;
  bool strict;
};

/// Clusters.
struct Decompress {
  std::span<packed::Unit const> units;
  ClusterFilter filter;
};

}  // namespace task

struct Request {
  std::variant<task::FindTracks<TpcClusters>, task::FindTracks<SpacePoints>, task::TrackSlice,
               task::RefitTracks<TpcClusters>, task::RefitTracks<SpacePoints>,
               task::FindClusters<TpcDigits>, task::FindClusters<TpcPages>, task::Compress,
               task::Pack, task::Reserve, task::Decode, task::Decompress, task::FindVertices,
               task::Extrapolate>
      task;
  std::size_t memory_limit = no_limit;  ///< Bytes of workspace.
};

/// The caller's tables that a request appends to.
struct Result {
  Tracks* tracks = nullptr;
  Clusters* clusters = nullptr;
  Digits* digits = nullptr;
  RawLog* log = nullptr;
  Packed* packed = nullptr;
  Extrapolated* extrapolated = nullptr;
  Column<std::uint8_t>* is_kept = nullptr;
};

/// All chains, on one back end.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Sets up the chains that need a detector. An engine takes one, once.
  virtual void load(Geometry const& geometry, Conditions const& conditions,
                    Settings const& settings) = 0;
  /// Throws OverLimit for a batch that needs too much memory.
  virtual void run(Request const& request, Result const& result) = 0;

  [[nodiscard]] virtual bool has_run() const = 0;
  /// Makes the next run count as the first.
  virtual void forget_runs() = 0;

  /// Whether kernels have memory of their own, and leave the host's threads free meanwhile.
  [[nodiscard]] virtual bool is_remote() const = 0;
  /// Whether kernels can read a frame where it lies. It is pinned for that, if the caller allows
  /// it.
  [[nodiscard]] virtual bool reads_in_place(TpcClusters const& frame) = 0;
  [[nodiscard]] virtual std::size_t batch_hits() const = 0;
  /// The batches that it computes at a time.
  [[nodiscard]] virtual std::size_t streams() const = 0;
  /// The threads of a CPU that can each take a batch of their own, and the hits that suit one.
  [[nodiscard]] virtual std::size_t solos() const = 0;
  [[nodiscard]] virtual std::size_t solo_hits() const = 0;
  [[nodiscard]] virtual Usage usage() const = 0;
};

/// Defined for the back ends of this build.
template <Backend On>
std::unique_ptr<Engine> make_engine(Execution const& execution);

}  // namespace sagitta
