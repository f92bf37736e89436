#pragma once

#include "algorithms/silicon/hits.hpp"

// A third hit's window is narrow in z as well as in φ, and in a crowded layer nearly all the hits
// at its φ are far from it. So such a layer's hits are sorted once more, into cones around the beam
// line. A track from the beam spot stays in its cone however far modules lie off their surface.
namespace sagitta::SAGITTA_BACKEND::silicon {

/// From −1 to 1, and rising with the polar angle's cotangent. `rise` is the z from the beam spot.
template <class T>
SAGITTA_INLINE T latitude_of(T r, T rise) {
  return rise / (abs(rise) + r);
}

/// How one line is divided.
struct LineCones {
  static constexpr int count = 16;
  float low;           ///< The latitude at which its first cone begins.
  float per_latitude;  ///< 0 if the line is not divided.

  [[nodiscard]] SAGITTA_INLINE bool is_divided() const { return per_latitude > 0; }
  template <class T>
  [[nodiscard]] SAGITTA_INLINE auto cone_of(T latitude) const {
    return truncate(clamp((latitude - low) * per_latitude, 0.F, count - 1.F));
  }
};

struct ConesView {
  Places places;  ///< Its grid has `LineCones::count` lines for each of the hits'.
  ConstView<int> hits;
  ConstView<LineCones> lines;  ///< Absent if none is divided.
};

struct Cones {
  ConesView view{};
  Buffer<float> phi{}, r{}, z{};
  Buffer<int> hits{};
  Buffer<LineCones> lines{};
  GridTable grid{};
};

/// Divides the lines in which a pass's cells would have many hits to look at. Which those are
/// depends on their own event alone.
Cones sort_into_cones(Stream& stream, Hits const& hits, Pass const& pass);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
