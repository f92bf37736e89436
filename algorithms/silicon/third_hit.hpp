#pragma once

#include "algorithms/silicon/cones.hpp"
#include "algorithms/silicon/stub.hpp"

// The search for the hits that a pack of stubs expect in one line.
namespace sagitta::SAGITTA_BACKEND::silicon {

struct ThirdHits {
  /// The hits that the bins of a window hold, most of the time.
  static constexpr int usual_hits = 16;

  Expected const& e;
  bool is_divided;
  /// A GPU would have to copy both to its stack in order to choose one by address.
  std::conditional_t<on_device, Places, Places const&> places;
  ConstView<int> const& numbers;  ///< Of the hits in `places`, if the line is divided.
  int line;                       ///< In their grid.
  Int first_cone = 0;
  Int last_cone = 0;
  Real reach_z;

  /// No hit with a larger χ² than `most_chi2` will be asked for.
  SAGITTA_INLINE ThirdHits(Expected const& expected, HitsView const& hits, ConesView const& cones,
                           int of_hits, float most_chi2, float beam_z)
      : e(expected),
        is_divided(is_given(cones.lines) && cones.lines[of_hits].is_divided()),
        places(is_divided ? cones.places : hits),
        numbers(cones.hits),
        line(is_divided ? of_hits * LineCones::count : of_hits),
        reach_z(1.05F * sqrt(most_chi2 / e.weight_z)) {
    if (is_divided) {
      find_cones(cones.lines[of_hits], hits.seen[of_hits], beam_z);
    }
  }

  /// Those of some lanes that may have a hit. Nine in ten have none, and these loops find that out
  /// with hardly a branch.
  [[nodiscard]] SAGITTA_INLINE unsigned promising(unsigned some) const {
    unsigned found = lane_bits(abs(e.phi) + e.reach > Real(3.F));
    if (!is_divided) {
      return (found | with_hits<false>(some, 0)) & some;
    }
    found |= with_hits<true>(some, first_cone) | lane_bits(first_cone + 1 < last_cone);
    if (unsigned const left = some & ~found & lane_bits(first_cone < last_cone); left != 0) {
      found |= with_hits<true>(left, last_cone);
    }
    return found & some;
  }

  /// How far hits are from lane l's track, each at its own radius. `turn` is a HitPack's.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T off_phi(int l, T turn, T r) const {
    return turn - lane(e.phi_per_r, l) * (r - lane(e.r, l));
  }
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T off_z(int l, T z, T r) const {
    return z - lane(e.z, l) - lane(e.z_per_r, l) * (r - lane(e.r, l));
  }

  /// Calls `visit(hit)` for the free hits that fit lane l's track with a χ² under `most_chi2`.
  template <class Visit>
  SAGITTA_INLINE void for_each(int l, float most_chi2, Visit const& visit) const {
    auto const test = [&](HitPack const& hit) {
      return lane(e.weight_phi, l) * square(off_phi(l, hit.turn, hit.r)) +
                 lane(e.weight_z, l) * square(off_z(l, hit.z, hit.r)) <
             Real(most_chi2);
    };
    for (int cone = lane(first_cone, l); cone <= lane(last_cone, l); ++cone) {
      places.search<usual_hits>(line + cone, lane(e.phi, l), lane(e.reach, l), test,
                                [&](int slot) { visit(is_divided ? numbers[slot] : slot); });
    }
  }

 private:
  /// The lanes with a hit at about their z. The hits just beyond a cone's bins are at about that z
  /// too, so in a cone φ must be tested as well.
  template <bool InCones>
  [[nodiscard]] SAGITTA_INLINE unsigned with_hits(unsigned some, Int cone) const {
    constexpr int groups = groups_for(usual_hits);
    Int const start = (cone + line) * places.grid.bins;
    Int const first_bin = start + places.grid.bin(e.phi - e.reach);
    Int const last_bin = start + places.grid.bin(e.phi + e.reach);
    Real const z_at_axis = e.z - e.z_per_r * e.r;
    Real const z_per_phi = InCones ? reach_z / (1.05F * e.reach) : Real(0.F);
    Array<Range, lanes> ranges;
    SAGITTA_UNROLL
    for (int l = 0; l < lanes; ++l) {
      ranges[l] = {places.grid.offsets[lane(first_bin, l)],
                   places.grid.offsets[lane(last_bin, l) + 1]};
    }
    unsigned found = 0;
    while (some != 0) {
      int const l = pop_lane<Real>(some);
      Real least = 1e30F;
      int at = group_start(ranges[l].begin);
      do {
        SAGITTA_UNROLL
        for (int group = 0; group < groups; ++group, at += group_size) {
          auto const z = load_group(places.z, at);
          auto const r = load_group(places.r, at);
          auto const phi = InCones ? load_group(places.phi, at) : z;
          SAGITTA_UNROLL
          for (int k = 0; k < group_packs; ++k) {
            Real off = abs(z[k] - lane(e.z_per_r, l) * r[k] - lane(z_at_axis, l));
            if constexpr (InCones) {
              off = max(abs(phi[k] - lane(e.phi, l)) * lane(z_per_phi, l), off);
            }
            least = min(off, least);
          }
        }
      } while (at < ranges[l].end);
      found |= (any(least < Real(lane(reach_z, l))) ? 1U : 0U) << static_cast<unsigned>(l);
    }
    return found;
  }

  /// The latitude is monotonic along the sides of a window, so its corners bound it.
  SAGITTA_INLINE void find_cones(LineCones const& cones, Sensor const& layer, float beam_z) {
    constexpr float rounding = 1e-5F;
    Real const r_per_z = 1.F / select(abs(e.z_per_r) > Real(1e-6F), e.z_per_r, Real(1e-6F));
    Real low = 1.F;
    Real high = -1.F;
    SAGITTA_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      float const across = layer.position + (corner / 2 == 0 ? -layer.depth : layer.depth);
      Real const z_at_r = e.z + (corner % 2 == 0 ? -reach_z : reach_z);
      Real const r = layer.is_cylinder() ? Real(across) : e.r + (across - z_at_r) * r_per_z;
      Real const z = layer.is_cylinder() ? z_at_r + e.z_per_r * (across - e.r) : Real(across);
      Real const latitude = latitude_of(max(r, Real(1e-4F)), z - beam_z);
      low = min(low, latitude);
      high = max(high, latitude);
    }
    first_cone = cones.cone_of(low - rounding);
    last_cone = cones.cone_of(high + rounding);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
