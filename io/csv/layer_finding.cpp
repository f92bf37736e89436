// In the plane of r and z, a barrel is a short thick line along z, and a disk one along r.
#include "io/csv/layer_finding.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/geometry/geometry.hpp"

namespace sagitta {
namespace {

/// Fewer hits than this make no layer.
constexpr std::size_t least_layer_hits = 4;

/// A hit as a barrel sees it, with r across and z along, or as a disk does.
struct Spot {
  float across;
  float along;

  [[nodiscard]] Spot turned() const { return {along, across}; }
};
using Spots = std::vector<Spot>;

struct Stretch {
  float low;
  float high;

  [[nodiscard]] float length() const { return high - low; }
  [[nodiscard]] float middle() const { return (low + high) / 2; }
  [[nodiscard]] float distance_to(float value) const {
    return std::max({low - value, value - high, 0.F});
  }
  void cover(float value) { *this = {std::min(low, value), std::max(high, value)}; }
};

/// Without the few values at either end that may be strays.
Stretch bulk_of(std::span<Spot const> spots, float Spot::*coordinate) {
  std::vector<float> values(spots.size());
  std::ranges::transform(spots, values.begin(), [&](Spot spot) { return spot.*coordinate; });
  std::ranges::sort(values);
  std::size_t const strays = values.size() / 100;
  return {values[strays], values[values.size() - 1 - strays]};
}

struct Slab {
  bool is_barrel;
  Stretch across;
  Stretch along;

  static Slab of(bool is_barrel, std::span<Spot const> spots) {
    return {is_barrel, bulk_of(spots, &Spot::across), bulk_of(spots, &Spot::along)};
  }
  /// Takes a hit as a barrel sees it.
  [[nodiscard]] Spot view(Spot hit) const { return is_barrel ? hit : hit.turned(); }
  [[nodiscard]] bool holds(Spot hit, float margin = 0) const {
    return across.distance_to(view(hit).across) <= margin &&
           along.distance_to(view(hit).along) <= margin;
  }
  [[nodiscard]] float radius() const { return is_barrel ? across.high : along.high; }
  /// Whether it can be one layer, be it of modules that are tilted or far apart.
  [[nodiscard]] bool is_flat() const {
    return along.length() > 2 * across.length() &&
           (!is_barrel || across.length() < 0.5F + 0.15F * across.low);
  }
  /// How far it is from another that lies before or behind it; else infinite.
  [[nodiscard]] float gap_to(Slab const& other) const {
    bool const faces = &other != this && other.is_barrel == is_barrel &&
                       other.along.low < along.high && other.along.high > along.low;
    return faces ? std::max(other.across.low - across.high, across.low - other.across.high)
                 : INFINITY;
  }
};

/// How thick a layer of staggered modules usually is at most, in cm.
float usual_thickness(float radius) { return 0.5F + 0.03F * radius; }

/// How many of `sorted` lie in a box around `spot`.
double count_near(Spots const& sorted, Spot spot, Spot half_size) {
  auto const first =
      std::ranges::lower_bound(sorted, spot.across - half_size.across, {}, &Spot::across);
  auto const end =
      std::ranges::upper_bound(sorted, spot.across + half_size.across, {}, &Spot::across);
  return static_cast<double>(std::count_if(first, end, [&](Spot other) {
    return std::abs(other.along - spot.along) <= half_size.along;
  }));
}

/// The hits that are surely on a barrel, and those surely on a disk, each sorted across it. Such a
/// hit has more neighbours in a narrow box one way than the other, by three standard deviations.
std::array<Spots, 2> sort_by_direction(Spots const& hits) {
  // The work grows as the square of their number. The golden ratio picks some with no period.
  constexpr double most_hits = 30'000;
  Spots by_r;
  Spots by_z;
  for (std::size_t i = 0; i < hits.size(); ++i) {
    if (std::fmod(0.6180339887 * static_cast<double>(i), 1) * static_cast<double>(hits.size()) <
        most_hits) {
      by_r.push_back(hits[i]);
      by_z.push_back(hits[i].turned());
    }
  }
  std::ranges::sort(by_r, {}, &Spot::across);
  std::ranges::sort(by_z, {}, &Spot::across);
  std::array<Spots, 2> sure;
  for (Spot const hit : by_r) {
    // Layers grow, and move apart, with their distance from the middle of the detector.
    Spot const box{0.01F * hit.across, 0.25F * std::hypot(hit.across, hit.along)};
    double const on_barrel = count_near(by_r, hit, box);
    double const on_disk = count_near(by_z, hit.turned(), box);
    if (std::abs(on_barrel - on_disk) > 3 * std::sqrt(on_barrel + on_disk)) {
      on_barrel > on_disk ? sure[0].push_back(hit) : sure[1].push_back(hit.turned());
    }
  }
  std::ranges::sort(sure[1], {}, &Spot::across);
  return sure;
}

/// The widest of the gaps that chance leaves between `count` values of some mean spacing, with room
/// to spare.
float chance_gap(float spacing, std::size_t count) {
  return spacing * (std::log(static_cast<float>(count)) + 3);
}

/// Cuts hits that are sorted across their layers at the widest gap, until each piece is thin: both
/// against the `room` on either side of it, and as a layer of staggered modules is.
void cut_across(std::span<Spot const> spots, bool is_barrel, std::array<float, 2> room,
                std::vector<Spots>& layers) {
  if (spots.size() < least_layer_hits) {
    return;
  }
  std::size_t cut = 1;
  auto const gap_at = [&](std::size_t i) { return spots[i].across - spots[i - 1].across; };
  for (std::size_t i = 2; i < spots.size(); ++i) {
    cut = gap_at(i) > gap_at(cut) ? i : cut;
  }
  float const width = spots.back().across - spots.front().across;
  float const radius =
      is_barrel ? spots.back().across : std::ranges::max(spots, {}, &Spot::along).along;
  bool const is_thin = width <= std::min({0.3F * room[0], 0.3F * room[1], usual_thickness(radius)});
  if (is_thin ||
      gap_at(cut) <
          std::max(0.01F * radius,
                   std::min(chance_gap(width / static_cast<float>(spots.size()), spots.size()),
                            0.5F * width))) {
    layers.emplace_back(spots.begin(), spots.end());
    return;
  }
  cut_across(spots.first(cut), is_barrel, {room[0], gap_at(cut)}, layers);
  cut_across(spots.subspan(cut), is_barrel, {gap_at(cut), room[1]}, layers);
}

/// Disks in one plane, such as pixels inside strips, are parted by gaps that are narrower than they
/// are. Wider ones are those between the middles of long strips.
std::vector<Spots> cut_into_rings(Spots plane) {
  std::ranges::sort(plane, {}, &Spot::along);
  std::vector<Spots> pieces{{plane.front()}};
  for (std::size_t i = 1; i < plane.size(); ++i) {
    // The density falls steeply with the radius, so it is taken from the hits on either side.
    constexpr std::size_t neighbours = 10;
    std::size_t const first = i - std::min(i, neighbours);
    std::size_t const last = std::min(i + neighbours, plane.size()) - 1;
    float const gap = plane[i].along - plane[i - 1].along;
    float const spacing =
        (plane[last].along - plane[first].along - gap) / static_cast<float>(last - first);
    if (gap > std::max(1 + 0.05F * plane[i].along, chance_gap(spacing, plane.size()))) {
      pieces.emplace_back();
    }
    pieces.back().push_back(plane[i]);
  }
  std::erase_if(pieces, [](Spots const& piece) { return piece.size() < least_layer_hits; });
  auto const length = [](Spots const& ring) { return ring.back().along - ring.front().along; };
  std::vector<Spots> rings;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (i == 0 || pieces[i].front().along - pieces[i - 1].back().along <
                      std::min(length(pieces[i - 1]), length(pieces[i]))) {
      rings.emplace_back();
    }
    rings.back().insert(rings.back().end(), pieces[i].begin(), pieces[i].end());
  }
  return rings;
}

/// A layer sees most of the particles that its neighbour does. A slab with far fewer is where the
/// modules of that neighbour overlap.
std::vector<Slab> without_overlaps(std::vector<Slab> const& slabs, Spots const& hits) {
  std::vector<Slab> layers;
  for (Slab const& slab : slabs) {
    Slab const& next =
        *std::ranges::min_element(slabs, {}, [&](Slab const& other) { return slab.gap_to(other); });
    Stretch const common{std::max(slab.along.low, next.along.low),
                         std::min(slab.along.high, next.along.high)};
    auto const count_in = [&](Slab const& one) {
      Slab const part{one.is_barrel, one.across, common};
      return std::ranges::count_if(hits, [&](Spot hit) { return part.holds(hit); });
    };
    if (std::isinf(slab.gap_to(next)) || 5 * count_in(slab) >= count_in(next)) {
      layers.push_back(slab);
    }
  }
  return layers;
}

std::vector<Slab> slabs_by_shape(Spots const& hits) {
  auto const [on_barrels, on_disks] = sort_by_direction(hits);
  std::vector<Spots> planes;
  cut_across(on_disks, false, {INFINITY, INFINITY}, planes);
  std::vector<Slab> slabs;
  auto const add = [&](bool is_barrel, Spots const& spots) {
    if (spots.size() >= least_layer_hits && Slab::of(is_barrel, spots).is_flat()) {
      slabs.push_back(Slab::of(is_barrel, spots));
    }
  };
  for (Spots const& plane : planes) {
    for (Spots const& ring : cut_into_rings(plane)) {
      add(false, ring);
    }
  }
  // A disk's hits at the radius of a barrel that ends just before it seem to go on with that.
  Spots beside_disks = on_barrels;
  std::erase_if(beside_disks, [&](Spot hit) {
    return std::ranges::any_of(
        slabs, [&](Slab const& disk) { return disk.holds(hit, usual_thickness(disk.radius())); });
  });
  std::vector<Spots> shells;
  cut_across(beside_disks, true, {beside_disks.empty() ? 0 : beside_disks.front().across, INFINITY},
             shells);
  for (Spots const& shell : shells) {
    add(true, shell);
  }
  return without_overlaps(slabs, hits);
}

/// Empty if some key's hits are on more than one surface. The parts of one layer, such as its two
/// halves, may have keys of their own.
std::vector<Slab> slabs_by_key(std::map<std::uint64_t, Spots> const& groups) {
  std::vector<Slab> slabs;
  for (auto const& [key, spots] : groups) {
    if (spots.size() < least_layer_hits) {
      continue;
    }
    Slab slab = Slab::of(true, spots);
    if (slab.along.length() < slab.across.length()) {
      slab = {false, slab.along, slab.across};
    }
    if (!slab.is_flat()) {
      return {};
    }
    auto const same = std::ranges::find_if(slabs, [&](Slab const& other) {
      return other.is_barrel == slab.is_barrel &&
             other.across.distance_to(slab.across.middle()) < 1e-3F &&
             slab.across.distance_to(other.across.middle()) < 1e-3F &&
             (slab.is_barrel || other.along.distance_to(slab.along.middle()) == 0);
    });
    if (same == slabs.end()) {
      slabs.push_back(slab);
    } else {
      same->along.cover(slab.along.low);
      same->along.cover(slab.along.high);
    }
  }
  return slabs;
}

/// The rows of a TPC's flat sectors reach into each other's radii, as silicon barrels do not.
bool fill_a_volume(std::vector<Slab> const& slabs) {
  auto const crowded = std::ranges::count_if(slabs, [&](Slab const& slab) {
    return std::ranges::count_if(slabs, [&](Slab const& other) { return slab.gap_to(other) < 0; }) >
           1;
  });
  return 2 * crowded > std::ssize(slabs);
}

/// The layer that a slab grows into, as it takes the hits around it that are nearest to it.
struct GrowingLayer {
  Slab core;
  float reach;  ///< Across, from `core`.
  Slab whole = core;
  double sum_across = 0;
  double hits = 0;

  /// Infinite for a hit that is out of reach.
  [[nodiscard]] float distance_to(Spot hit) const {
    float const off = core.across.distance_to(core.view(hit).across);
    float const beyond = core.along.distance_to(core.view(hit).along);
    return off <= reach && beyond <= 0.25F * core.along.length() ? off + beyond : INFINITY;
  }
  void take(Spot hit) {
    whole.across.cover(core.view(hit).across);
    whole.along.cover(core.view(hit).along);
    sum_across += core.view(hit).across;
    ++hits;
  }
  [[nodiscard]] Layer layer() const {
    float const mean = hits > 0 ? static_cast<float>(sum_across / hits) : core.across.middle();
    return {whole.is_barrel, mean, whole.along.low, whole.along.high,
            std::max(whole.across.high - mean, mean - whole.across.low)};
  }
};

std::vector<Layer> grown(std::vector<Slab> const& slabs, Spots const& hits) {
  std::vector<GrowingLayer> growing;
  for (Slab const& slab : slabs) {
    float reach = 0.5F + 0.2F * slab.radius();
    for (Slab const& other : slabs) {
      reach = std::min(reach, 0.4F * std::max(slab.gap_to(other), 0.F));
    }
    growing.push_back({slab, reach});
  }
  // Of a small sample, only the hits in the crowded middle of a layer are sure.
  constexpr int rounds = 3;
  for (int round = 0; round < rounds && !growing.empty(); ++round) {
    for (Spot const hit : hits) {
      GrowingLayer& nearest = *std::ranges::min_element(
          growing, {}, [&](GrowingLayer const& one) { return one.distance_to(hit); });
      if (std::isfinite(nearest.distance_to(hit))) {
        nearest.take(hit);
      }
    }
    for (GrowingLayer& one : growing) {
      one.core.along = one.whole.along;
    }
  }
  std::vector<Layer> layers(growing.size());
  std::ranges::transform(growing, layers.begin(), &GrowingLayer::layer);
  return layers;
}

}  // namespace

Column<std::uint16_t> nearest_layers(SpacePoints const& hits, Detector const& detector) {
  std::vector<Sensor> const sensors = compile(detector).silicon.sensors;
  Column<std::uint16_t> layers(hits.x.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i] = static_cast<std::uint16_t>(
        nearest_sensor(sensors, std::hypot(hits.x[i], hits.y[i]), hits.z[i]));
  }
  return layers;
}

FoundLayers find_layers(SpacePoints const& hits, std::span<std::uint64_t const> keys) {
  Spots all;
  std::map<std::uint64_t, Spots> groups;
  for (std::size_t i = 0; i < hits.x.size(); ++i) {
    if (std::isfinite(hits.x[i] + hits.y[i] + hits.z[i])) {
      all.push_back({std::hypot(hits.x[i], hits.y[i]), hits.z[i]});
      if (!keys.empty()) {
        groups[keys[i]].push_back(all.back());
      }
    }
  }
  FoundLayers found;
  std::vector<Slab> slabs = slabs_by_key(groups);
  found.are_by_keys = !slabs.empty();
  found.keeps_numbers = found.are_by_keys && slabs.size() == groups.size() &&
                        groups.rbegin()->first + 1 == groups.size();
  slabs = found.are_by_keys ? slabs : slabs_by_shape(all);
  if (!fill_a_volume(slabs)) {
    found.layers = grown(slabs, all);
  }
  if (!found.keeps_numbers) {
    // Disks that are in one plane go from the inside out.
    std::ranges::sort(found.layers, {}, [](Layer const& layer) {
      float const distance = std::abs(layer.position);
      return std::tuple(!layer.is_barrel, layer.position < 0,
                        layer.is_barrel ? distance : std::round(distance), layer.low, distance);
    });
  }
  return found;
}

}  // namespace sagitta
