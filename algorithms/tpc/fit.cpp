// The Kalman fit over known hits. Like following, it keeps every lane busy with a fit of its own.
#include "algorithms/tpc/tracks.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// After this many rejected hits in a row it is the track that is wrong.
constexpr float max_rejected_in_a_row = 4;

/// A lane's place in its fit.
struct Cursor {
  int fit = -1;
  int entry = 0;  ///< Of the current segment.
  int pieces = 0;
  int left = 0;  ///< Hits, in the current segment.
  int step = 0;
  SegmentHit const* hit = nullptr;
  int sector = 0;
  float side = 1;  ///< z = side · (the hit's z + shift)
  float shift = 0;
  bool restarted = false;
};

/// The hits that the lanes take next.
struct NextHits {
  PerLane<Real> x{};
  PerLane<Real> y{};
  PerLane<Real> z{};
  PerLane<Real> height{};
  PerLane<Real> stored_z{};  ///< With its marks.
  PerLane<Real> turn_cos{};
  PerLane<Real> turn_sin{};
  PerLane<Real> frame_cos{};
  PerLane<Real> frame_sin{};
  PerLane<Real> flight{};
  PerLane<Real> is_active{};   ///< 1 or 0, as is the next.
  PerLane<Real> is_turning{};  ///< Into another sector.
};

struct Tally {
  Real chi2 = 0.F;
  Real used = 0.F;
  Real rejected = 0.F;  ///< In a row.
};

struct RunFits {
  static constexpr char const* label = "sagitta::tpc::fit";
  View<Fit> fits;
  ConstView<Segment> segments;
  ConstView<Link> links;
  ConstView<float> dx;
  Model model;
  HitErrors errors;
  Medium medium;
  bool has_marks;
  Field field;
  ConstView<ExactPoint> exact;
  bool is_rough;

  [[nodiscard]] SAGITTA_INLINE bool in_true_z() const {
    return is_given(links) || !model.is_continuous;
  }

  SAGITTA_INLINE void enter(Cursor& cursor, int end) const {
    Segment const& segment = segments[segment_of(end)];
    cursor.entry = end;
    cursor.left = segment.count;
    cursor.step = is_outer(end) ? 1 : -1;
    cursor.hit = &hit_at(segments, end);
    cursor.side = is_given(links) && segment.group % model.sides == 1 ? -1 : 1;
    --cursor.pieces;
    prefetch(cursor.hit, 4 * cursor.step);
    prefetch(cursor.hit, 8 * cursor.step);
  }

  SAGITTA_INLINE void note_frame(Cursor const& cursor, int l, NextHits& next) const {
    next.frame_cos[l] = model.planes[cursor.sector].frame.cos;
    next.frame_sin[l] = model.planes[cursor.sector].frame.sin;
  }

  /// Puts a state on a hit, with its direction and curvature kept but hardly trusted. The errors
  /// are a few mm, 0.2 in sin φ, 0.1 in tan λ, and 1 / GeV or a third in q/pT.
  SAGITTA_INLINE static void restart(TrackState<float>& t, float x, float y, float z) {
    auto const sane = [](float value, float limit) {
      return is_finite(value) ? clamp(value, -limit, limit) : 0.F;
    };
    t = {x,
         {y, z, sane(t.p[par_sin], 0.95F), sane(t.p[par_tgl], 100), sane(t.p[par_qpt], 1e4F)},
         {}};
    t.var(par_y) = t.var(par_z) = 0.1F;
    t.var(par_sin) = 0.05F;
    t.var(par_tgl) = 0.01F * (1 + square(t.p[par_tgl]));
    t.var(par_qpt) = 1 + 0.1F * square(t.p[par_qpt]);
  }

  /// Stores a lane's fit if it has no more hits, and takes the next that has some.
  SAGITTA_INLINE void refill(Cursor& cursor, int l, Range& todo, TrackState<Real>& tracks,
                             Tally& tally, NextHits& next) const {
    if (cursor.pieces > 0) {
      enter(cursor, links[other_end(cursor.entry)].end);
      return;
    }
    if (cursor.fit >= 0) {
      Fit& fit = fits[cursor.fit];
      fit.at = {lane(tracks, l), cursor.sector};
      fit.chi2 = lane(tally.chi2, l);
      fit.hits_used = truncate(lane(tally.used, l));
      fit.restarted = cursor.restarted;
      fit.failed = !is_sound(fit.at.state) || !is_finite(fit.chi2);
      if (fit.failed) {
        restart(fit.at.state, next.x[l], next.y[l], next.z[l]);
        fit.chi2 = model.cuts.reject_chi2 * to_float(fit.hits_used);
        fit.restarted = true;
      }
      cursor.fit = -1;
    }
    while (todo.size() > 0 && fits[todo.begin].pieces == 0) {
      ++todo.begin;
    }
    if (todo.size() > 0) {
      Fit const& fit = fits[todo.begin];
      TrackState<float> t = fit.at.state;
      inflate(t, guess_inflation);
      if (is_rough) {
        // What a distortion or a new field may move a track by: 3 cm, 0.1 rad and a fifth of q/pT.
        t.var(par_y) += 10;
        t.var(par_z) += 10;
        t.var(par_sin) += 0.01F;
        t.var(par_tgl) += 0.01F;
        t.var(par_qpt) += 0.5F + 0.05F * square(t.p[par_qpt]);
      }
      set_lane(tracks, l, t);
      set_lane(tally.chi2, l, 0);
      set_lane(tally.used, l, 0);
      set_lane(tally.rejected, l, 0);
      next.flight[l] = fit.flight;
      cursor = {
          .fit = todo.begin++, .pieces = fit.pieces, .sector = fit.at.sector, .shift = fit.shift};
      enter(cursor, fit.entry);
      note_frame(cursor, l, next);
    }
  }

  /// Loads a lane's next hit, and tells whether it is in another sector.
  SAGITTA_INLINE bool take_hit(Cursor& cursor, int l, NextHits& next) const {
    SegmentHit const hit = *cursor.hit;
    prefetch(cursor.hit, 12 * cursor.step);
    cursor.hit += cursor.step;
    --cursor.left;
    PlaneRow const& row = model.rows[hit.at.row];
    next.x[l] = row.x + (is_given(dx) ? dx[hit.at.point] : 0.F);
    next.y[l] = hit.y;
    next.z[l] = cursor.side * (hit.z + cursor.shift);
    if (is_given(exact)) {
      prefetch(exact, cursor.left > 6 ? cursor.hit[6 * cursor.step].at.point : 0);
      ExactPoint const point = exact[hit.at.point];
      next.x[l] = row.x + point.dx;
      next.y[l] = point.y;
      next.z[l] = point.z;
    }
    next.stored_z[l] = hit.z;
    next.height[l] = row.height;
    if (hit.at.sector == cursor.sector) {
      return false;
    }
    auto const turn =
        turn_between(model.planes[cursor.sector].frame, model.planes[hit.at.sector].frame);
    next.turn_cos[l] = turn.cos;
    next.turn_sin[l] = turn.sin;
    cursor.sector = hit.at.sector;
    note_frame(cursor, l, next);
    return true;
  }

  /// Filters one hit in each active lane. Returns the lanes that have lost their track.
  SAGITTA_INLINE Mask filter(TrackState<Real>& t, NextHits const& next, bool some_turn,
                             Tally& tally) const {
    Mask const active = next.is_active.all() > Real(0.F);
    Mask ready = active;
    if (some_turn) {
      Mask const turning = next.is_turning.all() > Real(0.F);
      ready = (active && !turning) || rotate<Real>(t, {next.turn_cos.all(), next.turn_sin.all()},
                                                   model.bend, max_sin, turning);
    }
    Step<Real> const step = propagate_in<Real>(
        field, t, {next.frame_cos.all(), next.frame_sin.all()}, next.x.all(), max_sin, ready);
    cross_material(t, step.arc, medium, next.flight.all());

    Real const dy = next.y.all() - t.p[par_y];
    Real const dz = next.z.all() - t.p[par_z];
    Real const secant = min(step.secant, Real(max_cluster_slope));
    auto hit = errors.at(next.height.all(), model.drift(next.z.all(), in_true_z()),
                         t.p[par_sin] * secant, t.p[par_tgl] * secant);
    if (has_marks) {
      Int const marks = bits_of(next.stored_z.all());
      Real const split = square(model.cuts.split_error) * to_float(marks & split_mark);
      hit.y += split + square(model.cuts.edge_error) / edge_mark * to_float(marks & edge_mark);
      hit.z += split;
    }
    Weight<Real> const weight = residual_weight(t, hit.y, hit.z);
    Real const chi2 = weight.chi2(dy, dz);
    // An outlier is given the larger errors that it would take to be an ordinary hit.
    Real const trust = model.cuts.outlier_chi2 / max(chi2, Real(model.cuts.outlier_chi2));
    Mask const used = step.done && chi2 < Real(model.cuts.reject_chi2);
    update(t, dy, dz, {trust * weight.yy, trust * weight.yz, trust * weight.zz}, used);
    tally.chi2 += select(used, trust * chi2, Real(0.F));
    tally.used += select(used, Real(1.F), Real(0.F));
    tally.rejected = select(used, Real(0.F), tally.rejected + 1.F);
    return active && (!step.done || tally.rejected > Real(max_rejected_in_a_row));
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    TrackState<Real> t{};
    Array<Cursor, lanes> cursors{};
    NextHits next;
    Tally tally;
    for (;;) {
      bool busy = false;
      bool some_turn = false;
      for (int l = 0; l < lanes; ++l) {
        Cursor& cursor = cursors[l];
        if (cursor.left == 0) {
          refill(cursor, l, todo, t, tally, next);
        }
        next.is_active[l] = next.is_turning[l] = 0;
        if (cursor.left > 0) {
          bool const turns = take_hit(cursor, l, next);
          next.is_active[l] = 1;
          next.is_turning[l] = turns ? 1 : 0;
          some_turn = some_turn || turns;
          busy = true;
        }
      }
      if (!busy) {
        return;
      }
      unsigned const lost = lane_bits(filter(t, next, some_turn, tally));
      for (int l = 0; l < lanes && lost != 0; ++l) {
        if ((lost >> l & 1U) != 0) {
          TrackState<float> one = lane(t, l);
          restart(one, next.x[l], next.y[l], next.z[l]);
          set_lane(t, l, one);
          set_lane(tally.rejected, l, 0);
          cursors[l].restarted = true;
        }
      }
    }
  }
};

}  // namespace

void run_fits(Stream& stream, Buffer<Fit>& fits, Segments const& segments, Points const& points,
              Model const& model, Final const& final) {
  bool const is_final = is_given(final.links);
  launch(stream, fits.count(),
         RunFits{fits, segments.heads, final.links, points.buffers.dx, model,
                 is_final ? model.errors : model.search_errors,
                 is_final ? model.medium : model.search_medium, points.has_marks,
                 is_final ? model.field : Field{model.bend}, final.exact, final.is_rough});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
