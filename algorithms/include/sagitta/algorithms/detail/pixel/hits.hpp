#pragma once

#include "sagitta/algorithms/detail/pixel/model.hpp"
#include "sagitta/algorithms/detail/primitives/grid.hpp"
#include "sagitta/algorithms/detail/transfer.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {

/// What searches do not need of a hit.
struct HitDetail {
  float x;
  float y;
  float var_u;    ///< Along φ.
  float var_v;    ///< Along z on a barrel, along r on a disk.
  float density;  ///< Hits per cm² around it.
  int layer;
  int event;
  std::uint32_t source;  ///< Its row in its event's input.
};

SAGITTA_INLINE float wrapped(float angle) {
  return angle - (angle > pi ? 2 * pi : 0.F) + (angle < -pi ? 2 * pi : 0.F);
}

/// A pack of hits in a search, with an azimuth that goes on through ±π.
struct HitPack {
  Real phi;
  Real r;
  Real z;
};

/// The hits of a batch, sorted by line and φ. A search may read a pack beyond the last.
struct HitsView {
  float* phi;
  float* r;  ///< With the mark of `is_free`.
  float* z;
  HitDetail* detail;
  Grid grid;
  int layers;

  /// Calls `visit(hit, its lane)` for the free hits of a layer that are within `reach` of
  /// `centre` in φ, and for which `test(pack)` holds.
  template <class Test, class Visit>
  SAGITTA_INLINE void search(int event, int layer, float centre, float reach, Test const& test,
                             Visit const& visit) const {
    reach = min(reach, 3.F);
    for (float shift = 0;;) {
      Slice const slice{centre - reach - shift, centre + reach - shift};
      Range const range = grid.covering(event * layers + layer, slice);
      for (int at = range.begin; at < range.end; at += lanes) {
        Real const own_phi = Lanes<Real>::load(phi + at);
        HitPack const pack{own_phi + shift, Lanes<Real>::load(r + at), Lanes<Real>::load(z + at)};
        Mask const passes = test(pack);
        unsigned bits = lane_bits(Lanes<Real>::index() + at < range.end && slice.holds(own_phi) &&
                                  is_free(pack.r) && passes);
        while (bits != 0) {
          int const l = pop_lane<Real>(bits);
          visit(at + l, l);
        }
      }
      if (shift != 0 || abs(centre) + reach < pi) {
        return;
      }
      shift = centre > 0 ? 2 * pi : -2 * pi;
    }
  }

  /// The first hit of an event, from which its own are numbered whatever the batch.
  [[nodiscard]] SAGITTA_INLINE int first_of(int event) const {
    return grid.offsets[event * layers * grid.bins];
  }
};

/// Two hits in one layer can be one particle's if their modules are this far apart, in cm.
inline constexpr float least_overlap_gap = 0.02F;

struct Hits {
  HitsView view;
  int count;
  int events;
  Buffer<float> phi, r, z;
  Buffer<HitDetail> detail;
  Buffer<int> offsets;
  Buffer<std::uint32_t> rejected;  ///< Per event.
};

/// Bins the valid hits of a batch by layer and φ. `first_event` only serves messages.
Hits index_hits(Stream& stream, Staged<SpacePoints> const& input, std::size_t first_event,
                Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::pixel
