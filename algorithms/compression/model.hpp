#pragma once

#include "algorithms/compression/predictor.hpp"

// How a cluster becomes eight numbers, and the context of each. It is part of the format. Each lane
// works on a block of its own. It is written once for both directions, over a `Coder` with
//   Whole number(Field, Whole context, Whole value)     through the entropy coder
//   Whole bits(Whole count, Whole value)                plain
//   int bits_of_lane(int lane, int count, int value)    the same for one lane
//   unsigned active                                     the lanes whose block has not ended
// An encoder returns the value that it was given. A decoder ignores it, and returns what it read.
namespace sagitta::SAGITTA_BACKEND::compression {

enum Field : int {
  field_step,
  field_flags,
  field_pad,
  field_time,
  field_sigma_pad,
  field_sigma_time,
  field_q_tot,
  field_q_max
};

/// A stored cluster in each lane.
struct LaneClusters {
  Whole event = 0;  ///< Only of unattached ones.
  Whole sector = 0;
  Whole row = 0;
  Whole pad = 0;
  Whole time = 0;
  Whole sigma_pad = 0;
  Whole sigma_time = 0;
  Whole q_max = 0;
  Whole q_tot = 0;
  Whole flags = 0;
};

SAGITTA_INLINE Whole zigzag(Whole value) { return value << 1 ^ value >> 31; }
SAGITTA_INLINE Whole unzigzag(Whole value) { return as_unsigned_right(value, 1) ^ -(value & 1); }

/// Two classes to a factor of two, from 0 up to `last`; the lowest `skip` count as the next.
SAGITTA_INLINE Whole class_of(Whole value, int skip, int last) {
  return clamp(Coarse{2}.code(value) - skip, 0, last);
}

/// A running mean, in sixteenths.
struct Average {
  Whole sum = 0;

  [[nodiscard]] SAGITTA_INLINE Whole value() const { return (sum + 8) >> 4; }
  /// The new value counts for 2 to the power of −`shift`.
  SAGITTA_INLINE void add(Whole value, Whole shift) {
    sum = sum + (((value << 4) - sum + (Whole(1) << shift >> 1)) >> shift);
  }
  /// The same for the size of a residual, in some lanes. An outlier counts as four times the usual.
  SAGITTA_INLINE void add_size(Whole zigzagged, int shift, Mask counts) {
    Whole const bound = min((sum >> 2) + 4, 4096);
    Whole const before = sum;
    add(select(is_below(zigzagged, bound), zigzagged, bound), shift);
    sum = select(counts, sum, before);
  }
};

/// The clusters of one track within one block.
struct Piece {
  int event;
  int size;
  int sector;
  int row;
  int inwards;
  int stiffness;
};

template <class Coder>
class ClusterModel {
 public:
  SAGITTA_INLINE ClusterModel(Constants const& constants, Coder& coder)
      : coder_(coder), constants_(constants) {}

  /// The lanes in which something was decoded that is not in the detector.
  unsigned unsound = 0;

  SAGITTA_INLINE Piece start_piece(int l, Piece piece) {
    piece.event =
        fitting(l, constants_.events, event_[l] + small_number(l, piece.event - event_[l]));
    piece.size = 1 + small_number(l, piece.size - 1);
    piece.sector = plain_below(l, 2 * constants_.sectors, piece.sector);
    piece.row = plain_below(l, constants_.row_count, piece.row);
    piece.inwards = plain_below(l, 2, piece.inwards);
    piece.stiffness = plain_below(l, stiffnesses, piece.stiffness);
    track_.start(constants_, l, piece.sector, piece.row, 1 - 2 * piece.inwards, piece.stiffness);
    event_.set(l, piece.event);
    seen_.set(l, 0);
    pad_error_.sum.set(l, 16 * (14 + 3 * piece.stiffness));
    time_error_.sum.set(l, 16 * (14 + 3 * piece.stiffness));
    return piece;
  }

  /// The next cluster of each lane's piece.
  SAGITTA_INLINE void attached(LaneClusters& c) {
    Mask const broke = code_step(c);
    code_flags(c, last_flags_ & 15);
    Whole const flagged = one_if(c.flags > 0);
    // The errors of a young track come from its prediction, and later from its clusters.
    constexpr int young = 6;
    Mask const settled = !broke && track_.age > young - 1;
    Whole const early =
        select(broke, young, track_.age + select(seen_ > track_.age, Whole(young + 1), 0));
    auto const position = [&](Field field, Average& error, Whole expected, Whole value) {
      Whole const context =
          select(settled, 14 + (class_of(error.sum, 12, 13) << 1) + flagged, early);
      Whole const residual = coder_.number(field, context, zigzag(value - expected));
      error.add_size(residual, 4, settled);
      return expected + unzigzag(residual);
    };
    c.pad = position(field_pad, pad_error_, track_.expected_pad(), c.pad);
    c.time = position(field_time, time_error_, track_.expected_time(), c.time);
    track_.update(constants_, c.pad, c.time);

    Whole const learnt = length_in_bits(seen_);
    c.sigma_pad = code_width(field_sigma_pad, pad_width_, c.sigma_pad, c.pad, flagged, learnt);
    c.sigma_time = code_width(field_sigma_time, time_width_, c.sigma_time, c.time, flagged, learnt);
    Whole const usual = charge_.value();
    charge_.add(
        code_total(c, select(seen_ < 3, seen_, 3 + (min(usual >> 3, 9) << 1) + flagged), usual),
        min(learnt, 4));
    code_largest(c, true);
    seen_ = seen_ + 1;
  }

  /// The next cluster that is on no track.
  SAGITTA_INLINE void unattached(LaneClusters& c) {
    code_line(c);
    code_flags(c, loose);
    // The row is cut into at most 32 parts.
    Whole const pads = Whole::from_lanes([&](int l) { return constants_.rows[c.row[l]].pads; });
    Whole const shift = length_in_bits(pads) + 1;
    Whole const part = coder_.number(field_pad, loose + (pads * position_steps >> shift >> 1),
                                     as_unsigned_right(c.pad, shift));
    c.pad = part << shift | coder_.bits(shift, c.pad);

    Mask const is_first = equal(seen_, 0);
    Whole const wait = coder_.number(
        field_time, loose + select(is_first, 0, 1 + min(length_in_bits(time_error_.sum), 18)),
        select(is_first, zigzag(c.time - first_time_), c.time - track_.last_time));
    c.time = track_.last_time =
        select(is_first, first_time_ + unzigzag(wait), track_.last_time + wait);
    first_time_ = select(is_first, c.time, first_time_);
    time_error_.add(select(is_first, time_error_.value(), min(as_unsigned_right(wait, 4), 1 << 16)),
                    2);

    Coarse const widths{constants_.truncated ? width_bits : all_bits};
    auto const width = [&](Field field, Whole context, Whole value) {
      return widths.value(around(field, loose + context, widths.code(20), widths.code(value)) &
                          0xFFFF);
    };
    c.sigma_pad = width(field_sigma_pad, c.flags & 15, c.sigma_pad);
    c.sigma_time = width(field_sigma_time, min(c.sigma_pad >> 1, 19), c.sigma_time);
    code_total(c, loose + min(Coarse{4}.code(c.sigma_pad + c.sigma_time) >> 1, 19),
               Coarse{charge_bits}.code(64));
    code_largest(c, false);
    seen_ = seen_ + 1;
  }

 private:
  /// Each field's first context for unattached clusters.
  static constexpr int loose = 44;

  struct Width {
    Average mean;
    Average error;
  };

  SAGITTA_INLINE int fitting(int l, int limit, int value) {
    bool const fits = value >= 0 && value < limit;
    unsound |= (fits ? 0U : 1U) << static_cast<unsigned>(l);
    return fits ? value : 0;
  }

  SAGITTA_INLINE Whole fitting(int limit, Whole value) {
    unsound |= lane_bits(!is_below(value, limit)) & coder_.active;
    return select(is_below(value, limit), value, 0);
  }

  SAGITTA_INLINE int plain_below(int l, int limit, int value) {
    return fitting(l, limit, coder_.bits_of_lane(l, bit_length(limit - 1), value));
  }

  /// In Elias' gamma code.
  SAGITTA_INLINE int small_number(int l, int value) {
    int const wanted = bit_length(value + 1) - 1;
    int length = 0;
    while (length < 29 && coder_.bits_of_lane(l, 1, length < wanted ? 1 : 0) != 0) {
      ++length;
    }
    return coder_.bits_of_lane(l, length, value + 1) + ((1 << length) - 1);
  }

  SAGITTA_INLINE Whole around(Field field, Whole context, Whole expected, Whole value) {
    return expected + unzigzag(coder_.number(field, context, zigzag(value - expected)));
  }

  /// The rows that the track went on by, and above them the sector if that changed.
  SAGITTA_INLINE Mask code_step(LaneClusters& c) {
    constexpr int row_bits = 14;
    Whole const usual = min(seen_, 1);
    Whole const step =
        coder_.number(field_step, select(seen_ > 0, 1 + (track_.stiffness << 1) + skipped_, 0),
                      zigzag((c.row - track_.row) * track_.direction - usual) |
                          select(equal(c.sector, track_.sector), 0, c.sector + 1) << row_bits);
    c.sector = fitting(2 * constants_.sectors,
                       select(equal(step >> row_bits, 0), track_.sector, (step >> row_bits) - 1));
    c.row =
        fitting(constants_.row_count,
                track_.row + (unzigzag(step & ((1 << row_bits) - 1)) + usual) * track_.direction);
    skipped_ = one_if(!equal(step, 0));
    return track_.move(constants_, c.sector, c.row);
  }

  /// The lines that an unattached cluster is beyond the one before.
  SAGITTA_INLINE void code_line(LaneClusters& c) {
    int const per_event = 2 * constants_.sectors * constants_.row_count;
    Whole const step =
        coder_.number(field_step, loose + min(seen_, 3),
                      c.event * per_event + c.sector * constants_.row_count + c.row - line_);
    line_ = fitting(constants_.events * per_event, line_ + step);
    for (unsigned left = lane_bits(!equal(step, 0)); left != 0;) {
      int const l = pop_lane<Real>(left);
      event_.set(l, line_[l] / per_event);
      track_.sector.set(l, line_[l] % per_event / constants_.row_count);
      track_.row.set(l, line_[l] % constants_.row_count);
      seen_.set(l, 0);
    }
    c.event = event_;
    c.sector = track_.sector;
    c.row = track_.row;
  }

  SAGITTA_INLINE void code_flags(LaneClusters& c, Whole context) {
    c.flags = last_flags_ =
        constants_.has_flags ? coder_.number(field_flags, context, c.flags) & 0xFF : 0;
  }

  /// A measured width depends on where in its pad or time bin the centre is.
  SAGITTA_INLINE Whole code_width(Field field, Width& width, Whole value, Whole centre,
                                  Whole flagged, Whole learnt) {
    Coarse const widths{constants_.truncated ? width_bits : all_bits};
    Whole const noise = min(length_in_bits(width.error.sum >> 2), 6);
    Whole const off_centre = abs(((centre & 63) ^ 32) - 32);
    Whole const context = 2 + noise * 6 + select(off_centre > 10, Whole(2), 0) +
                          select(off_centre > 21, Whole(2), 0) + flagged;
    Whole const expected = width.mean.value();
    Whole const residual = coder_.number(field, select(seen_ < 2, seen_, context),
                                         zigzag(widths.code(value) - expected));
    Whole const code = (expected + unzigzag(residual)) & 0xFFFF;
    width.error.add_size(residual, 3, seen_ > 0);
    // Smooth widths are followed closely, and noisy ones averaged.
    width.mean.add(code, min(learnt, select(noise < 4, Whole(0), 3)));
    return widths.value(code);
  }

  /// Charges fluctuate by a factor, so the number is that of the leading bits, which is returned.
  SAGITTA_INLINE Whole code_total(LaneClusters& c, Whole context, Whole expected) {
    Coarse const leading{charge_bits};
    Whole const code = around(field_q_tot, context, expected, leading.code(c.q_tot)) & 0x7F;
    c.q_tot = leading.value(code) |
              (constants_.truncated ? 0 : coder_.bits(leading.lost_by_code(code), c.q_tot));
    return code;
  }

  /// A Gaussian has the height total / (2π σ σ). A running factor corrects that along a track.
  SAGITTA_INLINE void code_largest(LaneClusters& c, bool on_track) {
    constexpr int unit_area = 163;  // 32² / 2π
    Coarse const charges{constants_.truncated ? charge_bits : all_bits};
    Whole const area = max(clamp(c.sigma_pad, 9, 4000) * clamp(c.sigma_time, 9, 4000), unit_area);
    Whole const height =
        min((c.q_tot * quotient(peak_factor_ * (4 * unit_area), area) + 2048) >> 12, c.q_tot);
    Whole const level = class_of(height, 5, 10);
    Whole const context =
        on_track ? (level << 2) + clamp(length_in_bits(peak_error_.sum) - 4, 0, 3) : loose + level;
    Whole const expected = charges.code(height);
    Whole const residual =
        coder_.number(field_q_max, context, zigzag(charges.code(c.q_max) - expected));
    c.q_max = charges.value((expected + unzigzag(residual)) & 0xFFFF);
    if (on_track) {
      peak_error_.add_size(residual, 3, all_lanes<Real>());
      peak_factor_ = clamp(peak_factor_ + (clamp(unzigzag(residual), -1, 1) << 2), 512, 2047);
    }
  }

  Coder& coder_;
  Constants constants_;
  Predictor track_;
  Whole event_ = 0;
  Whole seen_ = 0;  ///< Clusters of the piece, or of the line.
  Whole skipped_ = 0;
  Whole last_flags_ = 0;
  Whole line_ = 0;
  Whole first_time_ = 0;
  Whole peak_factor_ = 1024;  ///< In 2^-10.
  Average pad_error_;
  Average time_error_;
  Average charge_;
  Average peak_error_;
  Width pad_width_;
  Width time_width_;
};

}  // namespace sagitta::SAGITTA_BACKEND::compression
