// The Gaussian-sum filter for electrons, against their flight. In each layer every component splits
// by how much the electron may have radiated there, and the hits further in then weigh the parts.
#include "algorithms/fit/mixture.hpp"
#include "algorithms/silicon/filter.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// By Bethe and Heitler, u = ln(p before / p after) has a gamma distribution of shape t / ln 2 in
/// t radiation lengths. A thin layer's is u^(shape − 1) e^(−u) times the shape. It is cut into bins
/// at u = 0.008, 0.04, 0.16, 0.55 and 2.5, beyond which the track is lost.
struct Bin {
  float integral;  ///< Of e^(−u) / u.
  float log_u;     ///< The mean of ln u.
  float kept;      ///< The mean of e^(−u), and its standard deviation.
  float spread;
};
constexpr int bins = 4;
SAGITTA_INLINE Bin bin_of(int i) {
  return Array<Bin, bins>{
      Bin{1.578F, -4.028F, 0.9804F, 0.0088F}, Bin{1.272F, -2.539F, 0.9187F, 0.0308F},
      Bin{0.906F, -1.254F, 0.7422F, 0.0779F}, Bin{0.478F, -0.047F, 0.3863F, 0.1354F}}[i];
}
/// The smaller losses act as a Gaussian: the mean of u and of u², over the shape.
constexpr float small_loss = 0.008F;
constexpr float small_loss2 = 3.2e-5F;

/// The fit starts from one along the flight, whose variances grow by this factor.
constexpr float start_inflation = 300;

struct FitElectrons {
  static constexpr char const* label = "sagitta::pixel::fit_electrons";
  ConstView<HitPath> paths;
  ConstView<FittedTrack> at_last_hits;
  HitsView hits;
  Model model;
  View<FittedTrack> tracks;

  struct Electrons {
    Mixture parts;
    Direction<Real> frame;
    Waypoint<Real> counted;
    Real unspent;  ///< The radiation lengths since the last split.
    Mask lost;
  };

  /// Splits each component by what was radiated in so many radiation lengths.
  SAGITTA_FUNCTION static void radiate(Mixture& parts, Real lengths) {
    Real const shape = min(lengths * (1 / 0.69314718F), Real(0.5F));
    Array<Real, bins> chances;
    Real quiet = 1.F;
    for (int bin = 0; bin < bins; ++bin) {
      chances[bin] = shape * bin_of(bin).integral * exp_of(shape * (bin_of(bin).log_u + 0.5772F));
      quiet -= chances[bin];
    }
    Mixture const before = parts;
    parts = {};
    for (int bin = -1; bin < bins; ++bin) {
      Real const kept = bin < 0 ? 1.F - shape * small_loss : Real(bin_of(bin).kept);
      Real const variance = bin < 0 ? shape * small_loss2 : Real(square(bin_of(bin).spread));
      for (int i = 0; i < before.size(); ++i) {
        Component part = before[i];
        auto& t = part.state;
        part.weight *= bin < 0 ? max(quiet, Real(0.01F)) : chances[bin];
        scale<par_qpt>(t, kept);
        t.var(par_qpt) += variance * square(t.p[par_qpt]);
        t.p[par_qpt] *= kept;
        parts.add(part);
      }
    }
  }

  /// Takes all components to a hit and through it, and leaves them on the plane of the likeliest.
  SAGITTA_FUNCTION void take_hit(Electrons& all, FilterHit<Real> const& hit,
                                 EndLayers<Real> const& ends, Mask active) const {
    Mixture& parts = all.parts;
    Array<Direction<Real>, Mixture::capacity> frames;
    Array<Real, Mixture::capacity> log_weights;
    Real best = -no_match;
    Component leader = parts[0];
    Direction<Real> frame = all.frame;
    Real crossed = 0.F;
    for (int i = 0; i < parts.size(); ++i) {
      Travellers<Real> one{{parts[i].state, all.frame}, 0.F, all.counted};
      auto const& t = one.track.state;
      align(one.track, model.bend);
      Mask const lost = travel(one, meeting_place(one.track, hit, model), ends, active, model);
      Real const spread2 =
          t.var(par_y) + Measurement<Real>(hit.errors(),
                                           unit(turn_between(one.track.frame, hit.place())),
                                           t.p[par_tgl], hit.is_on_disk())
                             .var_y;
      Real const chi2 = measure<Real>(one.track, hit, 0.F, active);
      Real const log_weight =
          log_of(max(parts[i].weight, Real(1e-30F))) - 0.5F * (chi2 + log_of(spread2));
      log_weights[i] = select(!lost && spread2 > Real(0.F) && t.var(par_qpt) > Real(0.F) &&
                                  abs(log_weight + t.p[par_qpt]) < Real(no_match),
                              log_weight, Real(-no_match));
      parts[i] = {parts[i].weight, parts[i].chi2 + chi2, t};
      frames[i] = one.track.frame;
      Mask const leads = log_weights[i] > best;
      leader.take(leads, parts[i]);
      frame = {select(leads, frames[i].cos, frame.cos), select(leads, frames[i].sin, frame.sin)};
      crossed = select(leads, one.lengths, crossed);
      best = max(best, log_weights[i]);
    }
    for (int i = 0; i < parts.size(); ++i) {
      auto& t = parts[i].state;
      Mask const joins =
          log_weights[i] > best - 30.F &&
          rotate<Real>(t, turn_between(frames[i], frame), model.bend, max_sin, all_lanes<Real>()) &&
          propagate<Real>(t, leader.state.x, model.bend, max_sin, all_lanes<Real>()).done;
      parts[i].take(!joins, leader);
      parts[i].weight = select(joins, exp_of(log_weights[i] - best), Real(0.F));
    }
    all.frame = frame;
    all.counted = Waypoint<Real>(leader.state);
    all.unspent += crossed;
    all.lost = all.lost || (active && !(best > Real(-no_match)));
  }

  /// Each lane's hit at a place in its path. It and its layer are −1 where the path is shorter.
  struct Step {
    Array<int, lanes> numbers;
    PerLane<Real> layers;
    PerLane<Real> is_first_of_layer;
  };

  [[nodiscard]] SAGITTA_INLINE Step step_of(Array<HitPath, lanes> const& own, int step) const {
    Step at{};
    for (int l = 0; l < lanes; ++l) {
      at.numbers[l] = -1;
      at.layers[l] = -1;
      if (step < own[l].count) {
        at.numbers[l] = own[l].hits[step];
        int const layer = hits.layer_of(at.numbers[l]);
        at.layers[l] = to_float(layer);
        at.is_first_of_layer[l] =
            step == 0 || hits.layer_of(own[l].hits[step - 1]) != layer ? 1 : 0;
      }
    }
    return at;
  }

  /// The first `count` lanes' tracks. Each lane is done with the last step, so that all that
  /// follows leaves alone those that have not begun.
  SAGITTA_INLINE void fit(int first, int count) const {
    Framed<Real> start;
    Array<HitPath, lanes> own;
    int most = 0;
    for (int l = 0; l < lanes; ++l) {
      int const i = first + min(l, count - 1);
      set_lane(start, l, at_last_hits[i].first);
      own[l] = {paths[i].hits, at_last_hits[i].hits_fitted > 0 ? paths[i].count : 0};
      most = max(most, own[l].count);
    }
    auto& t = start.state;
    TrackState<Real> const fitted = t;
    t.c = {};
    for (int k = 0; k < parameters; ++k) {
      t.var(k) = (k <= par_z ? square(start_inflation) : start_inflation) * abs(fitted.var(k));
    }
    // A fit without radiation gives about the mean momentum, and not that at the end.
    Real const arc2 = square(t.x) + square(t.p[par_y]);
    t.var(par_qpt) += 4.F * square(t.p[par_qpt]);
    t.var(par_sin) += min(square(t.p[par_qpt] * model.bend) * arc2, Real(0.1F));

    Electrons all{{}, start.frame, Waypoint<Real>(t), 0.F, !all_lanes<Real>()};
    Component const whole{1.F, 0.F, t};
    Component const none{0.F, 0.F, t};
    for (int i = 0; i < Mixture::capacity; ++i) {
      all.parts.add(i == 0 ? whole : none);
    }
    Real from = -1.F;
    for (int step = most - 1; step >= 0; --step) {
      auto const [numbers, layers, is_first_of_layer] = step_of(own, step);
      Mask const active = !(layers.all() < Real(0.F));
      FilterHit<Real> const hit = from_axis<Real>(numbers, hits, model);
      take_hit(all, hit, {from, layers.all()}, active);
      from = layers.all();
      if (step == 0) {
        finish(all, hit, from, active, first, count);
        return;
      }
      Real const path = select(is_first_of_layer.all() > Real(0.F),
                               path_factor(all.parts[0].state, hit.is_on_disk()), Real(0.F));
      for (int i = 0; i < all.parts.size(); ++i) {
        cross_matter<Real>(all.parts[i].state, hit.lengths * path, -hit.loss * path, 0.F, model);
      }
      radiate(all.parts, all.unspent + hit.lengths * path);
      all.unspent = 0.F;
      // Rounding must leave no trace of the steps that a lane has waited for.
      for (int i = 0; i < all.parts.size(); ++i) {
        all.parts[i].take(!active, i == 0 ? whole : none);
      }
      all.frame = {select(active, all.frame.cos, start.frame.cos),
                   select(active, all.frame.sin, start.frame.sin)};
      all.counted.r = select(active, all.counted.r, Waypoint<Real>(t).r);
      all.counted.z = select(active, all.counted.z, t.p[par_z]);
    }
  }

  /// At the first hits. A track that has got lost keeps its plain fit.
  SAGITTA_INLINE void finish(Electrons& all, FilterHit<Real> const& hit, Real layer, Mask active,
                             int first, int count) const {
    Component const there = all.parts.summary();
    Framed<Real> fitted{there.state, all.frame};
    align(fitted, model.bend);
    // No hit tells what was radiated in the first layer, so it only widens the errors.
    radiate(all.parts, all.unspent + hit.lengths * path_factor(fitted.state, hit.is_on_disk()));
    Travellers<Real> moving{{all.parts.summary().state, all.frame}, 0.F, all.counted};
    align(moving.track, model.bend);
    Mask lost = all.lost || !active;
    TrackState<Real> const perigee = go_to_beam(moving, hit, layer, lost, model);
    unsigned const good =
        lane_bits(!lost && is_safely_positive(fitted.state) &&
                  abs(perigee.p[par_y] + perigee.p[par_qpt] + perigee.var(par_y)) < Real(no_match));
    for (int l = 0; l < count; ++l) {
      if (FittedTrack& track = tracks[first + l]; (good >> l & 1U) != 0 && track.hits_fitted > 0) {
        track.first = lane(fitted, l);
        track.perigee = lane(perigee, l);
        track.chi2 = lane(there.chi2, l);
      }
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      fit(first, min(lanes, todo.end - first));
    }
  }
};

}  // namespace

void fit_electrons(Stream& stream, Paths const& paths, Buffer<FittedTrack> const& at_last_hits,
                   Buffer<FittedTrack>& tracks, Hits const& hits, Model const& model) {
  launch(stream, tracks.count(), FitElectrons{paths.paths, at_last_hits, hits.view, model, tracks});
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
