#pragma once

#include <array>
#include <cmath>

#include "core/track/track_state.hpp"

// An exact helix in double precision, to hold the kernels' arithmetic against.
namespace sagitta::test {

using Parameters = std::array<double, parameters>;

/// The curvature of a q/pT of 1 in 0.5 T.
inline constexpr float bend = -0.0015F;

/// The parameters on the plane `to` of a frame that is turned by `turn`, from those at `from`.
inline Parameters helix_at(Parameters const& p, double from, double to, double turn = 0) {
  double const k = p[par_qpt] * bend;
  double const x = from * std::cos(turn) + p[par_y] * std::sin(turn);
  double const y = p[par_y] * std::cos(turn) - from * std::sin(turn);
  double const before = std::asin(p[par_sin]) - turn;
  double const after = std::asin(std::sin(before) + k * (to - x));
  return {y + (std::cos(before) - std::cos(after)) / k,
          p[par_z] + p[par_tgl] * (after - before) / k, std::sin(after), p[par_tgl], p[par_qpt]};
}

inline TrackState<float> state_of(double x, Parameters const& p) {
  TrackState<float> t{static_cast<float>(x), {}, {}};
  for (int i = 0; i < parameters; ++i) {
    t.p[i] = static_cast<float>(p.at(i));
  }
  return t;
}

/// The derivative of `map` by parameter `by`, from central differences.
template <class Map>
Parameters derivative(Map const& map, Parameters const& at, int by) {
  constexpr double step = 1e-4;
  Parameters up = at;
  Parameters down = at;
  up.at(by) += step;
  down.at(by) -= step;
  up = map(up);
  down = map(down);
  for (int i = 0; i < parameters; ++i) {
    up.at(i) = (up.at(i) - down.at(i)) / (2 * step);
  }
  return up;
}

}  // namespace sagitta::test
