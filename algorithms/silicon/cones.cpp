#include "algorithms/silicon/cones.hpp"

#include <algorithm>

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// Sorting pays if a search would look at more hits than this.
constexpr float many_hits = 36;
/// No line is taken to hold more than this share of its event's hits.
constexpr float largest_share = 0.2F;

/// About how far in φ a window reaches, in a layer at radius r.
struct UsualReach {
  float scattering;
  float d0;

  /// The hits in such a window, out of so many in the layer.
  [[nodiscard]] SAGITTA_INLINE float hits_among(float all, float r) const {
    return all * (scattering + d0 / r) / pi;
  }
};

struct DivideLines {
  static constexpr char const* label = "sagitta::pixel::divide_lines";
  HitsView hits;
  std::span<LayerPair const> pairs;
  UsualReach reach;
  int least_event_hits;
  float beam_z;
  View<LineCones> lines;

  SAGITTA_INLINE void operator()(int line) const {
    int const event = line / hits.layers;
    int const number = line % hits.layers;
    Sensor const& layer = hits.seen[line];
    bool is_searched = false;
    for (LayerPair const& pair : pairs) {
      is_searched = is_searched || pair.inner == number;
    }
    int const count = hits.first_of(event, number + 1) - hits.first_of(event, number);
    float const r = layer.is_cylinder() ? layer.position : 0.5F * (layer.low + layer.high);
    auto const latitude = [&](float along) {
      return layer.is_cylinder() ? latitude_of(r, along - beam_z)
                                 : latitude_of(along, layer.position - beam_z);
    };
    float const low = min(latitude(layer.low), latitude(layer.high));
    float const range = abs(latitude(layer.high) - latitude(layer.low));
    bool const divides = is_searched && hits.event_sizes[event] >= least_event_hits && range > 0 &&
                         reach.hits_among(to_float(count), r) > many_hits;
    lines[line] = {low, divides ? LineCones::count / range : 0};
  }
};

/// For `bucket_sort`. The hits are in the order of φ already.
struct HitsToCones {
  static constexpr bool is_crowded = true;
  HitsView all;
  ConstView<LineCones> lines;
  float beam_z;
  Grid grid;
  View<int> hits;

  [[nodiscard]] SAGITTA_INLINE int bucket(int hit) const {
    int const line = all.line_of(hit);
    if (!lines[line].is_divided() || !is_free(all.r[hit])) {
      return -1;
    }
    int const cone = lines[line].cone_of(latitude_of(all.r[hit], all.z[hit] - beam_z));
    return grid.bucket(line * LineCones::count + cone, all.phi[hit]);
  }
  SAGITTA_INLINE void store(int hit, int slot) const { hits[slot] = hit; }
  [[nodiscard]] SAGITTA_INLINE bool less(int a, int b) const { return hits[a] < hits[b]; }
  SAGITTA_INLINE void swap(int a, int b) const { exchange(hits[a], hits[b]); }
};

struct CopyPlaces {
  static constexpr char const* label = "sagitta::pixel::copy_places";
  Places from;
  ConesView to;

  SAGITTA_INLINE void operator()(int slot) const {
    int const hit = to.hits[slot];
    to.places.phi[slot] = from.phi[hit];
    to.places.r[slot] = from.r[hit];
    to.places.z[slot] = from.z[hit];
  }
};

}  // namespace

Cones sort_into_cones(Stream& stream, Hits const& hits, Pass const& pass) {
  Model const& model = pass.model;
  // Windows reach over some three widths of the softest track's scattering, with a lever of more
  // than one, and over a third of that many of its d0.
  UsualReach const reach{5 * highland * sqrt(model.mean_thickness) / model.min_pt,
                         model.cuts.d0_sigma};
  auto const least_event_hits = static_cast<int>(
      std::min(many_hits / reach.hits_among(largest_share, model.mean_radius), 1e9F));
  if (std::ranges::max(hits.event_sizes) < least_event_hits) {
    return {};
  }
  int const lines = hits.events * model.layer_count;
  int const cones = lines * LineCones::count;
  Cones made{.hits = stream.buffer<int>(hits.count),
             .lines = stream.buffer<LineCones>(lines),
             .grid = {stream, cones, 1 + hits.count / cones, -pi, 2 * pi}};
  launch(stream, lines,
         DivideLines{hits.view, pass.next.back().pairs, reach, least_event_hits, model.beam_z,
                     made.lines});
  int const count =
      made.grid.sort(stream, hits.count,
                     HitsToCones{hits.view, made.lines, model.beam_z, made.grid.view, made.hits});
  for (Buffer<float>* column : {&made.phi, &made.r, &made.z}) {
    *column = stream.buffer<float>(count + overread);
  }
  made.view = {{made.phi, made.r, made.z, made.grid.view}, made.hits, made.lines};
  launch(stream, count, CopyPlaces{hits.view, made.view});
  return made;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
