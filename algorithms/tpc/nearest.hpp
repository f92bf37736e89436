#pragma once

#include "algorithms/primitives/whole.hpp"
#include "algorithms/tpc/points.hpp"

// The search for the point of a row that fits a track best.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// Where a track is expected on a row's plane.
struct Window {
  float y;
  float z;
  float slope_y;
  float slope_z;
  Weight<float> weight;
  Slice slice;  ///< Points outside it do not count, whatever bins they are in.
};

/// A Window for each lane.
template <class T>
struct Windows {
  T y;
  T z;
  T slope_y;
  T slope_z;
  Weight<T> weight;
  T low;
  T high;

  [[nodiscard]] SAGITTA_INLINE Window of_lane(int l) const {
    return {lane(y, l),
            lane(z, l),
            lane(slope_y, l),
            lane(slope_z, l),
            {lane(weight.yy, l), lane(weight.yz, l), lane(weight.zz, l)},
            {lane(low, l), lane(high, l)}};
  }
};

template <class T>
struct NearestOf {
  typename Lanes<T>::Int point;
  T chi2;  ///< `no_match` if there is no point.
};
using Nearest = NearestOf<float>;

/// The low bits of a χ² give way to one of so many places, so that one minimum finds both.
inline constexpr int key_places = 256;

template <class T>
SAGITTA_INLINE auto key_of(T chi2, typename Lanes<T>::Int place) {
  return (bits_of(chi2) & (0x7FFFFFFF & -key_places)) | place;
}

/// The point with the least χ², or the first of several, found a pack at a time.
template <Length Expected = Length::brief>
SAGITTA_INLINE Nearest nearest(PointColumns const& points, Range range, Window const& window,
                               Crew const& crew = {}) {
  int const none = key_of(no_match, 0);
  // Of the group at `at`, among the `size` points from `first` on.
  auto const keys_from = [&](int first, int at, int size, auto has_dx) {
    auto const y = load_group(points.y, at);
    auto const z = load_group(points.z, at);
    Array<Real, group_packs> dy;
    Array<Real, group_packs> dz;
    SAGITTA_UNROLL
    for (int k = 0; k < group_packs; ++k) {
      dy[k] = y[k] - window.y;
      dz[k] = z[k] - window.z;
    }
    if (static_cast<bool>(has_dx)) {
      auto const dx = load_group(points.dx, at);
      SAGITTA_UNROLL
      for (int k = 0; k < group_packs; ++k) {
        dy[k] -= window.slope_y * dx[k];
        dz[k] -= window.slope_z * dx[k];
      }
    }
    Int least = none;
    SAGITTA_UNROLL
    for (int k = 0; k < group_packs; ++k) {
      Int const place = Lanes<Real>::index() + (at + k - first);
      Int const key = key_of(window.weight.chi2(dy[k], dz[k]), place);
      Mask const counts = is_below(whole(place), size) && window.slice.holds(z[k]);
      least = select(counts, min(key, least), least);
    }
    return least;
  };
  if (lanes > 1 && range.size() <= lanes) {
    // Most ranges are one pack, and need none of the loops below.
    int const key =
        min_of_lanes(keys_from(range.begin, range.begin, range.size(), is_given(points.dx)));
    return {range.begin + (key & (key_places - 1)), from_bits(key & -key_places)};
  }
  int best = none;
  int best_point = range.begin;
  SAGITTA_KEEP_LOOP
  for (int first = range.begin; first < range.end; first += key_places) {
    int const size = min(range.end - first, key_places);
    Int least = none;
    // The loads of several groups overlap only if no branch lies between them.
    auto const search = [&](auto has_dx) {
      crew.probe<Expected>({first, first + size},
                           [&](int at) { least = min(least, keys_from(first, at, size, has_dx)); });
    };
    is_given(points.dx) ? search(std::true_type()) : search(std::false_type());
    int const key = crew.least(min_of_lanes(least));
    best_point = (key & -key_places) < best ? first + (key & (key_places - 1)) : best_point;
    best = min(best, key & -key_places);
  }
  return {best_point, from_bits(best)};
}

/// As `nearest` in each lane, among `size` points from `first` on, which fill so many `bins`. A CPU
/// tests the usual number of each lane's points in that lane, with no branch.
template <class T, class Integer>
SAGITTA_INLINE NearestOf<T> nearest_in_lanes(PointColumns const& points, Integer first,
                                             Integer size, Integer bins, Windows<T> const& windows,
                                             Crew const& crew) {
  constexpr int usual = Lanes<T>::count > 1 ? usual_points : 0;
  Integer least = key_of(no_match, 0);
  MaskOf<T> goes_on = Integer(usual) < size;
  SAGITTA_UNROLL
  for (int at = 0; at < usual; at += 4) {
    auto const fours = [&](View<float> const& column) {
      return Fours<T>::load([&](int l) { return checked(column, lane(first, l) + at, 4); });
    };
    auto const y = fours(points.y);
    auto const z = fours(points.z);
    Array<T, 4> dy;
    Array<T, 4> dz;
    SAGITTA_UNROLL
    for (int k = 0; k < 4; ++k) {
      dy[k] = y[k] - windows.y;
      dz[k] = z[k] - windows.z;
    }
    if (is_given(points.dx)) {
      auto const dx = fours(points.dx);
      SAGITTA_UNROLL
      for (int k = 0; k < 4; ++k) {
        dy[k] -= windows.slope_y * dx[k];
        dz[k] -= windows.slope_z * dx[k];
      }
    }
    SAGITTA_UNROLL
    for (int k = 0; k < 4; ++k) {
      Integer const key = key_of(windows.weight.chi2(dy[k], dz[k]), at + k);
      auto const counts = Integer(at + k) < size && z[k] > windows.low && z[k] < windows.high;
      least = min(select(counts, key, Integer(INT_MAX)), least);
    }
    goes_on = goes_on && z[3] < windows.high;
  }
  NearestOf<T> found{first + (least & (key_places - 1)), from_bits(least & -key_places)};
  for (unsigned left = lane_bits(goes_on); left != 0;) {
    int const l = pop_lane<T>(left);
    Window const window = windows.of_lane(l);
    Range const all{lane(first, l) + usual, lane(first, l) + lane(size, l)};
    Nearest const best = nearest<Length::any>(
        points, trimmed(all, lane(bins, l), points.z, window.slice), window, crew);
    set_lane(found.point, l, best.chi2 < lane(found.chi2, l) ? best.point : lane(found.point, l));
    set_lane(found.chi2, l, min(best.chi2, lane(found.chi2, l)));
  }
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
