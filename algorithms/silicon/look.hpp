#pragma once

#include "algorithms/silicon/triplet.hpp"

// The search for a track's hit on one layer.
namespace sagitta::SAGITTA_BACKEND::silicon {

using following::Option;
using Options = following::Options<2>;

/// One lane's track among the hits of its layer.
struct Look : following::Sight {
  Filter const& filter;

  /// Whether two hits of the layer are on different sensors, and so can be one particle's.
  [[nodiscard]] SAGITTA_INLINE bool are_apart(int a, int b) const {
    HitsView const& hits = filter.hits;
    auto const& across = filter.model.layers[layer].is_cylinder() ? hits.r : hits.z;
    return abs(across[a] - across[b]) > least_overlap_gap ||
           (is_given(hits.turned) &&
            abs(turn_between(hits.turned[a].stereo, hits.turned[b].stereo).sin) > 1e-3F);
  }

  /// Whether two options look like one particle's hits on two sensors.
  [[nodiscard]] SAGITTA_INLINE bool go_together(Option const& a, Option const& b) const {
    HitDetail const& detail = filter.hits.detail[a.hit];
    float const apart2 = square(a.path - b.path);
    float const secant2 = 1 + square(lane(track.state.p[par_tgl], l));
    return are_apart(a.hit, b.hit) &&
           square(a.dy - b.dy) /
                       (2 * (detail.var_u + detail.var_v * square(lane(window.radial.sin, l))) +
                        apart2 * cov(par_sin, par_sin)) +
                   square(a.dz - b.dz) /
                       (2 * secant2 * detail.var_v + apart2 * cov(par_tgl, par_tgl)) <
               filter.cuts.chi2;
  }

  [[nodiscard]] SAGITTA_INLINE Option option_of(int hit) const {
    HitsView const& hits = filter.hits;
    Direction<float> const place = local({hits.detail[hit].x, hits.detail[hit].y});
    float const by_r = 1 / hits.r[hit];
    Option option = weigh(hit, {.place = place,
                                .z = hits.z[hit],
                                .normal = {place.cos * by_r, place.sin * by_r},
                                .errors = hits.errors_of(hit),
                                .on_disk = !filter.model.layers[layer].is_cylinder()});
    option.worth -= is_free(hits.r[hit]) ? 0 : filter.share_penalty;
    return option;
  }

  /// Among the hits for which `is_allowed(hit)` holds.
  template <class IsAllowed>
  [[nodiscard]] SAGITTA_INLINE Options options(bool may_share, IsAllowed const& is_allowed) const {
    if (!is_open()) {
      return {};
    }
    Mask const takes_all = Real(may_share ? 1.F : 0.F) > Real(0.F);
    auto const test = [takes_all, near = is_near()](HitPack const& hit) {
      return near(hit) && (takes_all || is_free(hit.r));
    };
    Options found;
    filter.hits.search<16, Among::all>(
        event * filter.hits.layers + layer, lane(window.phi, l), lane(window.reach_phi, l), test,
        [&](int hit) {
          if (is_allowed(hit)) {
            found.offer(option_of(hit));
          }
        },
        crew);
    return found;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
