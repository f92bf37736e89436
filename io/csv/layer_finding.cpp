// In the plane of r and z, a barrel is a short thick line along z, and a disk one along r.
#include "io/csv/layer_finding.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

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
  [[nodiscard]] bool holds(Spot hit) const {
    return across.distance_to(view(hit).across) == 0 && along.distance_to(view(hit).along) == 0;
  }
  [[nodiscard]] bool is_flat() const { return along.length() > 2 * across.length(); }
};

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

/// The widest of the gaps that chance leaves between `count` even values, with room to spare.
float chance_gap(float length, std::size_t count) {
  return length / static_cast<float>(count) * (std::log(static_cast<float>(count)) + 3);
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
  bool const is_thin = width <= std::min({0.3F * room[0], 0.3F * room[1], 0.5F + 0.03F * radius});
  if (is_thin || gap_at(cut) < std::max(0.01F * radius,
                                        std::min(chance_gap(width, spots.size()), 0.5F * width))) {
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
  float const by_chance = chance_gap(plane.back().along - plane.front().along, plane.size());
  std::vector<Spots> pieces;
  for (Spot const spot : plane) {
    if (pieces.empty() ||
        spot.along - pieces.back().back().along > std::max(0.05F * spot.along, by_chance)) {
      pieces.emplace_back();
    }
    pieces.back().push_back(spot);
  }
  auto const length = [](Spots const& ring) { return ring.back().along - ring.front().along; };
  std::vector<Spots> rings{pieces.front()};
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    float const gap = pieces[i].front().along - pieces[i - 1].back().along;
    if (gap < std::min(length(pieces[i - 1]), length(pieces[i]))) {
      rings.emplace_back();
    }
    rings.back().insert(rings.back().end(), pieces[i].begin(), pieces[i].end());
  }
  return rings;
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
    return std::ranges::any_of(slabs, [&](Slab const& disk) { return disk.holds(hit); });
  });
  std::vector<Spots> shells;
  cut_across(beside_disks, true, {beside_disks.empty() ? 0 : beside_disks.front().across, INFINITY},
             shells);
  for (Spots const& shell : shells) {
    add(true, shell);
  }
  return slabs;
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
    if (!slab.is_flat() ||
        (slab.is_barrel && slab.across.length() > 0.5F + 0.15F * slab.across.low)) {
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

/// Widens each slab to the hits that lie just outside it, and nearer to it than to any other.
std::vector<Slab> grown(std::vector<Slab> const& slabs, Spots const& hits) {
  std::vector<Slab> wider = slabs;
  for (Spot const hit : hits) {
    std::optional<std::size_t> best;
    float least = INFINITY;
    for (std::size_t i = 0; i < slabs.size(); ++i) {
      Slab const& slab = slabs[i];
      float const off = slab.across.distance_to(slab.view(hit).across);
      float const beyond = slab.along.distance_to(slab.view(hit).along);
      if (off <= 0.05F + 0.25F * slab.across.length() && beyond <= 0.25F * slab.along.length() &&
          off + beyond < least) {
        least = off + beyond;
        best = i;
      }
    }
    if (best) {
      wider[*best].across.cover(slabs[*best].view(hit).across);
      wider[*best].along.cover(slabs[*best].view(hit).along);
    }
  }
  return wider;
}

}  // namespace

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
  slabs = grown(found.are_by_keys ? slabs : slabs_by_shape(all), all);
  if (!found.keeps_numbers) {
    std::ranges::sort(slabs, {}, [](Slab const& slab) {
      float const place = slab.across.middle();
      return std::tuple(!slab.is_barrel, place < 0, std::round(std::abs(place)), slab.along.low,
                        std::abs(place));
    });
  }
  for (Slab const& slab : slabs) {
    found.layers.push_back({slab.is_barrel, slab.across.middle(), slab.along.low, slab.along.high,
                            slab.across.length() / 2});
  }
  return found;
}

}  // namespace sagitta
