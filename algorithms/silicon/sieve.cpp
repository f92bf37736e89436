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

  SAGITTA_FUNCTION void operator()(Neighbourhood const& near, Range todo) const {
    using Kept = Outbox<Doublet, grains.cells>;
    Kept::Storage storage;
    Kept kept{append, storage};
    auto const look = [&](StubLot<Wide> const& lot, unsigned some, int layer,
                          Expected<Wide> const& expected, NextLayer<Wide> const& /*choice*/) {
      unsigned const promising =
          ThirdHits<Wide>(expected, inwards.hits, cones, lot.event * inwards.hits.layers + layer,
                          inwards.model)
              .promising(some);
      for (unsigned left = promising; left != 0;) {
        kept(doublets[lot.first + pop_lane<Wide>(left)]);
      }
      return promising;
    };
    inwards.walk(
        todo, [this](int i) { return doublets[i]; }, look, [] { return false; });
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
