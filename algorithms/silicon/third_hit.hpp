#pragma once

#include "algorithms/silicon/cones.hpp"
#include "algorithms/silicon/stub.hpp"

// The search for the hits that a pack of stubs expect in one line.
namespace sagitta::SAGITTA_BACKEND::silicon {

template <class T>
struct ThirdHits {
  using Integer = typename Lanes<T>::Int;

  /// The hits that the bins of a window hold, most of the time.
  static constexpr int usual_hits = 16;

  Expected<T> const& e;
  bool is_divided;
  /// A GPU would have to copy both to its stack in order to choose one by address.
  std::conditional_t<on_device, Places, Places const&> places;
  ConstView<int> const& numbers;  ///< Of the hits in `places`, if the line is divided.
  int line;                       ///< In their grid.
  Integer first_cone = 0;
  Integer last_cone = 0;
  Places::Buckets<T> buckets;  ///< In the first cone.
  float search_chi2;

  SAGITTA_INLINE ThirdHits(Expected<T> const& expected, HitsView const& hits,
                           ConesView const& cones, int of_hits, Model const& model)
      : e(expected),
        is_divided(is_given(cones.lines) && cones.lines[of_hits].is_divided()),
        places(is_divided ? cones.places : hits),
        numbers(cones.hits),
        line(is_divided ? of_hits * LineCones::count : of_hits),
        search_chi2(model.cuts.search_chi2) {
    if (is_divided) {
      find_cones(cones.lines[of_hits], hits.seen[of_hits], model.beam_z);
    }
    buckets = places.buckets_of(first_cone + line, e.phi, e.reach);
  }

  /// Calls `visit(lane, may_have_hit)` for some of these lanes. The others have no hit.
  template <class Visit>
  SAGITTA_INLINE void sift(unsigned some, Visit const& visit) const {
    // Where a window goes round or over many cones, it is left to `for_each`.
    unsigned const unknown =
        lane_bits(!(abs(e.phi) + e.reach < T(3.14F)) || first_cone + 1 < last_cone);
    unsigned const straddles = lane_bits(first_cone < last_cone);
    if constexpr (lanes > 1) {
      some &= unknown | straddles |
              places.may_fit_in_z<usual_hits, T>(buckets,
                                                 {e.r, e.z, e.z_per_r, search_chi2 / e.weight_z});
    }
    while (some != 0) {
      int const l = pop_lane<T>(some);
      bool may_have_hit = (unknown >> l & 1U) != 0 || has_hit(l, places.hits_in(buckets, l));
      if ((straddles >> l & 1U) != 0 && !may_have_hit) {
        may_have_hit = has_hit(l, places.hits_in(buckets, l, 1));
      }
      visit(l, may_have_hit);
    }
  }

  /// How far hits are from lane l's track, each at its own radius. `turn` is a HitPack's.
  template <class U>
  [[nodiscard]] SAGITTA_INLINE U off_phi(int l, U turn, U r) const {
    return turn - lane(e.phi_per_r, l) * (r - lane(e.r, l));
  }
  template <class U>
  [[nodiscard]] SAGITTA_INLINE U off_z(int l, U z, U r) const {
    return z - lane(e.z, l) - lane(e.z_per_r, l) * (r - lane(e.r, l));
  }

  /// Calls `visit(hit, φ, r, z)` for the free hits that fit lane l's track with a χ² under
  /// `most_chi2`.
  template <class Visit>
  SAGITTA_INLINE void for_each(int l, float most_chi2, Visit const& visit) const {
    auto const test = [&](HitPack const& hit) { return chi2_of(l, hit) < Real(most_chi2); };
    auto const take = [&](int slot) {
      visit(is_divided ? numbers[slot] : slot, places.phi[slot], places.r[slot], places.z[slot]);
    };
    for (int cone = lane(first_cone, l); cone <= lane(last_cone, l); ++cone) {
      places.scan<usual_hits>(line + cone, lane(e.phi, l), lane(e.reach, l),
                              places.hits_in(buckets, l, cone - lane(first_cone, l)), test,
                              one_by_one(take));
    }
  }

 private:
  [[nodiscard]] SAGITTA_INLINE Real chi2_of(int l, HitPack const& hit) const {
    return lane(e.weight_phi, l) * square(off_phi(l, hit.turn, hit.r)) +
           lane(e.weight_z, l) * square(off_z(l, hit.z, hit.r));
  }

  /// Whether any hit of a range, or just after it, fits lane l's track, with a margin for rounding.
  [[nodiscard]] SAGITTA_INLINE bool has_hit(int l, Range range) const {
    constexpr int groups = groups_for(usual_hits);
    unsigned bits = 0;
    for (int first = group_start(range.begin); first < range.end && (bits == 0 || lanes > 1);
         first += groups * group_size) {
      SAGITTA_UNROLL
      for (int group = 0; group < groups; ++group) {
        auto const phi = load_group(places.phi, first + group * group_size);
        auto const r = load_group(places.r, first + group * group_size);
        auto const z = load_group(places.z, first + group * group_size);
        bits |= group_bits([&](int k) {
          return chi2_of(l, {phi[k] - lane(e.phi, l), r[k], z[k]}) < Real(1.01F * search_chi2);
        });
      }
    }
    return bits != 0;
  }

  /// The latitude is monotonic along the sides of a window, so its corners bound it.
  SAGITTA_INLINE void find_cones(LineCones const& cones, Sensor const& layer, float beam_z) {
    constexpr float rounding = 1e-5F;
    T const reach_z = 1.05F * sqrt(search_chi2 / e.weight_z);
    T const r_per_z = 1.F / select(abs(e.z_per_r) > T(1e-6F), e.z_per_r, T(1e-6F));
    T low = 1.F;
    T high = -1.F;
    SAGITTA_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      float const across = layer.position + (corner / 2 == 0 ? -layer.depth : layer.depth);
      T const z_at_r = e.z + (corner % 2 == 0 ? -reach_z : reach_z);
      T const r = layer.is_cylinder() ? T(across) : e.r + (across - z_at_r) * r_per_z;
      T const z = layer.is_cylinder() ? z_at_r + e.z_per_r * (across - e.r) : T(across);
      T const latitude = latitude_of(max(r, T(1e-4F)), z - beam_z);
      low = min(low, latitude);
      high = max(high, latitude);
    }
    first_cone = cones.cone_of(low - rounding);
    last_cone = cones.cone_of(high + rounding);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
