#pragma once

#include "algorithms/silicon/stub.hpp"

// The way of doublets through the layers inside them. T is a pack, with a doublet in each lane.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// Up to a pack of items whose inner hits are on one line.
template <class T>
struct StubLot {
  Stub<T> const& stub;
  int first;  ///< The item in lane 0.
  int last;   ///< Of the thread's items.
  int event;
  int layer;
  T kink2;  ///< The scattering there.
};

/// For each lane, a pair of its layer and where its ray meets the inner one.
template <class T>
struct NextLayer {
  T pair;  ///< Its place in the table; −1 for none.
  CrossingOf<T> at;
  MaskOf<T> is_last;  ///< The ray may cross no layer further in.
};

template <class T>
struct Inwards {
  PairTable next;
  HitsView hits;
  Model model;
  int most_skipped;

  /// Makes stubs of the doublets `doublet_of(item)`, and calls `visit(lot, lanes)` for those that
  /// have layers inside them. It ends early once `is_hopeless()`.
  template <class DoubletOf, class Visit, class IsHopeless>
  SAGITTA_INLINE void walk(Range todo, DoubletOf const& doublet_of, Visit const& visit,
                           IsHopeless const& is_hopeless) const {
    // A stub is one long chain of divisions, and a CPU overlaps those of several.
    constexpr int together = grains.stub_packs;
    Array<Stub<T>, together> stubs;
    for (int first = todo.begin; first < todo.end; first += together * width) {
      bool const stops = is_hopeless();  // It is read beside the hits.
      int const count = together == 1 ? 1 : min(together, (todo.end - first - 1) / width + 1);
      Array<bool, together> goes_on;
      for (int g = 0; g < count; ++g) {
        fill(stubs[g], {first + g * width, todo.end}, doublet_of);
      }
      for (int g = 0; g < count; ++g) {
        goes_on[g] = may_go_on(stubs[g]);
        if (goes_on[g]) {
          stubs[g].solve();
        }
      }
      for (int g = 0; g < count && !stops; ++g) {
        if (goes_on[g]) {
          by_lines(stubs[g], {first + g * width, todo.end}, visit);
        }
      }
    }
  }

  static constexpr int width = Lanes<T>::count;

  template <class DoubletOf>
  SAGITTA_INLINE void fill(Stub<T>& stub, Range items, DoubletOf const& doublet_of) const {
    auto const fill_from = [&](auto const& item_in) {
      stub.outer = hits.in_lanes<T>([&](int l) { return doublet_of(item_in(l)).outer; });
      stub.inner = hits.in_lanes<T>([&](int l) { return doublet_of(item_in(l)).inner; });
    };
    if (items.size() >= width || width == 1) {
      fill_from([&](int l) { return std::ptrdiff_t{items.begin} + l; });
    } else {
      fill_from([&](int l) { return min(items.begin + l, items.end - 1); });
    }
  }

  /// It fails for the many packs that all end on an innermost layer.
  [[nodiscard]] SAGITTA_INLINE bool may_go_on(Stub<T> const& stub) const {
    int const tag = lane(stub.inner.tag, 0);
    return next.of(hits.layer_in_tag(tag)).size() > 0 || any(!(stub.inner.tag == tag));
  }

  /// Neighbouring doublets mostly end on the same line, and those that do go together.
  template <class Visit>
  SAGITTA_INLINE void by_lines(Stub<T> const& stub, Range items, Visit const& visit) const {
    for (unsigned left =
             lane_bits(Lanes<T>::index() < items.size() && stub.outer_path > stub.inner_path);
         left != 0;) {
      unsigned rest = left;
      int const tag = lane(stub.inner.tag, pop_lane<T>(rest));
      unsigned const same = lane_bits(stub.inner.tag == tag);
      int const layer = hits.layer_in_tag(tag);
      if (next.of(layer).size() > 0) {
        visit(StubLot<T>{stub, items.begin, items.end - 1, hits.event_in_tag(tag), layer,
                         stub.angle2(model.layers[layer], model)},
              left & same);
      }
      left &= ~same;
    }
  }

  /// Leads some lanes to the layers that they may cross, nearest first. At each it calls
  /// `look(lanes, layer, expected, next layer)`, which returns the lanes that stop.
  template <class Look>
  SAGITTA_INLINE void by_layers(StubLot<T> const& lot, unsigned open, Look const& look) const {
    Range const pairs = next.of(lot.layer);
    T skipped = 0.F;
    NextLayer<T> choice{to_float(pairs.end), {.path = lot.stub.inner_path}, all_lanes<T>()};
    while (open != 0) {
      choice = nearest_inside(choice, lot.stub, lot.event, pairs);
      open &= ~lane_bits(choice.pair < T(0.F));
      for (unsigned left = open; left != 0;) {
        unsigned rest = left;
        float const pair = lane(choice.pair, pop_lane<T>(rest));
        unsigned const same = left & lane_bits(abs(choice.pair - pair) < T(0.5F));
        left &= ~same;
        int const layer = next.pairs[truncate(pair)].inner;
        open &= ~look(same, layer,
                      lot.stub.expect(hits.layer_in(lot.event, layer), choice.at, lot.kink2, model),
                      choice);
      }
      skipped += select(choice.at.is_certain(), T(1.F), T(0.F));
      open &= ~lane_bits(choice.is_last || skipped > T(to_float(most_skipped)));
    }
  }

  /// The nearest layer that each ray may cross inside the one `before`. Barrels and disks follow
  /// each other in an order that depends on the ray.
  [[nodiscard]] SAGITTA_INLINE NextLayer<T> nearest_inside(NextLayer<T> const& before,
                                                           Stub<T> const& stub, int event,
                                                           Range pairs) const {
    NextLayer<T> best{.pair = -1.F, .at = {}, .is_last = all_lanes<T>()};
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const& pair = next.pairs[k];
      MaskOf<T> const aims = pair.admits(stub.ray.tgl);
      if (!any(aims)) {
        continue;
      }
      auto const at = cross(stub.ray, hits.layer_in(event, pair.inner));
      // Among layers that are equally far, such as the rings of one disk, the table decides.
      MaskOf<T> const is_inside =
          at.path < before.at.path || (!(at.path > before.at.path) && T(to_float(k)) > before.pair);
      MaskOf<T> const crosses = aims && is_inside && at.is_possible();
      MaskOf<T> const is_nearer = crosses && at.path > best.at.path;
      best = {
          select(is_nearer, T(to_float(k)), best.pair),
          {select(is_nearer, at.path, best.at.path), select(is_nearer, at.radius, best.at.radius),
           select(is_nearer, at.inside, best.at.inside), select(is_nearer, at.blur, best.at.blur)},
          best.is_last && (!crosses || best.pair < T(0.F))};
    }
    return best;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::silicon
