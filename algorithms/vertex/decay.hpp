#pragma once

#include "algorithms/vertex/meeting.hpp"
#include "algorithms/vertex/vertices.hpp"

// The point at which two tracks of opposite charge begin, and their momenta there.
namespace sagitta::SAGITTA_BACKEND::vertex {

/// A track's first hit may seem to be this far before the decay, in cm: its layer has a depth, and
/// the decay point an error.
inline constexpr float early_hit = 1.5F;

/// A track that may come from a decay.
struct Daughter {
  FramedState start;  ///< Its state nearest to where it begins.
  Circle circle;      ///< From there, in the field there.
  float earliest;     ///< The decay is no further than this ahead of `start`, in cm.
  float var_d0;
  float var_z0;
  /// The angular momentum about the beam line, with the field's share, in GeV cm. It stays the same
  /// along a track, and those of a particle from the beam line add up to zero.
  float moment;
  float moment_variance;
  int row;  ///< In the table of tracks.
  int event;

  [[nodiscard]] SAGITTA_INLINE float arc_to(Vector const& point) const {
    return sagitta::arc_to(circle, bearing(circle, point[0], point[1]));
  }
  [[nodiscard]] SAGITTA_INLINE float tgl() const { return start.state.p[par_tgl]; }
  [[nodiscard]] SAGITTA_INLINE float z_after(float arc) const {
    return start.state.p[par_z] + tgl() * arc;
  }
};

struct Guess {
  Vector point{};
  float chi2 = no_match;  ///< A rough one.
};

/// Where two helices come closest, from the places at which their circles cross or nearly touch.
SAGITTA_INLINE Guess guess_decay(Daughter const& a, Daughter const& b, BeamSpot const& beam) {
  /// A helix misses the field's changes and the loss of energy, by up to this share of its way.
  constexpr float drift = 0.002F;
  auto const centre = [](Circle const& circle) {
    return Direction<float>{circle.x - circle.heading.sin / circle.curvature,
                            circle.y + circle.heading.cos / circle.curvature};
  };
  Direction<float> const from = centre(a.circle);
  Direction<float> const to = centre(b.circle);
  float const apart = sqrt(square(to.cos - from.cos) + square(to.sin - from.sin));
  Direction<float> const line{(to.cos - from.cos) / apart, (to.sin - from.sin) / apart};
  float const radius = 1 / abs(a.circle.curvature);
  float const gap = apart - radius - 1 / abs(b.circle.curvature);
  // These forms keep their precision where the circles nearly touch, as those of a conversion do.
  float const short_of = -gap * (apart - radius + 1 / abs(b.circle.curvature)) / (2 * apart);
  // Tracks that may well be parallel are taken to start where their circles touch. Else an error of
  // a millimetre would put the crossings many centimetres from there.
  constexpr float parallel_chi2 = 9;
  bool const are_parallel =
      square(gap) < parallel_chi2 * (a.var_d0 + b.var_d0) &&
      square(a.tgl() - b.tgl()) <
          parallel_chi2 * (a.start.state.var(par_tgl) + b.start.state.var(par_tgl));
  float const aside = are_parallel ? 0 : sqrt(max(short_of * (2 * radius - short_of), 0.F));
  Guess best;
  for (int side = -1; side <= 1; side += 2) {
    auto const step = turned<float>({radius - short_of, to_float(side) * aside}, line);
    Vector point{from.cos + step.cos, from.sin + step.sin, 0};
    float const arc_a = a.arc_to(point);
    float const arc_b = b.arc_to(point);
    point[2] = 0.5F * (a.z_after(arc_a) + b.z_after(arc_b));
    float const blur2 = square(drift) * (square(arc_a) + square(arc_b));
    // Along tracks that are nearly parallel the crossing is unsure, and so is its z.
    float const slide2 = (a.var_d0 + b.var_d0 + blur2) /
                         (square(aside * apart * a.circle.curvature * b.circle.curvature) + 1e-4F);
    float const chi2 = square(max(gap, 0.F)) / (a.var_d0 + b.var_d0 + blur2) +
                       square(a.z_after(arc_a) - b.z_after(arc_b)) /
                           (a.var_z0 + b.var_z0 + blur2 + slide2 * square(a.tgl() - b.tgl()));
    float const slack = early_hit + 3 * sqrt(slide2);
    // A particle flies away from the beam line.
    Direction<float> const flight{point[0] - beam.x, point[1] - beam.y};
    bool const is_ahead =
        turn_between(a.circle.heading, flight).cos + turn_between(b.circle.heading, flight).cos >
            0 ||
        abs(arc_a * a.circle.curvature) + abs(arc_b * b.circle.curvature) > 1;
    if (chi2 < best.chi2 && arc_a < a.earliest + slack && arc_b < b.earliest + slack && is_ahead) {
      best = {point, chi2};
    }
  }
  return best;
}

/// Takes a track to about a point, through the field and the material.
SAGITTA_FUNCTION FramedState carried(Daughter const& track, Vector const& point,
                                     Navigator const& navigator) {
  /// The layer of a track's first hit lies this near to it, in cm, and is still to be crossed.
  constexpr float own_layer = 0.4F;
  Traveller traveller{track.start, sqrt(square(track.circle.x) + square(track.circle.y))};
  float const radius = sqrt(square(point[0]) + square(point[1]));
  traveller.radius += radius < traveller.radius ? own_layer : 0;
  navigator.travel(traveller, radius);
  Circle const circle = circle_of(traveller.track, navigator.field.bend);
  navigator.move(traveller.track, arc_to(circle, bearing(circle, point[0], point[1])));
  return traveller.track;
}

struct Decay {
  Vector point;
  float var_z;                         ///< Of the point, across the flight.
  Array<TrackState<float>, 2> tracks;  ///< Their perigees at the point, which they go through.
  float chi2;
};

SAGITTA_FUNCTION Decay fit_decay(Daughter const& a, Daughter const& b, Vector point,
                                 Navigator const& navigator) {
  /// cm. Two tracks that are parallel keep the place along them where their circles touch.
  constexpr float widest = 3;
  constexpr int steps = 2;
  Array<FramedState, 2> const near{carried(a, point, navigator), carried(b, point, navigator)};
  float const bend = force_on(near[0], navigator.field, {0, 0}).bend;
  Decay decay{};
  Array<Line, 2> lines{};
  Meeting found{};
  for (int step = 0; step < steps; ++step) {
    Normal normal(widest);
    for (int i = 0; i < 2; ++i) {
      decay.tracks[i] = perigee_of(near[i], point[0], point[1], bend).state;
      lines[i] = line_of(decay.tracks[i], point[2]);
      normal.add(lines[i]);
    }
    found = normal.solve();
    point = {point[0] + found.shift[0], point[1] + found.shift[1], point[2] + found.shift[2]};
  }
  decay.point = point;
  decay.var_z = 1 / (lines[0].weight.zz + lines[1].weight.zz);
  for (int i = 0; i < 2; ++i) {
    auto& t = decay.tracks[i];
    Line const line = lines[i].from(found.shift);
    decay.chi2 += line.chi2();
    // The update of a Kalman filter, with the point as a hit that has no error.
    float const pull_y = line.weight.yy * line.left + line.weight.yz * line.up;
    float const pull_z = line.weight.yz * line.left + line.weight.zz * line.up;
    for (int k = par_sin; k <= par_qpt; ++k) {
      t.p[k] -= t.cov(k, par_y) * pull_y + t.cov(k, par_z) * pull_z;
    }
    t.p[par_sin] += t.p[par_qpt] * bend *
                    turn_between<float>(line.heading, {found.shift[0], found.shift[1]}).cos;
  }
  return decay;
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
