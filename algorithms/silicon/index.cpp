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

/// The places of the input's hits.
struct Located {
  View<float> phi;
  View<int> buckets;  ///< In the grid; −1 for an invalid hit.
};

struct Input : Columns<SpacePoints> {
  ErrorColumns errors;
};

struct Locate {
  static constexpr char const* label = "sagitta::pixel::locate";
  Input in;
  EventsView events;
  Model model;
  Grid grid;
  Located to;

  /// For a hit at radius r from the layers' axis.
  [[nodiscard]] SAGITTA_INLINE int layer_of(int i, float r) const {
    int const layer = valid_layer(model.layers, in.stated_layer(i), r, in.z[i]);
    return layer != no_layer && in.errors.check(i, model.layers[layer], events) &&
                   (!is_given(in.stereo) || abs(in.stereo[i]) <= max_stereo)
               ? layer
               : no_layer;
  }

  /// Nearly all hits are in the layer that they state. This finds those a pack at a time.
  [[nodiscard]] SAGITTA_INLINE unsigned plainly_valid(WideInt const& layers, Wide r, Wide z) const {
    if (in.errors.are_given() || is_given(in.stereo)) {
      return 0;
    }
    auto const box = Fours<Wide>::load([&](int l) { return model.boxes[lane(layers, l)].values; });
    return lane_bits(r > box[0] && r < box[1] && z > box[2] && z < box[3]);
  }

  /// Up to a pack of hits of one event.
  SAGITTA_INLINE void locate(int first, int count, int event) const {
    Wide const x = load<Wide>(in.x, first, count);
    Wide const y = load<Wide>(in.y, first, count);
    Wide const from_axis = sqrt(square(x) + square(y));
    Wide const phi = angle_of(x - model.beam_x, y - model.beam_y);
    auto const stated = [&](int l) { return int{in.layer[first + min(l, count - 1)]}; };
    WideInt const layers = is_given(in.layer)
                               ? min(from_lanes<WideInt>(stated), WideInt(model.layer_count))
                               : model.layer_count;
    store(to.phi, first, count, phi);
    WideInt const bins = grid.bin(phi) + event * model.layer_count * grid.bins;
    store(to.buckets, first, count, bins + layers * grid.bins);
    for (unsigned left = lane_bits(Lanes<Wide>::index() < count) &
                         ~plainly_valid(layers, from_axis, load<Wide>(in.z, first, count));
         left != 0;) {
      int const l = pop_lane<Wide>(left);
      int const layer = layer_of(first + l, lane(from_axis, l));
      to.buckets[first + l] = layer == no_layer ? -1 : lane(bins, l) + layer * grid.bins;
      if (layer == no_layer) {
        events.reject(first + l);
      }
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    Locate const own = *this;  // The compiler can tell that no store changes a local copy.
    for (int event = events.event_of(todo.begin); todo.size() > 0; ++event) {
      int const end = min(todo.end, events.offsets[event + 1]);
      for (; todo.begin + wide_lanes <= end; todo.begin += wide_lanes) {
        own.locate(todo.begin, wide_lanes, event);
      }
      if (wide_lanes > 1 && todo.begin < end) {
        own.locate(todo.begin, end - todo.begin, event);
        todo.begin = end;
      }
    }
  }
};

/// Sorts the input's row numbers, with φ beside them.
struct RowsToGrid {
  Input in;
  Located located;
  View<float> phi;
  View<int> rows;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const { return located.buckets[i]; }
  SAGITTA_INLINE void store(int i, int slot) const {
    phi[slot] = located.phi[i];
    rows[slot] = i;
  }
  [[nodiscard]] SAGITTA_INLINE float key(int i) const { return located.phi[i]; }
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
  Located located;
  ConstView<int> rows;
  ConstView<int> event_offsets;
  Model model;
  HitsView hits;
  Counting counting;

  /// A hit that is given again would double every path through it.
  [[nodiscard]] SAGITTA_FUNCTION bool repeats(int i, int before) const {
    return in.z[before] == in.z[i] &&
           radius_of(in.x[before], in.y[before]) == radius_of(in.x[i], in.y[i]) &&
           (!is_given(in.stereo) || in.stereo[before] == in.stereo[i]);
  }

  /// From the beam line, with the mark of a free hit.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T radius_of(T x, T y) const {
    return from_bits(
        bits_of(max(sqrt(square(x - model.beam_x) + square(y - model.beam_y)), T(least_radius))) &
        ~1);
  }

  /// Up to a pack of hits of one line.
  SAGITTA_INLINE void gather(int first, int count, int tag, Sensor const& layer,
                             int first_row) const {
    auto const row_in = [&](int l) { return rows[std::ptrdiff_t{first} + min(l, count - 1)]; };
    auto const from = [&](ConstView<float> const& column) {
      return from_lanes<Real>([&](int l) { return column[row_in(l)]; });
    };
    Real const phi = load(hits.phi, first, count);
    Real const x = from(in.x);  // All loads come before the first store, and so overlap.
    Real const y = from(in.y);
    Real const z = from(in.z);
    Real const sigma_u = is_given(in.sigma_u) ? from(in.sigma_u) : Real(layer.sigma_u);
    Real const sigma_v = is_given(in.sigma_v) ? from(in.sigma_v) : Real(layer.sigma_v);
    Real const r = radius_of(x, y);
    store(hits.r, first, count, r);
    store(hits.z, first, count, z);
    for (int l = 0; l < count; ++l) {
      hits.sources[first + l] = static_cast<std::uint32_t>(row_in(l) - first_row);
    }
    store_fours<Real>({phi, r, z, from_bits(tag)}, count,
                      [&](int l) { return &hits.detail[first + l].phi; });
    store_fours<Real>({x - model.beam_x, y - model.beam_y, square(sigma_u), square(sigma_v)}, count,
                      [&](int l) { return &hits.detail[first + l].x; });
  }

  /// Marks those of some hits that repeat the one before.
  SAGITTA_INLINE void mark_repeats(Range slots) const {
    for (int first = slots.begin; first < slots.end; first += lanes) {
      Mask const is_level = load(hits.phi, first) == load(hits.phi, first - 1);
      for (unsigned left = lane_bits(is_level && Lanes<Real>::index() < slots.end - first);
           left != 0;) {
        int const slot = first + pop_lane<Real>(left);
        hits.r[slot] = with_taken(hits.r[slot], repeats(rows[slot], rows[slot - 1]));
      }
    }
  }

  /// Some hits of one line.
  SAGITTA_INLINE void gather(Range slots, int event, int number) const {
    Sensor const layer = model.layers[number];
    int const tag = hits.tag_for(event, number, !layer.is_cylinder());
    int const first_row = event_offsets[event];
    int first = slots.begin;
    for (; first + lanes <= slots.end; first += lanes) {
      gather(first, lanes, tag, layer, first_row);
    }
    if (lanes > 1 && first < slots.end) {
      gather(first, slots.end - first, tag, layer, first_row);
    }
    mark_repeats({max(slots.begin, hits.first_of(event, number) + 1), slots.end});
    for (int slot = slots.begin; slot < slots.end && is_given(hits.turned); ++slot) {
      turn_errors(slot, is_given(in.stereo) ? direction_of(in.stereo[rows[slot]]) : layer.stereo);
    }
    hits.count_in_bands(slots, event, number, layer, counting);
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    GatherHits const own = *this;  // As in Locate.
    while (todo.size() > 0) {
      int const line = located.buckets[rows[todo.begin]] / hits.grid.bins;
      int const end = min(todo.end, hits.first_of(0, line + 1));
      own.gather({todo.begin, end}, line / hits.layers, line % hits.layers);
      todo.begin = end;
    }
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
            .band_counts = stream.filled<int>(lines * HitsView::bands, 0),
            .sources = stream.buffer<std::uint32_t>(size)};
  if (model.has_stereo || is_given(in.stereo)) {
    hits.turned = stream.buffer<TurnedErrors>(size);
  }
  for (int event = 0; event < hits.events; ++event) {
    hits.event_sizes.push_back(
        static_cast<int>(input.host.offsets[event + 1] - input.host.offsets[event]));
  }
  hits.resident_sizes = stream.upload<int>(hits.event_sizes);
  hits.view = {{hits.phi, hits.r, hits.z, hits.grid.view},
               hits.detail,
               hits.sources,
               model.layer_count,
               static_cast<int>(std::bit_width(static_cast<unsigned>(model.layer_count - 1))),
               hits.band_counts,
               {},
               hits.turned,
               hits.resident_sizes};

  auto const phi = stream.buffer<float>(size);
  auto const buckets = stream.buffer<int>(size);
  auto const rows = stream.buffer<int>(size);
  Located const located{phi, buckets};
  launch(stream, size, Locate{in, events.view(), model, hits.view.grid, located});
  hits.count = hits.grid.sort(stream, size, RowsToGrid{in, located, hits.phi, rows});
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
