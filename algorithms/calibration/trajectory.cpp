#include "algorithms/calibration/trajectory.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/track/navigator.hpp"

namespace sagitta::calibration {
namespace {

constexpr double max_turn = 1.6;  // Radians.
/// A TPC's hits are averaged in about so many groups along a track, of no fewer than the next.
constexpr int gas_groups = 10;
constexpr int least_group = 4;

/// Where a step begins or ends.
struct Passage {
  Node node;
  double r;
  double z;
  double outwards;  ///< The cosine between the heading and the radius.
};

/// The weighted mean of some measurements in one sector.
Measurement mean_of(std::span<Measurement const> group) {
  double total = 0;
  for (Measurement const& one : group) {
    total += 1 / one.hit.variances[0];
  }
  Measurement mean{{}, {}, group[group.size() / 2].hit};
  mean.hit.place = {};
  mean.hit.variances = {};
  for (Measurement const& one : group) {
    double const share = 1 / (one.hit.variances[0] * total);
    mean.at = {mean.at.arc + share * one.at.arc, mean.at.heading + share * one.at.heading,
               mean.at.tgl + share * one.at.tgl};
    Vector& place = mean.hit.place;
    place = {place.x + share * one.hit.place.x, place.y + share * one.hit.place.y,
             place.z + share * one.hit.place.z};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      mean.offset.at(axis) += share * one.offset.at(axis);
      mean.hit.variances.at(axis) += share * share * one.hit.variances.at(axis);
    }
  }
  return mean;
}

class Tracer {
 public:
  Tracer(Tracks const& tracks, std::size_t track, Layout const& layout)
      : layout_(&layout),
        navigator_{.field = layout.field,
                   .mass2 = square(layout.mass),
                   .least_qpt2 = least_qpt2_in(layout.field.bend)},
        track_{{tracks.x[track], {}, {}}, direction_of(tracks.alpha[track])} {
    std::copy_n(&tracks.state[state_size * track], state_size, track_.state.p.values);
    align(track_, layout.field.bend);
    way_.start = node_ = {0, std::atan2(double{track_.frame.sin}, double{track_.frame.cos}),
                          track_.state.p[par_tgl]};
  }

  /// Tells whether the track gets to the hit.
  bool take(PlacedHit const& hit) {
    Passage const from = passage();
    if (!go_to(hit)) {
      return false;
    }
    if (!group_.empty() &&
        (hit.part != last_part_ ||
         std::ssize(group_) >= std::max(least_group, layout_->chamber.row_count / gas_groups))) {
      end_group();
    }
    Circle const circle = circle_of(track_, layout_->field.bend);
    Measurement const here{node_,
                           seen_from(node_, {hit.place.x - circle.x, hit.place.y - circle.y,
                                             hit.place.z - track_.state.p[par_z]}),
                           hit};
    Passage const to = passage();
    if (hit.is_in_gas() && last_part_ >= layout_->layer_count()) {
      cross_gas(to.node.arc - from.node.arc);
    } else if (last_part_ != no_layer) {
      cross_walls(from, to, hit.part);
    }
    if (!hit.is_in_gas() && hit.part != last_part_) {
      cross(layout_->layers[hit.part], to.node, to.outwards);
    }
    (hit.is_in_gas() ? group_ : way_.measurements).push_back(here);
    last_part_ = hit.part;
    return true;
  }

  Trajectory finish() {
    if (!group_.empty()) {
      end_group();
    }
    return std::move(way_);
  }

 private:
  [[nodiscard]] Passage passage() const {
    auto const& t = track_.state;
    double const r = std::hypot(double{t.x}, double{t.p[par_y]});
    return {node_, r, t.p[par_z], t.x / std::max(r, 1e-6)};
  }

  /// To the closest approach, or to a disk's own z, along which its strips may be long.
  bool go_to(PlacedHit const& hit) {
    constexpr int most_steps = 3;
    constexpr float near = 1e-3F;  // cm
    constexpr float least_tgl = 0.1F;
    auto const& t = track_.state;
    bool const is_on_disk = !hit.is_in_gas() && !layout_->layers[hit.part].is_cylinder() &&
                            abs(t.p[par_tgl]) > least_tgl;
    for (int step = 0; step < most_steps; ++step) {
      Circle const circle = circle_of(track_, layout_->field.bend);
      float const arc = is_on_disk ? (static_cast<float>(hit.place.z) - t.p[par_z]) / t.p[par_tgl]
                                   : arc_to(circle, bearing(circle, static_cast<float>(hit.place.x),
                                                            static_cast<float>(hit.place.y)));
      if (!(std::abs(node_.heading - way_.start.heading + arc * circle.curvature) < max_turn)) {
        return false;
      }
      if (abs(arc) < near) {
        break;
      }
      track_.state.c = {};
      navigator_.move(track_, arc);
      double const heading = std::atan2(double{track_.frame.sin}, double{track_.frame.cos});
      node_ = {node_.arc + arc,
               node_.heading + std::remainder(heading - node_.heading, 2 * std::numbers::pi),
               t.p[par_tgl]};
    }
    return true;
  }

  /// The variance of the angle that `scatter` has added to a state without errors.
  [[nodiscard]] double added_angle2() const {
    auto const& t = track_.state;
    return t.var(par_tgl) / square(1 + square(t.p[par_tgl]));
  }
  [[nodiscard]] double curvature() const { return track_.state.p[par_qpt] * layout_->field.bend; }

  void cross(Surface const& surface, Node const& at, double outwards) {
    auto& t = track_.state;
    float const incidence = surface.is_cylinder() ? static_cast<float>(outwards) : t.p[par_tgl];
    float const path = sqrt(1 + square(t.p[par_tgl])) / max(abs(incidence), least_incidence);
    Matter matter = surface.matter;
    matter.scattering = square(highland_angle(matter.lengths * path)) / matter.radiation_length;
    t.c = {};
    navigator_.cross(t, matter, incidence, 1);
    way_.scatterers.push_back({at, curvature(), added_angle2()});
  }

  void cross_walls(Passage const& from, Passage const& to, int next_part) {
    auto const try_wall = [&](Surface const& wall) {
      double const before = (wall.is_cylinder() ? from.r : from.z) - wall.position;
      double const after = (wall.is_cylinder() ? to.r : to.z) - wall.position;
      if (before * after >= 0) {
        return;
      }
      double const share = before / (before - after);
      double const along =
          wall.is_cylinder() ? std::lerp(from.z, to.z, share) : std::lerp(from.r, to.r, share);
      if (along > wall.low && along < wall.high) {
        cross(wall,
              {std::lerp(from.node.arc, to.node.arc, share),
               std::lerp(from.node.heading, to.node.heading, share), to.node.tgl},
              std::lerp(from.outwards, to.outwards, share));
      }
    };
    for (int layer = 0; layer < layout_->layer_count(); ++layer) {
      if (layer != last_part_ && layer != next_part) {
        try_wall(layout_->layers[layer]);
      }
    }
    std::ranges::for_each(layout_->geometry.passive, try_wall);
  }

  void cross_gas(double arc) {
    track_.state.c = {};
    cross_material<float>(track_.state, static_cast<float>(arc),
                          medium_of(layout_->geometry.gas, navigator_.mass2, navigator_.least_qpt2),
                          1);
    gas_angle2_ += added_angle2();
  }

  void end_group() {
    Node const& at = way_.measurements.emplace_back(mean_of(group_)).at;
    way_.scatterers.push_back({at, curvature(), std::exchange(gas_angle2_, 0), true});
    group_.clear();
  }

  Layout const* layout_;
  Navigator navigator_;
  FramedState track_;
  Node node_;
  int last_part_ = no_layer;
  std::vector<Measurement> group_;
  double gas_angle2_ = 0;  ///< Since the last group.
  Trajectory way_;
};

}  // namespace

std::array<double, 2> seen_from(Node const& node, Vector const& displacement) {
  double const cos = std::cos(node.heading);
  double const sin = std::sin(node.heading);
  return {displacement.y * cos - displacement.x * sin,
          displacement.z - node.tgl * (displacement.x * cos + displacement.y * sin)};
}

Trajectory trace(Tracks const& tracks, std::size_t track, std::span<PlacedHit const> hits,
                 Layout const& layout) {
  Tracer tracer(tracks, track, layout);
  for (PlacedHit const& hit : hits) {
    if (hit.in_fit && !tracer.take(hit)) {
      break;
    }
  }
  return tracer.finish();
}

}  // namespace sagitta::calibration
