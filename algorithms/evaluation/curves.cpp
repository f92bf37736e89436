#include "sagitta/algorithms/detail/curves.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sagitta {
namespace {

struct Heading {
  CurvePoint place;
  float phi;
  float tan_lambda;
  float q_over_p;
};

/// The changes of φ and of tan λ for each cm of the way in x and y.
std::pair<float, float> turning_of(Heading const& at, Field const& field) {
  Field::Local<float> local{{0, 0}, field.bend};
  if (field.is_map()) {
    local = field.at<float>({at.place[0], at.place[1]}, at.place[2], {1, 0});
  }
  auto const [ahead, left] =
      turn_between<float>({std::cos(at.phi), std::sin(at.phi)}, local.across);
  float const stretch = 1 + square(at.tan_lambda);
  float const q_over_pt = at.q_over_p * std::sqrt(stretch);
  return {q_over_pt * (local.along_z - at.tan_lambda * ahead), -q_over_pt * left * stretch};
}

/// A step of `arc` cm in x and y, with the field and the direction of its middle.
Heading stepped(Heading const& from, float arc, Field const& field) {
  auto const moved = [&](Heading const& slopes, float way) {
    auto const [turn, tilt] = turning_of(slopes, field);
    auto const [x, y, z] = from.place;
    return Heading{{x + way * std::cos(slopes.phi), y + way * std::sin(slopes.phi),
                    z + way * slopes.tan_lambda},
                   from.phi + way * turn,
                   from.tan_lambda + way * tilt,
                   from.q_over_p};
  };
  return moved(moved(from, arc / 2), arc);
}

/// How far a goal is ahead of a track, and from it. Both are scaled to ways in x and y.
std::pair<float, float> bearing_of(CurvePoint const& goal, Heading const& at) {
  float const dx = goal[0] - at.place[0];
  float const dy = goal[1] - at.place[1];
  bool const has_z = !std::isnan(goal[2]);
  float const dz = has_z ? goal[2] - at.place[2] : 0;
  float const slope = has_z ? at.tan_lambda : 0;
  float const stretch = 1 + square(slope);
  return {(dx * std::cos(at.phi) + dy * std::sin(at.phi) + dz * slope) / stretch,
          std::hypot(dx, dy, dz) / std::sqrt(stretch)};
}

/// Appends the points up to the closest approach to `goal`, forwards if `sign` is 1.
void trace_to(Heading at, CurvePoint const& goal, float sign, Field const& field,
              std::vector<CurvePoint>& points) {
  constexpr float max_turn = 0.05F;
  constexpr int steps_of_a_turn = static_cast<int>(2 * std::numbers::pi / max_turn) + 1;
  constexpr int least_steps = 16;  // A straight track is curved in z and r.
  constexpr float near = 0.01F;
  float const distance = bearing_of(goal, at).second;
  float travelled = 0;
  for (int step = 0; step < steps_of_a_turn && distance > near; ++step) {
    float const ahead = sign * bearing_of(goal, at).first;
    float const longest =
        std::min(max_turn / std::abs(turning_of(at, field).first), distance / least_steps);
    // A looper may have to turn before it nears its goal.
    bool const is_last = ahead <= longest && (ahead > 0 || travelled > 0) &&
                         travelled + longest > distance - longest / 2;
    at = stepped(at, sign * (is_last ? std::max(ahead, 0.F) : longest), field);
    if (!std::isfinite(at.place[0] + at.place[1] + at.place[2])) {
      return;
    }
    points.push_back(at.place);
    travelled += longest;
    if (is_last) {
      return;
    }
  }
}

}  // namespace

std::vector<CurvePoint> fitted_curve(Tracks const& tracks, std::size_t track, Field const& field,
                                     CurvePoint const& from, CurvePoint const& to) {
  auto const state = std::span(tracks.state).subspan(state_size * track, state_size);
  float const alpha = tracks.alpha[track];
  auto const [x, y] =
      turned<float>({tracks.x[track], state[par_y]}, {std::cos(alpha), std::sin(alpha)});
  Heading const fitted{{x, y, state[par_z]},
                       alpha + std::asin(state[par_sin]),
                       state[par_tgl],
                       state[par_qpt] / std::hypot(1.F, state[par_tgl])};
  // At the end that has the state, the goal may be that very hit, which is only beside the track.
  bool const is_at_end = (tracks.flags[track] & track_flag::at_last_hit) != 0;
  auto const leads = [&](CurvePoint const& goal, float sign) {
    auto const [ahead, distance] = bearing_of(goal, fitted);
    return (sign < 0) == is_at_end || sign * ahead > distance / 2;
  };
  std::vector<CurvePoint> points{fitted.place};
  if (leads(from, -1)) {
    trace_to(fitted, from, -1, field, points);
  }
  std::ranges::reverse(points);
  if (leads(to, 1)) {
    trace_to(fitted, to, 1, field, points);
  }
  return points;
}

}  // namespace sagitta
