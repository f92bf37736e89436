#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/execution.hpp"
#include "sagitta/core/packed.hpp"
#include "sagitta/core/raw.hpp"
#include "sagitta/core/refit.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// The back ends of this build, with the default first.
std::vector<Backend> built_backends();
/// The processors and the GPUs that they can use here, one to a line.
std::vector<std::string> visible_devices();

/// Turns hits into fitted tracks. It keeps its workspace from call to call, never prints, and
/// reports failures as the exceptions of errors.hpp.
///
/// It starts Kokkos unless the program has. Any thread may make and use one, one at a time.
class Reconstructor {
 public:
  Reconstructor(Detector const& detector, Conditions const& conditions,
                Settings const& settings = {}, Execution const& execution = {});
  Reconstructor(Reconstructor&& other) noexcept;
  Reconstructor& operator=(Reconstructor&& other) noexcept;
  ~Reconstructor();

  /// The tracks of one or more events. Many small events in one call are faster than one by one,
  /// and give the same tracks.
  [[nodiscard]] Tracks reconstruct(TpcClusters const& clusters);
  [[nodiscard]] Tracks reconstruct(SpacePoints const& points);

  /// The same, in place of what `tracks` held, and in its memory. `first_event` is the number
  /// that messages give the first event. After an exception `tracks` is empty.
  void reconstruct(TpcClusters const& clusters, Tracks& tracks, std::size_t first_event = 0);
  void reconstruct(SpacePoints const& points, Tracks& tracks, std::size_t first_event = 0);

  /// The same, with a TPC's tracks extended to silicon hits and TRD tracklets.
  void reconstruct(TpcClusters const& clusters, MatchingHits const& matching, Tracks& tracks,
                   std::size_t first_event = 0);
  void reconstruct(SpacePoints const& points, MatchingHits const& matching, Tracks& tracks,
                   std::size_t first_event = 0);

  /// Fits tracks again on their own hits, under this reconstructor's detector, conditions and
  /// settings. They keep their order. Of `tracks` it needs the offsets and the lists of hits, in
  /// the order of flight; in continuous readout `t0`; and with `Refit::from_state` also `x`,
  /// `alpha`, `state` and `covariance`.
  [[nodiscard]] Tracks refit(TpcClusters const& clusters, MatchingHits const& matching,
                             Tracks const& tracks, Refit const& options = {});
  [[nodiscard]] Tracks refit(SpacePoints const& points, MatchingHits const& matching,
                             Tracks const& tracks, Refit const& options = {});

  /// Carries tracks from their `state` along their flight to a surface, through the field and the
  /// material. Those of a refit outwards have the least way to go, and the smallest errors there.
  [[nodiscard]] Extrapolated extrapolate(Tracks const& tracks, Target const& target);

  /// Finds the clusters of a TPC's digits or pages and, unless `Settings::stop_after` says not to,
  /// their tracks, in place of what `result` held. After an exception it is empty.
  void reconstruct(TpcDigits const& digits, RawResult& result, std::size_t first_event = 0,
                   MatchingHits const& matching = {});
  void reconstruct(TpcPages const& pages, RawResult& result, std::size_t first_event = 0,
                   MatchingHits const& matching = {});

  /// Finds the tracks of a TPC's clusters, and packs the clusters with their help, in place of what
  /// `packed` held. The tracks leave a GPU only if `tracks` asks for them. A value that does not
  /// fit the storage grid is an InputError.
  void compress(TpcClusters const& clusters, Packed& packed, Compression const& options = {},
                Tracks* tracks = nullptr, std::size_t first_event = 0);

  /// A warning, with the offset that is seen, if a silicon detector's tracks do not come from the
  /// beam spot of the conditions. It also warns if hardly any of the `hits` that they were found
  /// among are on them. It needs some dozens of tracks, and takes some milliseconds.
  [[nodiscard]] std::optional<std::string> check_beam(Tracks const& tracks,
                                                      std::size_t hits = 0) const;

  /// Spares the first call on a GPU some of its start-up, for a caller who has to wait for the hits
  /// anyway: makes the workspace for events with these `offsets`, and loads the kernels. It changes
  /// no result, and does nothing on a CPU or after a call.
  void warm_up(std::span<std::uint64_t const> offsets);

  /// How many hits of small events are worth passing in one call.
  [[nodiscard]] std::size_t batch_hits() const;
  [[nodiscard]] Usage usage() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sagitta
