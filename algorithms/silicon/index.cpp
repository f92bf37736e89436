// From the input's space points to hits that are binned by layer and φ.
#include "algorithms/tables/hit_errors.hpp"
#include "algorithms/silicon/hits.hpp"
#include "algorithms/primitives/bucket_sort.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// A hit on the beam line is taken to be this far from it, in cm, so that it has a radius to divide
/// by.
constexpr float least_radius = 1e-4F;

/// An input hit's place.
struct Located {
  float phi;
  float r;
  int event;
  int layer;  ///< −1 if it is invalid.
};

struct Input {
  float const* x;
  float const* y;
  float const* z;
  std::uint16_t const* layer;
  ErrorColumns errors;
};

struct Locate {
  static constexpr char const* label = "sagitta::pixel::locate";
  Input in;
  EventsView events;
  Model model;
  Located* located;

  /// −1 for an invalid hit, at radius r from the layers' axis.
  [[nodiscard]] SAGITTA_INLINE int layer_of(int i, float r) const {
    int const layer = in.layer != nullptr
                          ? in.layer[i]
                          : nearest_layer(model.layers, model.layer_count, r, in.z[i]);
    bool const valid = is_finite(r + in.z[i]) && layer < model.layer_count &&
                       distance_to(model.layers[layer], r, in.z[i]) < max_stray &&
                       in.errors.check(i, model.layers[layer], events);
    return valid ? layer : -1;
  }

  SAGITTA_INLINE void operator()(Range todo) const {
    int event = events.event_of(todo.begin);
    for (int first = todo.begin; first < todo.end; first += lanes) {
      int const count = min(lanes, todo.end - first);
      Real const x = load_some<Real>(in.x + first, count);
      Real const y = load_some<Real>(in.y + first, count);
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
        if (located[i].layer < 0) {
          events.reject(i);
        }
      }
    }
  }
};

/// Sorts the input's row numbers, with φ beside them.
struct RowsToGrid {
  Input in;
  Located const* located;
  Grid grid;
  int layers;
  float* phi;
  int* rows;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    Located const& hit = located[i];
    return hit.layer < 0 ? -1 : (hit.event * layers + hit.layer) * grid.bins + grid.bin(hit.phi);
  }
  SAGITTA_INLINE void store(int i, int slot) const {
    phi[slot] = located[i].phi;
    rows[slot] = i;
  }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (phi[a] != phi[b]) {
      return phi[a] < phi[b];
    }
    Array<float const*, 5> const columns{in.z, in.x, in.y, in.errors.sigma_u, in.errors.sigma_v};
    for (int k = 0; k < 5; ++k) {
      if (columns[k] != nullptr && columns[k][rows[a]] != columns[k][rows[b]]) {
        return columns[k][rows[a]] < columns[k][rows[b]];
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
  Located const* located;
  int const* rows;
  int const* event_offsets;
  Model model;
  HitsView hits;
  Counting counting;

  SAGITTA_INLINE void operator()(int slot) const {
    int const i = rows[slot];
    Located const hit = located[i];
    Layer const& layer = model.layers[hit.layer];
    // A hit that is given again would double every path through it.
    int const before = slot > 0 ? rows[slot - 1] : i;
    bool const is_repeat = slot > 0 && hits.phi[slot - 1] == hit.phi && in.z[before] == in.z[i] &&
                           located[before].r == hit.r && located[before].layer == hit.layer &&
                           located[before].event == hit.event;
    hits.r[slot] = with_taken(hit.r, is_repeat);
    hits.z[slot] = in.z[i];
    hits.detail[slot] = {in.x[i] - model.beam_x,
                         in.y[i] - model.beam_y,
                         square(in.errors.u(i, layer)),
                         square(in.errors.v(i, layer)),
                         hit.layer,
                         hit.event,
                         static_cast<std::uint32_t>(i - event_offsets[hit.event])};
    if ((slot - hits.first_of(hit.event)) % HitsView::sampling == 0) {
      counting.add(&hits.band_count(slot, layer), 1);
    }
  }
};

}  // namespace

Hits index_hits(Stream& stream, Staged<SpacePoints> const& input, std::size_t first_event,
                Model const& model) {
  SpacePoints const& p = input.resident;
  ErrorCheck const errors(stream, input);
  Input const in{p.x.data(), p.y.data(), p.z.data(), p.layer.data(), errors.columns()};
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  int const lines = events.count() * model.layer_count;
  int const bins = std::max(1, size / lines);
  Hits hits{{},
            0,
            events.count(),
            stream.buffer<float>(size + overread),
            stream.buffer<float>(size + overread),
            stream.buffer<float>(size + overread),
            stream.buffer<HitDetail>(size),
            stream.filled<int>(lines * bins + 1, 0),
            stream.filled<int>(lines * HitsView::bands, 0),
            {}};
  hits.view = {hits.phi.data(),
               hits.r.data(),
               hits.z.data(),
               hits.detail.data(),
               {hits.offsets.data(), bins, -pi, to_float(bins) / (2 * pi)},
               model.layer_count,
               hits.band_counts.data(),
               nullptr};

  auto const located = stream.buffer<Located>(size);
  auto const rows = stream.buffer<int>(size);
  launch(stream, size, Locate{in, events.view(), model, located.data()});
  hits.count = bucket_sort(stream, size,
                           RowsToGrid{in, located.data(), hits.view.grid, model.layer_count,
                                      hits.phi.data(), rows.data()},
                           hits.offsets);
  if (hits.count < size) {
    errors.finish(stream, "hits", first_event);
    if (model.strict) {
      throw events.first_error(stream, input.host, first_event);
    }
  }
  launch(stream, hits.count,
         GatherHits{in, located.data(), rows.data(), events.view().offsets, model, hits.view, {}});
  hits.rejected = events.take_rejected();
  return hits;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
