#pragma once

#include <vector>

#include "core/geometry/distortion.hpp"
#include "core/track/navigator.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/settings.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

struct RowModel {
  float x;
  float height;
  float live;  ///< Half the width that gives clusters.
  float pad_width;
  float pad_centre;  ///< The pad coordinate of y = 0.
  int first_pad;     ///< Within a sector.
  float by_span;     ///< 1 over the pads from the first to the last.
};

template <class T>
struct HitVariance {
  T y;
  T z;
};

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
/// continuous readout the sides are apart, and both use |z| − drift velocity · t0 in its place.
/// A *group* is one side of one event, a *volume* one sector of a group, a *line* one row of a
/// volume.
struct TpcModel {
  RowModel const* rows;
  Direction<float> const* frames;  ///< The x axis of each sector.
  int row_count;
  int sectors;
  int sides;
  float first_azimuth;
  float wedge;                   ///< The tangent of half a sector's angle.
  Direction<float> next_sector;  ///< The turn from one sector to the next.
  float half_length;
  float drift_per_bin;
  float inner_radius;
  float outer_radius;
  float turning_radius;  ///< A track that turns back within this may be seen again.

  float bend;  ///< Curvature for a q/pT of 1; 0 without a field.
  float beam_x;
  float beam_y;
  float beam_z;
  float beam_sigma_z;
  HitErrors errors;
  HitErrors search_errors;
  Medium medium;
  Medium search_medium;
  Surface const* walls;  ///< The cylinders that a looper may cross between its legs.
  int wall_count;
  TpcSettings cuts;
  bool strict;
  Field field;  ///< For final fits. Tracks are found with its mean, `bend`.
  Distortion distortion;
  float time_offset;
  int pads_per_sector;
  Resolution resolution;
  DedxSettings dedx;
  std::uint8_t const* dead;  ///< By sector of either side and row; null if none is.

  [[nodiscard]] SAGITTA_INLINE bool continuous() const { return sides == 2; }
  [[nodiscard]] SAGITTA_INLINE int lines_per_event() const { return sides * sectors * row_count; }

  /// `volume` counts within the batch, and `z` tells the side where it does not.
  [[nodiscard]] SAGITTA_INLINE bool is_dead(int volume, int row, float z) const {
    return dead != nullptr &&
           dead[(volume % (sides * sectors) + (!continuous() && z < 0 ? sectors : 0)) * row_count +
                row] != 0;
  }

  /// The drift length that is assumed where it is not known.
  [[nodiscard]] SAGITTA_INLINE float usual_drift() const { return 0.7F * half_length; }

  template <class T>
  [[nodiscard]] SAGITTA_INLINE T drift(T z, bool z_is_known) const {
    return z_is_known ? max(half_length - abs(z), T(0.F)) : T(usual_drift());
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
  Buffer<PassRow> rows;
  float widest_step;  ///< cm between neighbouring rows.
};

/// Owns what a TpcModel points to.
struct TpcSetup {
  TpcModel model;
  std::vector<Pass> passes;
  Buffer<RowModel> rows;
  Buffer<Direction<float>> frames;
  Buffer<Shift> distortion{};
  Buffer<float> gains{};
  Buffer<std::uint8_t> dead{};
};

TpcSetup make_tpc_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                        Settings const& settings, Navigator const& around, float field_variation);

}  // namespace sagitta::SAGITTA_BACKEND
