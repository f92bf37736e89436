#pragma once

#include "algorithms/silicon/hits.hpp"
#include "core/track/kalman.hpp"
#include "core/track/swing.hpp"

// The steps of the final fit, with a track in each lane. A track's frame is kept along its heading,
// so that one measurement model serves barrels and disks at any angle. Positions count from the
// layers' axis. Each step leaves alone the lanes that are not active.
namespace sagitta::SAGITTA_BACKEND::silicon {

using following::path_factor;

/// One hit of each lane's track, with the bounds and the material of its layer.
template <class T>
struct FilterHit : LaneHitsOf<T> {
  SurfaceErrors<T> own;  ///< `var_u` and `var_v` are what these come to along u and v.
  T low, high, lengths, loss;

  /// The hits with these numbers. If any `MayLack`, a lane with −1 gets one of zeros.
  template <bool MayLack = false>
  SAGITTA_INLINE static FilterHit of(Array<int, Lanes<T>::count> const& numbers,
                                     HitsView const& hits, Model const& model) {
    HitDetail const none{};
    auto const lacks = [&](int l) { return MayLack && numbers[l] < 0; };
    auto const detail = [&](int l) { return lacks(l) ? &none : &hits.detail[numbers[l]]; };
    auto const plain = LaneHitsOf<T>::of(detail);
    SurfaceErrors<T> errors{plain.var_u, plain.var_v, {1.F, 0.F}};
    if (is_given(hits.turned)) {
      auto const turned = Fours<T>::load(
          [&](int l) { return lacks(l) ? &none.x : &hits.turned[numbers[l]].var_u; });
      errors = {turned[0], turned[1], {turned[2], turned[3]}};
    }
    auto const sheet = Fours<T>::load(
        [&](int l) { return model.sheets[hits.layer_in_tag(detail(l)->tag)].values; });
    return {plain, errors, sheet[0], sheet[1], sheet[2], sheet[3]};
  }

  [[nodiscard]] SAGITTA_INLINE SurfaceErrors<T> errors(T blur2 = 0.F) const {
    return {own.var_u + blur2, own.var_v + blur2, own.stereo};
  }
};

/// The fit counts positions from the layers' axis. A lane with −1 has no hit.
template <class T>
SAGITTA_INLINE FilterHit<T> from_axis(Array<int, Lanes<T>::count> const& numbers,
                                      HitsView const& hits, Model const& model) {
  auto hit = FilterHit<T>::template of<true>(numbers, hits, model);
  hit.x += model.beam_x;
  hit.y += model.beam_y;
  return hit;
}

/// The direction of a vector; any for one of no length.
template <class T>
SAGITTA_INLINE Direction<T> unit(Direction<T> v) {
  T const by_length = 1.F / sqrt(max(square(v.cos) + square(v.sin), T(1e-12F)));
  return {v.cos * by_length, v.sin * by_length};
}

/// Scatters tracks in `lengths` of material, by Highland's formula, and takes `loss` from them,
/// which is that of a minimum-ionising particle and negative against the flight.
///
/// `noise2` is the variance that the hits' errors give q/pT. Where that is all there is to it, as
/// close to the axis, a track is not taken to be softer than usual.
template <class T>
SAGITTA_INLINE void cross_matter(TrackState<T>& t, T lengths, T loss, T noise2,
                                 Model const& model) {
  constexpr float loss_error = 0.2F;
  constexpr float largest_change = 0.5F;  // Of q/pT; such a particle is about to stop.
  T const usual2 = 1 / square(usual_pt);
  T const fitted2 = square(t.p[par_qpt]);
  T const qpt2 = model.bend != 0 ? max(fitted2 - 9.F * noise2, min(fitted2, usual2)) : usual2;
  T const by_p2 = qpt2 / (1.F + square(t.p[par_tgl]));
  T const by_beta2 = 1.F + min(model.mass2 * by_p2, T(slowest));
  T const by_beta_p2 = by_beta2 * by_p2;
  scatter(t, highland_variance(lengths) * by_beta_p2);
  T const change = t.p[par_qpt] * clamp(loss * solid_loss(by_beta2) * sqrt(by_beta_p2),
                                        -largest_change, largest_change);
  t.p[par_qpt] += change;
  t.var(par_qpt) += square(loss_error * change);
}

/// Where a step begins or ends.
template <class T>
struct Waypoint {
  T r;
  T z;

  SAGITTA_INLINE explicit Waypoint(TrackState<T> const& t)
      : r(sqrt(square(t.x) + square(t.p[par_y]))), z(t.p[par_z]) {}
};

/// Tracks on their way through the fit.
template <class T>
struct Travellers {
  Framed<T> track;
  T noise2;             ///< As `cross_matter` takes it.
  Waypoint<T> counted;  ///< Up to where the walls have been crossed.
  T holes = 0.F;        ///< The live layers among them.
  T lengths = 0.F;      ///< Their radiation lengths.
};

/// The layers at the two ends of a track's way, whose material counts at their hits; −1 for none.
template <class T>
struct EndLayers {
  T from;
  T to;

  /// The lanes for which a wall is neither.
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> leave_out(int wall) const {
    return abs((from - to_float(wall)) * (to - to_float(wall))) > T(0.F);
  }
};

/// 1 in the lanes whose tracks are on a live part of a layer, and else 0.
template <class T>
SAGITTA_INLINE T is_live(Framed<T> const& track, Sensor const& layer, Model const& model) {
  if (layer.dead || layer.dead_areas.size() == 0) {
    return layer.dead ? 0.F : 1.F;
  }
  Direction<T> const place = turned<T>({track.state.x, track.state.p[par_y]}, track.frame);
  T const phi = angle_of(place.cos, place.sin);
  Waypoint<T> const at(track.state);
  PerLane<T> live;
  for (int l = 0; l < Lanes<T>::count; ++l) {
    live[l] =
        layer.is_dead_at(model.dead_areas, lane(phi, l), lane(at.r, l), lane(at.z, l)) ? 0 : 1;
  }
  return live.all();
}

/// Where steps go through a wall.
template <class T>
struct Passage {
  MaskOf<T> crosses;
  T behind;  ///< The share of the step that comes after it.
  T along;   ///< z on a cylinder, and r on a disk.
};

/// Tells whether any active lane crosses a wall.
template <class T>
SAGITTA_INLINE bool find_passage(Surface const& wall, Waypoint<T> const& from,
                                 Waypoint<T> const& to, MaskOf<T> active, Passage<T>& at) {
  T const before = (wall.is_cylinder() ? from.r : from.z) - wall.position;
  T const after = (wall.is_cylinder() ? to.r : to.z) - wall.position;
  MaskOf<T> const passes = active && min(before, after) < T(0.F) && !(max(before, after) < T(0.F));
  if (!any(passes)) {
    return false;
  }
  at.behind = after / (after - before);
  at.along =
      wall.is_cylinder() ? to.z + (from.z - to.z) * at.behind : to.r + (from.r - to.r) * at.behind;
  at.crosses = passes && at.along > T(wall.low) && at.along < T(wall.high);
  return any(at.crosses);
}

/// Adds the walls that tracks have passed on a step of `dx`, by going back to each.
template <class T>
SAGITTA_INLINE void cross_walls(Travellers<T>& moved, T dx, EndLayers<T> const& ends,
                                MaskOf<T> active, Model const& model) {
  auto& t = moved.track.state;
  Waypoint<T> const from = moved.counted;
  Waypoint<T> const to(t);
  moved.counted.r = select(active, to.r, from.r);
  moved.counted.z = select(active, to.z, from.z);
  auto const walls = static_cast<int>(model.walls.size());
  for (int i = 0;; ++i) {
    // The search is a loop of its own, so that the threads of a GPU cross their walls together.
    Passage<T> at{};
    while (i < walls && !find_passage(model.walls[i], from, to, active && ends.leave_out(i), at)) {
      ++i;
    }
    if (i == walls) {
      return;
    }
    Surface const& wall = model.walls[i];
    auto const [crosses, behind, along] = at;
    T const x = t.x;
    propagate(t, x - dx * behind, model.bend, max_sin, crosses);
    if (i < model.layer_count) {
      MaskOf<T> const is_well_inside =
          crosses && along > T(wall.low + layer_edge) && along < T(wall.high - layer_edge);
      moved.holes += select(is_well_inside, is_live(moved.track, model.layers[i], model), 0.F);
    }
    T const path =
        select(crosses, path_factor(t, wall.is_cylinder() ? !all_lanes<T>() : all_lanes<T>()), 0.F);
    cross_matter(t, wall.matter.lengths * path,
                 wall.matter.whole_loss() * select(dx > T(0.F), path, -path), moved.noise2, model);
    moved.lengths += wall.matter.lengths * path;
    propagate(t, x, model.bend, max_sin, crosses);
  }
}

/// Takes tracks to their closest approach to a place, within half a turn either way, through the
/// field and the walls. They must be nearly aligned, and end so exactly. Returns the lanes that did
/// not get there.
template <class T>
SAGITTA_INLINE MaskOf<T> travel(Travellers<T>& moving, Direction<T> place, EndLayers<T> const& ends,
                                MaskOf<T> active, Model const& model) {
  constexpr float max_turn_sin = 0.5F;
  constexpr int max_steps = 1000;
  constexpr float max_turned = 4 * pi;  // A track that has gone round twice will never get there.
  T turned = 0.F;
  MaskOf<T> lost = !all_lanes<T>();
  Framed<T>& track = moving.track;
  auto& t = track.state;
  for (int step = 0; step < max_steps && any(active); ++step) {
    T const k = t.p[par_qpt] * model.bend;
    Direction<T> const local = turn_between(track.frame, place);
    T const ahead = local.cos - t.x;
    T const facing = 1.F - k * (local.sin - t.p[par_y]);
    T const whole = ahead / sqrt(square(k * ahead) + square(facing));
    T longest = max_turn_sin / max(abs(k), T(1e-9F));
    if (model.field.is_map()) {
      longest = min(longest, max_map_step / sqrt(1.F + square(t.p[par_tgl])));
    }
    MaskOf<T> const goes_on = !(facing > T(0.F)) || abs(whole) > longest;
    T const dx = select(goes_on, select(ahead < T(0.F), -longest, longest), whole);
    propagate_in(model.field, t, track.frame, t.x + dx, max_sin, active);
    cross_walls(moving, dx, ends, active, model);
    align(track, model.bend, active);
    turned += abs(k * dx);
    lost = lost || (active && goes_on && !(turned < T(max_turned)));
    active = active && goes_on && !lost;
  }
  return active || lost;
}

/// Takes tracks through the layer of the hits that they are at.
template <class T>
SAGITTA_INLINE void cross_own(Travellers<T>& at, FilterHit<T> const& hit, bool goes_out,
                              MaskOf<T> active, Model const& model) {
  auto& t = at.track.state;
  T const path = select(active, path_factor(t, hit.is_on_disk()), T(0.F));
  cross_matter(t, hit.lengths * path, hit.loss * (goes_out ? path : -path), at.noise2, model);
}

/// The perigees of tracks that are at their first hits, in `layer`.
template <class T>
SAGITTA_INLINE TrackState<T> go_to_beam(Travellers<T> moving, FilterHit<T> const& hit, T layer,
                                        MaskOf<T>& lost, Model const& model) {
  cross_own(moving, hit, false, !lost, model);
  lost = lost || travel(moving, {model.beam_x, model.beam_y}, {layer, -1.F}, !lost, model);
  return as_perigee(moving.track, model.beam_x, model.beam_y, model.bend);
}

/// The Kalman update of tracks that are at a hit. Returns its χ². `blur2` is added to the hit's
/// variances.
template <class T>
SAGITTA_INLINE T measure(Framed<T>& track, FilterHit<T> const& hit, T blur2, MaskOf<T> active) {
  auto& t = track.state;
  Direction<T> const local = turn_between(track.frame, hit.place());
  T const tgl = t.p[par_tgl];
  return update(t, local.sin - t.p[par_y], hit.z - t.p[par_z] - tgl * (local.cos - t.x),
                Measurement<T>(hit.errors(blur2), unit(local), tgl, hit.is_on_disk()), active);
}

/// The place to which tracks should go to be measured. That is their hit, unless it is a strip on a
/// disk along which they bend by more than its width: then it is where they meet the disk.
template <class T>
SAGITTA_INLINE Direction<T> meeting_place(Framed<T> const& track, FilterHit<T> const& hit,
                                          Model const& model) {
  /// No strip reaches further from its middle than so many of its errors.
  constexpr float reach = 2.5F;
  auto const& t = track.state;
  T const k = t.p[par_qpt] * model.bend;
  T const var_r = hit.var_v;
  MaskOf<T> const is_long =
      hit.is_on_disk() && square(k * var_r) > 0.1F * min(hit.own.var_u, hit.own.var_v);
  if (!any(is_long)) {
    return hit.place();
  }
  T const path = (hit.z - t.p[par_z]) / t.p[par_tgl];
  Arc<T> const arc(k, path);
  Direction<T> const step = turned<T>({arc.ahead(), arc.left()}, {t.cos(), t.p[par_sin]});
  Direction<T> const there = turned<T>({t.x + step.cos, t.p[par_y] + step.sin}, track.frame);
  MaskOf<T> const meets =
      is_long && abs(k * path) < T(max_swing) &&
      square(there.cos - hit.x) + square(there.sin - hit.y) < square(reach) * var_r;
  return {select(meets, there.cos, hit.x), select(meets, there.sin, hit.y)};
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
