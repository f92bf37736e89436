// The doublets that tracks may start with, at their outer end.
#include "sagitta/algorithms/detail/pixel/tracks.hpp"
#include "sagitta/algorithms/detail/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// What errors and scattering add to the azimuth between two hits, in cm at the outer one.
constexpr float slack = 0.01F;

struct DoubletSearch {
  HitsView hits;
  PairTable starts;
  Model model;

  /// The least radius at which a track through the outer hit can meet a layer.
  [[nodiscard]] SAGITTA_INLINE float least_radius(Layer const& layer, float r, float z) const {
    if (layer.is_barrel) {
      return max(layer.position - layer.depth - model.beam_offset, 0.5F * layer.position);
    }
    float const share = (abs(layer.position) - layer.depth - model.cuts.max_z0) /
                        max(abs(z) - model.cuts.max_z0, 1e-3F);
    return max(max(0.9F * layer.low - model.beam_offset, 0.05F * r), share * r);
  }

  /// Whether a track through the outer hit can be within a layer's edges, and at a pair's angles.
  [[nodiscard]] SAGITTA_INLINE bool can_reach(LayerPair const& pair, float r, float z) const {
    float const least_tgl =
        max(pair.least_tgl * (pair.least_tgl > 0 ? 1.F : 1.3F), (z - model.cuts.max_z0) / r);
    float const most_tgl =
        min(pair.most_tgl * (pair.most_tgl < 0 ? 1.F : 1.3F), (z + model.cuts.max_z0) / r);
    return least_tgl < most_tgl;
  }

  /// Calls `visit(inner hit)` for each doublet of an outer hit.
  template <class Visit>
  SAGITTA_INLINE void for_each(int outer, Visit const& visit) const {
    float const r = hits.r[outer];
    if (!is_free(r)) {
      return;
    }
    HitDetail const& detail = hits.detail[outer];
    float const phi = hits.phi[outer];
    float const z = hits.z[outer];
    // dφ/dr of the softest track, at most; and what the largest d0 adds, times both radii.
    float const twist =
        model.max_half_curvature / sqrt(max(1 - square(model.max_half_curvature * r), 0.1F));
    float const offset = 3 * model.cuts.d0_sigma;
    Range const pairs = starts.of(detail.layer);
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const pair = starts.pairs[k];
      float const least = least_radius(model.layers[pair.inner], r, z);
      if (least > r || !can_reach(pair, r, z)) {
        continue;
      }
      auto const test = [&](HitPack const& inner) {
        Real const dr = r - inner.r;
        Real const dz = z - inner.z;
        return abs(inner.z * r - z * inner.r) < model.cuts.max_z0 * dr &&
               (abs(inner.phi - phi) * r - slack) * inner.r < dr * (twist * r * inner.r + offset) &&
               dz > (pair.least_tgl - 0.1F * abs(pair.least_tgl)) * dr &&
               dz < (pair.most_tgl + 0.1F * abs(pair.most_tgl)) * dr;
      };
      float const reach = (r - least) * (twist + offset / (r * least)) + slack / r;
      hits.search(detail.event, pair.inner, phi, reach, test,
                  [&](int inner, int /*lane*/) { visit(inner); });
    }
  }
};

struct CountDoublets {
  static constexpr char const* label = "sagitta::pixel::count_doublets";
  DoubletSearch search;
  std::uint64_t* counts;

  SAGITTA_INLINE void operator()(int outer) const {
    int count = 0;
    search.for_each(outer, [&](int /*inner*/) { ++count; });
    counts[outer] = count;
  }
};

struct FillDoublets {
  static constexpr char const* label = "sagitta::pixel::fill_doublets";
  DoubletSearch search;
  std::uint64_t const* offsets;
  Doublet* doublets;

  SAGITTA_INLINE void operator()(int outer) const {
    std::uint64_t slot = offsets[outer];
    std::uint64_t const end = offsets[outer + 1];
    if (slot == end) {
      return;
    }
    // A GPU compiler may round the two searches differently, so the count is not relied on.
    search.for_each(outer, [&](int inner) {
      if (slot < end) {
        doublets[slot++] = {outer, inner};
      }
    });
    for (; slot < end; ++slot) {
      doublets[slot] = {outer, outer};
    }
  }
};

}  // namespace

Buffer<Doublet> find_doublets(Stream& stream, Hits const& hits, Pass const& pass,
                              Model const& model) {
  DoubletSearch const search{hits.view, pass.starts, model};
  auto offsets = stream.buffer<std::uint64_t>(hits.count + 1);
  launch(stream, hits.count, CountDoublets{search, offsets.data()});
  auto doublets = stream.buffer<Doublet>(countable(counts_to_offsets(stream, offsets)));
  launch(stream, hits.count, FillDoublets{search, offsets.data(), doublets.data()});
  return doublets;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
