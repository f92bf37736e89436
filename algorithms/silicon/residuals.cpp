// Each hit's residual from its track fitted without it.
#include "algorithms/fit/smoother.hpp"
#include "algorithms/silicon/filter.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

struct WriteResiduals {
  static constexpr char const* label = "sagitta::pixel::residuals";
  ConstView<HitPath> paths;
  ConstView<std::uint64_t> first_rows;
  ConstView<std::uint32_t> hit_index;
  ConstView<FramedState> outwards;
  ConstView<FramedState> inwards;
  HitsView hits;
  Model model;
  TrackHitColumns<View> out;

  /// `a` and `b` are aligned at their closest approaches to the hit.
  SAGITTA_INLINE void write(std::uint64_t row, int hit, FramedState a, FramedState b) const {
    // The filter that knows less may be far off, and so is the one that moves.
    if (a.state.var(par_y) > b.state.var(par_y)) {
      exchange(a, b);
    }
    if (!rotate<float>(b.state, turn_between(b.frame, a.frame), model.bend, max_sin, true) ||
        !propagate<float>(b.state, a.state.x, model.bend, max_sin, true).done) {
      return;
    }
    Spot const spot = smooth(a.state, b.state);
    HitDetail const& detail = hits.detail[hit];
    auto const local =
        turn_between<float>(a.frame, {detail.x + model.beam_x, detail.y + model.beam_y});
    float const tgl = a.state.p[par_tgl];
    float const dy = local.sin - spot.y;
    float const dz = detail.z - spot.z - tgl * (local.cos - a.state.x);

    SurfaceErrors<float> const errors = hits.errors_of(hit);
    auto const [y, z] = Projection<float>(errors.stereo, unit(local), tgl, detail.is_on_disk());
    float const by_area = 1 / (y.cos * z.sin - y.sin * z.cos);
    Array<Direction<float>, 2> const inverse{Direction<float>{z.sin * by_area, -y.sin * by_area},
                                             {-z.cos * by_area, y.cos * by_area}};
    Array<float, 2> residual{};
    Array<float, 2> variance{errors.var_u, errors.var_v};
    for (int axis = 0; axis < 2; ++axis) {
      auto const [of_y, of_z] = inverse[axis];
      residual[axis] = of_y * dy + of_z * dz;
      variance[axis] +=
          max(of_y * (of_y * spot.yy + 2 * of_z * spot.yz) + square(of_z) * spot.zz, 0.F);
    }
    write_residual(out, row, residual, variance, true);
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    HitPath const& path = paths[i];
    std::uint64_t row = first_rows[i];
    for (int k = 0; k < path.count; ++k, ++row) {
      // A stored list may have invalid hits, which the path has not.
      while (hit_index[row] != hits.sources[path.hits[k]]) {
        ++row;
      }
      write(row, path.hits[k], outwards[first_rows[i] + k], inwards[first_rows[i] + k]);
    }
  }
};

}  // namespace

void write_residuals(Stream& stream, Paths const& paths, Hits const& hits,
                     Buffer<Keyed> const& order, TrackTable& table, Model const& model) {
  Residuals const residuals(stream, order, table);
  auto const predict = [&](bool outwards) {
    return predict_at_hits(stream, paths, hits, outwards, residuals.first_rows,
                           table.hits.index.size(), model);
  };
  auto const outwards = predict(true);
  auto const inwards = predict(false);
  launch(stream, paths.paths.count(),
         WriteResiduals{paths.paths, residuals.first_rows, table.hits.index, outwards, inwards,
                        hits.view, model, residuals.columns});
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
