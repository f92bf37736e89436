// From the input's space points to hits that are binned by layer and φ, with their surroundings'
// density.
#include "sagitta/algorithms/detail/batch_events.hpp"
#include "sagitta/algorithms/detail/pixel/hits.hpp"
#include "sagitta/algorithms/detail/primitives/bucket_sort.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// A hit that is further than this beyond its layer's depth, in cm, is invalid.
constexpr float max_stray = 1;
/// The parts along z or r in which a layer's density is measured.
constexpr int bands = 16;

SAGITTA_INLINE float distance_to(Layer const& layer, float r, float z) {
  float const along = layer.is_barrel ? z : r;
  return max(abs((layer.is_barrel ? r : z) - layer.position) - layer.depth,
             max(layer.low - along, along - layer.high));
}

/// An input hit's place.
struct Located {
  float phi;
  int line;  ///< −1 if it is invalid.
};

struct Input {
  float const* x;
  float const* y;
  float const* z;
  std::uint16_t const* layer;
  float const* sigma_u;
  float const* sigma_v;
};

struct Locate {
  static constexpr char const* label = "sagitta::pixel::locate";
  Input in;
  EventsView events;
  Model model;
  Located* located;

  [[nodiscard]] SAGITTA_INLINE int nearest_layer(float r, float z) const {
    int best = 0;
    for (int layer = 1; layer < model.layer_count; ++layer) {
      best = distance_to(model.layers[layer], r, z) < distance_to(model.layers[best], r, z) ? layer
                                                                                            : best;
    }
    return best;
  }

  SAGITTA_INLINE static bool is_error(float const* column, int i) {
    return column == nullptr || (column[i] > 1e-6F && column[i] < 100);
  }

  SAGITTA_INLINE void operator()(int i) const {
    float const r = sqrt(square(in.x[i]) + square(in.y[i]));
    int const layer = in.layer != nullptr ? in.layer[i] : nearest_layer(r, in.z[i]);
    if (!(r > model.beam_offset + 0.01F) || !is_finite(r + in.z[i]) || layer >= model.layer_count ||
        distance_to(model.layers[layer], r, in.z[i]) > max_stray || !is_error(in.sigma_u, i) ||
        !is_error(in.sigma_v, i)) {
      events.reject(i);
      located[i] = {0, -1};
      return;
    }
    located[i] = {atan2(in.y[i] - model.beam_y, in.x[i] - model.beam_x),
                  events.event_of(i) * model.layer_count + layer};
  }
};

/// Sorts the input's row numbers, with φ beside them.
struct RowsToGrid {
  Input in;
  Located const* located;
  Grid grid;
  float* phi;
  int* rows;

  [[nodiscard]] SAGITTA_INLINE int bucket(int i) const {
    return located[i].line < 0 ? -1 : located[i].line * grid.bins + grid.bin(located[i].phi);
  }
  SAGITTA_INLINE void store(int i, int slot) const {
    phi[slot] = located[i].phi;
    rows[slot] = i;
  }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const {
    if (phi[a] != phi[b]) {
      return phi[a] < phi[b];
    }
    Array<float const*, 5> const columns{in.z, in.x, in.y, in.sigma_u, in.sigma_v};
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

SAGITTA_INLINE int band_of(Layer const& layer, float r, float z) {
  return truncate(clamp(((layer.is_barrel ? z : r) - layer.low) / (layer.high - layer.low) * bands,
                        0.F, bands - 1.F));
}

struct GatherHits {
  static constexpr char const* label = "sagitta::pixel::gather_hits";
  Input in;
  Located const* located;
  int const* rows;
  int const* event_offsets;
  Model model;
  HitsView hits;
  int* band_counts;

  SAGITTA_INLINE void operator()(int slot) const {
    int const i = rows[slot];
    int const line = located[i].line;
    int const event = line / model.layer_count;
    int const number = line - event * model.layer_count;
    Layer const& layer = model.layers[number];
    float const x = in.x[i] - model.beam_x;
    float const y = in.y[i] - model.beam_y;
    float const r = with_taken(sqrt(square(x) + square(y)), false);
    hits.r[slot] = r;
    hits.z[slot] = in.z[i];
    hits.detail[slot] = {x,
                         y,
                         square(in.sigma_u != nullptr ? in.sigma_u[i] : layer.sigma_u),
                         square(in.sigma_v != nullptr ? in.sigma_v[i] : layer.sigma_v),
                         0,
                         number,
                         event,
                         static_cast<std::uint32_t>(i - event_offsets[event])};
    Kokkos::atomic_fetch_add(band_counts + line * bands + band_of(layer, r, in.z[i]), 1);
  }
};

struct MeasureDensity {
  static constexpr char const* label = "sagitta::pixel::measure_density";
  Layer const* layers;
  int const* band_counts;
  HitsView hits;

  SAGITTA_INLINE void operator()(int i) const {
    HitDetail& hit = hits.detail[i];
    Layer const& layer = layers[hit.layer];
    int const count = band_counts[(hit.event * hits.layers + hit.layer) * bands +
                                  band_of(layer, hits.r[i], hits.z[i])];
    hit.density = to_float(count * bands) / (2 * pi * hits.r[i] * (layer.high - layer.low));
  }
};

}  // namespace

Hits index_hits(Stream& stream, Staged<SpacePoints> const& input, std::size_t first_event,
                Model const& model) {
  SpacePoints const& p = input.resident;
  Input const in{p.x.data(),     p.y.data(),       p.z.data(),
                 p.layer.data(), p.sigma_u.data(), p.sigma_v.data()};
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  int const lines = events.count() * model.layer_count;
  int const bins = std::max(1, size / lines);
  Hits hits{{},
            0,
            events.count(),
            stream.buffer<float>(size + lanes),
            stream.buffer<float>(size + lanes),
            stream.buffer<float>(size + lanes),
            stream.buffer<HitDetail>(size),
            stream.filled<int>(lines * bins + 1, 0),
            {}};
  hits.view = {hits.phi.data(),
               hits.r.data(),
               hits.z.data(),
               hits.detail.data(),
               {hits.offsets.data(), bins, -pi, to_float(bins) / (2 * pi)},
               model.layer_count};

  auto const located = stream.buffer<Located>(size);
  auto const rows = stream.buffer<int>(size);
  launch(stream, size, Locate{in, events.view(), model, located.data()});
  hits.count = bucket_sort(
      stream, size, RowsToGrid{in, located.data(), hits.view.grid, hits.phi.data(), rows.data()},
      hits.offsets);
  if (model.strict && hits.count < size) {
    throw events.first_error(stream, input.host, first_event);
  }
  auto const band_counts = stream.filled<int>(lines * bands, 0);
  launch(stream, hits.count,
         GatherHits{in, located.data(), rows.data(), events.view().offsets, model, hits.view,
                    band_counts.data()});
  launch(stream, hits.count, MeasureDensity{model.layers, band_counts.data(), hits.view});
  hits.rejected = events.take_rejected();
  return hits;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
