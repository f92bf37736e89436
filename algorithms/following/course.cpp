#include "algorithms/following/course.hpp"

#include <algorithm>

namespace sagitta::SAGITTA_BACKEND::following {
namespace {

/// Sorts the surfaces of one shape, between two that no track reaches.
WallList list_walls(RunTables& tables, std::vector<Surface> const& walls,
                    std::vector<Sensor> const& layers, SurfaceShape shape) {
  std::vector<int> numbers;
  for (int i = 0; i < std::ssize(walls); ++i) {
    if (walls[i].shape == shape) {
      numbers.push_back(i);
    }
  }
  std::ranges::stable_sort(numbers, {}, [&](int i) { return walls[i].position; });
  std::vector<Array<float, 4>> bounds{{-WallList::far, 0, 0, 0}};
  for (int const i : numbers) {
    bounds.push_back({walls[i].position, walls[i].low, walls[i].high,
                      i < std::ssize(layers) ? layers[i].depth : 0});
  }
  bounds.push_back({WallList::far, 0, 0, 0});
  numbers.insert(numbers.begin(), no_layer);
  numbers.push_back(no_layer);
  return {tables(bounds), tables(numbers)};
}

}  // namespace

Course lay_out(RunTables& tables, HitSource const& source, Geometry const& geometry,
               Terrain& terrain) {
  std::vector<Sensor> const& layers = source.sensors;
  std::vector<Surface> walls(layers.begin(), layers.end());
  walls.insert(walls.end(), geometry.passive.begin(), geometry.passive.end());
  terrain.layers = tables(layers);
  terrain.dead_areas = tables(source.dead_areas);
  terrain.layer_count = static_cast<int>(layers.size());
  terrain.walls = tables(walls);
  return {list_walls(tables, walls, layers, SurfaceShape::cylinder),
          list_walls(tables, walls, layers, SurfaceShape::disk), geometry.extent};
}

}  // namespace sagitta::SAGITTA_BACKEND::following
