#include "scene.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/geometry/alignment.hpp"
#include "outline.hpp"
#include "sagitta/algorithms/detail/curves.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta::app {
namespace {

/// Clusters are where they were measured, with the alignment but without the correction of
/// distortions.
Points points_of(TpcClusters const& clusters, Geometry const& geometry) {
  Chamber const chamber = geometry.chamber.view();
  Points points(clusters.pad.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (chamber.has_row(clusters.sector[i], clusters.row[i])) {
      PadPlane const& plane = chamber.planes[clusters.sector[i]];
      PlaneRow const& row = chamber.rows[clusters.row[i]];
      LocalPoint const local = plane.to_local(row, clusters.pad[i], clusters.time[i]);
      auto const place = chamber.place(clusters.sector[i], row, 0, local.y).global();
      Offset const by =
          geometry.plane_shifts.empty()
              ? Offset{}
              : offset_on_plane(chamber, clusters.sector[i],
                                geometry.plane_shifts[clusters.sector[i]], place.cos, place.sin);
      points[i] = {place.cos + by.x, place.sin + by.y,
                   chamber.is_continuous ? clusters.time[i] : local.z + by.z};
    }
  }
  return points;
}

/// A point with a time goes where a cluster at its z would.
Points points_of(SpacePoints const& hits, Alignment const& alignment, Chamber const& chamber,
                 bool by_time) {
  Points points(hits.x.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    Offset const by = alignment.at(hits, i);
    points[i] = {hits.x[i] + by.x, hits.y[i] + by.y, hits.z[i] + by.z};
    if (by_time && !hits.time.empty()) {
      points[i].z = hits.time[i] + chamber.drift_from(hits.z[i]) / chamber.drift_per_bin;
    }
  }
  return points;
}

Json parameters_of(Tracks const& tracks, std::vector<std::size_t> const& sizes, bool by_time) {
  Json list{parameter("pT", "GeV", tracks.pt), parameter("η", "", tracks.eta),
            parameter("φ", "rad", tracks.phi), parameter("charge", "", tracks.charge),
            parameter("d0", "cm", tracks.d0),  parameter("z0", "cm", tracks.z0),
            parameter("hits", "", sizes),      parameter("χ²", "", tracks.chi2),
            parameter("ndf", "", tracks.ndf)};
  if (by_time) {
    list.push_back(parameter("t0", "bins", tracks.t0));
  }
  if (std::ranges::any_of(tracks.dedx, [](float dedx) { return dedx > 0; })) {
    list.push_back(parameter("dE/dx", "", tracks.dedx));
  }
  if (!tracks.vertices.z.empty()) {
    list.push_back(parameter("vertex", "", tracks.vertex));
  }
  return list;
}

Json markers_of(Vertices const& vertices) {
  return {{"x", encoded(vertices.x)},
          {"y", encoded(vertices.y)},
          {"z", encoded(vertices.z)},
          {"parameters",
           {parameter("x", "cm", vertices.x), parameter("y", "cm", vertices.y),
            parameter("z", "cm", vertices.z), parameter("tracks", "", vertices.tracks)}}};
}

Json markers_of(V0s const& v0s) {
  return {{"x", encoded(v0s.x)},
          {"y", encoded(v0s.y)},
          {"z", encoded(v0s.z)},
          {"parameters",
           {parameter("positive track", "", v0s.positive),
            parameter("negative track", "", v0s.negative), parameter("px", "GeV", v0s.px),
            parameter("py", "GeV", v0s.py), parameter("pz", "GeV", v0s.pz),
            parameter("mass as K0s", "GeV", v0s.mass_k0s),
            parameter("mass as Λ", "GeV", v0s.mass_lambda),
            parameter("mass as anti-Λ", "GeV", v0s.mass_antilambda),
            parameter("mass as photon", "GeV", v0s.mass_photon)}}};
}

/// Each track from its vertex, from its V0 or else from its first hit, to its last hit. Track t has
/// the `hits` from `offsets[t]` on.
Json curves_of(Tracks const& tracks, Points const& hits, std::vector<std::size_t> const& offsets,
               Field const& field, Chamber const& chamber, bool by_time) {
  V0s const& v0s = tracks.v0s;
  Vertices const& vertices = tracks.vertices;
  std::map<std::size_t, CurvePoint> decays;
  for (std::size_t v0 = 0; v0 < v0s.x.size(); ++v0) {
    for (std::size_t const track : {v0s.positive[v0], v0s.negative[v0]}) {
      decays.try_emplace(track, CurvePoint{v0s.x[v0], v0s.y[v0], v0s.z[v0]});
    }
  }
  auto const place_of = [&](std::size_t hit) {
    return CurvePoint{hits[hit].x, hits[hit].y, by_time ? NAN : hits[hit].z};
  };
  Points points;
  std::vector<std::size_t> ends{0};
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    if (offsets[track + 1] > offsets[track]) {
      CurvePoint from = place_of(offsets[track]);
      if (int const vertex = tracks.vertex[track]; vertex >= 0 && vertex < std::ssize(vertices.x)) {
        from = {vertices.x[vertex], vertices.y[vertex], vertices.z[vertex]};
      } else if (decays.contains(track)) {
        from = decays[track];
      }
      for (auto const [x, y, z] :
           fitted_curve(tracks, track, field, from, place_of(offsets[track + 1] - 1))) {
        points.push_back({x, y,
                          by_time ? tracks.t0[track] + chamber.time_offset +
                                        chamber.drift_from(z) / chamber.drift_per_bin
                                  : z});
      }
    }
    ends.push_back(points.size());
  }
  Json curves = encoded_points(points);
  curves["offsets"] = ends;
  return curves;
}

/// A table's points, which a track's list refers to.
struct Listed {
  Points points;
  Column<std::uint64_t> const& offsets;
  Column<std::uint32_t> const& index;
  std::vector<bool> used = std::vector<bool>(points.size());

  void take_track(std::size_t track, Points& into) {
    for (std::uint64_t i = offsets[track]; i < offsets[track + 1]; ++i) {
      if (index[i] >= points.size()) {
        throw InputError(
            fmt::format("a track names hit {}, but its event has {}", index[i], points.size()));
      }
      into.push_back(points[index[i]]);
      used[index[i]] = true;
    }
  }

  void take_rest(Points& into) const {
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (!used[i]) {
        into.push_back(points[i]);
      }
    }
  }
};

}  // namespace

Json scene_of(Detector const& detector, Conditions const& conditions, HitTable const& hits,
              MatchingTables const& matching, Tracks const& tracks, SceneExtras const& extras) {
  if (hits.is_clusters && !detector.tpc.takes_clusters()) {
    throw ConfigError(fmt::format("the detector {} takes space points only", detector.name));
  }
  bool const by_time = hits.is_clusters && conditions.readout == Readout::continuous;
  Geometry const geometry = compile(detector, conditions);
  Chamber const chamber = geometry.chamber.view();
  // In the order of flight.
  std::vector<Listed> tables;
  auto const add_sources = [&](Placement placement) {
    for (Source const& source : sources) {
      if (source.placement == placement) {
        tables.push_back({points_of(matching[source].view(), alignment_of(geometry.matched[source]),
                                    chamber, by_time),
                          tracks.*source.offsets, tracks.*source.index});
      }
    }
  };
  add_sources(Placement::inside);
  std::size_t const main_table = tables.size();
  tables.push_back({hits.is_clusters
                        ? points_of(hits.clusters(), geometry)
                        : points_of(hits.points(), alignment_of(geometry), chamber, false),
                    tracks.hit_offsets, tracks.hit_index});
  add_sources(Placement::outside);
  Points points;
  std::vector<std::size_t> offsets{0};
  std::vector<std::size_t> sizes;
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    for (Listed& table : tables) {
      table.take_track(track, points);
    }
    sizes.push_back(points.size() - offsets.back());
    offsets.push_back(points.size());
  }
  for (Listed const& table : tables) {
    table.take_rest(points);
  }
  Json scene{{"views", views_of(geometry, points, by_time)},
             {"join_hits", detector.kind == DetectorKind::silicon},
             {"tracks", encoded_points(points)},
             {"vertices", markers_of(tracks.vertices)},
             {"v0s", markers_of(tracks.v0s)}};
  scene["tracks"].update(
      {{"offsets", offsets}, {"parameters", parameters_of(tracks, sizes, by_time)}});
  if (extras.fitted_in) {
    FieldTable const field(geometry, *extras.fitted_in);
    scene["curves"] = curves_of(tracks, points, offsets, field.view(), chamber, by_time);
  }
  if (extras.truth) {
    add_truth(*extras.truth, tables[main_table].points, tracks, scene);
  }
  return scene;
}

}  // namespace sagitta::app
