#pragma once

#include <memory>

#include "core/formats/packed_format.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/raw.hpp"
#include "sagitta/core/refit.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// The workspace that a usual event needs. It is the same on every back end, since it decides
/// where a frame is cut.
inline constexpr std::size_t tpc_workspace_per_hit = 56;
inline constexpr std::size_t pixel_workspace_per_hit = 256;

/// Whole events that share launches. The offsets are checked, and the columns start at their first.
template <class Hits>
struct Batch {
  Hits hits;
  std::size_t first_event;  ///< For messages.
  MatchingHits matching{};
  bool gains_applied = false;  ///< By the cluster finder.
};

struct PartPlace {
  std::size_t first_event;  ///< For messages.
  std::size_t first_row;    ///< Within that event.
  Range sectors;
  bool continues;  ///< Whether the part before has the start of its event.
  bool goes_on;    ///< Whether the next part has more of it.
};

/// Digits or pages that share launches: a batch, or some sectors of one large event.
template <class Raw>
struct Part {
  Raw rows;  ///< Without offsets.
  std::vector<std::uint64_t> offsets;
  PartPlace place;

  [[nodiscard]] Raw view() const {
    Raw all = rows;
    all.offsets = offsets;
    return all;
  }
};

/// Appends the log of some events to another. If it `continues`, its one event is the rest of the
/// last.
void append_log(RawLog const& from, RawLog& to, bool continues);

/// A chain on one back end.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Appends the tracks of each batch in turn. Throws OverLimit for one that needs too much memory.
  virtual void run(std::span<Batch<TpcClusters> const> batches, Tracks& tracks) = 0;
  virtual void run(std::span<Batch<SpacePoints> const> batches, Tracks& tracks) = 0;
  /// Appends the refitted tracks of each batch. `stored` is checked, and starts with the first
  /// batch's events.
  virtual void refit(std::span<Batch<TpcClusters> const> batches, Tracks const& stored,
                     Refit const& options, Tracks& tracks) = 0;
  virtual void refit(std::span<Batch<SpacePoints> const> batches, Tracks const& stored,
                     Refit const& options, Tracks& tracks) = 0;

  /// Bounds the workspace, in bytes.
  virtual void set_memory_limit(std::size_t bytes) = 0;
  [[nodiscard]] virtual std::size_t batch_hits() const = 0;
  [[nodiscard]] virtual Usage usage() const = 0;
};

/// What only a TPC's chain can do.
class TpcEngine : public Engine {
 public:
  using Engine::run;

  /// Appends the clusters of each part in turn, and if asked their tracks.
  virtual void run(std::span<Part<TpcDigits> const> parts, bool with_tracks, RawResult& result) = 0;
  virtual void run(std::span<Part<TpcPages> const> parts, bool with_tracks, RawResult& result) = 0;

  /// Appends a unit for each batch, with a header that starts as `header`, and if asked the tracks.
  virtual void compress(std::span<Batch<TpcClusters> const> batches, packed::Header const& header,
                        Packed& packed, Tracks* tracks) = 0;
};

/// What an Unpacker does, on one back end.
class UnpackEngine {
 public:
  virtual ~UnpackEngine() = default;

  virtual void decode(std::span<Part<TpcPages> const> parts, TpcGeometry const& geometry,
                      bool strict, Digits& digits, RawLog& log) = 0;
  virtual void decompress(std::span<packed::Unit const> units, ClusterFilter const& filter,
                          Clusters& clusters) = 0;
  [[nodiscard]] virtual std::size_t batch_hits() const = 0;
  [[nodiscard]] virtual Usage usage() const = 0;
};

/// Defined for the back ends of this build.
template <Backend On>
std::unique_ptr<UnpackEngine> make_unpack_engine(Execution const& execution);
template <Backend On>
std::unique_ptr<TpcEngine> make_tpc_engine(Detector const& detector, Conditions const& conditions,
                                           Settings const& settings, Execution const& execution);
template <Backend On>
std::unique_ptr<Engine> make_pixel_engine(Detector const& detector, Conditions const& conditions,
                                          Settings const& settings, Execution const& execution);

}  // namespace sagitta
