#pragma once

#include "algorithms/following/terrain.hpp"

// Which surface a track meets next. A track on its way out, or in, passes the cylinders in the
// order of their radii and the disks in that of their z. So it keeps its place in both lists, and
// takes the nearer of two. It ends where it turns back, and so no looper goes round.
namespace sagitta::SAGITTA_BACKEND::following {

/// The cylinders or the disks, by position. The first and the last only end the list.
struct WallList {
  static constexpr float far = 1e9F;
  std::span<Array<float, 4> const> bounds;  ///< Position, low, high and depth.
  std::span<int const> numbers;             ///< Among the terrain's walls.

  /// The place of the first that a track meets from `position` on, going up or down. `own` is the
  /// wall that it is on.
  [[nodiscard]] SAGITTA_INLINE int first_from(float position, int own, bool goes_up) const {
    Range const all{1, static_cast<int>(bounds.size()) - 1};
    int const above = partition_point(all, [&](int i) {
      return bounds[i][0] < position ||
             (bounds[i][0] == position && (numbers[i] < own || (goes_up && numbers[i] == own)));
    });
    return goes_up ? above : above - 1;
  }
};

/// The way of each lane's track to its next surface.
struct Leg {
  Real cylinder;  ///< The places in both lists, of which one is that surface's.
  Real disk;
  Real length = 0.F;  ///< The transverse path.
  Real inside = 0.F;  ///< The distance to the surface's nearer edge; negative for a near miss.
  Real margin = 0.F;  ///< Within this of an edge, the track may or may not cross.
  Mask to_disk = !all_lanes<Real>();
  Mask arrives = !all_lanes<Real>();
};

struct Course {
  WallList cylinders;
  WallList disks;
  Extent extent;

  /// A track's place on a surface is taken to be unsure by this share of its way there.
  static constexpr float stray = 0.02F;
  /// A miss by so many margins is certain, whatever lies on the way.
  static constexpr float wide = 4;

  /// The next in each list.
  struct Place {
    int cylinder;
    int disk;
  };

  /// The places of the lanes that go on. The others stay where they are.
  struct Places {
    PerLane<Real> cylinders{}, disks{}, go_on{};

    SAGITTA_INLINE void set(int l, Place place, bool goes_on = true) {
      cylinders[l] = to_float(place.cylinder);
      disks[l] = to_float(place.disk);
      go_on[l] = goes_on ? 1 : 0;
    }
    [[nodiscard]] SAGITTA_INLINE Mask open() const { return go_on.all() > Real(0.F); }
  };

  /// For a track that leaves the wall `own`, or none, at (r, z) with this tan λ.
  [[nodiscard]] SAGITTA_INLINE Place place_of(float r, float z, int own, float tgl,
                                              bool outwards) const {
    return {cylinders.first_from(r, own, outwards), disks.first_from(z, own, !(tgl < 0))};
  }

  /// The wall at which a lane's leg arrives. `next` receives the place beyond it.
  [[nodiscard]] SAGITTA_INLINE int wall_of(Leg const& leg, int l, bool outwards, bool goes_up,
                                           Place& next) const {
    Place const at{truncate(lane(leg.cylinder, l)), truncate(lane(leg.disk, l))};
    if ((lane_bits(leg.to_disk) >> l & 1U) != 0) {
      next = {at.cylinder, at.disk + (goes_up ? 1 : -1)};
      return disks.numbers[at.disk];
    }
    next = {at.cylinder + (outwards ? 1 : -1), at.disk};
    return cylinders.numbers[at.cylinder];
  }

  /// `sense` is 1 outwards and −1 inwards, and `k` the curvature.
  [[nodiscard]] SAGITTA_INLINE Leg find_next(Places const& from, TrackState<Real> const& t, Real k,
                                             float sense) const {
    Leg leg{from.cylinders.all(), from.disks.all()};
    Mask open = from.open();
    Real const x = t.x;
    Real const y = t.p[par_y];
    Real const tgl = t.p[par_tgl];
    Real const r2 = square(x) + square(y);
    Real const by_tgl = 1.F / select(abs(tgl) < Real(1e-6F), Real(1e-6F), tgl);
    Real const by_k = 1.F / select(abs(k) < Real(1e-9F), Real(1e-9F), k);
    Real const disk_step = select(tgl < Real(0.F), Real(-1.F), Real(1.F));
    Real const never = WallList::far;
    while (any(open)) {
      auto const cylinder = load_fours<Real>(cylinders.bounds[0].values, truncate(leg.cylinder));
      auto const disk = load_fours<Real>(disks.bounds[0].values, truncate(leg.disk));
      // With u = 2 tan(k s / 2) / k, the condition on the path s to a radius is a quadratic in u.
      Real const rise = square(cylinder[0]) - r2;
      Real const discriminant = square(x) + (1.F + k * y - 0.25F * rise * square(k)) * rise;
      Real const speed = sense * x + sqrt(max(discriminant, Real(0.F)));
      Real const u = sense * rise / max(speed, Real(1e-6F));
      Real const turn = 2.F * angle_of<Real>(1.F, 0.5F * k * u);
      Mask const meets_cylinder = discriminant > Real(0.F) && abs(cylinder[0]) < never &&
                                  speed > Real(1e-6F) && abs(turn) < Real(max_swing);
      Real const to_cylinder =
          select(meets_cylinder, select(abs(turn) < Real(1e-3F), u, turn * by_k), never);

      Real const straight = (disk[0] - t.p[par_z]) * by_tgl;
      Mask const is_in_reach = abs(disk[0]) < never && abs(k * straight) < Real(max_swing);
      Arc<Real> const arc(k, select(is_in_reach, straight, Real(0.F)));
      Direction<Real> const there =
          turn_between<Real>(arc.turn(), {x + arc.ahead(), y + arc.left()});
      Real const to_disk = select(is_in_reach && sense * there.cos > Real(0.F), straight, never);

      Mask const is_disk = to_disk < to_cylinder;
      Real const length = min(to_disk, to_cylinder);
      Real const r = sqrt(square(there.cos) + square(there.sin));
      Real const z = t.p[par_z] + tgl * to_cylinder;
      Real const in_disk = min(r - disk[1], disk[2] - r);
      Real const in_cylinder = min(z - cylinder[1], cylinder[2] - z);
      Real const disk_margin =
          layer_edge + stray * abs(to_disk) + disk[3] * min(abs(by_tgl), Real(10.F));
      Real const cylinder_margin =
          layer_edge + cylinder[3] * abs(tgl) + stray * abs(to_cylinder) * (1.F + abs(tgl));
      Real const inside = select(is_disk, in_disk, in_cylinder);
      Real const margin = select(is_disk, disk_margin, cylinder_margin);
      Mask const is_ahead = open && length < never;
      Mask const arrives = is_ahead && inside > -margin;
      Real const beyond = select(is_disk, r - extent.radius,
                                 select(tgl < Real(0.F), extent.low_z - z, z - extent.high_z));
      leg.length = select(arrives, length, leg.length);
      leg.inside = select(arrives, inside, leg.inside);
      leg.margin = select(arrives, margin, leg.margin);
      leg.to_disk = leg.to_disk || (arrives && is_disk);
      leg.arrives = leg.arrives || arrives;
      // The further of the two is passed over as well if the track is far from meeting it.
      Mask const misses = is_ahead && !arrives;
      Mask const skips_cylinder =
          (misses && !is_disk) ||
          (is_ahead && is_disk && in_cylinder < -wide * cylinder_margin && meets_cylinder);
      Mask const skips_disk =
          (misses && is_disk) ||
          (is_ahead && !is_disk && in_disk < -wide * disk_margin && to_disk < never);
      leg.cylinder += select(skips_cylinder, Real(sense), Real(0.F));
      leg.disk += select(skips_disk, disk_step, Real(0.F));
      open = misses && !(beyond > margin && Real(sense) > Real(0.F));
    }
    return leg;
  }
};

/// Gives a terrain the layers of a source and the detector's passive material, and sorts them.
Course lay_out(RunTables& tables, HitSource const& source, Geometry const& geometry,
               Terrain& terrain);

}  // namespace sagitta::SAGITTA_BACKEND::following
