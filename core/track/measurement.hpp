#pragma once

#include "core/track/kalman.hpp"
#include "core/track/propagate.hpp"

// A hit on a barrel or a disk, as a track sees it whose frame is along its heading.
namespace sagitta {

/// The errors of a hit in its surface. u is along φ, and v along z on a barrel or r on a disk.
template <class T>
struct SurfaceErrors {
  T var_u;
  T var_v;
  Direction<T> stereo;  ///< They are turned by this from u towards v.
};

/// What steps in a surface along u and along v, which are turned by `stereo`, do to a track's y and
/// to its z at a fixed path. `radial` is the direction from the axis to the hit, in its frame.
template <class T>
struct Projection {
  Direction<T> y;
  Direction<T> z;

  SAGITTA_INLINE Projection(Direction<T> stereo, Direction<T> radial, T tgl, MaskOf<T> on_disk)
      : y(turn_between<T>(stereo, {radial.cos, select(on_disk, radial.sin, T(0.F))})),
        z(turn_between<T>(stereo, {tgl * radial.sin, select(on_disk, -tgl * radial.cos, T(1.F))})) {
  }
};

/// Those errors, projected along the track onto the plane across its heading. There y and z are
/// correlated. Once the share of z that goes with y is taken out, each is a measurement alone.
template <class T>
struct Measurement {
  T var_y;
  T z_per_y;
  T var_z;  ///< At a given y.

  SAGITTA_INLINE Measurement(SurfaceErrors<T> const& errors, Direction<T> radial, T tgl,
                             MaskOf<T> on_disk) {
    constexpr float least2 = least_incidence * least_incidence;
    auto const [y, z] = Projection<T>(errors.stereo, radial, tgl, on_disk);
    T const area2 = max(square(select(on_disk, tgl, radial.cos)), T(least2));
    var_y = max(errors.var_u * square(y.cos) + errors.var_v * square(y.sin),
                least2 * min(errors.var_u, errors.var_v));
    T const by_var_y = 1.F / var_y;
    z_per_y = (errors.var_u * y.cos * z.cos + errors.var_v * y.sin * z.sin) * by_var_y;
    var_z = errors.var_u * errors.var_v * area2 * by_var_y;
  }

  [[nodiscard]] SAGITTA_INLINE T whole_var_z() const { return var_z + square(z_per_y) * var_y; }
};

/// The Kalman update with a hit that is off the track's tangent by `dy`, and by `dz` at the same
/// path. Returns its χ².
template <class T>
SAGITTA_INLINE T update(TrackState<T>& t, T dy, T dz, Measurement<T> const& hit, MaskOf<T> active) {
  T const z_per_y = select(active, hit.z_per_y, T(0.F));
  T const y = t.p[par_y];
  T const z = t.p[par_z];
  shear<par_z, par_y>(t, -z_per_y);
  T chi2 = update_one<par_y>(t, dy, hit.var_y, active);
  chi2 += update_one<par_z>(t, dz - z_per_y * dy - (t.p[par_z] - z), hit.var_z, active);
  shear<par_z, par_y>(t, z_per_y);
  t.p[par_z] += z_per_y * (t.p[par_y] - y);
  t.p[par_sin] = clamp(t.p[par_sin], -max_sin, max_sin);
  return chi2;
}

/// How much further than its closest approach a track should go to meet a hit on a disk. For a
/// pixel that is nothing, and for a long strip it is as far as the disk itself. `dz` is the hit's
/// offset at the closest approach, and `var_z` the track's variance there.
template <class T>
SAGITTA_INLINE T path_to_strip(T dz, T tgl, T var_r, T var_z) {
  return dz * tgl * var_r / (var_z + square(tgl) * var_r);
}

}  // namespace sagitta
