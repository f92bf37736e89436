#pragma once

#include "algorithms/tpc/end_comparison.hpp"

// Which way a particle flew along a chain that curls. Its hits fit both ways, with opposite
// charges, so each end is weighed as the start: of a particle from the beam line, or of one that
// was made in the chamber. Weights are logarithms of densities, per cm of d0 and of z.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// An end, followed back along its helix to the beam line.
struct Pointing {
  float miss;    ///< cm
  float arc;     ///< The transverse path, in cm.
  float turn;    ///< That of one more turn.
  float z;       ///< At the end.
  float tgl;     ///< Backwards.
  float angle2;  ///< The variance of the heading, with the scattering on the way.

  SAGITTA_INLINE Pointing(EndStates const& states, int end, Model const& model) {
    FramedState back = leaving(states, end);
    Circle const circle = circle_of(back, model.bend);
    auto const beam = bearing(circle, model.beam_x, model.beam_y);
    miss = miss_distance(circle, beam);
    arc = arc_ahead(circle, beam, 0);
    turn = 2 * pi / max(abs(circle.curvature), 1e-9F);
    z = back.state.p[par_z];
    tgl = back.state.p[par_tgl];
    cross_material<float>(back.state, arc, with_walls(model.search_medium, end, circle, arc, model),
                          0);
    angle2 = back.state.var(par_sin) / square(back.state.cos());
  }

  /// The error of `miss` or of a z, after a path. No beam is thinner than `slack_position`.
  [[nodiscard]] SAGITTA_INLINE float spread(float path) const {
    return sqrt(angle2 * square(path) + square(slack_position));
  }
  [[nodiscard]] SAGITTA_INLINE bool is_from_beam() const {
    return abs(miss) < 3 * spread(arc) && arc < 0.5F * turn;
  }
};

/// Where the segments of each event point on the beam line, in triggered readout. A collision at
/// another time than the trigger shows as a peak for each side, away from the beam spot.
struct Origins {
  static constexpr int bins = 512;  ///< Over two half lengths either side of the beam spot.
  View<int> counts;                 ///< By event: the bins, and then their sum.

  SAGITTA_INLINE static float bin_width(Model const& model) { return 4 * model.half_length / bins; }
  /// −1 or `bins` beyond the ends, where no collision can seem to be.
  SAGITTA_INLINE static int bin_of(float z, Model const& model) {
    return floor_to_int(
        clamp((z - model.beam_z) / bin_width(model) + 0.5F * bins, -1.F, to_float(bins)));
  }
  [[nodiscard]] SAGITTA_INLINE std::span<int> of(int event) const {
    return span_of(counts, static_cast<std::size_t>(event) * (bins + 1), bins + 1);
  }
  SAGITTA_INLINE static bool is_counted(Segment const& segment, Pointing const& inner,
                                        Model const& model) {
    return segment.count >= model.cuts.min_hits && inner.is_from_beam();
  }
};

/// The sectors of the input's clusters, which tell a point's side whenever it was made.
struct InputSides {
  ConstView<std::uint16_t> sector;  ///< Absent for space points.
  ConstView<std::uint32_t> source;
  ConstView<int> input_offsets;
};

/// The range of a chain's z, as its segments hold it, from the cathode.
struct Heights {
  float low;
  float high;
  float side = 0;  ///< As `common_side` gives it.
};

class DirectionFinder {
 public:
  ConstView<Segment> segments;
  EndStates states;
  Origins origins;
  InputSides sides;
  Model model;

  /// Whether a chain comes into the chamber from outside, passes the axis, and leaves again.
  [[nodiscard]] SAGITTA_INLINE bool is_cosmic(int first, int last) const {
    return model.has_sectors() && is_at_outside(first) && is_at_outside(last) &&
           !curls(circle_of(states[first], model.bend), model);
  }

  /// Whether the particle starts at `last` rather than at `first`.
  [[nodiscard]] SAGITTA_FUNCTION bool runs_backwards(Chain const& chain, int first, int last,
                                                     Heights heights) const {
    bool const has_legs = (chain.flags & track_flag::looper) != 0;
    if (!has_legs && !curls(circle_of(states[first], model.bend), model)) {
      return is_outer(first);
    }
    if ((chain.flags & track_flag::cosmic) != 0) {
      // It comes from above, where y is.
      return circle_of(states[last], model.bend).y > circle_of(states[first], model.bend).y;
    }
    heights.side = common_side(first, last);
    // Those that turn back lose momentum on the way; this is in standard deviations.
    auto const& a = states[first].state;
    auto const& b = states[last].state;
    float const slowing =
        has_legs ? (abs(b.p[par_qpt]) - abs(a.p[par_qpt])) / sqrt(a.var(par_qpt) + b.var(par_qpt))
                 : 0;
    // Those from the chamber mostly fly away from the beam spot, and outwards.
    constexpr float outwards_odds = 2;
    float const odds = rise(first, last, heights) / (1 + model.beam_sigma_z) + slowing +
                       (has_legs          ? 0
                        : is_outer(first) ? -outwards_odds
                                          : outwards_odds);
    float const anywhere = log(made_inside / (4 * model.half_length * model.size));
    auto const weight = [&](int end, float sign) {
      return max(from_beam(chain, end, heights) + min(2 * sign * slowing, 0.F),
                 anywhere + min(sign * odds, 0.F));
    };
    return weight(last, -1) > weight(first, 1);
  }

 private:
  // Rough shares, of which only the orders of magnitude matter.
  static constexpr float made_inside = 0.2F;  ///< Of the tracks that curl.
  static constexpr float out_of_time = 0.2F;  ///< Of the collisions in triggered readout.
  static constexpr float lost_rows = 0.2F;    ///< A track's first hits are not on it.
  static constexpr float lost_leg = 0.03F;    ///< Nor is a whole leg.
  /// What is known before an event is seen weighs as much as this many of its segments.
  static constexpr float prior_segments = 2;
  static constexpr float negligible = -1e4F;

  /// In continuous readout: 1 or −1 for the side of an end.
  [[nodiscard]] SAGITTA_INLINE float side_at(int end) const {
    return model.side_of_group(segments[segment_of(end)].group);
  }

  /// Whether an end heads outwards, and is near the last rows or an end of the gas. Without the
  /// time, any z may be such an end.
  [[nodiscard]] SAGITTA_INLINE bool is_at_outside(int end) const {
    constexpr float near = 0.25F;  // Of the chamber's depth. A track may end between two sectors.
    auto const& t = states[end].state;
    float const z = t.p[par_z];
    float const room = min(model.size - sqrt(square(t.x) + square(t.p[par_y])),
                           model.is_continuous ? 0 : min(z - model.low_z, model.high_z - z));
    return is_outer(end) && room < near * model.depth;
  }

  /// 1 or −1 if the z of two ends are on that side of the electrode at their true time; else 0.
  [[nodiscard]] SAGITTA_INLINE float common_side(int first, int last) const {
    if (model.is_continuous || !is_given(sides.sector)) {
      return model.is_continuous ? 1 : model.only_side;
    }
    auto const side = [&](int end) {
      int const row = sides.input_offsets[segments[segment_of(end)].group] +
                      static_cast<int>(sides.source[hit_at(segments, end).at.point]);
      return model.planes[sides.sector[row]].side;
    };
    return 0.5F * (side(first) + side(last));
  }

  /// How much further from the beam spot one end is than another, along z.
  [[nodiscard]] SAGITTA_INLINE float rise(int from, int to, Heights heights) const {
    float const a = hit_at(segments, from).z;
    float const b = hit_at(segments, to).z;
    if (!model.is_continuous && !is_late(heights)) {
      return abs(b - model.beam_z) - abs(a - model.beam_z);
    }
    // Without the time, that is only known on average over the side.
    float const beam = heights.side * side_at(from) * (model.beam_z - model.cathode_z);
    return heights.side * (b - a) * (1 - 2 * clamp(beam / model.half_length, 0.F, 1.F));
  }

  /// Whether a chain of triggered readout seems to reach beyond the electrode, from its side.
  SAGITTA_INLINE static bool is_late(Heights heights) {
    return min(heights.side * heights.low, heights.side * heights.high) < -max_overlap;
  }

  /// How far a chain would stick out of its side, at the time that takes `origin` to the beam spot.
  [[nodiscard]] SAGITTA_INLINE float sticks_out(Chain const& chain, int end, Heights heights,
                                                float origin) const {
    float const shift = side_at(end) * model.beam_z - origin;
    if (chain.crossing.end != no_end) {
      return abs(shift - chain.crossing.shift);
    }
    float const low = heights.low + shift;
    float const high = heights.high + shift;
    float const upper = max(max(-low, high - model.half_length), 0.F);
    float const lower = max(max(high, -low - model.half_length), 0.F);
    return heights.side > 0 ? upper : heights.side < 0 ? lower : min(upper, lower);
  }

  /// The density of the event's segments that point near `z`, times their number.
  [[nodiscard]] SAGITTA_INLINE float pointing_near(int event, float z, float reach, int own) const {
    int const first = Origins::bin_of(z - reach, model);
    int const last = Origins::bin_of(z + reach, model);
    int count = -own - 1;  // One more may be the next leg of the same particle.
    for (int bin = max(first, 0); bin <= min(last, Origins::bins - 1); ++bin) {
      count += origins.of(event)[bin];
    }
    return to_float(max(count, 0)) / (to_float(last - first + 1) * Origins::bin_width(model));
  }

  /// A bell of height 1 whose tails fall as the fourth power.
  SAGITTA_INLINE static float bell(float offset, float width) {
    return 1 / square(1 + square(offset / width) / 3);
  }

  /// The weight of a particle from the beam line that is first seen at `end`.
  [[nodiscard]] SAGITTA_INLINE float from_beam(Chain const& chain, int end, Heights heights) const {
    constexpr float bell_area = 2.7F;
    constexpr int first_rows = 3;
    constexpr int most_turns = 3;
    Pointing const back(states, end, model);
    if (!(back.turn < 1e6F)) {
      return negligible;
    }
    Segment const& segment = segments[segment_of(end)];
    int const counted = !is_outer(end) && Origins::is_counted(segment, back, model) ? 1 : 0;
    float share = is_outer(end) || back.arc > 0.5F * back.turn ? lost_leg
                  : hit_at(segments, end).at.row >= first_rows ? lost_rows
                                                               : 1;
    float sum = 0;
    for (int turns = 0; turns < most_turns; ++turns, share *= lost_leg) {
      float const path = back.arc + to_float(turns) * back.turn;
      float const z = back.z + back.tgl * path;
      float const across = back.spread(path);
      float const along = across * sqrt(1 + square(back.tgl));
      float const spot = sqrt(square(along) + square(model.beam_sigma_z));
      float const fits = square(bell(sticks_out(chain, end, heights, z), spot));
      float density = out_of_time * fits / (2 * model.half_length);
      if (!model.is_continuous) {
        float others = pointing_near(segment.group, z, along, turns == 0 ? counted : 0);
        if (is_late(heights)) {
          others *= fits;
        } else {
          density +=
              (1 - out_of_time) * square(bell(z - model.beam_z, 1.3F * spot)) / (2.3F * spot);
        }
        density = (prior_segments * density + others) /
                  (prior_segments + to_float(origins.of(segment.group)[Origins::bins] - counted));
      }
      sum += share * density * bell(back.miss, across) / (bell_area * across);
    }
    return sum > 1e-30F ? log(sum) : negligible;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::tpc
