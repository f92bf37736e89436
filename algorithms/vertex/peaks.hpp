#pragma once

#include "algorithms/primitives/scan.hpp"
#include "algorithms/vertex/vertices.hpp"

// Collisions along the beam line, as a mixture of peaks in the tracks' z. Each track has its own
// width, and the tails of Student's distribution with three degrees of freedom.
namespace sagitta::SAGITTA_BACKEND::vertex {

/// A track on the beam line.
template <class T>
struct alignas(16) alignas(T) PointOf {
  T z;
  T weight;  ///< 1 / variance; 0 if the track is not from the beam line.
  T height;  ///< Its density at its own z.
  typename Lanes<T>::Int event;

  /// Its density falls with the square of this, at a distance.
  [[nodiscard]] SAGITTA_INLINE T nearness(T to) const {
    return 1.F / (1.F + square(z - to) * weight * (1.F / 3));
  }
  [[nodiscard]] SAGITTA_INLINE T density(T at) const { return height * square(nearness(at)); }
};
using Point = PointOf<float>;

/// The tracks of a batch, sorted by event and z.
struct Points {
  ConstView<Point> at;
  ConstView<int> offsets;  ///< By event.

  /// The points `point_in(lane)`.
  template <class PointIn>
  [[nodiscard]] SAGITTA_INLINE PointOf<Real> in_lanes(PointIn const& point_in) const {
    auto const fours = Fours<Real>::load([&](int l) { return &at[point_in(l)].z; });
    return {fours[0], fours[1], fours[2], bits_of(fours[3])};
  }
  [[nodiscard]] SAGITTA_INLINE Range of(int event) const {
    return {offsets[event], offsets[event + 1]};
  }
  /// The two bisections take turns, and have no branch: a CPU would guess every other one wrongly.
  [[nodiscard]] SAGITTA_INLINE Range between(int event, float low, float high) const {
    Range found{offsets[event], offsets[event]};
    for (int left = of(event).size(); left > 0; left /= 2) {
      int const step = left - left / 2;
      found.begin += step & minus_one_if(at[found.begin + step - 1].z < low);
      found.end += step & minus_one_if(at[found.end + step - 1].z < high);
    }
    return {found.begin, max(found.end, found.begin)};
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
