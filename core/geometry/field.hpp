#pragma once

#include <vector>

#include "core/geometry/geometry.hpp"
#include "core/track/propagate.hpp"

namespace sagitta {

/// One cell of a field map, in half a cache line: each component at the cell's corner, and what it
/// gains along r, along z and along both. The unit is the curvature for a q/pT of 1.
struct alignas(32) FieldCell {
  Array<float, 4> radial;
  Array<float, 4> along_z;
};

/// The nodes of a map along one axis.
struct FieldAxis {
  int cells = 0;
  float first = 0;
  float cells_per_cm = 0;

  template <class T>
  struct Place {
    typename Lanes<T>::Int cell;
    T share;  ///< Of the way through the cell.
  };

  /// Beyond a map, the field is that of its edge.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE Place<T> locate(T at) const {
    T const steps = clamp((at - first) * cells_per_cm, 0.F, to_float(cells));
    auto const cell = min(truncate(steps), typename Lanes<T>::Int(cells - 1));
    return {cell, steps - to_float(cell)};
  }
};

/// A uniform field or a map, as kernels read it.
struct Field {
  float bend = 0;  ///< The curvature for a q/pT of 1; of a map, the mean. 0 without a field.
  std::span<FieldCell const> cells{};        ///< Of a map in r and z.
  std::span<Array<float, 4> const> nodes{};  ///< Of one in x, y and z: its components, and a spare.
  FieldAxis first_axis{};                    ///< r, or x.
  FieldAxis y_axis{};
  FieldAxis z_axis{};

  template <class T>
  struct Local {
    Direction<T> across;  ///< Along the x and y of a frame.
    T along_z;
  };

  [[nodiscard]] SAGITTA_INLINE bool is_map() const { return z_axis.cells > 0; }

  /// Of a map, at a place in a frame that is turned about the z axis.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE Local<T> at(Direction<T> place, T z, Direction<T> frame) const {
    if (!nodes.empty()) {
      Local<T> const local = in_space(turned(place, frame), z);
      return {turn_between(frame, local.across), local.along_z};
    }
    T const r = sqrt(square(place.cos) + square(place.sin));
    auto const u = first_axis.locate(r);
    auto const v = z_axis.locate(z);
    auto const component = [&](Array<float, 4> const& first) {
      auto const c = load_fours<T>(first.values, (u.cell * z_axis.cells + v.cell) * 2);
      return c[0] + u.share * c[1] + v.share * (c[2] + u.share * c[3]);
    };
    T const per_r = component(cells[0].radial) / max(r, T(1e-3F));
    return {{per_r * place.cos, per_r * place.sin}, component(cells[0].along_z)};
  }

 private:
  template <class T>
  [[nodiscard]] SAGITTA_FUNCTION Local<T> in_space(Direction<T> place, T z) const {
    auto const u = first_axis.locate(place.cos);
    auto const v = y_axis.locate(place.sin);
    auto const w = z_axis.locate(z);
    Local<T> sum{{0.F, 0.F}, 0.F};
    for (int corner = 0; corner < 8; ++corner) {
      int const i = corner / 4;
      int const j = corner / 2 % 2;
      int const k = corner % 2;
      T const weight = (i == 1 ? u.share : 1.F - u.share) * (j == 1 ? v.share : 1.F - v.share) *
                       (k == 1 ? w.share : 1.F - w.share);
      auto const node = load_fours<T>(
          nodes[0].values,
          ((u.cell + i) * (y_axis.cells + 1) + v.cell + j) * (z_axis.cells + 1) + w.cell + k);
      sum = {{sum.across.cos + weight * node[0], sum.across.sin + weight * node[1]},
             sum.along_z + weight * node[2]};
    }
    return sum;
  }
};

/// A run's field on the host.
class FieldTable {
 public:
  FieldTable(Geometry const& geometry, Conditions const& conditions);

  template <class Place = OnHost>
  [[nodiscard]] Field view(Place&& place = {}) const {
    Field field = sizes_;
    field.cells = place(cells_);
    field.nodes = place(nodes_);
    return field;
  }

  /// The most that the field differs from its mean where tracks are, over the mean.
  [[nodiscard]] float variation() const { return variation_; }

 private:
  void fill(FieldMap const& map);
  void measure(Geometry const& geometry);

  Field sizes_;
  std::vector<FieldCell> cells_;
  std::vector<Array<float, 4>> nodes_;
  float variation_ = 0;
};

/// A step through a map is no longer than this, in cm.
inline constexpr float max_map_step = 10;

/// As `propagate` in a uniform field. In a map, the step takes the field at its middle, and should
/// be no longer than `max_map_step`.
template <class T>
SAGITTA_INLINE Step<T> propagate_in(Field const& field, TrackState<T>& t, Direction<T> frame, T x,
                                    float limit, MaskOf<T> active) {
  if (!field.is_map()) {
    return propagate(t, x, field.bend, limit, active);
  }
  T const tgl = t.p[par_tgl];
  T const half = 0.5F * (x - t.x);
  T const turn = t.p[par_qpt] * field.bend * half;
  // The headings at a quarter and at half of the step.
  T const early_sin = clamp(t.p[par_sin] + 0.5F * turn, -max_sin, max_sin);
  T const half_arc = half / sqrt(1.F - square(early_sin));
  T const sin = clamp(t.p[par_sin] + turn, -max_sin, max_sin);
  Direction<T> const place{t.x + half, t.p[par_y] + half_arc * early_sin};
  auto const local = field.at(place, t.p[par_z] + tgl * half_arc, frame);
  // The field ahead of the track, and to its left.
  Direction<T> const across = turn_between<T>({sqrt(1.F - square(sin)), sin}, local.across);
  T const bend = local.along_z - tgl * across.cos;
  // What lies to the left tilts the track and changes its pT: half before the step, half after.
  MaskOf<T> const moves =
      active && abs(t.p[par_sin] + t.p[par_qpt] * bend * (x - t.x)) < T(limit - 1e-3F);
  T const tilt = select(moves, -t.p[par_qpt] * across.sin * half_arc, T(0.F));
  auto const kick = [&] {
    t.p[par_tgl] += tilt * (1.F + square(tgl));
    t.p[par_qpt] += t.p[par_qpt] * tilt * tgl;
  };
  kick();
  Step<T> const step = propagate(t, x, bend, limit, moves);
  kick();
  return step;
}

}  // namespace sagitta
