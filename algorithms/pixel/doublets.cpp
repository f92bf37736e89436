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

  /// The radii at which lines through the outer hit, with slopes in a range, meet a layer.
  [[nodiscard]] SAGITTA_INLINE Slice radii_on(Layer const& layer, float r, float z,
                                              float least_slope, float most_slope) const {
    float const depth = layer.depth + model.beam_offset;
    if (layer.is_barrel) {
      float const dr = r - layer.position;
      float const margin = depth * (1 + max(abs(least_slope), abs(most_slope)));
      bool const meets =
          z - most_slope * dr < layer.high + margin && z - least_slope * dr > layer.low - margin;
      return {max(layer.position - depth, 0.5F * layer.position), meets ? r : 0};
    }
    float const dz = abs(z - layer.position);
    float const flattest = max(z > layer.position ? least_slope : -most_slope, 1e-3F);
    return {max(max(layer.low - depth, 0.05F * r), r - (dz + depth) / flattest),
            min(r, layer.high + depth)};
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
    float const bent = min(square(model.max_half_curvature * r), 1.F);
    float const twist = model.max_half_curvature * (1 + bent * (0.5F + 1.5F * bent));
    float const by_r = 1 / r;
    float const least_turn = slack * by_r;
    float const offset = 3 * model.cuts.d0_sigma;
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const& pair = starts.pairs[k];
      // These slopes are against r, which grows more slowly than the path.
      float const least_slope =
          max(pair.least_tgl - 0.1F * abs(pair.least_tgl), (z - model.cuts.max_z0) * by_r);
      float const most_slope =
          min(pair.most_tgl + 0.1F * abs(pair.most_tgl), (z + model.cuts.max_z0) * by_r);
      Slice const radii = radii_on(model.layers[pair.inner], r, z, least_slope, most_slope);
      if (!(least_slope < most_slope && radii.low < radii.high)) {
        continue;
      }
      float const turn_per_r = twist + offset * by_r / radii.low;
      auto const test = [&](HitPack const& inner) {
        Real const dr = r - inner.r;
        Real const dz = z - inner.z;
        // The cuts on z0 and on tan λ together leave one range of slopes.
        return dz > least_slope * dr && dz < most_slope * dr &&
               abs(inner.phi - phi) < dr * turn_per_r + least_turn;
      };
      float const reach = (r - radii.low) * turn_per_r + least_turn;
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
