#include "outline.hpp"

#include <numbers>

namespace sagitta::app {
namespace {

/// Each list has the two ends of one line after another.
struct Outline {
  Points across;
  Points along;  ///< With r as x.
  Points space;

  /// An upright wall over a polygon in x and y.
  void add_wall(Points const& corners, float low, float high, bool is_seen_across) {
    std::size_t const between_edges = std::max<std::size_t>(corners.size() / 6, 1);
    for (std::size_t i = 0; i < corners.size(); ++i) {
      Point const& a = corners[i];
      Point const& b = corners[(i + 1) % corners.size()];
      if (is_seen_across) {
        across.insert(across.end(), {a, b});
      }
      space.insert(space.end(), {{a.x, a.y, low}, {b.x, b.y, low}});
      if (high > low) {
        space.insert(space.end(), {{a.x, a.y, high}, {b.x, b.y, high}});
        if (i % between_edges == 0) {
          space.insert(space.end(), {{a.x, a.y, low}, {a.x, a.y, high}});
        }
      }
    }
  }

  void add_section(float r, float z, float to_r, float to_z) {
    along.insert(along.end(), {{r, 0, z}, {to_r, 0, to_z}});
  }
};

Points polygon_of(double distance, Ring const& ring) {
  constexpr int round = 120;  // Sides of what looks like a circle.
  int const sides = ring.is_round() ? round : ring.sectors;
  double const step = 2 * std::numbers::pi / sides;
  double const radius = distance / std::cos(step / 2);
  Points corners;
  for (int side = 0; side < sides; ++side) {
    double const angle = ring.first_deg * std::numbers::pi / 180 + (side - 0.5) * step;
    corners.push_back({static_cast<float>(radius * std::cos(angle)),
                       static_cast<float>(radius * std::sin(angle)), 0});
  }
  return corners;
}

void add_surface(Surface const& surface, Outline& outline) {
  if (surface.is_cylinder()) {
    outline.add_wall(polygon_of(surface.position, surface.ring), surface.low, surface.high, true);
    outline.add_section(surface.position, surface.low, surface.position, surface.high);
  } else {
    outline.add_wall(polygon_of(surface.high, {}), surface.position, surface.position, false);
    outline.add_section(surface.low, surface.position, surface.high, surface.position);
  }
}

void add_chamber(Chamber const& chamber, float reach, Outline& outline) {
  float const inner = chamber.has_sectors() ? chamber.rows.front().x : 0;
  float const outer = chamber.has_sectors() ? chamber.rows.back().x : reach;
  if (chamber.has_sectors()) {
    for (float const radius : {inner, outer}) {
      add_surface({.position = radius,
                   .low = chamber.low_z,
                   .high = chamber.high_z,
                   .ring = chamber.row_ring()},
                  outline);
    }
  } else {
    for (int plane = 0; plane < chamber.sectors; ++plane) {
      Points corners;
      for (auto const [x, y] : corners_of(chamber, plane)) {
        corners.push_back({x, y, 0});
      }
      outline.add_wall(corners, chamber.low_z, chamber.high_z, true);
    }
  }
  for (float const z : {chamber.low_z, chamber.cathode_z, chamber.high_z}) {
    outline.add_section(inner, z, outer, z);
  }
}

}  // namespace

Json views_of(Geometry const& geometry, Points const& points, bool by_time) {
  Outline outline;
  geometry.for_each_sensor(
      [&](Sensor const& sensor, auto... /*place*/) { add_surface(sensor, outline); });
  auto [radius, low, high] = geometry.extent;
  if (geometry.has_chamber) {
    add_chamber(geometry.chamber.view(), radius, outline);
  }
  if (by_time) {
    std::vector<float> times;
    for (Point const& point : points) {
      if (std::abs(point.z) < max_time) {
        times.push_back(point.z);
      }
    }
    low = times.empty() ? 0 : std::ranges::min(times);
    high = times.empty() ? 1 : std::ranges::max(times) + 1;
    outline.along.clear();
    outline.space = outline.across;
    for (Point& end : outline.space) {
      end.z = low;
    }
  }
  char const* const along = by_time ? "time (bins)" : "z (cm)";
  return {{{"x", "x (cm)"},
           {"y", "y (cm)"},
           {"range", {-radius, radius, -radius, radius}},
           {"is_square", true},
           {"lines", encoded_points(outline.across)}},
          {{"x", along},
           {"y", "r (cm)"},
           {"range", {low, high, 0, radius}},
           {"is_square", false},
           {"lines", encoded_points(outline.along)}},
          {{"z", by_time ? "time" : "z"},
           {"range", {low, high, 0, radius}},
           // A frame of any length is drawn twice as long as it is wide.
           {"stretch", by_time ? 4 * radius / (high - low) : 1},
           {"is_square", true},
           {"lines", encoded_points(outline.space)}}};
}

}  // namespace sagitta::app
