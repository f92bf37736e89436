#pragma once

#include "algorithms/fit/smoother.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// Makes the residuals of a table's hits in two final fits. The one along the flight notes what it
/// expects at each hit, and the one back compares.
struct Smoothing {
  /// By fit: the row of its first hit. The fit along the flight leaves the end of its rows in
  /// `ends`.
  ConstView<std::uint64_t> first_rows{};
  View<std::uint64_t> ends{};
  View<TrackState<float>> predictions{};  ///< Absent if no residuals are made.
  TrackHitColumns<View> out{};
  bool goes_back = false;

  [[nodiscard]] SAGITTA_INLINE std::uint64_t start_of(int fit) const {
    return !is_given(predictions) ? 0 : goes_back ? ends[fit] : first_rows[fit];
  }
  SAGITTA_INLINE void end(int fit, std::uint64_t row) const {
    if (is_given(predictions) && !goes_back) {
      ends[fit] = row;
    }
  }

  struct Hit {
    float y;
    float z;
    float var_y;
    float var_z;
    bool is_reached;
    bool is_used;
  };

  /// For a track that has not taken the hit yet. `row` moves on.
  SAGITTA_FUNCTION void note(std::uint64_t& row, TrackState<float> const& track,
                             Hit const& hit) const {
    row -= goes_back ? 1 : 0;
    if (hit.is_reached && !goes_back) {
      predictions[row] = track;
    } else if (hit.is_reached) {
      Spot const spot = smooth(track, predictions[row]);
      write_residual(out, row, {hit.y - spot.y, hit.z - spot.z},
                     {hit.var_y + spot.yy, hit.var_z + spot.zz}, hit.is_used);
    }
    row += goes_back ? 0 : 1;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
