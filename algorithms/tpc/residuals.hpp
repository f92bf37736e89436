#pragma once

#include "algorithms/fit/smoother.hpp"
#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

/// The hit before which a leg is likeliest to change its course.
struct Kink {
  static constexpr float lost_chi2 = 12;  ///< Of a hit that a fit leaves out.
  std::uint64_t row = 0;
  Disagreement chi2{};
  float misfit = no_match;  ///< The χ² that is left with the kink.
};

/// How far a fit has got with its smoothing.
struct Progress {
  std::uint64_t row = 0;    ///< In the table of residuals.
  float chi2 = 0;           ///< So far, in a search for kinks.
  float misfit = no_match;  ///< Of the best kink so far.
};

/// Makes residuals, or finds kinks, in two final fits. The one along the flight notes what it
/// expects at each hit, and the one back compares.
struct Smoothing {
  /// By fit: the row of its first hit. The fit along the flight leaves the end of its rows in
  /// `ends`.
  ConstView<std::uint64_t> first_rows{};
  View<std::uint64_t> ends{};
  View<TrackState<float>> predictions{};  ///< Absent if no residuals are made.
  TrackHitColumns<View> out{};
  bool goes_back = false;
  View<Kink> kinks{};         ///< By fit. If given, they are made in place of `out`.
  View<float> chi2_before{};  ///< By row, with `kinks`.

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
    float chi2;
    bool is_reached;
    bool is_used;
  };

  /// A kink is sought at every other hit.
  [[nodiscard]] SAGITTA_INLINE bool needs_state(int fit, std::uint64_t row) const {
    return !is_given(kinks) || (row - first_rows[fit]) % 2 == 0;
  }

  /// For the track in lane l, which has not taken the hit yet. The row moves on.
  SAGITTA_INLINE void note(int fit, Progress& progress, TrackState<Wide> const& tracks, int l,
                           Hit const& hit) const {
    std::uint64_t& row = progress.row;
    row -= goes_back ? 1 : 0;
    if (is_given(kinks) && !goes_back) {
      chi2_before[row] = progress.chi2;
    }
    progress.chi2 += hit.is_used ? hit.chi2 : Kink::lost_chi2;
    if (hit.is_reached && needs_state(fit, row)) {
      use_state(fit, progress, lane(tracks, l), hit);
    }
    row += goes_back ? 0 : 1;
  }

  SAGITTA_FUNCTION void use_state(int fit, Progress& progress, TrackState<float> const& track,
                                  Hit const& hit) const {
    /// A filter has no direction after fewer hits.
    constexpr std::uint64_t margin = 2;
    std::uint64_t const row = progress.row;
    if (!goes_back) {
      predictions[row] = track;
    } else if (!is_given(kinks)) {
      Spot const spot = smooth(track, predictions[row]);
      write_residual(out, row, {hit.y - spot.y, hit.z - spot.z},
                     {hit.var_y + spot.yy, hit.var_z + spot.zz}, hit.is_used);
    } else if (row >= first_rows[fit] + margin && row + margin <= ends[fit]) {
      Disagreement const chi2 = disagreement(track, predictions[row]);
      if (float const misfit = chi2_before[row] + progress.chi2 + chi2.place;
          misfit < progress.misfit) {
        progress.misfit = misfit;
        kinks[fit] = {row, chi2, misfit};
      }
    }
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
