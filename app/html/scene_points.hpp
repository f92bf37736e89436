#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "page.hpp"

// Points and columns, as scene.js reads them.
namespace sagitta::app {

/// In continuous readout, `z` is the time at which a cluster is read.
struct Point {
  float x = NAN;
  float y = NAN;
  float z = NAN;
};
using Points = std::vector<Point>;

std::string base64_of(std::span<float const> floats);

template <class Values, class Project = std::identity>
std::string encoded(Values const& values, Project const& project = {}) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), [&](auto const& value) {
    return static_cast<float>(std::invoke(project, value));
  });
  return base64_of(floats);
}

Json encoded_points(Points const& points);

/// A value of each track or marker, which the pointer shows.
template <class Values>
Json parameter(char const* name, char const* unit, Values const& values) {
  return {{"name", name}, {"unit", unit}, {"values", encoded(values)}};
}

}  // namespace sagitta::app
