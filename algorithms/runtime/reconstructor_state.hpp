#pragma once

#include "algorithms/runtime/running.hpp"
#include "algorithms/runtime/slicing.hpp"
#include "algorithms/tables/batches.hpp"
#include "sagitta/algorithms/detail/beam_check.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta {

struct Reconstructor::State {
  Detector detector;
  ChamberTable chamber;
  float bz;
  Readout readout;
  Settings settings;
  bool is_resident;  ///< The columns of hits are on a GPU, where the host cannot read them.
  std::size_t memory_limit;
  OwnedEngine engine;
  BeamCheck beam;  ///< Without tracks.
  // For work that is cut to fit the memory limit.
  std::unique_ptr<Workers> workers{};
  std::unique_ptr<Slicer> slicer{};

  [[nodiscard]] std::size_t batch_hits() const;
  /// Throws ConfigError unless the detector is a TPC with pads.
  void require_pads() const;

  /// Throws ConfigError if the columns are on a GPU.
  void require_host_columns(char const* what) const;
  /// Throws ConfigError or InputError unless the detector and the readout can take such hits.
  void check_matching(MatchingHits const& matching) const;

  template <class Hits>
  [[nodiscard]] Checked<Hits> checked(Hits const& hits, MatchingHits const& matching,
                                      std::size_t first_event) const {
    if (OfPoints<Hits> && readout == Readout::continuous) {
      throw ConfigError("continuous readout needs clusters: a space point has no time");
    }
    if constexpr (OfPoints<Hits> || OfClusters<Hits>) {
      if (settings.identify && hits.q_tot.empty() && checked_rows(hits) > 0) {
        throw InputError("identify needs the column q_tot, for dE/dx");
      }
    }
    check_matching(matching);
    return {hits, first_event, matching};
  }

  template <class Hits>
  [[nodiscard]] std::vector<Batch<Hits>> batches(Batch<Hits> const& all, std::size_t most,
                                                 std::size_t ramp = 1) const {
    // Even an empty event has a grid.
    return cut_into_batches(
        all, most,
        detector.tpc.sectors * detector.tpc.rows.size() / 2 + 64 * detector.silicon.layers.size(),
        ramp);
  }

  /// The batches of a call. Streams share a GPU evenly, so equal batches would all end at once, and
  /// then wait for the bus. Their first ones differ instead, and they end in turn.
  template <class Hits>
  [[nodiscard]] std::vector<Batch<Hits>> batches_in_turn(Batch<Hits> const& all) const;

  /// The batches of a call if each thread of a CPU is to take its own; else none.
  template <class Hits>
  [[nodiscard]] std::vector<Batch<Hits>> batches_for_solos(Batch<Hits> const& all) const;

  /// Fills empty `tracks`. What does not fit is cut, or marked as failed.
  template <class Hits>
  void track(Batch<Hits> const& all, Tracks& tracks) const;

  /// The same for one batch, which is cut in time if that helps. On failure `tracks` is as it was.
  template <class Hits>
  bool try_batch(Batch<Hits> const& batch, Tracks& tracks) const;

  template <class Raw>
  void from_raw(Raw const& raw, MatchingHits const& matching, RawResult& result,
                std::size_t first_event) const;

  template <class Hits>
  [[nodiscard]] Tracks refit(Batch<Hits> const& all, Tracks const& given,
                             Refit const& options) const;
  /// Appends one event of a TPC as several, each with as many of its tracks as fit the limit.
  template <class Hits>
  void refit_in_pieces(Batch<Hits> const& event, Tracks& stored, Refit const& options,
                       Tracks& refitted) const;

  /// Appends a batch as one unit if that fits the limit, else as a unit for each event.
  void compress(Batch<TpcClusters> const& batch, packed::Header const& header,
                Result const& result) const;
};

/// Without the columns that tracking does not read, so that they are not copied to a GPU.
inline TpcClusters for_tracking(TpcClusters clusters) {
  clusters.sigma_pad = clusters.sigma_time = {};
  return clusters;
}

}  // namespace sagitta
