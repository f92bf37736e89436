#pragma once

#include "algorithms/silicon/hits.hpp"

// The search for the hits that particles left on other modules of a layer. Each lane has a track,
// and one of its hits.
namespace sagitta::SAGITTA_BACKEND::silicon {

class Overlaps {
 public:
  /// `angle2` is the variance of the scattering between the ray, which is the track's start, and
  /// the hit.
  SAGITTA_INLINE Overlaps(HitsView const& hits, Array<int, wide_lanes> const& numbers,
                          RayOf<Wide> const& ray, Wide angle2, float most_chi2)
      : hits_(hits),
        numbers_(numbers),
        own_(hits.in_lanes<Wide>([&](int l) { return numbers[l]; })),
        ray_(ray),
        most_chi2_(most_chi2),
        path_per_r_(ray.path_per_r(own_.r)) {
    WideInt const line = hits.line_in_tag(own_.tag);
    Wide const thickness =
        2.F * from_lanes<Wide>([&](int l) { return hits.seen[lane(line, l)].depth; });
    has_modules_ = lane_bits(thickness > Wide(least_overlap_gap));
    Wide const depth =
        thickness / select(own_.is_on_disk(), max(abs(ray.tgl), Wide(0.1F)), Wide(1.F));
    // Both hits' errors, and as much again for the direction between them.
    Wide const secant2 = 1.F + square(ray.tgl);
    var_phi_ = 4.F * own_.var_u / square(own_.r);
    var_z_ = 4.F * own_.var_v * square(own_.z_per_v(ray.tgl));
    kink_phi2_ = angle2 * secant2 / square(own_.r);
    kink_z2_ = angle2 * secant2 * secant2;
    reach_ =
        sqrt(most_chi2 * (var_phi_ + kink_phi2_ * square(depth))) + abs(ray.half_curvature) * depth;
  }

  /// Calls `visit(lane, hit)` for the free hits that fit some lanes.
  template <class Visit>
  SAGITTA_INLINE void for_each(unsigned some, Visit const& visit) const {
    some &= has_modules_;
    if constexpr (lanes > 1) {
      some &= some != 0 ? may_fit_in_z() : 0;
    }
    while (some != 0) {
      int const l = pop_lane<Wide>(some);
      hits_.search<8>(
          hits_.line_in_tag(lane(own_.tag, l)), lane(own_.phi, l), lane(reach_, l),
          [&](HitPack const& hit) { return fits(l, hit); }, [&](int hit) { visit(l, hit); });
    }
  }

 private:
  [[nodiscard]] SAGITTA_INLINE Mask fits(int l, HitPack const& hit) const {
    Real const dr = hit.r - lane(own_.r, l);
    Real const dz = hit.z - lane(own_.z, l);
    Real const further = dr * lane(path_per_r_, l);
    Real const wide_phi = lane(var_phi_, l) + lane(kink_phi2_, l) * square(further);
    Real const wide_z = lane(var_z_, l) + lane(kink_z2_, l) * square(further);
    return abs((lane(own_.tag, l) & 1) != 0 ? dz : dr) > Real(least_overlap_gap) &&
           square(hit.turn - lane(ray_.half_curvature, l) * further) * wide_z +
                   square(dz - lane(ray_.tgl, l) * further) * wide_phi <
               most_chi2_ * wide_phi * wide_z;
  }

  /// Few hits have an overlap, and a window mostly lies among its hit's neighbours. This finds,
  /// with no branch, the lanes where it does not, or where a neighbour fits in z alone.
  [[nodiscard]] SAGITTA_INLINE unsigned may_fit_in_z() const {
    constexpr int neighbours = 16;
    constexpr float margin = 1.05F;
    Wide const z_per_r = ray_.tgl * path_per_r_;
    Wide const most_off2 = margin * most_chi2_ * var_z_;
    Wide const growth = margin * most_chi2_ * kink_z2_ * square(path_per_r_);
    Wide const own_across = select(own_.is_on_disk(), own_.z, own_.r);
    Array<float const*, 2> const columns{hits_.r.data(), hits_.z.data()};
    int const last_hit = size_of(hits_.detail) - 1;
    PerLane<Wide> fitting;
    PerLane<Wide> lowest;
    PerLane<Wide> highest;
    SAGITTA_KEEP_LOOP
    for (int l = 0; l < wide_lanes; ++l) {
      std::ptrdiff_t const first = max(numbers_[l] - neighbours / 2, 0);
      float const* const across = columns[lane(own_.tag, l) & 1];
      Mask has_any = !all_lanes<Real>();
      SAGITTA_UNROLL
      for (int k = 0; k < neighbours; k += lanes) {
        Real const dr = load(hits_.r, first + k) - lane(own_.r, l);
        Real const off = load(hits_.z, first + k) - lane(own_.z, l) - lane(z_per_r, l) * dr;
        has_any = has_any || (abs(Lanes<Real>::load(across + first + k) - lane(own_across, l)) >
                                  Real(0.9F * least_overlap_gap) &&
                              square(off) < lane(most_off2, l) + lane(growth, l) * square(dr));
      }
      fitting[l] = from_bits(static_cast<int>(lane_bits(has_any)));
      lowest[l] = hits_.phi[first];
      highest[l] = hits_.phi[std::min<std::ptrdiff_t>(first + neighbours - 1, last_hit)];
    }
    return lane_bits(bits_of(fitting.all()) > 0 ||
                     !(lowest.all() < own_.phi - reach_ && highest.all() > own_.phi + reach_ &&
                       abs(own_.phi) + reach_ < Wide(pi)));
  }

  HitsView const& hits_;
  Array<int, wide_lanes> const& numbers_;
  LaneHitsOf<Wide> own_;
  RayOf<Wide> const& ray_;
  float most_chi2_;
  unsigned has_modules_;  ///< The lanes whose layers have hits at several depths.
  Wide path_per_r_;
  Wide var_phi_;
  Wide var_z_;
  Wide kink_phi2_;  ///< What a squared path from the hit adds to `var_phi_`.
  Wide kink_z2_;
  Wide reach_;
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
