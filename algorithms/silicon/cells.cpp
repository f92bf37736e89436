// The cellular automaton. A doublet and the beam line fix a helix; a doublet further in connects
// to it if its inner hit lies on that helix, in r-z and in curvature.
#include "algorithms/silicon/third_hit.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// What the fit adds to the log odds of a path, at most, for pointing at the beam line.
constexpr float hoped_pointing = 2;
/// A further layer may add this much more than the one before.
constexpr float hoped_rise = 1;

/// Nine in ten of the doublets that a thread takes at a time give none.
using Cells = Outbox<Cell, grains.cells>;

struct Connect {
  static constexpr char const* label = "sagitta::pixel::connect";
  ConstView<Doublet> doublets;  ///< On the first level; else `parents`.
  View<Cell> parents;
  PairTable next;
  HitsView hits;
  ConesView cones;
  Model model;
  int most_skipped;
  bool makes_seeds;  ///< They are weighed later.
  Appender<Cell> append;

  [[nodiscard]] SAGITTA_INLINE Doublet doublet_of(int i) const {
    return is_given(parents) ? Doublet{parents[i].before.inner, parents[i].hit} : doublets[i];
  }

  /// Up to a pack of items whose inner hits are on one line.
  struct Lot {
    Stub const& stub;
    int first;  ///< The item in lane 0.
    int last;   ///< Of the thread's items.
    int event;
    int layer;
    Real kink2;  ///< The scattering there.
  };

  /// What a hit in a layer would make of each lane's path.
  struct Prospect {
    Real log_odds = 0.F;
    Real chi2 = 0.F;  ///< Of the path so far.
    Real most_chi2;   ///< Of the hit.
  };

  /// Where hits crowd, a path can afford only a small χ² if it is to become a track. So windows
  /// narrow as pile-up grows, and the paths that chance makes grow far more slowly than it.
  [[nodiscard]] SAGITTA_INLINE Prospect prospect(Lot const& lot, int layer, Expected const& e,
                                                 Mask is_last) const {
    Stub const& stub = lot.stub;
    int const line = lot.event * hits.layers;
    Real const odds = z_per_v(model.layers[layer], stub.ray.tgl) * sqrt(e.weight_phi * e.weight_z) /
                      (2 * pi * e.r * hits.density(line + layer, e.r, e.z, model.layers[layer]));
    Prospect made{.most_chi2 = model.cuts.search_chi2};
    Real const gain = log_of(odds);
    if (is_given(parents)) {
      auto const parent = [&](int l) -> Cell const& {
        return parents[min(lot.first + l, lot.last)];
      };
      made.log_odds = gain + from_lanes<Real>([&](int l) { return parent(l).log_odds; });
      made.chi2 = from_lanes<Real>([&](int l) { return parent(l).chi2; });
    } else {
      made.log_odds = stub.log_odds(
          lot.kink2,
          hits.density(line + lot.layer, stub.inner.r, stub.inner.z, model.layers[lot.layer]), odds,
          model);
    }
    Real const spare = made.log_odds + hoped_pointing - model.cuts.min_score +
                       select(is_last, Real(0.F), max(gain, Real(0.F)) + hoped_rise);
    // The fit's misfit, solved for the χ² of a path of four hits.
    Real const affordable =
        tail_freedom * (exp_bound(clamp(spare * (2 / (tail_freedom + 3)), -1.F, 40.F)) - 1.F);
    made.most_chi2 = min(affordable - made.chi2, made.most_chi2);
    return made;
  }

  /// Makes the cells of one layer that connect to lane l, and tells whether there are any.
  [[nodiscard]] SAGITTA_INLINE bool connect(Lot const& lot, int l, int layer,
                                            ThirdHits const& third, Prospect const& hoped,
                                            Cells& cells) const {
    int const i = lot.first + l;
    Cell cell{is_given(parents) ? &parents[i] : nullptr,
              0,
              doublet_of(i),
              lane(hoped.log_odds, l),
              0,
              false};
    HitDetail const* last = nullptr;
    float last_off_phi = 0;
    float last_off_z = 0;
    third.for_each(l, lane(hoped.most_chi2, l), [&](int hit) {
      HitDetail const& own = hits.detail[hit];
      float const off_phi = third.off_phi(l, wrapped(own.phi - lane(third.e.phi, l)), own.r);
      float const off_z = third.off_z(l, own.z, own.r);
      // Where modules overlap, two hits in line with the track make one cell, not two.
      if (last != nullptr &&
          abs(own.on_disk > 0 ? own.z - last->z : own.r - last->r) > least_overlap_gap &&
          square((off_phi - last_off_phi) * own.r) / own.var_u +
                  square((off_z - last_off_z) /
                         z_per_v(model.layers[layer], lane(lot.stub.ray.tgl, l))) /
                      own.var_v <
              model.cuts.search_chi2) {
        return;
      }
      last = &own;
      last_off_phi = off_phi;
      last_off_z = off_z;
      cell.hit = hit;
      cell.chi2 = lane(hoped.chi2, l) + lane(third.e.weight_phi, l) * square(off_phi) +
                  lane(third.e.weight_z, l) * square(off_z);
      cells(cell);
    });
    return last != nullptr;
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
  [[nodiscard]] SAGITTA_INLINE unsigned look(Lot const& lot, unsigned open, Choice const& choice,
                                             Cells& cells) const {
    unsigned found = 0;
    while (open != 0) {
      unsigned rest = open;
      float const pair = lane(choice.pair, pop_lane<Real>(rest));
      unsigned const same = open & lane_bits(abs(choice.pair - pair) < Real(0.5F));
      open &= ~same;
      int const layer = next.pairs[truncate(pair)].inner;
      int const line = lot.event * hits.layers + layer;
      Expected const expected = lot.stub.expect(hits.seen[line], choice.at, lot.kink2, model);
      ThirdHits const third(expected, hits, cones, line, model.cuts.search_chi2, model.beam_z);
      unsigned looking = third.promising(same);
      if (looking == 0) {
        continue;
      }
      Prospect const hoped = makes_seeds ? Prospect{.most_chi2 = model.cuts.search_chi2}
                                         : prospect(lot, layer, expected, choice.is_last);
      for (looking &= lane_bits(hoped.most_chi2 > Real(0.F)); looking != 0;) {
        int const l = pop_lane<Real>(looking);
        if (connect(lot, l, layer, third, hoped, cells)) {
          found |= 1U << static_cast<unsigned>(l);
          if (is_given(parents)) {
            parents[lot.first + l].goes_on = true;
          }
        }
      }
    }
    return found;
  }

  /// Tries the layers inside a lot's, nearest first, for the lanes in `open`, until each has hits
  /// on one that it certainly crosses.
  SAGITTA_INLINE void go_inwards(Lot const& lot, unsigned open, Cells& cells) const {
    Range const pairs = next.of(lot.layer);
    Real skipped = 0.F;
    Choice choice{to_float(pairs.end), {.path = lot.stub.inner_path}, all_lanes<Real>()};
    while (open != 0) {
      choice = nearest_inside(choice, lot.stub, lot.event, pairs);
      open &= ~lane_bits(choice.pair < Real(0.F));
      Mask const is_certain = choice.at.is_certain();
      open &= ~(look(lot, open, choice, cells) & lane_bits(is_certain));
      skipped += select(is_certain, Real(1.F), Real(0.F));
      open &= ~lane_bits(choice.is_last || skipped > Real(to_float(most_skipped)));
    }
  }

  /// The doublets of up to a pack of items.
  struct Group {
    Stub stub;
    Int inner;
  };

  SAGITTA_INLINE void fill(Group& group, int first, int last) const {
    Array<Doublet, lanes> some;
    Doublet const* own = some.values;
    if (lanes > 1 && !is_given(parents) && first + lanes <= last) {
      own = checked(doublets, first, lanes);
    } else {
      for (int l = 0; l < lanes; ++l) {
        some[l] = doublet_of(min(first + l, last));
      }
    }
    group.stub.outer = hits.in_lanes([&](int l) { return own[l].outer; });
    group.stub.inner = hits.in_lanes([&](int l) { return own[l].inner; });
    group.inner = bits_of(from_lanes<Real>([&](int l) { return from_bits(own[l].inner); }));
  }

  /// Neighbouring doublets mostly end on the same line, and those that do go together.
  SAGITTA_INLINE void extend(Group const& group, Range items, Cells& cells) const {
    Stub const& stub = group.stub;
    for (unsigned left =
             lane_bits(Lanes<Real>::index() < items.size() && stub.outer_path > stub.inner_path);
         left != 0;) {
      unsigned rest = left;
      HitDetail const& leader = hits.detail[lane(group.inner, pop_lane<Real>(rest))];
      unsigned const same =
          lanes == 1 ? left
                     : lane_bits(!(group.inner < hits.first_of(leader.event, leader.layer)) &&
                                 group.inner < hits.first_of(leader.event, leader.layer + 1));
      if (next.of(leader.layer).size() > 0) {
        go_inwards({stub, items.begin, items.end - 1, leader.event, leader.layer,
                    stub.angle2(model.layers[leader.layer], model)},
                   left & same, cells);
      }
      left &= ~same;
    }
  }

  SAGITTA_FUNCTION void operator()(Neighbourhood const& near, Range todo) const {
    // A stub is one long chain of divisions, and a CPU overlaps those of several.
    constexpr int together = grains.stub_packs;
    Array<Group, together> groups;
    Cells::Storage storage;
    Cells cells{append, storage};
    for (int first = todo.begin; first < todo.end; first += together * lanes) {
      bool const is_hopeless = append.is_hopeless();  // It is read beside the hits.
      int const count = together == 1 ? 1 : min(together, (todo.end - first - 1) / lanes + 1);
      for (int g = 0; g < count; ++g) {
        fill(groups[g], first + g * lanes, todo.end - 1);
      }
      for (int g = 0; g < count; ++g) {
        groups[g].stub.solve();
      }
      for (int g = 0; g < count && !is_hopeless; ++g) {
        extend(groups[g], {first + g * lanes, todo.end}, cells);
      }
    }
    cells.close(near);
  }
};

}  // namespace

CellGraph connect_cells(Stream& stream, Appended<Doublet> doublets, Hits const& hits,
                        Cones const& cones, Pass const& pass, std::size_t most_bytes) {
  CellGraph graph;
  for (int count = doublets.count; count > 0; count = graph.back().count) {
    View<Cell> const parents = graph.empty() ? View<Cell>() : graph.back().items.from(0);
    PairTable const next = pass.next[std::min(graph.size(), pass.next.size() - 1)];
    // In a crowd each doublet has several cells, and to count them would double the work.
    std::uint64_t const guess = 256 + (is_given(cones.view.lines) ? std::uint64_t{3} * count
                                       : graph.empty()            ? count / 2
                                                                  : count);
    graph.push_back(collect<Cell>(
        stream, guess,
        [&](Appender<Cell> append) {
          launch(stream, count,
                 Connect{doublets.items, parents, next, hits.view, cones.view, pass.model,
                         pass.skipped_layers, pass.makes_seeds, append});
        },
        most_bytes));
    doublets = {};
    if (pass.makes_seeds) {
      break;
    }
  }
  return graph;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
