// The cellular automaton. A doublet and the beam line fix a helix; a doublet further in connects
// to it if its inner hit lies on that helix, in r-z and in curvature.
#include "algorithms/silicon/inwards.hpp"
#include "algorithms/silicon/third_hit.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// What the fit adds to the log odds of a path, at most, for pointing at the beam line.
constexpr float hoped_pointing = 2;
/// A further layer may add this much more than the one before.
constexpr float hoped_rise = 1;

using Cells = Outbox<Cell, grains.cells>;

struct Connect : Inwards<Wide> {
  static constexpr char const* label = "sagitta::pixel::connect";
  ConstView<Doublet> doublets;  ///< On the first level; else `parents`.
  View<Cell> parents;
  ConesView cones;
  bool makes_seeds;  ///< They are weighed later.
  Appender<Cell> append;

  [[nodiscard]] SAGITTA_INLINE Doublet doublet_of(int i) const {
    return is_given(parents) ? Doublet{parents[i].before.inner, parents[i].hit} : doublets[i];
  }

  using Lot = StubLot<Wide>;

  /// What a hit in a layer would make of each lane's path.
  struct Prospect {
    Wide log_odds = 0.F;
    Wide chi2 = 0.F;  ///< Of the path so far.
    Wide most_chi2;   ///< Of the hit.
  };

  /// Where hits crowd, a path can afford only a small χ² if it is to become a track. So windows
  /// narrow as pile-up grows, and the paths that chance makes grow far more slowly than it.
  [[nodiscard]] SAGITTA_INLINE Prospect prospect(Lot const& lot, int layer, Expected<Wide> const& e,
                                                 WideMask is_last) const {
    Stub<Wide> const& stub = lot.stub;
    int const line = lot.event * hits.layers;
    Wide const odds = z_per_v(model.layers[layer], stub.ray.tgl) * sqrt(e.weight_phi * e.weight_z) /
                      (2 * pi * e.r * hits.density(line + layer, e.r, e.z, model.layers[layer]));
    Prospect made{.most_chi2 = model.cuts.search_chi2};
    Wide const gain = log_of(odds);
    if (is_given(parents)) {
      auto const parent = [&](int l) -> Cell const& {
        return parents[min(lot.first + l, lot.last)];
      };
      made.log_odds = gain + from_lanes<Wide>([&](int l) { return parent(l).log_odds; });
      made.chi2 = from_lanes<Wide>([&](int l) { return parent(l).chi2; });
    } else {
      made.log_odds = stub.log_odds(
          lot.kink2,
          hits.density(line + lot.layer, stub.inner.r, stub.inner.z, model.layers[lot.layer]), odds,
          model);
    }
    Wide const spare = made.log_odds + hoped_pointing - model.cuts.min_score +
                       select(is_last, Wide(0.F), max(gain, Wide(0.F)) + hoped_rise);
    // The fit's misfit, solved for the χ² of a path of four hits.
    Wide const affordable =
        tail_freedom * (exp_bound(clamp(spare * (2 / (tail_freedom + 3)), -1.F, 40.F)) - 1.F);
    made.most_chi2 = min(affordable - made.chi2, made.most_chi2);
    return made;
  }

  /// Makes the cells of one layer that connect to lane l, and tells whether there are any.
  [[nodiscard]] SAGITTA_INLINE bool connect(Lot const& lot, int l, int layer,
                                            ThirdHits<Wide> const& third, Prospect const& hoped,
                                            Cells& cells) const {
    int const i = lot.first + l;
    int last = -1;
    float last_off_phi = 0;
    float last_off_z = 0;
    third.for_each(l, lane(hoped.most_chi2, l), [&](int hit, float phi, float r, float z) {
      float const apart = phi - lane(third.e.phi, l);
      float const off_phi = third.off_phi(l, abs(apart) > pi ? wrapped(apart) : apart, r);
      float const off_z = third.off_z(l, z, r);
      // Where modules overlap, two hits in line with the track make one cell, not two.
      if (HitDetail const& own = hits.detail[hit];
          last >= 0 &&
          abs(own.is_on_disk() ? z - hits.z[last] : r - hits.r[last]) > least_overlap_gap &&
          square((off_phi - last_off_phi) * r) / own.var_u +
                  square((off_z - last_off_z) /
                         z_per_v(model.layers[layer], lane(lot.stub.ray.tgl, l))) /
                      own.var_v <
              model.cuts.search_chi2) {
        return;
      }
      last = hit;
      last_off_phi = off_phi;
      last_off_z = off_z;
      prefetch(hits.detail, hit);
      Cell& cell = cells.items[cells.count];
      cell.parent = is_given(parents) ? &parents[i] : nullptr;
      cell.hit = hit;
      cell.before = doublet_of(i);
      cell.log_odds = lane(hoped.log_odds, l);
      cell.chi2 = lane(hoped.chi2, l) + lane(third.e.weight_phi, l) * square(off_phi) +
                  lane(third.e.weight_z, l) * square(off_z);
      cell.goes_on = false;
      cells.written(1);
    });
    return last >= 0;
  }

  /// Makes the cells of some lanes on a layer, and returns the lanes that have any.
  [[nodiscard]] SAGITTA_INLINE unsigned look(Lot const& lot, unsigned some, int layer,
                                             Expected<Wide> const& expected, WideMask is_last,
                                             Cells& cells) const {
    ThirdHits<Wide> const third(expected, hits, cones, lot.event * hits.layers + layer, model);
    Prospect const hoped = makes_seeds ? Prospect{.most_chi2 = model.cuts.search_chi2}
                                       : prospect(lot, layer, expected, is_last);
    unsigned found = 0;
    for (some &= lane_bits(hoped.most_chi2 > Wide(0.F)); some != 0;) {
      int const l = pop_lane<Wide>(some);
      if (connect(lot, l, layer, third, hoped, cells)) {
        found |= 1U << static_cast<unsigned>(l);
        if (is_given(parents)) {
          parents[lot.first + l].goes_on = true;
        }
      }
    }
    return found;
  }

  SAGITTA_FUNCTION void operator()(Neighbourhood const& near, Range todo) const {
    Cells::Storage storage;
    Cells cells{append, storage};
    // A doublet goes on until it has hits on a layer that it certainly crosses.
    auto const grow = [&](Lot const& lot, unsigned open) {
      by_layers(lot, open,
                [&](unsigned some, int layer, Expected<Wide> const& expected,
                    NextLayer<Wide> const& choice) {
                  return look(lot, some, layer, expected, choice.is_last, cells) &
                         lane_bits(choice.at.is_certain());
                });
    };
    walk(
        todo, [this](int i) { return doublet_of(i); }, grow,
        [this] { return append.is_hopeless(); });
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
    std::uint64_t const guess = 256 + std::uint64_t{is_given(cones.view.lines) ? 4U : 2U} * count;
    graph.push_back(collect<Cell>(
        stream, guess,
        [&](Appender<Cell> append) {
          launch(stream, count,
                 Connect{{next, hits.view, pass.model, pass.skipped_layers},
                         doublets.items,
                         parents,
                         cones.view,
                         pass.makes_seeds,
                         append});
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
