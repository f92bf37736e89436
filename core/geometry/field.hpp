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

/// A uniform field or a map, as kernels read it.
struct Field {
  float bend = 0;  ///< The curvature for a q/pT of 1; of a map, the mean. 0 without a field.
  std::span<FieldCell const> cells{};
  int r_cells = 0;
  int z_cells = 0;
  float first_r = 0;
  float first_z = 0;
  float cells_per_r = 0;
  float cells_per_z = 0;

  template <class T>
  struct Local {
    T radial;
    T along_z;
  };

  [[nodiscard]] SAGITTA_INLINE bool is_map() const { return !cells.empty(); }

  /// Of a map. Beyond it, the field is that of its edge.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE Local<T> at(T r, T z) const {
    T const u = clamp((r - first_r) * cells_per_r, 0.F, to_float(r_cells));
    T const v = clamp((z - first_z) * cells_per_z, 0.F, to_float(z_cells));
    auto const i = min(truncate(u), typename Lanes<T>::Int(r_cells - 1));
    auto const j = min(truncate(v), typename Lanes<T>::Int(z_cells - 1));
    T const du = u - to_float(i);
    T const dv = v - to_float(j);
    auto const component = [&](Array<float, 4> const& first) {
      auto const c = load_fours<T>(first.values, (i * z_cells + j) * 2);
      return c[0] + du * c[1] + dv * (c[2] + du * c[3]);
    };
    return {component(cells[0].radial), component(cells[0].along_z)};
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
    return field;
  }

  /// The most that the field differs from its mean where tracks are, over the mean.
  [[nodiscard]] float variation() const { return variation_; }

 private:
  Field sizes_;
  std::vector<FieldCell> cells_;
  float variation_ = 0;
};

/// A step through a map is no longer than this, in cm.
inline constexpr float max_map_step = 10;

/// As `propagate` in a uniform field. In a map, the step takes the field at its middle, and should
/// be no longer than `max_map_step`.
template <class T>
SAGITTA_INLINE Step<T> propagate_in(Field const& field, TrackState<T>& t, T x, float limit,
                                    MaskOf<T> active) {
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
  T const r = sqrt(square(place.cos) + square(place.sin));
  auto const local = field.at(r, t.p[par_z] + tgl * half_arc);
  // The radial field ahead of the track, and to its left.
  Direction<T> const radial = turn_between<T>({sqrt(1.F - square(sin)), sin}, place);
  T const per_r = local.radial / max(r, T(1e-3F));
  T const bend = local.along_z - tgl * per_r * radial.cos;
  // What lies to the left tilts the track and changes its pT: half before the step, half after.
  MaskOf<T> const moves =
      active && abs(t.p[par_sin] + t.p[par_qpt] * bend * (x - t.x)) < T(limit - 1e-3F);
  T const tilt = select(moves, -t.p[par_qpt] * per_r * radial.sin * half_arc, T(0.F));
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
