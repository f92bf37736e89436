#pragma once

#include "algorithms/compression/units.hpp"

// The track model: a parabola against the rows' distance, for y and for time. It is part of the
// format. Each lane has a track of its own.
namespace sagitta::SAGITTA_BACKEND::compression {

/// A header's constants, where kernels can read them.
struct Geometry {
  Row const* rows;
  Gain const* gains;
  int row_count;
  int sectors;  ///< Per side.
  int sector_tan;
  int diagonal;
  int events;
  bool truncated;
  bool has_flags;
};

/// Owns what a Geometry points to.
struct GeometryBuffers {
  Buffer<Row> rows;
  Buffer<Gain> gains;
  Geometry view;

  GeometryBuffers(Stream& stream, Header const& h)
      : rows(stream.upload<Row>(h.rows)),
        gains(stream.upload<Gain>(h.gains)),
        view{rows.data(),
             gains.data(),
             rows.count(),
             static_cast<int>(h.sectors),
             static_cast<int>(h.sector_tan),
             static_cast<int>(h.diagonal),
             static_cast<int>(h.events.size()),
             h.truncated != 0,
             (h.columns & has_flags) != 0} {}
};

struct Gains {
  Whole rest;
  Whole slope;
  Whole curve;
};

/// Values are in 2^-9 of a step of the grid, and for y of one in a row of the usual pad width.
struct Parabola {
  Whole value = 0;
  Whole slope = 0;  ///< Per usual pitch.
  Whole curve = 0;  ///< The quadratic term, with 6 bits more.

  SAGITTA_INLINE void reset(int l) {
    value.set(l, 0);
    slope.set(l, 0);
    curve.set(l, 0);
  }

  SAGITTA_INLINE void advance(Whole dx) {
    Whole const turn = curve * dx >> (x_bits + 6);
    value = value + (((slope + turn) >> 3) * dx >> (x_bits - 3));
    slope = slope + (turn << 1);
  }

  /// `by_dx` is the inverse of the last step, in the unit of x.
  SAGITTA_INLINE void update(Whole measured, Gains const& gains, Whole by_dx) {
    constexpr int largest = 1 << 18;
    Whole const residual = within(measured - value, -largest, largest);
    Whole const once = ((residual + 16) >> 5) * by_dx >> x_bits;
    Whole const twice = ((once + 2) >> 2) * by_dx >> x_bits;
    value = measured - (residual * gains.rest >> 12);
    slope = slope + (once * gains.slope >> 10);
    curve = curve + (twice * gains.curve >> 5);
  }
};

/// Predicts where a track's next cluster is.
struct Predictor {
  Parabola y;
  Parabola time;  ///< From `last_time`.
  Whole last_time = 0;
  Whole sector = 0;
  Whole row = 0;
  Whole direction = 1;  ///< 1 outwards, −1 inwards.
  Whole stiffness = 0;
  Whole age = 0;  ///< The clusters seen, or fewer where the track broke.
  // Of the row.
  Whole x = 0;
  Whole by_dx = 0;
  Whole pad_width = 1;  ///< Negative where y falls as the pad rises.
  Whole middle = 0;

  SAGITTA_INLINE void start(Geometry const& g, int l, int at_sector, int at_row, int heading,
                            int its_stiffness) {
    y.reset(l);
    time.reset(l);
    age.set(l, 0);
    sector.set(l, at_sector);
    row.set(l, at_row);
    x.set(l, static_cast<int>(g.rows[at_row].x));
    direction.set(l, heading);
    stiffness.set(l, its_stiffness);
  }

  SAGITTA_INLINE void change_sector(Geometry const& g, int l, int to) {
    int const from = sector[l];
    if ((to < g.sectors) != (from < g.sectors)) {
      time.slope.set(l, (-time.slope)[l]);
      time.curve.set(l, (-time.curve)[l]);
    }
    if (to % g.sectors != from % g.sectors) {
      // At the border y is mirrored, and the slope turns by the sector's angle.
      constexpr std::int64_t one = 1 << 16;
      std::int64_t const tan =
          (to - from + 2 * g.sectors) % g.sectors == 1 ? g.sector_tan : -g.sector_tan;
      std::int64_t const slope = within(y.slope, -(1 << 22), 1 << 22)[l];
      std::int64_t const divisor = one + slope * tan / g.diagonal;
      y.value.set(l, (-y.value)[l]);
      y.slope.set(l, static_cast<int>((slope * one - tan * g.diagonal) /
                                      (divisor > one / 8 ? divisor : one / 8)));
    }
    age.set(l, min(age[l], 2));
  }

  /// Returns the lanes whose track broke: it turned back or changed sector.
  SAGITTA_INLINE Mask move(Geometry const& g, Whole to_sector, Whole to_row) {
    Mask const crosses = !equal(to_sector, sector);
    Mask const turns = (to_row - row) * direction < 0;
    for (unsigned left = lane_bits(crosses); left != 0;) {
      int const l = pop_lane<Real>(left);
      change_sector(g, l, to_sector[l]);
    }
    if (any(turns)) {
      Whole const sign = choose(turns, -1, 1);
      direction = direction * sign;
      y = {y.value, y.slope * sign, y.curve * sign};
      time = {time.value, time.slope * sign, choose(turns, 0, time.curve)};
      age = choose(turns, 0, age);
    }
    sector = to_sector;
    row = to_row;
    Whole const before = x;
    x = Whole::from_lanes([&](int l) { return g.rows[to_row[l]].x; });
    pad_width = Whole::from_lanes([&](int l) { return g.rows[to_row[l]].pad_width; }) *
                choose(sector < g.sectors, 1, -1);
    middle = (Whole::from_lanes([&](int l) { return g.rows[to_row[l]].pads; }) - 1) *
             (position_steps / 2);
    by_dx =
        quotient(direction << 2 * x_bits, within(size_of(x - before), 1 << (x_bits - 1), 1 << 20));
    y.advance(x - before);
    time.advance(x - before);
    return crosses || turns;
  }

  [[nodiscard]] SAGITTA_INLINE Whole expected_pad() const {
    constexpr int largest = (1 << 24) - 1;
    Whole const half = size_of(pad_width) >> 1;
    return middle + quotient(within(y.value + choose(y.value < 0, -half, half), -largest, largest),
                             pad_width);
  }

  [[nodiscard]] SAGITTA_INLINE Whole expected_time() const {
    return last_time + ((time.value + (1 << (y_bits - 1))) >> y_bits);
  }

  SAGITTA_INLINE void update(Geometry const& g, Whole pad, Whole measured_time) {
    Whole const index = stiffness * ages + age;
    Gains const gains{Whole::from_lanes([&](int l) { return g.gains[index[l]].rest; }),
                      Whole::from_lanes([&](int l) { return g.gains[index[l]].slope; }),
                      Whole::from_lanes([&](int l) { return g.gains[index[l]].curve; })};
    y.update((pad - middle) * pad_width, gains, by_dx);
    time.value = time.value - ((measured_time - last_time) << y_bits);
    time.update(0, gains, by_dx);
    last_time = measured_time;
    age = least(age + 1, ages - 1);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::compression
