// The final fit of silicon tracks, whether they were just found or were stored. It starts from the
// hits alone, so that a refit under the same conditions gives the same bits.
#include "circle.hpp"
#include "filter.hpp"
#include "sagitta/algorithms/detail/pixel/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

constexpr int fewest_hits = 3;
/// The seed comes from the same hits, so its variances grow by this factor: enough to count for
/// nothing in the result, and little enough for floats.
constexpr float seed_inflation = 1000;

/// A pack of tracks. Lanes without one repeat the last.
struct Lot {
  Array<HitPath, lanes> paths;
  Array<FittedTrack*, lanes> tracks;
  int size;
};

struct FinalFit {
  static constexpr char const* label = "sagitta::pixel::final_fit";
  HitPath const* paths;
  HitsView hits;
  Model model;
  bool outwards;
  bool from_state;
  FittedTrack* tracks;

  /// The hit that the filter takes at `step`.
  [[nodiscard]] SAGITTA_INLINE int place_of(HitPath const& path, int step) const {
    return outwards ? step : path.count - 1 - step;
  }

  /// The hit between the ends whose radius is nearest to their mean.
  [[nodiscard]] SAGITTA_INLINE int middle_of(HitPath const& path) const {
    float const mean = 0.5F * (hits.r[path.hits[0]] + hits.r[path.hits[path.count - 1]]);
    int best = path.hits[1];
    for (int k = 2; k < path.count - 1; ++k) {
      best = abs(hits.r[path.hits[k]] - mean) < abs(hits.r[best] - mean) ? path.hits[k] : best;
    }
    return best;
  }

  /// The helix through three hits, at the one where the filter starts, with wide errors.
  [[nodiscard]] SAGITTA_INLINE Framed<Real> seed(Lot const& lot) const {
    FilterHit start;
    FilterHit middle;
    FilterHit end;
    PerLane<Real> counts;
    for (int l = 0; l < lanes; ++l) {
      HitPath const& path = lot.paths[l];
      counts[l] = to_float(path.count);
      if (path.count >= fewest_hits) {
        start.set(l, hits, path.hits[place_of(path, 0)], model);
        middle.set(l, hits, middle_of(path), model);
        end.set(l, hits, path.hits[place_of(path, path.count - 1)], model);
      }
    }
    // This circle leads away from the start, and so against the flight if the fit goes inwards.
    Reference const circle(start.place(), middle.place(), end.place(), model.bend != 0);
    float const sense = outwards ? 1 : -1;
    Real const length = sqrt(length2(between(start.place(), end.place())));
    Real const arc = length * asinc(clamp(0.5F * circle.k * length, -1.F, 1.F));
    Real const tgl = sense * (end.z.all() - start.z.all()) / arc;
    Real bend = model.bend;
    if (model.field.cells != nullptr) {
      Real const local = model.field.at(sqrt(length2(middle.place())), middle.z.all()).along_z;
      bend = select(local * model.bend > Real(0.1F * square(model.bend)), local, bend);
    }
    Direction<Real> const frame{sense * circle.heading.cos, sense * circle.heading.sin};
    Direction<Real> const place = turn_between(frame, start.place());
    Real const qpt = model.bend != 0 ? sense * circle.k / bend : Real(0.F);
    TrackState<Real> t{place.cos, {place.sin, start.z.all(), 0.F, tgl, qpt}, {}};

    // The seed's angles are off by the hits' errors over the shorter chord, by the scattering, and
    // by what the field differs from its mean.
    Real const secant2 = 1.F + square(tgl);
    Real const chord2 = min(length2(between(start.place(), middle.place())),
                            length2(between(middle.place(), end.place())));
    Real const var_u = max(max(start.var_u.all(), middle.var_u.all()), end.var_u.all());
    Real const var_v = max(max(start.var_v.all(), middle.var_v.all()), end.var_v.all());
    Mask const has_disk = start.is_on_disk() || middle.is_on_disk() || end.is_on_disk();
    Real const var_across =
        var_u + select(has_disk, var_v * min(square(circle.k * arc), Real(1.F)), 0.F);
    Real const lengths = (counts.all() * middle.lengths.all() + model.passive_lengths) *
                         path_factor(t, start.is_on_disk());
    Real const kinks2 =
        square(highland) * lengths * secant2 * model.by_beta_p2(circle.k, tgl, model.mass2) +
        square(model.field_variation * circle.k * arc);
    Real const angle2 = seed_inflation * (var_across / chord2 + kinks2);
    t.var(par_y) = 1e6F * (var_u + var_v);
    t.var(par_z) = t.var(par_y) * secant2;
    t.var(par_sin) = angle2;
    t.var(par_tgl) = seed_inflation * (var_v * select(has_disk, secant2, Real(1.F)) / square(arc) +
                                       kinks2 * secant2);
    t.var(par_qpt) = model.bend != 0 ? angle2 * square(4.F / (arc * bend)) : Real(1.F);
    return {t, frame};
  }

  [[nodiscard]] SAGITTA_INLINE Framed<Real> given(Lot const& lot) const {
    Framed<Real> track;
    for (int l = 0; l < lanes; ++l) {
      FramedState const& own = lot.tracks[l]->first;
      set_lane(track.state, l, own.state);
      set_lane(track.frame.cos, l, own.frame.cos);
      set_lane(track.frame.sin, l, own.frame.sin);
    }
    track.state.p[par_qpt] = model.bend != 0 ? track.state.p[par_qpt] : 0.F;
    align(track, model.bend);
    return track;
  }

  struct Result {
    Framed<Real> track;  ///< At the last hit that was taken, without the material there.
    TrackState<Real> perigee;
    Real chi2;
    Mask lost;
  };

  SAGITTA_INLINE void cross_own(TrackState<Real>& t, FilterHit const& hit, Mask active) const {
    Real const path = select(active, path_factor(t, hit.is_on_disk()), Real(0.F));
    cross_matter(t, hit.lengths.all() * path, hit.loss.all() * (outwards ? path : -path), model);
  }

  [[nodiscard]] SAGITTA_INLINE Result filter(Lot const& lot, Framed<Real> track) const {
    PerLane<Real> counts;
    int most = 0;
    for (int l = 0; l < lanes; ++l) {
      int const count =
          lot.paths[l].count >= (from_state ? 1 : fewest_hits) ? lot.paths[l].count : 0;
      counts[l] = to_float(count);
      most = max(most, count);
    }
    Mask lost = counts.all() < Real(1.F);
    Real chi2 = 0.F;
    Waypoint at(track.state);
    FilterHit hit;
    Real from = -1.F;
    for (int step = 0; step < most; ++step) {
      // A layer's material lies at the first of its hits along the flight.
      PerLane<Real> is_first_of_layer{};
      for (int l = 0; l < lanes; ++l) {
        if (HitPath const& path = lot.paths[l]; to_float(step) < counts[l]) {
          int const k = place_of(path, step);
          hit.set(l, hits, path.hits[k], model);
          is_first_of_layer[l] =
              k == 0 || hits.detail[path.hits[k - 1]].layer != hits.detail[path.hits[k]].layer ? 1
                                                                                               : 0;
        }
      }
      Mask const active = Real(to_float(step)) < counts.all() && !lost;
      if (step > 0 || from_state) {
        lost = lost || travel(track, at, hit.place(), {from, hit.layer.all()}, active, model);
      }
      chi2 += measure(track, hit, active);
      align(track, model.bend, active);
      from = hit.layer.all();
      if (step + 1 < most) {
        cross_own(track.state, hit,
                  Real(to_float(step + 1)) < counts.all() && is_first_of_layer.all() > Real(0.F));
      }
    }
    Result result{track, track.state, chi2, lost};
    if (!outwards) {
      cross_own(track.state, hit, !lost);
      result.lost =
          lost || travel(track, at, {model.beam_x, model.beam_y}, {from, -1.F}, !lost, model);
      result.perigee = as_perigee(track, model.beam_x, model.beam_y, model.bend);
    }
    return result;
  }

  /// A track that failed keeps its seed or, without one, the state that it had.
  SAGITTA_FUNCTION void fail(FittedTrack& track, FramedState const& seed) const {
    if (is_sound(seed.state) && is_finite(seed.state.x + seed.frame.cos + seed.frame.sin)) {
      track.first = seed;
    }
    track.perigee = perigee_of(track.first, model.beam_x, model.beam_y, model.bend).state;
    track.chi2 = 0;
    track.hits_fitted = 0;
    track.flags |= track_flag::fit_failed;
  }

  SAGITTA_INLINE static FramedState lane_of(Framed<Real> const& track, int l) {
    return {lane(track.state, l), {lane(track.frame.cos, l), lane(track.frame.sin, l)}};
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      Lot lot;
      lot.size = min(lanes, todo.end - first);
      for (int l = 0; l < lanes; ++l) {
        lot.paths[l] = paths[first + min(l, lot.size - 1)];
        lot.tracks[l] = tracks + first + min(l, lot.size - 1);
      }
      Framed<Real> const start = from_state ? given(lot) : seed(lot);
      Result const result = filter(lot, start);
      Real sum = result.chi2 + result.track.state.x;
      SAGITTA_UNROLL
      for (int k = 0; k < parameters; ++k) {
        sum += result.track.state.p[k] + result.perigee.p[k] + result.perigee.var(k);
      }
      unsigned const good = lane_bits(!result.lost && abs(sum) < Real(no_match));
      for (int l = 0; l < lot.size; ++l) {
        FittedTrack& track = *lot.tracks[l];
        track.rests_on_given = from_state;
        if ((good >> l & 1U) == 0) {
          fail(track, lane_of(start, l));
          continue;
        }
        track.first = lane_of(result.track, l);
        track.perigee = lane(result.perigee, l);
        track.chi2 = lane(result.chi2, l);
        track.hits_fitted = lot.paths[l].count;
      }
    }
  }
};

}  // namespace

void fit_tracks(Stream& stream, Paths& paths, Hits const& hits, Refit const& options,
                Model const& model) {
  auto const fit = [&](Buffer<FittedTrack>& tracks, bool outwards) {
    launch(stream, tracks.count(),
           FinalFit{paths.paths.data(), hits.view, model, outwards, options.from_state,
                    tracks.data()});
  };
  if (options.direction == Refit::Direction::inwards) {
    fit(paths.tracks, false);
    return;
  }
  auto inwards = copy_of(stream, paths.tracks);
  fit(inwards, false);
  fit(paths.tracks, true);
  take_perigees(stream, inwards, paths.tracks);
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
