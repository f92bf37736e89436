#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry/geometry.hpp"
#include "sagitta/core/tables.hpp"

// Finds hits that are in a detector's layers, but number them otherwise than it does.
namespace sagitta {

/// What the column `layer` of /hits numbers: a detector's sensors, or a TPC's rows as such.
inline HitSource numbered_layers(Geometry const& geometry) {
  if (!geometry.has_chamber) {
    return geometry.silicon;
  }
  Chamber const chamber = geometry.chamber.view();
  HitSource rows{.sensors = {}, .ring = chamber.row_ring()};
  for (PlaneRow const& row : chamber.rows) {
    Sensor& sensor = rows.sensors.emplace_back();
    sensor.position = row.x;
    sensor.low = chamber.cathode_z - chamber.max_z();
    sensor.high = chamber.cathode_z + chamber.max_z();
    sensor.max_stray = row.reach();
  }
  return rows;
}

struct WrongNumbers {
  std::string text;
  bool is_certain = true;  ///< Nothing else can be the cause.
};

/// Fewer hits than this with a wrong number are just invalid.
inline constexpr std::size_t least_misnumbered = 3;

/// For each layer, what numbers its hits have.
class NumberTally {
 public:
  NumberTally(SpacePoints const& points, HitSource const& source)
      : layers_(source.sensors.size()), has_zero_(std::ranges::count(points.layer, 0) > 0) {
    for (std::size_t i = 0; i < points.layer.size(); ++i) {
      if (std::isfinite(points.x[i] + points.y[i] + points.z[i])) {
        add(source.sensors, static_cast<float>(source.ring.radius_of(points.x[i], points.y[i])),
            points.z[i], points.layer[i]);
      }
    }
  }

  [[nodiscard]] std::optional<WrongNumbers> verdict() const {
    if (2 * inside_ < all_) {
      return {};
    }
    if (one_more_ >= least_misnumbered && 10 * one_more_ >= 8 * inside_) {
      return {{"the layer numbers seem to count from 1, but must count from 0"}};
    }
    // A layer is misnumbered if most of its hits would be lost.
    std::size_t lost = 0;
    std::size_t worst = 0;
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      if (Count const& count = layers_[layer]; 10 * count.lost >= 8 * count.hits) {
        worst = lost == 0 || count.lost > layers_[worst].lost ? layer : worst;
        lost += count.lost;
      }
    }
    bool const is_certain = 20 * inside_ >= 19 * all_;
    if (lost < least_misnumbered || (!is_certain && 10 * lost < inside_)) {
      return {};
    }
    return {
        {fmt::format(
             "the layer numbers {}: hits in the detector's layer {} have the number {}, "
             "and {:.1f}% of the hits would be lost",
             repeats()
                 ? "seem to count within a volume, but must count from 0 through the whole detector"
                 : "are not the detector's, which count from 0 in the order of its file",
             worst, layers_[worst].usual(),
             100.0 * static_cast<double>(lost) / static_cast<double>(all_)),
         is_certain}};
  }

 private:
  struct Count {
    std::size_t hits = 0;
    std::size_t lost = 0;
    std::map<int, std::size_t> numbers;

    [[nodiscard]] int usual() const {
      return std::ranges::max_element(numbers, {}, [](auto const& one) { return one.second; })
          ->first;
    }
  };

  void add(std::vector<Sensor> const& layers, float r, float z, int number) {
    ++all_;
    bool const fits = number < std::ssize(layers) && layers[number].holds(r, z);
    // Where layers are close, a hit also fits the one after its own.
    int const layer = fits && has_zero_ ? number : nearest(layers, r, z);
    if (layers[layer].holds(r, z)) {
      ++inside_;
      one_more_ += !has_zero_ && number == layer + 1 ? 1 : 0;
      Count& count = layers_[layer];
      ++count.hits;
      ++count.numbers[number];
      count.lost += fits ? 0 : 1;
    }
  }

  /// Of the layers that take a hit, that with the nearest middle: a deep one has no advantage.
  static int nearest(std::vector<Sensor> const& layers, float r, float z) {
    auto const distance = [&](Sensor const& layer) {
      return layer.holds(r, z) ? std::abs((layer.is_cylinder() ? r : z) - layer.position)
                               : INFINITY;
    };
    return static_cast<int>(std::ranges::min_element(layers, {}, distance) - layers.begin());
  }

  /// Whether one number stands for several layers.
  [[nodiscard]] bool repeats() const {
    std::map<int, int> uses;
    return std::ranges::any_of(
        layers_, [&](Count const& count) { return count.hits > 0 && ++uses[count.usual()] > 1; });
  }

  std::vector<Count> layers_;
  bool has_zero_;
  std::size_t all_ = 0;
  std::size_t inside_ = 0;    ///< The hits in some layer.
  std::size_t one_more_ = 0;  ///< Those of them whose number is that of the next.
};

inline std::optional<WrongNumbers> wrong_numbers(SpacePoints const& points,
                                                 HitSource const& source) {
  return NumberTally(points, source).verdict();
}

/// Clusters have no place but by their numbers, so only the range of those can tell.
inline std::optional<WrongNumbers> wrong_numbers(TpcClusters const& clusters,
                                                 Chamber const& chamber) {
  for (auto const& [name, numbers, count] : {std::tuple("row", clusters.row, chamber.row_count),
                                             {"sector", clusters.sector, chamber.plane_count}}) {
    if (std::cmp_greater_equal(std::ranges::count(numbers, count), least_misnumbered) &&
        std::ranges::min(numbers) == 1 && std::ranges::max(numbers) == count) {
      return {{fmt::format("the {} numbers seem to count from 1, but must count from 0", name)}};
    }
  }
  return {};
}

}  // namespace sagitta
