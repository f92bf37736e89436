// Nine in ten doublets have no hit further in on their helix. This finds that out with hardly a
// branch, so that all lanes have work when cells are made of the others.
#include "algorithms/silicon/inwards.hpp"
#include "algorithms/silicon/third_hit.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

struct SiftDoublets {
  static constexpr char const* label = "sagitta::pixel::sift_doublets";
  ConstView<Doublet> doublets;
  Inwards<Wide> inwards;
  ConesView cones;
  Appender<Doublet> append;

  using Kept = Outbox<Doublet, grains.cells>;

  /// Keeps those of some lanes that may have a hit on any layer that they cross.
  SAGITTA_INLINE void sift(StubLot<Wide> const& lot, unsigned some, Kept& kept) const {
    Stub<Wide> const& stub = lot.stub;
    Range const pairs = inwards.next.of(lot.layer);
    for (int k = pairs.begin; k < pairs.end; ++k) {
      LayerPair const& pair = inwards.next.pairs[k];
      unsigned open = some & lane_bits(pair.admits(stub.ray.tgl));
      if (open == 0) {
        continue;
      }
      Sensor const& layer = inwards.hits.layer_in(lot.event, pair.inner);
      auto const at = cross(stub.ray, layer);
      open &= lane_bits(at.is_possible() && !(at.path > stub.inner_path));
      if (open != 0) {
        ThirdHits<Wide>(stub.expect(layer, at, lot.kink2, inwards.model), inwards.hits, cones,
                        lot.event * inwards.hits.layers + pair.inner, inwards.model)
            .sift(open, [&](int l, bool may_have_hit) {
              kept.items[kept.count] = doublets[lot.first + l];
              kept.written(may_have_hit ? 1 : 0);
              some &= ~((may_have_hit ? 1U : 0U) << static_cast<unsigned>(l));
            });
      }
    }
  }

  SAGITTA_FUNCTION void operator()(Neighbourhood const& near, Range todo) const {
    Kept::Storage storage;
    Kept kept{append, storage};
    inwards.walk(
        todo, [own = doublets](std::ptrdiff_t i) { return own[i]; },
        [&](StubLot<Wide> const& lot, unsigned some) { sift(lot, some, kept); },
        [] { return false; });
    kept.close(near);
  }
};

}  // namespace

Appended<Doublet> sift_doublets(Stream& stream, Appended<Doublet> const& doublets, Hits const& hits,
                                Cones const& cones, Pass const& pass) {
  return collect<Doublet>(stream, doublets.count, [&](Appender<Doublet> append) {
    launch(stream, doublets.count,
           SiftDoublets{doublets.items,
                        {pass.next.front(), hits.view, pass.model, pass.skipped_layers},
                        cones.view,
                        append});
  });
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
