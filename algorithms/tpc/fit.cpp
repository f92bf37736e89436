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

/// What an idle lane of a CPU reads.
constexpr SegmentHit no_hit{};

/// A lane's place in its fit.
struct Cursor {
  int fit = -1;
  int entry = 0;  ///< Of the current segment.
  int pieces = 0;
  bool restarted = false;
  bool is_checked = true;  ///< All its segments have been searched for runs.
  Progress smoothed{};
};

/// What each step needs of all lanes. Whole numbers are floats here, which hold them exactly.
struct Walk {
  Array<SegmentHit const*, wide_lanes> hits{};  ///< The next.
  Array<std::ptrdiff_t, wide_lanes> steps{};    ///< 1 or −1; 0 in an idle lane.
  Wide left = 0.F;                              ///< Hits, in the current segment.
  Wide sector = 0.F;  ///< Whose frame the state is in; −1 if it has one of its own.
  Direction<Wide> frame{0.F, 0.F};
  Wide side = 0.F;  ///< z = side · (the hit's z + shift)
  Wide shift = 0.F;
  Wide flight = 0.F;
};

/// The hits that the lanes take next.
struct NextHits {
  Wide x = 0.F;
  Wide y = 0.F;
  Measurements::Hit<Wide> on_row{};
  WideInt run = 0;  ///< As in RowHit.
};

struct Tally {
  Wide chi2 = 0.F;
  Wide used = 0.F;
  Wide rejected = 0.F;  ///< In a row.
  Wide pulls_y = 0.F;   ///< Fading sums of the residuals over their errors.
  Wide pulls_z = 0.F;
  Wide slow_y = 0.F;  ///< The same, fading more slowly.
  Wide slow_z = 0.F;
  Wide swerve = 0.F;   ///< The largest sum of their squares.
  Wide has_run = 0.F;  ///< Above 0 once those sums were too large, or a hit was marked as in a run.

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
  SAGITTA_INLINE void watch(Wide dy, Wide dz, Weight<Wide> const& weight, WideMask done,
                            float limit) {
    auto const pull = [](Wide residual, Wide its_weight) {
      return clamp(residual * sqrt(its_weight), -largest_pull, largest_pull);
    };
    Wide const pull_y = pull(dy, weight.yy);
    Wide const pull_z = pull(dz, weight.zz);
    pulls_y = run_memory * pulls_y + pull_y;
    pulls_z = run_memory * pulls_z + pull_z;
    slow_y = swerve_memory * slow_y + pull_y;
    slow_z = swerve_memory * slow_z + pull_z;
    swerve = select(done, max(square(slow_y) + square(slow_z), swerve), swerve);
    WideMask const is_off =
        square(pulls_y) + square(pulls_z) > Wide(limit / (1 - square(run_memory)));
    has_run = select(done && is_off, Wide(1.F), has_run);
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

  /// Starts a lane on a segment, less its first `skipped` hits.
  SAGITTA_INLINE void enter(Cursor& cursor, int l, int end, int skipped, Walk& walk) const {
    Segment const& segment = segments[segment_of(end)];
    int const step = is_outer(end) ? 1 : -1;
    cursor.entry = end;
    cursor.is_checked =
        cursor.is_checked && (is_given(links) ? segment.is_checked : segment.has_runs);
    --cursor.pieces;
    walk.hits[l] = &hit_at(segments, end) + skipped * step;
    walk.steps[l] = step;
    set_lane(walk.left, l, to_float(segment.count - skipped));
    set_lane(walk.side, l, is_given(links) ? model.side_of_group(segment.group) : 1);
    prefetch(walk.hits[l], 4 * step);
    prefetch(walk.hits[l], 8 * step);
  }

  SAGITTA_INLINE static Direction<float> frame_of(Walk const& walk, int l) {
    return {lane(walk.frame.cos, l), lane(walk.frame.sin, l)};
  }

  SAGITTA_INLINE static void note_frame(Direction<float> frame, int sector, int l, Walk& walk) {
    set_lane(walk.frame.cos, l, frame.cos);
    set_lane(walk.frame.sin, l, frame.sin);
    set_lane(walk.sector, l, to_float(sector));
  }

  /// Puts a state on a hit, with its direction and curvature kept but hardly trusted. The errors
  /// are a few mm, 0.2 in sin φ, 0.1 in tan λ, and 1 / GeV or a third in q/pT.
  SAGITTA_INLINE static void restart(TrackState<float>& t, NextHits const& hits, int l) {
    auto const sane = [](float value, float limit) {
      return is_finite(value) ? clamp(value, -limit, limit) : 0.F;
    };
    t = {lane(hits.x, l),
         {lane(hits.y, l), lane(hits.on_row.z, l), sane(t.p[par_sin], 0.95F),
          sane(t.p[par_tgl], 100), sane(t.p[par_qpt], 1e4F)},
         {}};
    t.var(par_y) = t.var(par_z) = 0.1F;
    t.var(par_sin) = 0.05F;
    t.var(par_tgl) = 0.01F * (1 + square(t.p[par_tgl]));
    t.var(par_qpt) = 1 + 0.1F * square(t.p[par_qpt]);
  }

  /// Stores a lane's result, unless the fit is put off: then it keeps its guess.
  SAGITTA_INLINE void store(Cursor const& cursor, int l, TrackState<Wide> const& tracks,
                            Tally const& tally, Walk const& walk, NextHits const& next) const {
    Fit& fit = fits[cursor.fit];
    smoothing.end(cursor.fit, cursor.smoothed.row);
    fit.is_put_off = may_put_off && !cursor.is_checked && lane(tally.has_run, l) > 0;
    if (fit.is_put_off) {
      return;
    }
    fit.at = {lane(tracks, l), frame_of(walk, l)};
    fit.chi2 = lane(tally.chi2, l);
    fit.hits_used = truncate(lane(tally.used, l));
    fit.restarted = cursor.restarted;
    fit.has_swerved =
        lane(tally.has_run, l) > 0 ||
        lane(tally.swerve, l) * (1 - square(swerve_memory)) > swerve_share * model.cuts.kink_chi2;
    fit.failed = !is_sound(fit.at.state) || !is_finite(fit.chi2);
    if (fit.failed) {
      restart(fit.at.state, next, l);
      fit.chi2 = model.cuts.reject_chi2 * to_float(fit.hits_used);
      fit.restarted = true;
    }
  }

  /// Asks a CPU for what the next fits start with, each a step further on than the one after it.
  SAGITTA_INLINE void prepare(Range todo) const {
    if (on_device || todo.size() < 4) {
      return;
    }
    prefetch_all(reinterpret_cast<char const*>(&fits[fit_at(todo.begin + 3)]), sizeof(Fit));
    if (Fit const& later = fits[fit_at(todo.begin + 2)]; later.pieces > 0) {
      prefetch(&segments[segment_of(later.entry)].hits, 0);
    }
    if (Fit const& next = fits[fit_at(todo.begin + 1)]; next.pieces > 0) {
      prefetch(&hit_at(segments, next.entry), is_outer(next.entry) ? next.skipped : -next.skipped);
    }
  }

  /// Stores a lane's fit if it has no more hits, and takes the next that has some.
  SAGITTA_INLINE void refill(Cursor& cursor, int l, Range& todo, TrackState<Wide>& tracks,
                             Tally& tally, Walk& walk, NextHits const& next) const {
    if (cursor.pieces > 0) {
      enter(cursor, l, links[other_end(cursor.entry)].end, 0, walk);
      return;
    }
    if (cursor.fit >= 0) {
      store(cursor, l, tracks, tally, walk, next);
    }
    if constexpr (!on_device) {
      walk.hits[l] = &no_hit;
      walk.steps[l] = 0;
    }
    while (todo.size() > 0 && fits[fit_at(todo.begin)].pieces == 0) {
      ++todo.begin;
    }
    if (todo.size() > 0) {
      prepare(todo);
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
      set_lane(walk.flight, l, fit.flight);
      set_lane(walk.shift, l, fit.shift);
      cursor = {.fit = fit_at(todo.begin++), .pieces = fit.pieces};
      cursor.smoothed.row = smoothing.start_of(cursor.fit);
      enter(cursor, l, fit.entry, fit.skipped, walk);
      int const sector = walk.hits[l]->at.sector;
      Direction<float> const own = model.planes[sector].frame;
      bool const is_in_it = fit.at.frame.cos == own.cos && fit.at.frame.sin == own.sin;
      note_frame(fit.at.frame, is_in_it && !model.has_arcs() ? sector : -1, l, walk);
    }
  }

  /// Loads the lanes' next hits, and turns the tracks into their frames. Returns the lanes that are
  /// in those.
  SAGITTA_INLINE WideMask take_hits(Walk& walk, WideMask active, TrackState<Wide>& t,
                                    NextHits& next) const {
    auto const hit = Fours<Wide>::load([&](int l) { return &walk.hits[l]->y; });
    auto const at = RowHit::unpack(bits_of(hit[3]));
    auto const row = load_fours<Wide>(model.row_fours.data(), at.row);
    next = {row[0],
            hit[0],
            {row[1], row[2], hit[0], walk.side * (hit[1] + walk.shift), hit[1]},
            at.run};
    WideMask const turning = active && abs(to_float(at.sector) - walk.sector) > Wide(0.F);
    Direction<Wide> turn{1.F, 0.F};
    // Most hits are where their rows and their own y and z say.
    bool const is_plain = model.shape == PlaneShape::wedge && !is_given(measurements.dx) &&
                          !is_given(measurements.exact);
    for (unsigned left = lane_bits(is_plain ? turning : active); left != 0;) {
      place_hit(pop_lane<Wide>(left), walk, next, turn);
    }
    SAGITTA_UNROLL
    for (int l = 0; l < wide_lanes; ++l) {
      prefetch(walk.hits[l], 12 * walk.steps[l]);
      walk.hits[l] += walk.steps[l];
    }
    walk.left -= select(active, Wide(1.F), Wide(0.F));
    return any(turning) ? (active && !turning) || rotate(t, turn, model.bend, max_sin, turning)
                        : active;
  }

  /// Finds the place of a lane's next hit, and the turn to its frame.
  SAGITTA_INLINE void place_hit(int l, Walk& walk, NextHits& next, Direction<Wide>& turn) const {
    SegmentHit const hit = *walk.hits[l];
    if (is_given(measurements.exact) && lane(walk.left, l) > 7) {
      prefetch(measurements.exact, walk.hits[l][7 * walk.steps[l]].at.point);
    }
    auto const [across, z] =
        measurements.place(hit, model, lane(walk.side, l), lane(walk.shift, l));
    set_lane(next.x, l, across.x);
    set_lane(next.y, l, across.y);
    set_lane(next.on_row.z, l, z);
    if (hit.at.sector != truncate(lane(walk.sector, l))) {
      auto const by = turn_between(frame_of(walk, l), across.frame);
      set_lane(turn.cos, l, by.cos);
      set_lane(turn.sin, l, by.sin);
      note_frame(across.frame, model.has_arcs() ? -1 : hit.at.sector, l, walk);
    }
  }

  /// Filters one hit in each active lane. Returns the lanes that have lost their track.
  SAGITTA_INLINE WideMask filter(TrackState<Wide>& t, Walk& walk, NextHits& next, WideMask active,
                                 Tally& tally, Array<Cursor, wide_lanes>& cursors) const {
    WideMask const ready = take_hits(walk, active, t, next);
    Step<Wide> const step = propagate_in(field, t, walk.frame, next.x, max_sin, ready);
    cross_material(t, step.arc, medium, walk.flight);

    Wide const dy = next.y - t.p[par_y];
    Wide const dz = next.on_row.z - t.p[par_z];
    Wide const secant = min(step.secant, Wide(max_cluster_slope));
    auto const hit = measurements.variance<Wide>(next.on_row, t.p[par_sin] * secant,
                                                 t.p[par_tgl] * secant, model);
    // The hits after a kink look like a run, so its search knows of none.
    Wide const in_run = is_given(smoothing.kinks) ? Wide(0.F) : run_variance(next.run);
    Weight<Wide> const weight = residual_weight(t, hit.y + in_run, hit.z + in_run);
    tally.has_run += in_run;
    tally.watch(dy, dz, weight, step.done, model.cuts.run_chi2);
    Wide const chi2 = weight.chi2(dy, dz);
    // An outlier is given the larger errors that it would take to be an ordinary hit.
    Wide const trust = model.cuts.outlier_chi2 / max(chi2, Wide(model.cuts.outlier_chi2));
    WideMask const used = step.done && chi2 < Wide(model.cuts.reject_chi2);
    if (is_given(smoothing.predictions)) {
      for (unsigned left = lane_bits(active); left != 0;) {
        int const l = pop_lane<Wide>(left);
        smoothing.note(cursors[l].fit, cursors[l].smoothed, t, l,
                       {lane(next.y, l), lane(next.on_row.z, l), lane(hit.y + in_run, l),
                        lane(hit.z + in_run, l), lane(trust * chi2, l),
                        (lane_bits(step.done) >> l & 1U) != 0, (lane_bits(used) >> l & 1U) != 0});
      }
    }
    update(t, dy, dz, {trust * weight.yy, trust * weight.yz, trust * weight.zz}, used);
    tally.chi2 += select(used, trust * chi2, Wide(0.F));
    tally.used += select(used, Wide(1.F), Wide(0.F));
    tally.rejected = select(used, Wide(0.F), tally.rejected + 1.F);
    return active && (!step.done || tally.rejected > Wide(max_rejected_in_a_row));
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    TrackState<Wide> t{};
    Array<Cursor, wide_lanes> cursors{};
    Walk walk;
    NextHits next;
    Tally tally;
    for (unsigned busy = lane_bits(all_lanes<Wide>());;) {
      for (unsigned ended = busy & lane_bits(walk.left < Wide(1.F)); ended != 0;) {
        int const l = pop_lane<Wide>(ended);
        refill(cursors[l], l, todo, t, tally, walk, next);
      }
      WideMask const active = walk.left > Wide(0.F);
      if (busy = lane_bits(active); busy == 0) {
        return;
      }
      for (unsigned lost = lane_bits(filter(t, walk, next, active, tally, cursors)); lost != 0;) {
        int const l = pop_lane<Wide>(lost);
        TrackState<float> one = lane(t, l);
        restart(one, next, l);
        set_lane(t, l, one);
        set_lane(tally.rejected, l, 0);
        cursors[l].restarted = true;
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
