#include "scene.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/tables/invalid_hits.hpp"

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
Points points_of(TpcClusters const& clusters, TpcGeometry const& tpc,
                 Conditions const& conditions) {
  Calibration const& calibration = conditions.calibration;
  Points points(clusters.pad.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (clusters.sector[i] >= 2 * tpc.sectors || clusters.row[i] >= tpc.rows.size()) {
      continue;
    }
    PadRow const& row = tpc.rows[clusters.row[i]];
    float const side = clusters.sector[i] < tpc.sectors ? 1 : -1;
    float const y = side * (clusters.pad[i] - middle_pad(row.pads)) * row.pad_width;
    auto const azimuth = static_cast<float>(tpc.sector_azimuth(clusters.sector[i] % tpc.sectors));
    float const drift = calibration.drift_per_bin.value_or(tpc.drift_per_bin) *
                        (clusters.time[i] - calibration.time_offset);
    points[i] = {row.x * std::cos(azimuth) - y * std::sin(azimuth),
                 row.x * std::sin(azimuth) + y * std::cos(azimuth),
                 conditions.readout == Readout::continuous ? clusters.time[i]
                                                           : side * (tpc.half_length - drift)};
  }
  return points;
}

/// A point with a time goes where a cluster at its z would.
Points points_of(SpacePoints const& hits, TpcGeometry const& tpc, bool by_time) {
  Points points(hits.x.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i] = {hits.x[i], hits.y[i], hits.z[i]};
    if (by_time && !hits.time.empty()) {
      points[i].z = hits.time[i] + (tpc.half_length - std::abs(hits.z[i])) / tpc.drift_per_bin;
    }
  }
  return points;
}

/// Little-endian floats in Base64.
template <class Values, class Project = std::identity>
std::string encoded(Values const& values, Project const& project = {}) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  std::uint32_t held = 0;
  unsigned bits = 0;
  for (auto const& value : values) {
    auto const word = std::bit_cast<std::uint32_t>(static_cast<float>(std::invoke(project, value)));
    for (unsigned shift = 0; shift < 32; shift += 8) {
      held = held << 8U | (word >> shift & 0xFFU);
      for (bits += 8; bits >= 6; bits -= 6) {
        text += digits[held >> (bits - 6) & 63U];
      }
    }
  }
  return bits > 0 ? text + digits[held << (6 - bits) & 63U] : text;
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

/// The outlines in x–y and in z–r.
std::pair<Lines, Lines> outlines(Detector const& detector) {
  constexpr int round = 120;
  Lines across;
  Lines along;
  auto const add = [&](std::vector<Layer> const& layers, int sides, double first_deg) {
    for (Layer const& layer : layers) {
      if (layer.is_barrel) {
        add_polygon(across, layer.position, sides, first_deg);
        along.push_back({layer.low, layer.position, layer.high, layer.position});
      } else {
        along.push_back({layer.position, layer.low, layer.position, layer.high});
      }
    }
  };
  add(detector.silicon.layers, round, 0);
  add(detector.its.layers, round, 0);
  add(detector.trd.layers, detector.trd.sectors, detector.trd.first_sector_deg);
  if (TpcGeometry const& tpc = detector.tpc; detector.kind == DetectorKind::tpc) {
    float const inner = tpc.rows.front().x;
    float const outer = tpc.rows.back().x;
    float const half = tpc.half_length;
    add({{true, inner, -half, half},
         {true, outer, -half, half},
         {false, -half, inner, outer},
         {false, 0, inner, outer},
         {false, half, inner, outer}},
        tpc.sectors, tpc.first_sector_deg);
  }
  return {across, along};
}

Json views_of(Detector const& detector, Points const& points, bool by_time) {
  auto const [across, along] = outlines(detector);
  auto [radius, low, high] = detector.extent();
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
struct Source {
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
  TpcGeometry const& tpc = detector.tpc;
  if (hits.is_clusters && !tpc.takes_clusters()) {
    throw ConfigError(fmt::format("the detector {} takes space points only", detector.name));
  }
  bool const by_time = hits.is_clusters && conditions.readout == Readout::continuous;
  std::array sources{
      Source{points_of(matching.its.view(), tpc, by_time), tracks.its_offsets, tracks.its_index},
      Source{hits.is_clusters ? points_of(hits.clusters(), tpc, conditions)
                              : points_of(hits.points(), tpc, false),
             tracks.hit_offsets, tracks.hit_index},
      Source{points_of(matching.trd.view(), tpc, by_time), tracks.trd_offsets, tracks.trd_index}};
  Points points;
  std::vector<std::size_t> offsets{0};
  std::vector<std::size_t> sizes;
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    for (Source& source : sources) {
      source.take_track(track, points);
    }
    sizes.push_back(points.size() - offsets.back());
    offsets.push_back(points.size());
  }
  for (Source const& source : sources) {
    source.take_rest(points);
  }
  return {{"views", views_of(detector, points, by_time)},
          {"join_hits", detector.kind == DetectorKind::silicon},
          {"offsets", offsets},
          {"parameters", parameters_of(tracks, sizes, by_time)},
          {"x", encoded(points, &Point::x)},
          {"y", encoded(points, &Point::y)},
          {"z", encoded(points, &Point::z)}};
}

}  // namespace sagitta::app
