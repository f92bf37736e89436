// The doublets that tracks may start with, at their outer end.
#include "sagitta/algorithms/detail/pixel/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// What errors and scattering add to the azimuth between two hits, in cm at the outer one.
constexpr float slack = 0.01F;

struct FindDoublets {
  static constexpr char const* label = "sagitta::pixel::find_doublets";
  HitsView hits;
  PairTable starts;
  Model model;
  Appender<Doublet> append;

  /// The least radius at which a track through the outer hit can meet a layer.
  [[nodiscard]] SAGITTA_INLINE float least_radius(Layer const& layer, float r, float z) const {
    if (layer.is_barrel) {
      return max(layer.position - layer.depth - model.beam_offset, 0.5F * layer.position);
    }
    float const share = (abs(layer.position) - layer.depth - model.cuts.max_z0) /
                        max(abs(z) - model.cuts.max_z0, 1e-3F);
    return max(max(0.9F * layer.low - model.beam_offset, 0.05F * r), share * r);
  }

  /// Whether a track from the beam spot through the outer hit can be at a pair's angles.
  [[nodiscard]] SAGITTA_INLINE bool can_reach(LayerPair const& pair, float r, float z) const {
    return pair.least_tgl * r < z + model.cuts.max_z0 && pair.most_tgl * r > z - model.cuts.max_z0;
  }

  /// Calls `visit(inner hit)` for each doublet of an outer hit.
  template <class Visit>
  SAGITTA_INLINE void for_each(int outer, Visit const& visit) const {
    float const r = hits.r[outer];
    HitDetail const& detail = hits.detail[outer];
    Range const pairs = starts.of(detail.layer);
    if (pairs.size() == 0 || !is_free(r)) {
      return;
    }
    float const phi = hits.phi[outer];
    float const z = hits.z[outer];
    // dφ/dr of the softest track, at most; and what the largest d0 adds, times both radii.
    float const twist =
        model.max_half_curvature / sqrt(max(1 - square(model.max_half_curvature * r), 0.1F));
    float const offset = 3 * model.cuts.d0_sigma;
    for (int k = pairs.begin; k < pairs.end; ++k) {
      // These slopes are against r, which grows more slowly than the path.
      LayerPair pair = starts.pairs[k];
      pair.least_tgl -= 0.1F * abs(pair.least_tgl);
      pair.most_tgl += 0.1F * abs(pair.most_tgl);
      if (!can_reach(pair, r, z)) {
        continue;
      }
      float const least = min(least_radius(model.layers[pair.inner], r, z), r);
      auto const test = [&](HitPack const& inner) {
        Real const dr = r - inner.r;
        Real const dz = z - inner.z;
        return abs(inner.z * r - z * inner.r) < model.cuts.max_z0 * dr &&
               (abs(inner.phi - phi) * r - slack) * inner.r < dr * (twist * r * inner.r + offset) &&
               dz > pair.least_tgl * dr && dz < pair.most_tgl * dr;
      };
      float const reach = (r - least) * (twist + offset / (r * least)) + slack / r;
      hits.search<24>(detail.event, pair.inner, phi, reach, test, visit);
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    // Threads would queue at the counter if each doublet went there alone.
    constexpr int room = on_device ? 16 : 512;
    Array<Doublet, room> found;
    int count = 0;
    for (int outer = todo.begin; outer < todo.end; ++outer) {
      for_each(outer, [&](int inner) {
        found[count++] = {outer, inner};
        if (count == room) {
          append(found.values, room);
          count = 0;
        }
      });
    }
    append(found.values, count);
  }
};

}  // namespace

Appended<Doublet> find_doublets(Stream& stream, Hits const& hits, Pass const& pass,
                                Model const& model) {
  // Each hit has partners in proportion to its event's hits.
  constexpr int hits_per_partner = 4000;
  std::uint64_t const count = hits.count;
  std::uint64_t const guess =
      count * (1 + std::min<std::uint64_t>(count / hits.events / hits_per_partner, 16));
  return collect<Doublet>(stream, guess, [&](Appender<Doublet> append) {
    launch(stream, hits.count, FindDoublets{hits.view, pass.starts, model, append});
  });
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
