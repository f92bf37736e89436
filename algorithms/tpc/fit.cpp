// The Kalman fit over known hits. Like following, it keeps every lane busy with a fit of its own.
#include "algorithms/tpc/residuals.hpp"
#include "algorithms/tpc/runs.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// After this many rejected hits in a row it is the track that is wrong.
constexpr float max_rejected_in_a_row = 4;
/// A sum of the residuals keeps this share from hit to hit, and so feels a run of about five.
constexpr float run_memory = 0.8F;
/// Another feels a score of hits, as after a kink. It looks to a share of the χ² that a kink needs.
constexpr float swerve_memory = 0.92F;
constexpr float swerve_share = 0.6F;
/// A residual counts with no more than so many standard deviations, so that it takes three.
constexpr float largest_pull = 3.5F;

/// A lane's place in its fit.
struct Cursor {
  int fit = -1;
  int entry = 0;  ///< Of the current segment.
  int pieces = 0;
  int left = 0;  ///< Hits, in the current segment.
  int step = 0;
  SegmentHit const* hit = nullptr;
  int sector = 0;  ///< Whose frame the state is in; −1 if it has one of its own.
  float side = 1;  ///< z = side · (the hit's z + shift)
  float shift = 0;
  bool restarted = false;
  bool is_checked = true;  ///< All its segments have been searched for runs.
  Progress smoothed{};
};

/// The hits that the lanes take next.
struct NextHits {
  PerLane<Real> x{};
  PerLane<Real> y{};
  PerLane<Real> z{};
  PerLane<Real> height{};
  PerLane<Real> stored_z{};  ///< With its marks.
  PerLane<Real> along{};     ///< y on the row, whose half width is the next.
  PerLane<Real> live{};
  PerLane<Real> run{};  ///< The bits of `RowHit::run`.
  PerLane<Real> turn_cos{};
  PerLane<Real> turn_sin{};
  PerLane<Real> frame_cos{};
  PerLane<Real> frame_sin{};
  PerLane<Real> flight{};
  PerLane<Real> is_active{};   ///< 1 or 0, as is the next.
  PerLane<Real> is_turning{};  ///< Into another frame.
};

struct Tally {
  Real chi2 = 0.F;
  Real used = 0.F;
  Real rejected = 0.F;  ///< In a row.
  Real pulls_y = 0.F;   ///< Fading sums of the residuals over their errors.
  Real pulls_z = 0.F;
  Real slow_y = 0.F;  ///< The same, fading more slowly.
  Real slow_z = 0.F;
  Real swerve = 0.F;   ///< The largest sum of their squares.
  Real has_run = 0.F;  ///< Above 0 once those sums were too large, or a hit was marked as in a run.

  SAGITTA_INLINE void clear(int l) {
    set_lane(chi2, l, 0);
    set_lane(used, l, 0);
    set_lane(rejected, l, 0);
    set_lane(pulls_y, l, 0);
    set_lane(pulls_z, l, 0);
    set_lane(slow_y, l, 0);
    set_lane(slow_z, l, 0);
    set_lane(swerve, l, 0);
    set_lane(has_run, l, 0);
  }

  /// Notes whether the last few residuals together have a χ² above `limit`.
  SAGITTA_INLINE void watch(Real dy, Real dz, Weight<Real> const& weight, Mask done, float limit) {
    auto const pull = [](Real residual, Real its_weight) {
      return clamp(residual * sqrt(its_weight), -largest_pull, largest_pull);
    };
    Real const pull_y = pull(dy, weight.yy);
    Real const pull_z = pull(dz, weight.zz);
    pulls_y = run_memory * pulls_y + pull_y;
    pulls_z = run_memory * pulls_z + pull_z;
    slow_y = swerve_memory * slow_y + pull_y;
    slow_z = swerve_memory * slow_z + pull_z;
    swerve = select(done, max(square(slow_y) + square(slow_z), swerve), swerve);
    Mask const is_off = square(pulls_y) + square(pulls_z) > Real(limit / (1 - square(run_memory)));
    has_run = select(done && is_off, Real(1.F), has_run);
  }
};

struct RunFits {
  static constexpr char const* label = "sagitta::tpc::fit";
  View<Fit> fits;
  ConstView<Segment> segments;
  ConstView<Link> links;
  Measurements measurements;
  Model model;
  Medium medium;
  Field field;
  bool is_rough;
  ConstView<int> which;  ///< The fits to run; absent for all.
  bool may_put_off;
  Smoothing smoothing;

  [[nodiscard]] SAGITTA_INLINE int fit_at(int item) const {
    return is_given(which) ? which[item] : item;
  }

  SAGITTA_INLINE void enter(Cursor& cursor, int end) const {
    Segment const& segment = segments[segment_of(end)];
    cursor.entry = end;
    cursor.left = segment.count;
    cursor.step = is_outer(end) ? 1 : -1;
    cursor.hit = &hit_at(segments, end);
    cursor.side = is_given(links) ? model.side_of_group(segment.group) : 1;
    cursor.is_checked =
        cursor.is_checked && (is_given(links) ? segment.is_checked : segment.has_runs);
    --cursor.pieces;
    prefetch(cursor.hit, 4 * cursor.step);
    prefetch(cursor.hit, 8 * cursor.step);
  }

  SAGITTA_INLINE static void note_frame(Direction<float> frame, int l, NextHits& next) {
    next.frame_cos[l] = frame.cos;
    next.frame_sin[l] = frame.sin;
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

  /// Stores a lane's result, unless the fit is put off: then it keeps its guess.
  SAGITTA_INLINE void store(Cursor const& cursor, int l, TrackState<Real> const& tracks,
                            Tally const& tally, NextHits const& next) const {
    Fit& fit = fits[cursor.fit];
    smoothing.end(cursor.fit, cursor.smoothed.row);
    fit.is_put_off = may_put_off && !cursor.is_checked && lane(tally.has_run, l) > 0;
    if (fit.is_put_off) {
      return;
    }
    fit.at = {lane(tracks, l), {next.frame_cos[l], next.frame_sin[l]}};
    fit.chi2 = lane(tally.chi2, l);
    fit.hits_used = truncate(lane(tally.used, l));
    fit.restarted = cursor.restarted;
    fit.has_swerved =
        lane(tally.has_run, l) > 0 ||
        lane(tally.swerve, l) * (1 - square(swerve_memory)) > swerve_share * model.cuts.kink_chi2;
    fit.failed = !is_sound(fit.at.state) || !is_finite(fit.chi2);
    if (fit.failed) {
      restart(fit.at.state, next.x[l], next.y[l], next.z[l]);
      fit.chi2 = model.cuts.reject_chi2 * to_float(fit.hits_used);
      fit.restarted = true;
    }
  }

  /// Stores a lane's fit if it has no more hits, and takes the next that has some.
  SAGITTA_INLINE void refill(Cursor& cursor, int l, Range& todo, TrackState<Real>& tracks,
                             Tally& tally, NextHits& next) const {
    if (cursor.pieces > 0) {
      enter(cursor, links[other_end(cursor.entry)].end);
      return;
    }
    if (cursor.fit >= 0) {
      store(cursor, l, tracks, tally, next);
      cursor.fit = -1;
    }
    while (todo.size() > 0 && fits[fit_at(todo.begin)].pieces == 0) {
      ++todo.begin;
    }
    if (todo.size() > 0) {
      Fit const& fit = fits[fit_at(todo.begin)];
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
      tally.clear(l);
      next.flight[l] = fit.flight;
      cursor = {.fit = fit_at(todo.begin++), .pieces = fit.pieces, .shift = fit.shift};
      cursor.smoothed.row = smoothing.start_of(cursor.fit);
      enter(cursor, fit.entry);
      cursor.hit += fit.skipped * cursor.step;
      cursor.left -= fit.skipped;
      int const sector = cursor.hit->at.sector;
      Direction<float> const own = model.planes[sector].frame;
      bool const is_in_it = fit.at.frame.cos == own.cos && fit.at.frame.sin == own.sin;
      cursor.sector = is_in_it && !model.has_arcs() ? sector : -1;
      note_frame(fit.at.frame, l, next);
    }
  }

  /// Loads a lane's next hit, and tells whether it has another frame than the last. `is_plain`: the
  /// hits are where their rows and their own y and z say, with no edge to allow for.
  SAGITTA_INLINE bool take_hit(Cursor& cursor, int l, bool is_plain, NextHits& next) const {
    SegmentHit const hit = *cursor.hit;
    prefetch(cursor.hit, 12 * cursor.step);
    cursor.hit += cursor.step;
    --cursor.left;
    PlaneRow const& row = model.rows[hit.at.row];
    next.stored_z[l] = hit.z;
    next.height[l] = row.height;
    next.run[l] = from_bits(hit.at.run);
    if (is_plain && hit.at.sector == cursor.sector) {
      next.x[l] = row.x;
      next.y[l] = hit.y;
      next.z[l] = cursor.side * (hit.z + cursor.shift);
      return false;
    }
    if (is_given(measurements.exact)) {
      prefetch(measurements.exact, cursor.left > 6 ? cursor.hit[6 * cursor.step].at.point : 0);
    }
    auto const [across, z] = measurements.place(hit, model, cursor.side, cursor.shift);
    next.x[l] = across.x;
    next.y[l] = across.y;
    next.z[l] = z;
    next.live[l] = row.live;
    next.along[l] = hit.y;
    if (hit.at.sector == cursor.sector) {
      return false;
    }
    auto const turn = turn_between<float>({next.frame_cos[l], next.frame_sin[l]}, across.frame);
    next.turn_cos[l] = turn.cos;
    next.turn_sin[l] = turn.sin;
    cursor.sector = model.has_arcs() ? -1 : hit.at.sector;
    note_frame(across.frame, l, next);
    return true;
  }

  /// Filters one hit in each active lane. Returns the lanes that have lost their track.
  SAGITTA_INLINE Mask filter(TrackState<Real>& t, NextHits const& next, bool some_turn,
                             Tally& tally, Array<Cursor, lanes>& cursors) const {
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
    auto const hit = measurements.variance<Real>(
        {next.height.all(), next.live.all(), next.along.all(), next.z.all(), next.stored_z.all()},
        t.p[par_sin] * secant, t.p[par_tgl] * secant, model);
    // The hits after a kink look like a run, so its search knows of none.
    Real const in_run =
        is_given(smoothing.kinks) ? Real(0.F) : run_variance(bits_of(next.run.all()));
    Weight<Real> const weight = residual_weight(t, hit.y + in_run, hit.z + in_run);
    tally.has_run += in_run;
    tally.watch(dy, dz, weight, step.done, model.cuts.run_chi2);
    Real const chi2 = weight.chi2(dy, dz);
    // An outlier is given the larger errors that it would take to be an ordinary hit.
    Real const trust = model.cuts.outlier_chi2 / max(chi2, Real(model.cuts.outlier_chi2));
    Mask const used = step.done && chi2 < Real(model.cuts.reject_chi2);
    if (is_given(smoothing.predictions)) {
      for (unsigned left = lane_bits(active); left != 0;) {
        int const l = pop_lane<Real>(left);
        smoothing.note(cursors[l].fit, cursors[l].smoothed, lane(t, l),
                       {next.y[l], next.z[l], lane(hit.y + in_run, l), lane(hit.z + in_run, l),
                        lane(trust * chi2, l), (lane_bits(step.done) >> l & 1U) != 0,
                        (lane_bits(used) >> l & 1U) != 0});
      }
    }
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
    bool const is_plain = model.shape == PlaneShape::wedge && !is_given(measurements.dx) &&
                          !is_given(measurements.exact);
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
          bool const turns = take_hit(cursor, l, is_plain, next);
          next.is_active[l] = 1;
          next.is_turning[l] = turns ? 1 : 0;
          some_turn = some_turn || turns;
          busy = true;
        }
      }
      if (!busy) {
        return;
      }
      unsigned const lost = lane_bits(filter(t, next, some_turn, tally, cursors));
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

struct IsPutOff {
  ConstView<Fit> fits;

  SAGITTA_INLINE bool operator()(int i) const { return fits[i].is_put_off; }
};

}  // namespace

void run_fits(Stream& stream, Buffer<Fit>& fits, Segments const& segments, Points const& points,
              Model const& model, Final const& final, Selection const* which) {
  bool const is_final = is_given(final.links);
  Measurements own = measurements_of(points, model.errors, model);
  own.exact = final.exact;
  own.in_true_z = own.in_true_z || is_final;
  // A cluster's flags tell whether it is at an edge.
  own.edge = !is_given(own.dx) ? EdgeErrors{}
             : is_final        ? EdgeErrors::for_final_fits(model)
                               : own.edge;
  Measurements used = own;
  used.errors = is_final ? model.errors : model.search_errors;
  // A heavy particle's scattering and loss of energy are no kink.
  bool const seeks_kinks = final.smoothing != nullptr && is_given(final.smoothing->kinks);
  auto const run = [&](Selection const* some, bool may_put_off) {
    launch(stream, some != nullptr ? some->count : fits.count(),
           RunFits{fits, segments.heads, final.links, used, model,
                   is_final && !seeks_kinks ? model.medium : model.search_medium,
                   is_final ? model.field : Field{model.bend}, final.is_rough,
                   some != nullptr ? some->indices.from(0) : View<int>(), may_put_off,
                   final.smoothing != nullptr ? *final.smoothing : Smoothing{}});
  };
  run(which, !seeks_kinks);
  Selection const put_off = compact(stream, fits.count(), IsPutOff{fits});
  mark_runs(stream, fits, put_off, segments, final.links, own, model);
  run(&put_off, false);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
