// From the input's space points to hits that are binned by layer and φ.
#include "algorithms/silicon/hits.hpp"
#include "algorithms/tables/hit_errors.hpp"
#include "core/track/swing.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// A hit on the beam line is taken to be this far from it, in cm, so that it has a radius to divide
/// by.
constexpr float least_radius = 1e-4F;

/// A larger stereo angle, in radians, must be in another unit.
constexpr float max_stereo = 6.2832F;

/// An input hit's place.
struct Located {
  float phi;
  float r;
  int event;
  int layer;  ///< `no_layer` if it is invalid.
};

struct Input : Columns<SpacePoints> {
  ErrorColumns errors;
};

struct Locate {
  static constexpr char const* label = "sagitta::pixel::locate";
  Input in;
  EventsView events;
  Model model;
  View<Located> located;

  /// For a hit at radius r from the layers' axis.
  [[nodiscard]] SAGITTA_INLINE int layer_of(int i, float r) const {
    int const layer = valid_layer(model.layers, in.stated_layer(i), r, in.z[i]);
    return layer != no_layer && in.errors.check(i, model.layers[layer], events) &&
                   (!is_given(in.stereo) || abs(in.stereo[i]) <= max_stereo)
               ? layer
               : no_layer;
  }

  SAGITTA_INLINE void operator()(Range todo) const {
    int event = events.event_of(todo.begin);
    for (int first = todo.begin; first < todo.end; first += lanes) {
      int const count = min(lanes, todo.end - first);
      Real const x = load(in.x, first, count);
      Real const y = load(in.y, first, count);
      Real const from_axis = sqrt(square(x) + square(y));
      Real const r =
          max(sqrt(square(x - model.beam_x) + square(y - model.beam_y)), Real(least_radius));
      Real const phi = angle_of(x - model.beam_x, y - model.beam_y);
      for (int l = 0; l < count; ++l) {
        int const i = first + l;
        while (events.offsets[event + 1] <= i) {
          ++event;
        }
        located[i] = {lane(phi, l), with_taken(lane(r, l), false), event,
                      layer_of(i, lane(from_axis, l))};
        if (located[i].layer == no_layer) {
          events.reject(i);
        }
      }
    }
  }
};

/// Sorts the input's row numbers, with φ beside them.
struct RowsToGrid {
  Input in;
  ConstView<Located> located;
  Grid grid;
  int layers;
  View<float> phi;
  View<int> rows;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Located const& hit = located[i];
    return hit.layer == no_layer ? -1 : grid.bucket(hit.event * layers + hit.layer, hit.phi);
  }
  SAGITTA_INLINE void store(int i, int slot) const {
    phi[slot] = located[i].phi;
    rows[slot] = i;
  }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (phi[a] != phi[b]) {
      return phi[a] < phi[b];
    }
    Array<ConstView<float> const*, 6> const columns{&in.z,       &in.x,       &in.y,
                                                    &in.sigma_u, &in.sigma_v, &in.stereo};
    for (auto const* const pointer : columns.values) {
      if (auto const& column = *pointer; is_given(column) && column[rows[a]] != column[rows[b]]) {
        return column[rows[a]] < column[rows[b]];
      }
    }
    return rows[a] < rows[b];
  }
  SAGITTA_INLINE void swap(int a, int b) const {
    exchange(phi[a], phi[b]);
    exchange(rows[a], rows[b]);
  }
};

struct GatherHits {
  static constexpr char const* label = "sagitta::pixel::gather_hits";
  Input in;
  ConstView<Located> located;
  ConstView<int> rows;
  ConstView<int> event_offsets;
  Model model;
  HitsView hits;
  Counting counting;

  SAGITTA_INLINE void operator()(int slot) const {
    int const i = rows[slot];
    Located const hit = located[i];
    Sensor const& layer = model.layers[hit.layer];
    // A hit that is given again would double every path through it.
    int const before = slot > 0 ? rows[slot - 1] : i;
    bool const is_repeat = slot > 0 && hits.phi[slot - 1] == hit.phi && in.z[before] == in.z[i] &&
                           located[before].r == hit.r && located[before].layer == hit.layer &&
                           located[before].event == hit.event &&
                           (!is_given(in.stereo) || in.stereo[before] == in.stereo[i]);
    hits.r[slot] = with_taken(hit.r, is_repeat);
    hits.z[slot] = in.z[i];
    hits.detail[slot] = {hit.phi, hit.r, in.z[i], to_float(static_cast<int>(!layer.is_cylinder())), in.x[i] - model.beam_x,
                         in.y[i] - model.beam_y,
                         square(in.errors.u(i, layer)),
                         square(in.errors.v(i, layer)),
                         hit.layer,
                         hit.event,
                         static_cast<std::uint32_t>(i - event_offsets[hit.event])};
    if (is_given(hits.turned)) {
      turn_errors(slot, is_given(in.stereo) ? direction_of(in.stereo[i]) : layer.stereo);
    }
    if (hits.is_sampled(slot)) {
      counting.add(hits.band_count(slot, layer), 1);
    }
  }

  SAGITTA_INLINE static Direction<float> direction_of(float angle) {
    Direction<float> const quarter = Arc<float>(0.25F * angle, 1).turn();
    Direction<float> const half = turned(quarter, quarter);
    return turned(half, half);
  }

  SAGITTA_INLINE void turn_errors(int slot, Direction<float> by) const {
    HitDetail& detail = hits.detail[slot];
    TurnedErrors const own{detail.var_u, detail.var_v, by};
    hits.turned[slot] = own;
    detail.var_u = own.var_u * square(by.cos) + own.var_v * square(by.sin);
    detail.var_v = own.var_u * square(by.sin) + own.var_v * square(by.cos);
  }
};

}  // namespace

Hits index_hits(Stream& stream, Staged<SpacePoints> const& input, std::size_t first_event,
                Model const& model) {
  ErrorCheck const errors(stream, input);
  Input const in{input.resident, errors.columns()};
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  int const lines = events.count() * model.layer_count;
  int const bins = std::max(1, size / lines);
  Hits hits{.events = events.count(),
            .phi = stream.buffer<float>(size + overread),
            .r = stream.buffer<float>(size + overread),
            .z = stream.buffer<float>(size + overread),
            .detail = stream.buffer<HitDetail>(size),
            .grid = {stream, lines, bins, -pi, 2 * pi},
            .band_counts = stream.filled<int>(lines * HitsView::bands, 0)};
  if (model.has_stereo || is_given(in.stereo)) {
    hits.turned = stream.buffer<TurnedErrors>(size);
  }
  for (int event = 0; event < hits.events; ++event) {
    hits.event_sizes.push_back(
        static_cast<int>(input.host.offsets[event + 1] - input.host.offsets[event]));
  }
  hits.resident_sizes = stream.upload<int>(hits.event_sizes);
  hits.view = {{hits.phi, hits.r, hits.z, hits.grid.view}, hits.detail,
               model.layer_count, hits.band_counts, {},     hits.turned, hits.resident_sizes};

  auto const located = stream.buffer<Located>(size);
  auto const rows = stream.buffer<int>(size);
  launch(stream, size, Locate{in, events.view(), model, located});
  hits.count = hits.grid.sort(
      stream, size, RowsToGrid{in, located, hits.view.grid, model.layer_count, hits.phi, rows});
  if (hits.count < size) {
    errors.finish(stream, "hits", first_event);
    if (model.strict) {
      throw events.first_error(stream, input.host, first_event);
    }
  }
  launch(stream, hits.count, GatherHits{in, located, rows, events.offsets(), model, hits.view, {}});
  hits.rejected = events.take_rejected();
  return hits;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
