// The cellular automaton. A doublet and the beam line fix a helix; a doublet further in connects
// to it if its inner hit lies on that helix, in r-z and in curvature.
#include "algorithms/silicon/stub.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The chance that a hit has a track from the beam spot, per unit of q/pT around 1 GeV.
constexpr float tracks_per_qpt = 0.06F;

/// The hits that the bins of a window hold, most of the time.
constexpr int usual_hits = 16;

struct Connect {
  static constexpr char const* label = "sagitta::pixel::connect";
  ConstView<Doublet> doublets;  ///< On the first level; else `parents`.
  View<Cell> parents;
  PairTable next;
  HitsView hits;
  Model model;
  int most_skipped;
  bool makes_seeds;  ///< They are weighed later.
  Appender<Cell> append;

  [[nodiscard]] SAGITTA_INLINE Doublet doublet_of(int i) const {
    return is_given(parents) ? Doublet{parents[i].before.inner, parents[i].hit} : doublets[i];
  }

  /// How much likelier a track from the beam spot is to give the path so far than chance is.
  [[nodiscard]] SAGITTA_INLINE float log_odds_before(int i, Stub const& stub, int l,
                                                     float z0_variance, float more_odds) const {
    if (is_given(parents)) {
      return parents[i].log_odds + log(more_odds);
    }
    HitDetail const& inner = hits.detail[doublets[i].inner];
    float const outer_path = lane(stub.outer_path, l);
    float const inner_path = lane(stub.inner_path, l);
    // Without a field, only d0 and scattering spread the curvature.
    float const per_half_curvature = tracks_per_qpt * 2 / max(abs(model.bend), 1e-4F);
    float const z0_spread2 = square(model.beam_sigma_z) + z0_variance;
    constexpr float normal_peak = 0.4F;  // 1 / √(2π)
    float const per_z0 = normal_peak / sqrt(z0_spread2);
    float const odds = per_half_curvature * per_z0 * outer_path *
                       z_per_v(model.layers[inner.layer], lane(stub.ray.tgl, l)) /
                       (inner_path * square(outer_path - inner_path) *
                        hits.density(doublets[i].inner, model.layers[inner.layer]));
    return log(odds * more_odds) - 0.5F * square(lane(stub.ray.z0, l) - model.beam_z) / z0_spread2;
  }

  /// Makes the cells of one layer that connect to item i, in lane l, and tells whether there are
  /// any.
  [[nodiscard]] SAGITTA_INLINE bool connect(int i, int l, int event, Stub const& stub, int layer,
                                            Expected const& e, float z0_variance) const {
    auto const off_phi = [&](auto phi, auto r) {
      return phi - lane(e.phi, l) - lane(e.phi_per_r, l) * (r - lane(e.r, l));
    };
    auto const off_z = [&](auto z, auto r) {
      return z - lane(e.z, l) - lane(e.z_per_r, l) * (r - lane(e.r, l));
    };
    auto const test = [&](HitPack const& hit) {
      return lane(e.weight_phi, l) * square(off_phi(hit.phi, hit.r)) +
                 lane(e.weight_z, l) * square(off_z(hit.z, hit.r)) <
             Real(model.cuts.search_chi2);
    };
    int last = -1;

    hits.search<usual_hits>(event, layer, lane(e.phi, l), lane(e.reach, l), test, [&](int hit) {
      // Where modules overlap, two hits in line with the track make one cell, not two.
      HitDetail const& detail = hits.detail[hit];
      auto const& across = model.layers[layer].is_cylinder() ? hits.r : hits.z;
      float const stretch = z_per_v(model.layers[layer], lane(stub.ray.tgl, l));
      if (last >= 0 && abs(across[hit] - across[last]) > least_overlap_gap &&
          square(
              wrapped(off_phi(hits.phi[hit], hits.r[hit]) - off_phi(hits.phi[last], hits.r[last])) *
              hits.r[hit]) /
                      detail.var_u +
                  square((off_z(hits.z[hit], hits.r[hit]) - off_z(hits.z[last], hits.r[last])) /
                         stretch) /
                      detail.var_v <
              model.cuts.search_chi2) {
        return;
      }
      last = hit;
      if (makes_seeds) {
        append({nullptr, hit, doublets[i], 0, false});
        return;
      }
      float const odds = stretch * sqrt(lane(e.weight_phi, l) * lane(e.weight_z, l)) /
                         (2 * pi * lane(e.r, l) * hits.density(hit, model.layers[layer]));
      append({is_given(parents) ? &parents[i] : nullptr, hit, doublet_of(i),
              log_odds_before(i, stub, l, z0_variance, odds), false});
    });
    return last >= 0;
  }

  /// Those of some lanes that may have a hit, judged by z alone. Nine in ten have none, and these
  /// loops find that out with hardly a branch.
  [[nodiscard]] SAGITTA_INLINE unsigned promising(unsigned some, int line,
                                                  Expected const& e) const {
    constexpr int packs = packs_for(usual_hits);
    Int const first_bin = hits.grid.bin(e.phi - e.reach);
    Int const last_bin = hits.grid.bin(e.phi + e.reach);
    Real const z_at_axis = e.z - e.z_per_r * e.r;
    Real const reach_z = 1.05F * sqrt(model.cuts.search_chi2 / e.weight_z);
    Array<Range, lanes> ranges;
    for (int l = 0; l < lanes; ++l) {
      Range const range = hits.grid.in_bins(line, lane(first_bin, l), lane(last_bin, l));
      ranges[l] = {range.begin, (some >> static_cast<unsigned>(l) & 1U) != 0 ? range.end : 0};
    }
    unsigned found = lane_bits(abs(e.phi) + e.reach > Real(3.F));
    for (int l = 0; l < lanes; ++l) {
      Real least = 1e30F;
      int at = ranges[l].begin;
      do {
        SAGITTA_UNROLL
        for (int pack = 0; pack < packs; ++pack, at += lanes) {
          Real const off = load(hits.z, at) - lane(e.z_per_r, l) * load(hits.r, at);
          least = min(abs(off - lane(z_at_axis, l)), least);
        }
      } while (at < ranges[l].end);
      found |= (any(least < Real(lane(reach_z, l))) ? 1U : 0U) << static_cast<unsigned>(l);
    }
    return found & some;
  }

  /// For each lane, a pair of its layer and where its ray meets the inner one.
  struct Choice {
    Real pair;  ///< Its place in the table; −1 for none.
    CrossingOf<Real> at;
    Mask is_last;  ///< The ray may cross no layer further in.
  };

  /// The nearest layer that each ray may cross inside the one `before`. Barrels and disks follow
  /// each other in an order that depends on the ray.
  [[nodiscard]] SAGITTA_INLINE Choice nearest_inside(Choice const& before, Stub const& stub,
                                                     int event, Range pairs) const {
    Choice best{.pair = -1.F, .at = {}, .is_last = all_lanes<Real>()};
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const& pair = next.pairs[k];
      Mask const aims = stub.ray.tgl > Real(pair.least_tgl) && stub.ray.tgl < Real(pair.most_tgl);
      if (!any(aims)) {
        continue;
      }
      auto const at = cross(stub.ray, hits.layer_in(event, pair.inner));
      // Among layers that are equally far, such as the rings of one disk, the table decides.
      Mask const is_inside = at.path < before.at.path ||
                             (!(at.path > before.at.path) && Real(to_float(k)) > before.pair);
      Mask const crosses = aims && is_inside && at.is_possible();
      Mask const is_nearer = crosses && at.path > best.at.path;
      best = {
          select(is_nearer, Real(to_float(k)), best.pair),
          {select(is_nearer, at.path, best.at.path), select(is_nearer, at.radius, best.at.radius),
           select(is_nearer, at.inside, best.at.inside), select(is_nearer, at.blur, best.at.blur)},
          best.is_last && (!crosses || best.pair < Real(0.F))};
    }
    return best;
  }

  /// Makes the cells on each lane's chosen layer, and returns the lanes that have any.
  [[nodiscard]] SAGITTA_INLINE unsigned look(int first, unsigned open, int event, Stub const& stub,
                                             Choice const& choice, Real kink2) const {
    unsigned found = 0;
    while (open != 0) {
      unsigned rest = open;
      float const pair = lane(choice.pair, pop_lane<Real>(rest));
      unsigned const same = open & lane_bits(abs(choice.pair - pair) < Real(0.5F));
      open &= ~same;
      int const layer = next.pairs[truncate(pair)].inner;
      Expected const expected = stub.expect(hits.layer_in(event, layer), choice.at, kink2, model);
      unsigned looking = promising(same, event * hits.layers + layer, expected);
      Real const z0_variance =
          looking != 0 && !is_given(parents) && !makes_seeds ? stub.z0_variance(kink2) : 0.F;
      while (looking != 0) {
        int const l = pop_lane<Real>(looking);
        if (connect(first + l, l, event, stub, layer, expected, lane(z0_variance, l))) {
          found |= 1U << static_cast<unsigned>(l);
          if (is_given(parents)) {
            parents[first + l].goes_on = true;
          }
        }
      }
    }
    return found;
  }

  /// Tries the layers inside `from`, nearest first, for the lanes in `open`, until each has hits on
  /// one that it certainly crosses.
  SAGITTA_INLINE void go_inwards(int first, unsigned open, int event, Stub const& stub,
                                 int from) const {
    Range const pairs = next.of(from);
    Real const kink2 = stub.angle2(model.layers[from], model);
    Real skipped = 0.F;
    Choice choice{to_float(pairs.end), {.path = stub.inner_path}, all_lanes<Real>()};
    while (open != 0) {
      choice = nearest_inside(choice, stub, event, pairs);
      open &= ~lane_bits(choice.pair < Real(0.F));
      Mask const is_certain = choice.at.is_certain();
      open &= ~(look(first, open, event, stub, choice, kink2) & lane_bits(is_certain));
      skipped += select(is_certain, Real(1.F), Real(0.F));
      open &= ~lane_bits(choice.is_last || skipped > Real(to_float(most_skipped)));
    }
  }

  /// The doublets of up to a pack of items.
  struct Group {
    Stub stub;
    Array<int, lanes> from;  ///< The layers of the inner hits.
    Array<int, lanes> events;
  };

  SAGITTA_INLINE void fill(Group& group, int first, int last) const {
    for (int l = 0; l < lanes; ++l) {
      Doublet const doublet = doublet_of(min(first + l, last));
      group.stub.outer.set(l, hits, model.layers, doublet.outer);
      group.stub.inner.set(l, hits, model.layers, doublet.inner);
      group.from[l] = hits.detail[doublet.inner].layer;
      group.events[l] = hits.detail[doublet.inner].event;
    }
  }

  /// Neighbouring doublets mostly end on the same line, and those that do go together.
  SAGITTA_INLINE void extend(Group const& group, Range items) const {
    Stub const& stub = group.stub;
    for (unsigned left =
             lane_bits(Lanes<Real>::index() < items.size() && stub.outer_path > stub.inner_path);
         left != 0;) {
      unsigned rest = left;
      int const leader = pop_lane<Real>(rest);
      int const layer = group.from[leader];
      int const event = group.events[leader];
      unsigned same = 0;
      for (int l = 0; l < lanes; ++l) {
        same |= (static_cast<unsigned>(group.from[l] == layer) &
                 static_cast<unsigned>(group.events[l] == event))
                << static_cast<unsigned>(l);
      }
      if (next.of(layer).size() > 0) {
        go_inwards(items.begin, left & same, event, stub, layer);
      }
      left &= ~same;
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    // A stub is one long chain of divisions, and a CPU overlaps those of several.
    constexpr int together = grains.stub_packs;
    Array<Group, together> groups;
    for (int first = todo.begin; first < todo.end && !append.is_hopeless();
         first += together * lanes) {
      int const count = together == 1 ? 1 : min(together, (todo.end - first - 1) / lanes + 1);
      for (int g = 0; g < count; ++g) {
        fill(groups[g], first + g * lanes, todo.end - 1);
      }
      for (int g = 0; g < count; ++g) {
        groups[g].stub.solve();
      }
      for (int g = 0; g < count; ++g) {
        extend(groups[g], {first + g * lanes, todo.end});
      }
    }
  }
};

}  // namespace

CellGraph connect_cells(Stream& stream, Appended<Doublet> doublets, Hits const& hits,
                        Pass const& pass, std::size_t most_bytes) {
  CellGraph graph;
  for (int count = doublets.count; count > 0; count = graph.back().count) {
    View<Cell> const parents = graph.empty() ? View<Cell>() : graph.back().items.from(0);
    PairTable const next = pass.next[std::min(graph.size(), pass.next.size() - 1)];
    std::uint64_t const guess = 256 + (graph.empty() ? count / 2 : count);
    graph.push_back(collect<Cell>(
        stream, guess,
        [&](Appender<Cell> append) {
          launch(stream, count,
                 Connect{doublets.items, parents, next, hits.view, pass.model,
                         pass.seeding ? pass.seeding->skipped_layers
                                      : pass.model.cuts.max_skipped_layers,
                         pass.seeding.has_value(), append});
        },
        most_bytes));
    doublets = {};
    if (pass.seeding) {
      break;
    }
  }
  return graph;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
