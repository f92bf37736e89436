#pragma once

#include "algorithms/following/terrain.hpp"
#include "core/track/measurement.hpp"
#include "policies/crew.hpp"

// Where on a layer a track looks for its hit, and how it weighs those that it finds.
namespace sagitta::SAGITTA_BACKEND::following {

/// Residuals follow a Student distribution with so many degrees of freedom. Its tails leave room
/// for hard scatters and for heavier particles.
inline constexpr float residual_freedom = 6;

/// The density of chance hits per cm² across a track, from that in their surface.
template <class T>
SAGITTA_INLINE T density_across(T in_surface, Direction<T> radial, T tgl, MaskOf<T> on_disk) {
  return in_surface / max(abs(select(on_disk, tgl, radial.cos)), T(least_incidence));
}

/// A pack of hits in a search.
struct HitPack {
  Real turn;  ///< The azimuth from the middle of the window.
  Real r;
  Real z;
};

/// The layer that each lane's track has come to, as its hits show it.
struct LaneLayers {
  PerLane<Real> depth{}, var_u{}, var_v{}, on_disk{}, lengths{}, loss{};
  PerLane<Real> density{};     ///< Of free hits around the track, per cm².
  PerLane<Real> least_gain{};  ///< A hit with lower log odds is of no use.

  SAGITTA_INLINE void set_matter(int l, Surface const& wall) {
    on_disk[l] = wall.is_cylinder() ? 0 : 1;
    lengths[l] = wall.matter.lengths;
    loss[l] = wall.matter.whole_loss();
  }
  /// For a track that is on `wall`.
  SAGITTA_INLINE void set_errors(int l, Sensor const& seen, Surface const& wall) {
    depth[l] = seen.depth + abs(seen.position - wall.position);
    var_u[l] = square(seen.sigma_u);
    var_v[l] = square(seen.sigma_v);
  }
  [[nodiscard]] SAGITTA_INLINE Mask is_disk() const { return on_disk.all() > Real(0.F); }
};

/// Where on its layer each lane's track may have a hit.
struct Window {
  Real phi;
  Real r;
  Direction<Real> radial;  ///< In the track's frame.
  Real k;
  Real chance;  ///< 2π times the density of chance hits across the track.
  Real chi2;    ///< The largest of a hit that is of use.
  Real reach_phi;
  Real reach_y;
  Real reach_z;
  Real ahead;  ///< How far along the track, either way, a hit may lie.

  SAGITTA_INLINE Window(Framed<Real> const& track, Real bend) {
    auto const& t = track.state;
    Direction<Real> const place = turned<Real>({t.x, t.p[par_y]}, track.frame);
    phi = angle_of(place.cos, place.sin);
    r = max(sqrt(square(place.cos) + square(place.sin)), Real(1e-3F));
    Real const by_r = 1.F / r;
    radial = {t.x * by_r, t.p[par_y] * by_r};
    k = t.p[par_qpt] * bend;
  }

  SAGITTA_INLINE void open(TrackState<Real> const& t, LaneLayers const& layer, float most_chi2) {
    /// Radians. A track that is less sure of its place could take any hit.
    constexpr float widest = 0.3F;
    Mask const is_disk = layer.is_disk();
    Real const tgl2 = square(t.p[par_tgl]);
    Real const by_incidence =
        1.F / max(abs(select(is_disk, t.p[par_tgl], radial.cos)), Real(2 * least_incidence));
    Real const deep = layer.depth.all() * by_incidence;
    Real const var_u = layer.var_u.all();
    Real const var_v = layer.var_v.all();
    // With a stereo angle the errors are correlated, and their widths add.
    Real const hit_y2 =
        square(sqrt(var_u) + select(is_disk, sqrt(var_v) * abs(radial.sin), Real(0.F)));
    Real const hit_z2 = tgl2 * var_u + var_v * select(is_disk, tgl2, Real(1.F));
    chance = 2 * pi * density_across(layer.density.all(), radial, t.p[par_tgl], is_disk);
    // No hit's residual has a smaller spread than the track itself.
    Real const area =
        sqrt(max(t.var(par_y) * t.var(par_z) - square(t.cov(par_z, par_y)), Real(1e-20F)));
    Real const most_misfit =
        sqrt(sqrt(exp_bound(clamp(-layer.least_gain.all(), -40.F, 40.F)) / (chance * area)));
    chi2 = clamp(residual_freedom * (most_misfit - 1.F), 0.F, most_chi2);
    reach_y = sqrt(chi2 * (square(sqrt(t.var(par_y)) + deep * sqrt(t.var(par_sin))) + hit_y2));
    reach_z = sqrt(chi2 * (square(sqrt(t.var(par_z)) + deep * sqrt(t.var(par_tgl))) + hit_z2));
    ahead = deep + select(is_disk, reach_z * by_incidence, Real(0.F));
    Real const sideways = reach_y + 0.5F * abs(k) * square(ahead);
    Real const aside =
        sideways * select(is_disk, Real(1.F), by_incidence) + ahead * abs(radial.sin);
    reach_phi = min(aside / max(r - ahead, 0.5F * r), Real(widest));
  }
};

/// A hit that fits a track.
struct Option {
  int hit = -1;
  float gain = 0;           ///< Log odds against chance.
  float worth = -no_match;  ///< Less the penalty if a track has it already.
  float path = 0;           ///< From the track's place to the hit.
  float dy = 0;
  float dz = 0;
};

/// The best few, with the best first, and the number of all.
template <int Kept>
struct Options {
  Array<Option, Kept> best{};
  int count = 0;

  /// Hits come in an order that depends on their content alone, and the earlier of equals wins.
  SAGITTA_INLINE void offer(Option const& option) {
    if (option.hit < 0) {
      return;
    }
    ++count;
    SAGITTA_UNROLL
    for (int k = Kept - 1; k >= 0; --k) {
      if (option.worth > best[k].worth) {
        best[k] = k > 0 && option.worth > best[max(k - 1, 0)].worth ? best[max(k - 1, 0)] : option;
      }
    }
  }
};

/// A hit in the frame of a track.
struct LocalHit {
  Direction<float> place;
  float z;
  Direction<float> normal;  ///< To u, in the transverse plane: on a barrel or a disk, along r.
  SurfaceErrors<float> errors;
  bool on_disk;
};

/// One lane's track on its layer.
struct Sight {
  Framed<Real> const& track;
  Window const& window;
  int l;
  int event;
  int layer;
  Crew crew{};  ///< It shares the search.

  [[nodiscard]] SAGITTA_INLINE float cov(int i, int j) const {
    return lane(track.state.cov(i, j), l);
  }
  [[nodiscard]] SAGITTA_INLINE bool is_open() const { return lane(window.chi2, l) > 0; }

  /// A place or a direction in the track's frame.
  [[nodiscard]] SAGITTA_INLINE Direction<float> local(Direction<float> global) const {
    return turn_between<float>({lane(track.frame.cos, l), lane(track.frame.sin, l)}, global);
  }

  /// A quick test of a pack of hits, which all pass that `weigh` would take.
  [[nodiscard]] SAGITTA_INLINE auto is_near() const {
    return
        [r = lane(window.r, l), z = lane(track.state.p[par_z], l), cos = lane(window.radial.cos, l),
         sin = lane(window.radial.sin, l), half_k = 0.5F * lane(window.k, l),
         tgl = lane(track.state.p[par_tgl], l), reach_y = lane(window.reach_y, l),
         reach_z = lane(window.reach_z, l)](HitPack const& hit) {
          Real const turn = hit.turn;
          Real const aside = hit.r * turn;
          Real const out = hit.r - r - 0.5F * aside * turn;
          Real const ahead = out * cos - aside * sin;
          Real const dy = out * sin + aside * cos - half_k * square(ahead);
          Real const dz = hit.z - z - tgl * ahead;
          return abs(dy) < Real(reach_y) && abs(dz) < Real(reach_z);
        };
  }

  /// The option of the hit with this number, or one without a hit if it does not fit.
  [[nodiscard]] SAGITTA_INLINE Option weigh(int number, LocalHit const& hit) const {
    auto const& t = track.state;
    float const tgl = lane(t.p[par_tgl], l);
    Measurement<float> const errors(hit.errors, hit.normal, tgl, hit.on_disk);

    float const nearest = hit.place.cos - lane(t.x, l);
    float const dz = hit.z - lane(t.p[par_z], l) - tgl * nearest;
    float const var_r = hit.errors.var_u * square(hit.errors.stereo.sin) +
                        hit.errors.var_v * square(hit.errors.stereo.cos);
    float const s = nearest + (hit.on_disk ? path_to_strip(dz, tgl, var_r, cov(par_z, par_z)) : 0);
    float const dy =
        hit.place.sin - lane(t.p[par_y], l) - lane(window.k, l) * s * (nearest - 0.5F * s);
    float const yy = cov(par_y, par_y) + s * (2 * cov(par_sin, par_y) + s * cov(par_sin, par_sin));
    float const zz = cov(par_z, par_z) + s * (2 * cov(par_tgl, par_z) + s * cov(par_tgl, par_tgl));
    // As in the update: y first, and then z less its share of y.
    float const with_y = cov(par_z, par_y) - errors.z_per_y * yy;
    float const var_y = yy + errors.var_y;
    float const slope = with_y / var_y;
    float const var_z =
        errors.var_z +
        max(zz - errors.z_per_y * (cov(par_z, par_y) + with_y) - slope * with_y, 0.F);
    float const chi2 = square(dy) / var_y + square(dz - (errors.z_per_y + slope) * dy) / var_z;
    if (!(chi2 < lane(window.chi2, l) && var_y > 0)) {
      return {};
    }
    static_assert(residual_freedom == 6, "the density falls as the misfit to the power of -4");
    float const misfit = 1 + chi2 * (1 / residual_freedom);
    float const gain = -log(lane(window.chance, l) * sqrt(var_y * var_z) * square(square(misfit)));
    return {number, gain, gain, s, dy, dz};
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::following
