// The extent of each line's hits.
#include "algorithms/silicon/hits.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The largest of some values among a line's hits, each as `sortable` gives it; 0 without hits.
enum Bound : std::uint8_t { r_out, r_in, z_up, z_down, var_u, var_v, bound_count };
using Bounds = Array<std::uint32_t, bound_count>;

struct BoundLines {
  static constexpr char const* label = "sagitta::pixel::bound_lines";
  HitsView hits;
  bool has_own_errors;
  View<Bounds> bounds;

  /// Few values raise a bound, so most need no atomic.
  SAGITTA_INLINE static void raise(std::uint32_t& bound, float value) {
    if (sortable(value) > shared_word(&bound)) {
      Kokkos::atomic_fetch_max(&bound, sortable(value));
    }
  }

  /// Raises `up` to the largest of some values, and `down` to the largest of their negatives.
  SAGITTA_INLINE static void cover(View<float> const& values, Range range, std::uint32_t& up,
                                   std::uint32_t& down) {
    Real least = values[range.begin];
    Real most = least;
    for (int at = range.begin; at < range.end; at += lanes) {
      Real const some = select(Lanes<Real>::index() + at < range.end, load(values, at), least);
      least = min(least, some);
      most = max(most, some);
    }
    float low = lane(least, 0);
    float high = lane(most, 0);
    for (int l = 1; l < lanes; ++l) {
      low = min(low, lane(least, l));
      high = max(high, lane(most, l));
    }
    raise(up, high);
    raise(down, -low);
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    while (todo.size() > 0) {
      Range const part = hits.take_line(todo);
      Bounds& own = bounds[hits.line_of(part.begin)];
      cover(hits.r, part, own[r_out], own[r_in]);
      cover(hits.z, part, own[z_up], own[z_down]);
      if (has_own_errors) {
        float most_u = 0;
        float most_v = 0;
        for (int hit = part.begin; hit < part.end; ++hit) {
          most_u = max(most_u, hits.detail[hit].var_u);
          most_v = max(most_v, hits.detail[hit].var_v);
        }
        raise(own[var_u], most_u);
        raise(own[var_v], most_v);
      }
    }
  }
};

struct DescribeLines {
  static constexpr char const* label = "sagitta::pixel::describe_lines";
  ConstView<Bounds> bounds;
  Model model;
  View<Sensor> seen;

  SAGITTA_INLINE void operator()(int line) const {
    Bounds const& own = bounds[line];
    Sensor layer = model.layers[line % model.layer_count];
    if (own[r_out] != 0) {
      Slice const r{-from_sortable(own[r_in]), from_sortable(own[r_out])};
      Slice const z{-from_sortable(own[z_down]), from_sortable(own[z_up])};
      Slice const across = layer.is_cylinder() ? r : z;
      Slice const along = layer.is_cylinder() ? z : r;
      layer.position = 0.5F * (across.high + across.low);
      layer.depth = 0.5F * (across.high - across.low);
      layer.low = min(layer.low, along.low);
      layer.high = max(layer.high, along.high);
    }
    if (own[var_u] != 0) {
      layer.sigma_u = sqrt(from_sortable(own[var_u]));
      layer.sigma_v = sqrt(from_sortable(own[var_v]));
    }
    seen[line] = layer;
  }
};

}  // namespace

void survey_layers(Stream& stream, Hits& hits, bool has_own_errors, Model const& model) {
  int const lines = hits.events * model.layer_count;
  auto const bounds = stream.filled<Bounds>(lines, 0);
  hits.seen = stream.buffer<Sensor>(lines);
  hits.view.seen = hits.seen.from(0);
  launch(stream, hits.count, BoundLines{hits.view, has_own_errors, bounds});
  launch(stream, lines, DescribeLines{bounds, model, hits.seen});
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
