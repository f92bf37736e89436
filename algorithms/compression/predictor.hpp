#pragma once

#include "algorithms/compression/units.hpp"

// The track model: a parabola against the rows' distance, for y and for time. It is part of the
// format. Each lane has a track of its own.
namespace sagitta::SAGITTA_BACKEND::compression {

/// A header's constants, where kernels can read them.
struct Constants {
  std::span<Row const> rows;
  std::span<Gain const> gains;
  int row_count;
  int sectors;  ///< Per side.
  int sector_tan;
  int diagonal;
  int events;
  bool truncated;
  bool has_flags;
};

/// Owns what Constants point to.
struct ConstantBuffers {
  RunTables tables;
  Constants view;

  ConstantBuffers(Stream& stream, Header const& h)
      : tables(stream),
        view{tables(h.rows),
             tables(h.gains),
             static_cast<int>(h.rows.size()),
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
    Whole const residual = clamp(measured - value, -largest, largest);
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

  SAGITTA_INLINE void start(Constants const& constants, int l, int at_sector, int at_row,
                            int heading, int its_stiffness) {
    y.reset(l);
    time.reset(l);
    age.set(l, 0);
    sector.set(l, at_sector);
    row.set(l, at_row);
    x.set(l, static_cast<int>(constants.rows[at_row].x));
    direction.set(l, heading);
    stiffness.set(l, its_stiffness);
  }

  SAGITTA_INLINE void change_sector(Constants const& constants, int l, int to) {
    int const from = sector[l];
    if ((to < constants.sectors) != (from < constants.sectors)) {
      time.slope.set(l, (-time.slope)[l]);
      time.curve.set(l, (-time.curve)[l]);
    }
    if (to % constants.sectors != from % constants.sectors) {
      // At the border y is mirrored, and the slope turns by the sector's angle.
      constexpr std::int64_t one = 1 << 16;
      std::int64_t const tan = (to - from + 2 * constants.sectors) % constants.sectors == 1
                                   ? constants.sector_tan
                                   : -constants.sector_tan;
      std::int64_t const slope = clamp(y.slope, -(1 << 22), 1 << 22)[l];
      std::int64_t const divisor = one + slope * tan / constants.diagonal;
      y.value.set(l, (-y.value)[l]);
      y.slope.set(l, static_cast<int>((slope * one - tan * constants.diagonal) /
                                      (divisor > one / 8 ? divisor : one / 8)));
    }
    age.set(l, min(age[l], 2));
  }

  /// Returns the lanes whose track broke: it turned back or changed sector.
  SAGITTA_INLINE Mask move(Constants const& constants, Whole to_sector, Whole to_row) {
    Mask const crosses = !equal(to_sector, sector);
    Mask const turns = (to_row - row) * direction < 0;
    for (unsigned left = lane_bits(crosses); left != 0;) {
      int const l = pop_lane<Real>(left);
      change_sector(constants, l, to_sector[l]);
    }
    if (any(turns)) {
      Whole const sign = select(turns, Whole(-1), 1);
      direction = direction * sign;
      y = {y.value, y.slope * sign, y.curve * sign};
      time = {time.value, time.slope * sign, select(turns, 0, time.curve)};
      age = select(turns, 0, age);
    }
    sector = to_sector;
    row = to_row;
    Whole const before = x;
    x = Whole::from_lanes([&](int l) { return constants.rows[to_row[l]].x; });
    pad_width = Whole::from_lanes([&](int l) { return constants.rows[to_row[l]].pad_width; }) *
                select(sector < constants.sectors, Whole(1), -1);
    middle = (Whole::from_lanes([&](int l) { return constants.rows[to_row[l]].pads; }) - 1) *
             (position_steps / 2);
    by_dx = quotient(direction << 2 * x_bits, clamp(abs(x - before), 1 << (x_bits - 1), 1 << 20));
    y.advance(x - before);
    time.advance(x - before);
    return crosses || turns;
  }

  [[nodiscard]] SAGITTA_INLINE Whole expected_pad() const {
    constexpr int largest = (1 << 24) - 1;
    Whole const half = abs(pad_width) >> 1;
    return middle + quotient(clamp(y.value + select(y.value < 0, -half, half), -largest, largest),
                             pad_width);
  }

  [[nodiscard]] SAGITTA_INLINE Whole expected_time() const {
    return last_time + ((time.value + (1 << (y_bits - 1))) >> y_bits);
  }

  SAGITTA_INLINE void update(Constants const& constants, Whole pad, Whole measured_time) {
    Whole const index = stiffness * ages + age;
    Gains const gains{Whole::from_lanes([&](int l) { return constants.gains[index[l]].rest; }),
                      Whole::from_lanes([&](int l) { return constants.gains[index[l]].slope; }),
                      Whole::from_lanes([&](int l) { return constants.gains[index[l]].curve; })};
    y.update((pad - middle) * pad_width, gains, by_dx);
    time.value = time.value - ((measured_time - last_time) << y_bits);
    time.update(0, gains, by_dx);
    last_time = measured_time;
    age = min(age + 1, ages - 1);
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::compression
