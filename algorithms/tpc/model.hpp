#pragma once

#include <vector>

#include "core/geometry/distortion.hpp"
#include "core/track/navigator.hpp"
#include "policies/stream.hpp"
#include "sagitta/core/settings.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {

template <class T>
struct HitVariance {
  T y;
  T z;
};

/// Beyond this slope a cluster is no wider: the track curves away within the row.
inline constexpr float max_cluster_slope = 6;

/// No cluster is found on a track that crosses a row more obliquely than this |sin φ|.
inline constexpr float max_follow_sin = 0.985F;

/// The formula of `Resolution`, with its constants squared.
struct HitErrors {
  float floor_y2;
  float floor_z2;
  float diffusion_y2;  ///< Over the electrons per cm, as are the next two.
  float diffusion_z2;
  float slope2;

  template <class T>
  [[nodiscard]] SAGITTA_INLINE HitVariance<T> at(T height, T drift, T slope_y, T slope_z) const {
    T const spread = drift / height;
    T const length = height * slope2;
    return {floor_y2 + diffusion_y2 * spread + length * square(slope_y),
            floor_z2 + diffusion_z2 * spread + length * square(slope_z)};
  }
};

/// A detector, its conditions and the cuts, as kernels read them.
///
/// In triggered readout z is known, and a sector runs through both sides (`sides` is 1). In
/// continuous readout the sides are apart, and each uses side · z − drift velocity · t0 instead.
/// A *group* is one side of one event, a *volume* one sector of a group, a *line* one row of a
/// volume.
struct Model : Chamber {
  int sides;
  std::span<float const>
      row_fours;         ///< For `load_fours`: each row's x, height, live and pad width.
  float turning_radius;  ///< A track that turns back within this may be seen again.
  float beam_margin;     ///< A stiff track that passes the beam line within this may come from it.
  float edge_width;      ///< Within this of a row's end, a space point is less certain; may be 0.

  float bend;  ///< Curvature for a q/pT of 1; 0 without a field.
  float beam_x;
  float beam_y;
  float beam_z;
  float beam_sigma_z;
  HitErrors errors;
  HitErrors search_errors;
  Medium medium;
  Medium search_medium;
  std::span<Surface const> walls;  ///< The cylinders that a looper may cross between its legs.
  TpcSettings cuts;
  bool strict;
  Field field;  ///< For final fits. Tracks are found with its mean, `bend`.
  Distortion distortion;
  Resolution resolution;
  DedxSettings dedx;
  float mip_dedx;

  [[nodiscard]] SAGITTA_INLINE int lines_per_event() const { return sides * sectors * row_count; }

  /// `volume` counts within the batch, and `z` tells the side where it does not.
  [[nodiscard]] SAGITTA_INLINE bool is_dead_in(int volume, int row, float z) const {
    return !dead.empty() &&
           is_dead(is_continuous ? volume % plane_count : plane_at(volume % sectors, z), row);
  }

  /// The factor, 1 or −1, from what a group's points hold in place of z to z itself.
  [[nodiscard]] SAGITTA_INLINE float side_of_group(int group) const {
    return is_continuous ? planes[group % sides * sectors].side : 1;
  }

  /// Where the cathode is, in what points hold as z.
  [[nodiscard]] SAGITTA_INLINE float cathode() const {
    return is_continuous ? cathode_height() : cathode_z;
  }

  /// The path over which the hits at the end of a piece may be spoilt, in cm. The charges of two
  /// tracks mix over that if they cross at 40 mrad.
  [[nodiscard]] SAGITTA_INLINE float spoilt_length() const { return 25 * cuts.run_error; }

  /// What the edge of a sector adds to the variance along a row, `inside` cm from it, if it is felt
  /// over a `width`. A cluster there loses a part of its charge, and the drift field is at its
  /// worst.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T edge_variance(T inside, float width) const {
    return square(cuts.run_error * square(clamp(1.F - inside * (1 / width), 0.F, 1.F)));
  }

  /// What stands for the z of a cluster in continuous readout.
  [[nodiscard]] float height_at(float time) const {
    return cathode_height() + half_length - drift_per_bin * (time - time_offset);
  }

  /// The drift length that is assumed where it is not known. Most hits are near the electrode.
  [[nodiscard]] SAGITTA_INLINE float usual_drift() const { return 0.7F * half_length; }

  template <class T>
  [[nodiscard]] SAGITTA_INLINE T drift(T z, bool z_is_known) const {
    return z_is_known ? max(drift_from(z), T(0.F)) : T(usual_drift());
  }
};

/// A row in which a pass looks for seeds.
struct PassRow {
  int row;
  bool is_middle;  ///< The rows before and after it in the list are its neighbours.
};

/// The cuts of one round of seeding, following and selecting.
struct PassCuts {
  float max_slope_y;
  float max_slope_z;
  float max_curvature;  ///< 1/cm
  int min_chain;        ///< Linked middle hits that make a seed.
  int min_hits;         ///< Of a segment.
};

struct Pass {
  PassCuts cuts;
  std::span<PassRow const> rows;
  float widest_step;  ///< cm between neighbouring rows.
};

/// Owns what a Model points to.
struct Setup {
  Setup(Stream& stream, Geometry const& geometry, Calibration const& calibration,
        Settings const& settings, Navigator const& around, float field_variation);

  RunTables tables;
  Model model{};
  std::vector<Pass> passes;
  std::span<float const> gains;  ///< By `pad_number`; empty if all are 1.
};

std::vector<Pass> plan_passes(RunTables& tables, Chamber const& on_host, Model const& model,
                              Settings const& settings);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
