#include "algorithms/calibration/placed_hits.hpp"

#include <cmath>

namespace sagitta::calibration {
namespace {

template <class Hits>
std::size_t first_row_of(Hits const& hits, std::size_t event) {
  return hits.offsets.empty() ? 0 : hits.offsets[event];
}

Vector aligned_place(SpacePoints const& points, std::size_t i, Alignment const& alignment) {
  Offset const by = alignment.at(points, i);
  return {double{points.x[i]} + by.x, double{points.y[i]} + by.y, double{points.z[i]} + by.z};
}

int stated_layer(SpacePoints const& points, std::size_t i) {
  return points.layer.empty() ? no_layer : points.layer[i];
}

/// Appends the rows of a table of silicon hits or tracklets.
void add_layer_hits(SpacePoints const& points, std::size_t event,
                    std::span<std::uint32_t const> rows, HitSource const& source, int first_part,
                    std::vector<PlacedHit>& hits) {
  Alignment const alignment = alignment_of(source);
  for (std::uint32_t const row : rows) {
    std::size_t const i = first_row_of(points, event) + row;
    int const layer =
        alignment.part_of(points.x[i], points.y[i], points.z[i], stated_layer(points, i));
    if (layer == no_layer) {
      continue;
    }
    Sensor const& sensor = source.sensors[layer];
    PlacedHit& hit = hits.emplace_back();
    hit.part = first_part + layer;
    hit.place = aligned_place(points, i, alignment);

    double const phi = std::atan2(hit.place.y, hit.place.x);
    auto const [cos, sin] =
        source.ring.is_round() ? direction_of(phi) : source.ring.frame(source.ring.sector_at(phi));
    Vector const u{-sin, cos, 0};
    Vector const v = sensor.is_cylinder() ? Vector{0, 0, 1} : Vector{cos, sin, 0};
    auto const turn = points.stereo.empty() ? sensor.stereo : direction_of(points.stereo[i]);
    auto const mix = [&](double of_u, double of_v) {
      return Vector{of_u * u.x + of_v * v.x, of_u * u.y + of_v * v.y, of_v * v.z};
    };
    hit.axes = {mix(turn.cos, turn.sin), mix(-turn.sin, turn.cos)};
    hit.variances = {square(points.sigma_u.empty() ? sensor.sigma_u : points.sigma_u[i]),
                     square(points.sigma_v.empty() ? sensor.sigma_v : points.sigma_v[i])};
    // A strip's error along itself follows from its length.
    hit.fitted_as = {points.sigma_u.empty() ? Layout::error_variance(hit.part, 0) : fixed_variance,
                     points.sigma_v.empty() && sensor.strip_length == 0
                         ? Layout::error_variance(hit.part, 1)
                         : fixed_variance};
  }
}

struct GasPlace {
  int plane;
  int row;
  Vector place;
};

GasPlace place_in_gas(SpacePoints const& points, std::size_t i, float /*t0*/,
                      Layout const& layout) {
  PlanePoint const point =
      layout.chamber.locate(points.x[i], points.y[i], points.z[i], stated_layer(points, i));
  return {layout.chamber.plane_at(point.plane, points.z[i]), point.is_valid ? point.row : no_layer,
          aligned_place(points, i, alignment_of(layout.geometry))};
}

GasPlace place_in_gas(TpcClusters const& clusters, std::size_t i, float t0, Layout const& layout) {
  Chamber const& chamber = layout.chamber;
  int const plane = clusters.sector[i];
  PlaneRow const& row = chamber.rows[clusters.row[i]];
  LocalPoint const local = chamber.planes[plane].to_local(row, clusters.pad[i], clusters.time[i],
                                                          t0 * chamber.drift_per_bin);
  Array<float, 3> by{};
  if (Distortion const map = layout.distortion.view(); map.is_map()) {
    by = map.at(plane * chamber.row_count + clusters.row[i], clusters.pad[i] * row.by_span,
                local.drift);
  }
  auto const [x, y] = chamber.place(plane, row, by[0], local.y + by[1]).global();
  return {plane, clusters.row[i], {x, y, local.z + by[2]}};
}

template <class Hits>
void add_gas_hits(Hits const& all, Tracks const& tracks, std::size_t event, std::size_t track,
                  Layout const& layout, std::vector<PlacedHit>& hits) {
  TrackHits const& fitted = tracks.track_hits;
  for (std::size_t k = tracks.hit_offsets[track]; k < tracks.hit_offsets[track + 1]; ++k) {
    if (!(fitted.sigma[2 * k] > 0 && fitted.sigma[2 * k + 1] > 0)) {
      continue;
    }
    auto const [plane, row, place] =
        place_in_gas(all, first_row_of(all, event) + tracks.hit_index[k], tracks.t0[track], layout);
    if (row == no_layer) {
      continue;
    }
    auto const [cos, sin] = layout.chamber.has_arcs() ? direction_of(std::atan2(place.y, place.x))
                                                      : layout.chamber.planes[plane].frame;
    hits.push_back({.place = place,
                    .axes = {Vector{-sin, cos, 0}, Vector{0, 0, 1}},
                    .variances = {square(fitted.sigma[2 * k]), square(fitted.sigma[2 * k + 1])},
                    .part = layout.layer_count() + plane,
                    .row = row,
                    .residuals = {fitted.residual[2 * k], fitted.residual[2 * k + 1]},
                    .in_fit = fitted.in_fit[k] != 0});
  }
}

}  // namespace

std::vector<PlacedHit> hits_of(Sample const& sample, std::size_t event, std::size_t track,
                               Layout const& layout) {
  Tracks const& tracks = *sample.tracks;
  std::vector<PlacedHit> hits;
  if (!layout.geometry.has_chamber) {
    add_layer_hits(std::get<SpacePoints>(sample.hits), event, tracks.hits(track),
                   layout.geometry.silicon, 0, hits);
    return hits;
  }
  auto const add_matched = [&](Placement placement) {
    for (Source const& source : sources) {
      if (auto const& offsets = tracks.*source.offsets;
          source.placement == placement && offsets.size() > track + 1) {
        add_layer_hits(
            sample.matching.*source.hits, event,
            std::span(tracks.*source.index).first(offsets[track + 1]).subspan(offsets[track]),
            layout.geometry.matched[source], layout.first_layers[source], hits);
      }
    }
  };
  add_matched(Placement::inside);
  std::visit([&](auto const& all) { add_gas_hits(all, tracks, event, track, layout, hits); },
             sample.hits);
  add_matched(Placement::outside);
  return hits;
}

}  // namespace sagitta::calibration
