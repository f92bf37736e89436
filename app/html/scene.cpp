#include "scene.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/geometry/geometry.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta::app {
namespace {

/// In continuous readout, `z` is the time at which a cluster is read.
struct Point {
  float x = NAN;
  float y = NAN;
  float z = NAN;
};
using Points = std::vector<Point>;
using Lines = std::vector<std::array<double, 4>>;

/// Clusters are where they were measured, without the correction of distortions.
Points points_of(TpcClusters const& clusters, Chamber const& chamber) {
  Points points(clusters.pad.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (chamber.has_row(clusters.sector[i], clusters.row[i])) {
      PadPlane const& plane = chamber.planes[clusters.sector[i]];
      PlaneRow const& row = chamber.rows[clusters.row[i]];
      LocalPoint const local = plane.to_local(row, clusters.pad[i], clusters.time[i]);
      auto const place = chamber.place(clusters.sector[i], row, 0, local.y).global();
      points[i] = {place.cos, place.sin, chamber.is_continuous ? clusters.time[i] : local.z};
    }
  }
  return points;
}

/// A point with a time goes where a cluster at its z would.
Points points_of(SpacePoints const& hits, Chamber const& chamber, bool by_time) {
  Points points(hits.x.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i] = {hits.x[i], hits.y[i], hits.z[i]};
    if (by_time && !hits.time.empty()) {
      points[i].z = hits.time[i] + chamber.drift_from(hits.z[i]) / chamber.drift_per_bin;
    }
  }
  return points;
}

/// Floats in Base64.
template <class Values, class Project = std::identity>
std::string encoded(Values const& values, Project const& project = {}) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), [&](auto const& value) {
    return static_cast<float>(std::invoke(project, value));
  });
  std::size_t const bytes = sizeof(float) * floats.size();
  std::string text((bytes + 2) / 3 * 4 + 1, 0);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<unsigned char const*>(floats.data()), static_cast<int>(bytes));
  text.resize((4 * bytes + 2) / 3);  // Without the padding.
  return text;
}

void add_polygon(Lines& lines, double distance, int sides, double first_deg) {
  double const step = 2 * std::numbers::pi / sides;
  double const radius = distance / std::cos(step / 2);
  for (int side = 0; side < sides; ++side) {
    double const from = first_deg * std::numbers::pi / 180 + (side - 0.5) * step;
    lines.push_back({radius * std::cos(from), radius * std::sin(from),
                     radius * std::cos(from + step), radius * std::sin(from + step)});
  }
}

void add_rectangles(Lines& lines, Chamber const& chamber) {
  for (int plane = 0; plane < chamber.sectors; ++plane) {
    auto const corners = corners_of(chamber, plane);
    for (std::size_t i = 0; i < corners.size(); ++i) {
      auto const [x, y] = corners.at(i);
      auto const [next_x, next_y] = corners.at((i + 1) % corners.size());
      lines.push_back({x, y, next_x, next_y});
    }
  }
}

/// The outlines in x–y and in z–r.
std::pair<Lines, Lines> outlines(Geometry const& geometry) {
  constexpr int round = 120;  // Sides of what looks like a circle.
  Lines across;
  Lines along;
  auto const add = [&](Surface const& surface) {
    if (surface.is_cylinder()) {
      Ring const& ring = surface.ring;
      add_polygon(across, surface.position, ring.is_round() ? round : ring.sectors, ring.first_deg);
      along.push_back({surface.low, surface.position, surface.high, surface.position});
    } else {
      along.push_back({surface.position, surface.low, surface.position, surface.high});
    }
  };
  geometry.for_each_sensor([&](Sensor const& sensor, auto... /*place*/) { add(sensor); });
  if (Chamber const chamber = geometry.chamber.view(); geometry.has_chamber) {
    float inner = chamber.rows.front().x;
    float outer = chamber.rows.back().x;
    if (chamber.has_sectors()) {
      for (float const radius : {inner, outer}) {
        add({.position = radius,
             .low = chamber.low_z,
             .high = chamber.high_z,
             .ring = chamber.row_ring()});
      }
    } else {
      add_rectangles(across, chamber);
      inner = 0;
      outer = geometry.extent.radius;
    }
    for (float const z : {chamber.low_z, chamber.cathode_z, chamber.high_z}) {
      add({.shape = SurfaceShape::disk, .position = z, .low = inner, .high = outer});
    }
  }
  return {across, along};
}

Json views_of(Geometry const& geometry, Points const& points, bool by_time) {
  auto const [across, along] = outlines(geometry);
  auto [radius, low, high] = geometry.extent;
  if (by_time) {
    std::vector<float> times;
    for (Point const& point : points) {
      if (std::abs(point.z) < max_time) {
        times.push_back(point.z);
      }
    }
    low = times.empty() ? 0 : std::ranges::min(times);
    high = times.empty() ? 1 : std::ranges::max(times) + 1;
  }
  return {{{"x", "x (cm)"},
           {"y", "y (cm)"},
           {"range", {-radius, radius, -radius, radius}},
           {"is_square", true},
           {"lines", across}},
          {{"x", by_time ? "time (bins)" : "z (cm)"},
           {"y", "r (cm)"},
           {"range", {low, high, 0, radius}},
           {"is_square", false},
           {"lines", by_time ? Lines() : along}}};
}

Json parameters_of(Tracks const& tracks, std::vector<std::size_t> const& sizes, bool by_time) {
  Json list = Json::array();
  auto const add = [&](char const* name, char const* unit, auto const& values) {
    list.push_back({{"name", name}, {"unit", unit}, {"values", encoded(values)}});
  };
  add("pT", "GeV", tracks.pt);
  add("η", "", tracks.eta);
  add("φ", "rad", tracks.phi);
  add("charge", "", tracks.charge);
  add("d0", "cm", tracks.d0);
  add("z0", "cm", tracks.z0);
  add("hits", "", sizes);
  add("χ²", "", tracks.chi2);
  add("ndf", "", tracks.ndf);
  if (by_time) {
    add("t0", "bins", tracks.t0);
  }
  if (std::ranges::any_of(tracks.dedx, [](float dedx) { return dedx > 0; })) {
    add("dE/dx", "", tracks.dedx);
  }
  return list;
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
              MatchingTables const& matching, Tracks const& tracks) {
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
        tables.push_back({points_of(matching[source].view(), chamber, by_time),
                          tracks.*source.offsets, tracks.*source.index});
      }
    }
  };
  add_sources(Placement::inside);
  tables.push_back({hits.is_clusters ? points_of(hits.clusters(), chamber)
                                     : points_of(hits.points(), chamber, false),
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
  return {{"views", views_of(geometry, points, by_time)},
          {"join_hits", detector.kind == DetectorKind::silicon},
          {"offsets", offsets},
          {"parameters", parameters_of(tracks, sizes, by_time)},
          {"x", encoded(points, &Point::x)},
          {"y", encoded(points, &Point::y)},
          {"z", encoded(points, &Point::z)}};
}

}  // namespace sagitta::app
