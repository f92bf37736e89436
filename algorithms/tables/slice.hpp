#pragma once

#include "algorithms/tables/resident.hpp"
#include "algorithms/tables/row_blocks.hpp"

// One slice of a time frame, in the memory of the kernels. They fetch it from the caller's columns.
namespace sagitta::SAGITTA_BACKEND {

/// A bit for each row of a frame that a kept track has.
using TakenRows = Buffer<std::uint64_t>;

/// The picked rows of a frame that no track has taken, in their order.
class FrameSlice {
 public:
  /// `copies` owns the memory. `taken` must outlive this.
  FrameSlice(Stream& copies, std::span<PickedRows const> picked, TakenRows const& taken);

  /// Where the clusters come from: the frame, or a copy of only the picked rows.
  struct Source {
    Columns<TpcClusters> columns;
    bool is_copy;
  };

  /// Makes room for the columns that a source has, and returns them.
  [[nodiscard]] Staged<TpcClusters> make_columns(Stream& copies, Source const& source);
  /// Each queues a kernel that fills some of the columns.
  void fetch_places(Stream& stream, Source const& source) const;
  void fetch_charges(Stream& stream, Source const& source) const;

  /// Chooses the tracks that have a cluster before a time, and returns a flag for each track. The
  /// hits of those become rows of the frame, and are taken.
  [[nodiscard]] Buffer<std::uint8_t> keep_tracks(Stream& stream, HitLists const& hits,
                                                 float time) const;

 private:
  Buffer<PickedRows> picked_;
  View<std::uint64_t> taken_;
  Buffer<int> starts_;  ///< For each picked block, its first row in the slice.
  std::array<std::uint64_t, 2> offsets_{};
  ClusterColumns<Buffer> buffers_;
  ClusterColumns<View> columns_{};
};

}  // namespace sagitta::SAGITTA_BACKEND
