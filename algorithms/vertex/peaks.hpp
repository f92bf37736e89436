#pragma once

#include "algorithms/primitives/scan.hpp"
#include "algorithms/vertex/vertices.hpp"

// Collisions along the beam line, as a mixture of peaks in the tracks' z. Each track has its own
// width, and the tails of Student's distribution with three degrees of freedom.
namespace sagitta::SAGITTA_BACKEND::vertex {

/// A track on the beam line.
struct alignas(16) Point {
  float z;
  float weight;  ///< 1 / variance; 0 if the track is not from the beam line.
  float height;  ///< Its density at its own z.
  int event;

  /// Its density falls with the square of this, at a distance.
  [[nodiscard]] SAGITTA_INLINE float nearness(float to) const {
    return 1 / (1 + square(z - to) * weight * (1.F / 3));
  }
  [[nodiscard]] SAGITTA_INLINE float density(float at) const {
    return height * square(nearness(at));
  }
};

/// The tracks of a batch, sorted by event and z.
struct Points {
  ConstView<Point> at;
  ConstView<int> offsets;  ///< By event.

  [[nodiscard]] SAGITTA_INLINE Range of(int event) const {
    return {offsets[event], offsets[event + 1]};
  }
  [[nodiscard]] SAGITTA_INLINE Range between(int event, float low, float high) const {
    Range const all = of(event);
    int const begin = partition_point(all, [&](int i) { return at[i].z < low; });
    return {begin, partition_point({begin, all.end}, [&](int i) { return at[i].z < high; })};
  }
};

struct Peak {
  float z;
  float tracks;  ///< The sum of its shares of them; 0 once it is gone.
  float weight;  ///< 1 / variance of its z.
  int event;
  bool has_moved;
};

/// In the order of events, and about in that of z.
Buffer<Peak> find_peaks(Stream& stream, Points const& points, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::vertex
