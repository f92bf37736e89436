// The cellular automaton. A doublet and the beam line fix a helix; a doublet further in connects
// to it if its inner hit lies on that helix, in r-z and in curvature.
#include "sagitta/algorithms/detail/pixel/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// The chance that a hit has a track from the beam spot, per unit of q/pT around 1 GeV.
constexpr float tracks_per_qpt = 0.06F;
/// A layer's edge is uncertain by this much, in cm.
constexpr float edge = 0.3F;

/// The helix through a doublet and the beam line.
struct Stub {
  Ray ray;
  float outer_path;
  float inner_path;

  SAGITTA_INLINE Stub(HitsView const& hits, Doublet doublet) {
    float const outer_r = hits.r[doublet.outer];
    float const inner_r = hits.r[doublet.inner];
    float const turn = wrapped(hits.phi[doublet.outer] - hits.phi[doublet.inner]);
    float const chord2 =
        square(outer_r - inner_r) + outer_r * inner_r * square(turn * sinc(turn / 2));
    ray.half_curvature = turn * sinc(turn) / sqrt(chord2);
    outer_path = ray.path_to(outer_r);
    inner_path = ray.path_to(inner_r);
    ray.phi0 = hits.phi[doublet.inner] - ray.half_curvature * inner_path;
    ray.tgl = (hits.z[doublet.outer] - hits.z[doublet.inner]) / (outer_path - inner_path);
    ray.z0 = hits.z[doublet.inner] - ray.tgl * inner_path;
  }
};

/// How far a hit may be from a stub's helix: across it, and along z.
struct Spread {
  float u2;
  float z2;
};

struct Connect {
  static constexpr char const* label = "sagitta::pixel::connect";
  Doublet const* doublets;  ///< On the first level; else `parents`.
  Cell* parents;
  HitsView hits;
  Model model;
  Appender<Cell> append;

  /// What an error along a layer's surface, or an area on it, is in z at a fixed path.
  [[nodiscard]] SAGITTA_INLINE float z_per_v(int layer, float tgl) const {
    return model.layers[layer].is_barrel ? 1 : abs(tgl);
  }

  [[nodiscard]] SAGITTA_INLINE float var_z(int hit, float tgl) const {
    return hits.detail[hit].var_v * square(z_per_v(hits.detail[hit].layer, tgl));
  }

  /// The variance of the scattering angle in a layer, with Highland's logarithm taken as 0.87.
  [[nodiscard]] SAGITTA_INLINE float angle2(int layer, Ray const& ray) const {
    float const path = model.layers[layer].thickness * sqrt(1 + square(ray.tgl)) /
                       max(z_per_v(layer, ray.tgl), 0.05F);
    return square(0.87F * highland) * path *
           model.by_beta_p2(2 * ray.half_curvature, ray.tgl, square(model.cuts.search_mass));
  }

  /// The errors of a line through both hits in s-z, and of a parabola through them and the beam
  /// line across the track, at the path `s`.
  [[nodiscard]] SAGITTA_INLINE Spread spread(Stub const& stub, Doublet doublet, int layer, float s,
                                             float kink2) const {
    float const a = stub.outer_path;
    float const b = stub.inner_path;
    float const tgl = stub.ray.tgl;
    float const reciprocal = 1 / (a * b * (a - b));
    float const lever = (b - s) * a * b * reciprocal;
    float const of_beam = (b - s) * (a - s) * (a - b) * reciprocal;
    float const of_inner = s * (a - s) * a * reciprocal;
    float const of_outer = s * (b - s) * b * reciprocal;
    float const secant2 = 1 + square(tgl);
    float const own_u2 = max(square(model.layers[layer].sigma_u), hits.detail[doublet.inner].var_u);
    float const own_v2 = max(square(model.layers[layer].sigma_v), hits.detail[doublet.inner].var_v);
    // The track scatters at the inner hit, at the new one and, say half as much, further in.
    float const scattering = square(of_outer * (a - b)) + 1.5F * square(of_beam * s);
    return {own_u2 + square(of_inner) * hits.detail[doublet.inner].var_u +
                square(of_outer) * hits.detail[doublet.outer].var_u +
                square(of_beam * model.cuts.d0_sigma) + kink2 * secant2 * scattering,
            own_v2 * square(z_per_v(layer, tgl)) + square(1 + lever) * var_z(doublet.inner, tgl) +
                square(lever) * var_z(doublet.outer, tgl) + kink2 * square(secant2 * (b - s))};
  }

  /// How much likelier a track from the beam spot is to give a doublet than chance is.
  [[nodiscard]] SAGITTA_INLINE float doublet_log_odds(Stub const& stub, Doublet doublet) const {
    HitDetail const& inner = hits.detail[doublet.inner];
    float const gap = stub.outer_path - stub.inner_path;
    // Without a field, only d0 and scattering spread the curvature.
    float const per_half_curvature = tracks_per_qpt * 2 / max(abs(model.bend), 1e-4F);
    float const per_z0 = 0.4F / model.beam_sigma_z;
    float const per_area =
        per_half_curvature * per_z0 * stub.outer_path / (stub.inner_path * square(gap));
    return log(per_area * z_per_v(inner.layer, stub.ray.tgl) / inner.density) -
           0.5F * square(stub.ray.z0 / model.beam_sigma_z);
  }

  /// Makes the cells that connect to a doublet in one layer, and tells whether there are any.
  SAGITTA_INLINE bool connect(Stub const& stub, Doublet doublet, Cell const* parent, int layer,
                              Crossing const& at, float kink2) const {
    Ray const& ray = stub.ray;
    Layer const& surface = model.layers[layer];
    Spread const room = spread(stub, doublet, layer, at.path, kink2);
    float const reciprocal = 1 / (room.u2 * room.z2);
    float const weight_phi = square(at.radius) * room.z2 * reciprocal;
    float const weight_z = room.u2 * reciprocal;
    float const phi = wrapped(ray.phi0 + ray.half_curvature * at.path);
    float const z = ray.z0 + ray.tgl * at.path;
    // Hits lie off the surface, and are compared at their own radius.
    float const path_per_r = 1 + 0.6F * square(ray.half_curvature * at.radius);
    float const depth =
        surface.is_barrel ? surface.depth + model.beam_offset : surface.depth / abs(ray.tgl);
    float const reach =
        sqrt(model.cuts.search_chi2 / weight_phi) + abs(ray.half_curvature) * path_per_r * depth;

    Real off_phi = 0.F;
    Real off_z = 0.F;
    auto const test = [&](HitPack const& hit) {
      Real const further = (hit.r - at.radius) * path_per_r;
      off_phi = hit.phi - phi - ray.half_curvature * further;
      off_z = hit.z - z - ray.tgl * further;
      return weight_phi * square(off_phi) + weight_z * square(off_z) < Real(model.cuts.search_chi2);
    };
    int last = -1;
    float last_phi = 0;
    float last_z = 0;
    hits.search(hits.detail[doublet.inner].event, layer, phi, reach, test, [&](int hit, int l) {
      // Where modules overlap, two hits in line with the track make one cell, not two.
      float const* const across = surface.is_barrel ? hits.r : hits.z;
      if (last >= 0 && abs(across[hit] - across[last]) > least_overlap_gap &&
          square((lane(off_phi, l) - last_phi) * at.radius) / hits.detail[hit].var_u +
                  square(lane(off_z, l) - last_z) / var_z(hit, ray.tgl) <
              model.cuts.search_chi2) {
        return;
      }
      last = hit;
      last_phi = lane(off_phi, l);
      last_z = lane(off_z, l);
      float const odds =
          z_per_v(layer, ray.tgl) * sqrt(reciprocal) / (2 * pi * hits.detail[hit].density);
      float const before = parent != nullptr ? parent->log_odds : doublet_log_odds(stub, doublet);
      append({parent, hit, doublet, before + log(odds), false});
    });
    return last >= 0;
  }

  SAGITTA_INLINE void operator()(int i) const {
    Cell* const parent = doublets == nullptr ? parents + i : nullptr;
    Doublet const doublet =
        parent != nullptr ? Doublet{parent->before.inner, parent->hit} : doublets[i];
    int const from = hits.detail[doublet.inner].layer;
    Range const pairs = model.neighbours.of(from);
    if (pairs.size() == 0) {
      return;
    }
    Stub const stub(hits, doublet);
    if (!(stub.outer_path > stub.inner_path)) {
      return;
    }
    float const kink2 = angle2(from, stub.ray);
    bool found = false;
    int skipped = 0;
    for (int k = pairs.begin; k < pairs.end && skipped <= model.cuts.max_skipped_layers; ++k) {
      LayerPair const& pair = model.neighbours.pairs[k];
      if (stub.ray.tgl < pair.least_tgl || stub.ray.tgl > pair.most_tgl) {
        continue;
      }
      Crossing const at = cross(stub.ray, model.layers[pair.inner]);
      if (at.inside > -edge && at.path < stub.inner_path) {
        found = connect(stub, doublet, parent, pair.inner, at, kink2) || found;
        if (found) {
          break;
        }
        skipped += at.inside > edge ? 1 : 0;
      }
    }
    if (parent != nullptr) {
      parent->goes_on = found;
    }
  }
};

}  // namespace

CellGraph connect_cells(Stream& stream, Buffer<Doublet> doublets, Hits const& hits,
                        Model const& model) {
  CellGraph graph;
  for (int count = doublets.count(); count > 0; count = graph.back().count) {
    Cell* const parents = graph.empty() ? nullptr : graph.back().items.data();
    std::uint64_t const guess = 256 + (graph.empty() ? count / 2 : count);
    graph.push_back(collect<Cell>(stream, guess, [&](Appender<Cell> append) {
      launch(stream, count, Connect{doublets.data(), parents, hits.view, model, append});
    }));
    doublets = {};
  }
  return graph;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
