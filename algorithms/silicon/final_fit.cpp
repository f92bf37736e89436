// The final fit of silicon tracks, whether they were just found or were stored. It starts from the
// hits alone, so that a refit under the same conditions gives the same bits.
#include "algorithms/primitives/alike.hpp"
#include "algorithms/silicon/circle.hpp"
#include "algorithms/silicon/filter.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The seed comes from the same hits, so its variances grow by this factor: enough to count for
/// nothing in the result, and little enough for floats.
constexpr float seed_inflation = 1000;
/// The same for the passive material, of which a track meets only some.
constexpr float passive_inflation = 30;
/// In a field map the seed is too far off for floats to get from there to the result. So a rough
/// fit comes first, the other way, with errors of this share of what the map may move a hit by.
constexpr float rough_share = 0.01F;
/// The middles of stereo strips make a worse seed still, and take two rough fits. The variances
/// grow by these factors after the first and after the second.
constexpr float rough_inflation = 4;
constexpr float strip_inflation = 200;

/// No track has a parameter beyond this, in cm or 1 / GeV. A fit that gets there has diverged, and
/// must fail at once: a step of zero could overflow, so its fate would depend on how long its lane
/// waits for the others.
constexpr float wildest = 1e6F;

SAGITTA_INLINE WideMask has_diverged(TrackState<Wide> const& t) {
  return !(abs(t.p[par_y]) + abs(t.p[par_z]) + abs(t.p[par_tgl]) + abs(t.p[par_qpt]) <
           Wide(wildest));
}

/// A pack of tracks. Lanes without one repeat the last.
struct Lot {
  Array<HitPath, wide_lanes> paths;
  Array<FittedTrack*, wide_lanes> tracks;
  Array<int, wide_lanes> numbers;
  int size;
};

struct FinalFit {
  static constexpr char const* label = "sagitta::pixel::final_fit";
  ConstView<HitPath> paths;
  HitsView hits;
  Model model;
  bool outwards;
  bool from_state;
  View<FittedTrack> tracks;
  ConstView<std::uint64_t> first_rows{};  ///< Of each track in the next.
  View<FramedState> predictions{};        ///< May be absent.

  /// The hit that the filter takes at `step`.
  SAGITTA_INLINE static int place_of(HitPath const& path, int step, bool goes_out) {
    return goes_out ? step : path.count - 1 - step;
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

  struct Seed {
    Framed<Wide> track;       ///< With errors that allow for all but a field map.
    Wide noise2 = 0.F;        ///< The variance of q/pT from the hits' errors.
    Wide arc = 0.F;           ///< From the first hit to the last.
    Wide bend = 0.F;          ///< In the field at its middle.
    Wide least_noise2 = 0.F;  ///< That variance from the errors along φ alone.
  };

  /// Allows for angles that are off by `share` of what a field map may do to them.
  SAGITTA_INLINE void allow_for_map(Seed& seed, float share) const {
    auto& t = seed.track.state;
    Wide const qpt2 = square(share * model.field_variation * t.p[par_qpt]);
    Wide const angle2 = qpt2 * square(seed.bend * seed.arc);
    t.var(par_sin) += angle2;
    t.var(par_tgl) += angle2 * square(1.F + square(t.p[par_tgl]));
    t.var(par_qpt) += 16.F * qpt2;
  }

  /// The helix through three hits, at the one where the filter starts, with wide errors.
  [[nodiscard]] SAGITTA_INLINE Seed seed_of(Lot const& lot, bool goes_out) const {
    Array<Array<int, wide_lanes>, 3> numbers;
    PerLane<Wide> counts;
    for (int l = 0; l < wide_lanes; ++l) {
      HitPath const& path = lot.paths[l];
      bool const has_enough = path.count >= fewest_hits;
      counts[l] = to_float(path.count);
      numbers[0][l] = has_enough ? path.hits[place_of(path, 0, goes_out)] : -1;
      numbers[1][l] = has_enough ? middle_of(path) : -1;
      numbers[2][l] = has_enough ? path.hits[place_of(path, path.count - 1, goes_out)] : -1;
    }
    FilterHit<Wide> const start = from_axis<Wide>(numbers[0], hits, model);
    FilterHit<Wide> const middle = from_axis<Wide>(numbers[1], hits, model);
    FilterHit<Wide> const end = from_axis<Wide>(numbers[2], hits, model);
    // This circle leads away from the start, and so against the flight if the fit goes inwards.
    Reference<Wide> const circle(start.place(), middle.place(), end.place(), model.bend != 0);
    float const sense = goes_out ? 1 : -1;
    Wide const length = sqrt(length2(between(start.place(), end.place())));
    Wide const arc = length * asinc(clamp(0.5F * circle.k * length, -1.F, 1.F));
    Wide const tgl = sense * (end.z - start.z) / arc;
    Wide bend = model.bend;
    if (model.field.is_map()) {
      Wide const local = model.field.at<Wide>(middle.place(), middle.z, {1.F, 0.F}).along_z;
      bend = select(local * model.bend > Wide(0.1F * square(model.bend)), local, bend);
    }
    Direction<Wide> const frame{sense * circle.heading.cos, sense * circle.heading.sin};
    Direction<Wide> const place = turn_between(frame, start.place());
    Wide const qpt = model.bend != 0 ? sense * circle.k / bend : Wide(0.F);
    TrackState<Wide> t{place.cos, {place.sin, start.z, 0.F, tgl, qpt}, {}};

    // The seed's angles are off by the hits' errors over the shorter chord, and by the scattering.
    Wide const secant2 = 1.F + square(tgl);
    Wide const chord2 = min(length2(between(start.place(), middle.place())),
                            length2(between(middle.place(), end.place())));
    Wide const var_u = max(max(start.var_u, middle.var_u), end.var_u);
    Wide const var_v = max(max(start.var_v, middle.var_v), end.var_v);
    WideMask const has_disk = start.is_on_disk() || middle.is_on_disk() || end.is_on_disk();
    Wide const var_across =
        var_u + select(has_disk, var_v * min(square(circle.k * arc), Wide(1.F)), 0.F);
    Wide const lengths =
        seed_inflation * counts.all() * middle.lengths + passive_inflation * model.passive_lengths;
    Wide const qpt_per_angle2 = model.bend != 0 ? square(4.F / (arc * bend)) : Wide(0.F);
    Wide const noise2 = var_across / chord2 * qpt_per_angle2;
    Wide const kinks2 = square(highland) * lengths * path_factor(t, start.is_on_disk()) * secant2 *
                        model.by_beta_p2(circle.k, tgl, model.mass2);
    Wide const angle2 = seed_inflation * var_across / chord2 + kinks2;
    t.var(par_y) = 1e6F * (var_u + var_v);
    t.var(par_z) = t.var(par_y) * secant2;
    t.var(par_sin) = angle2;
    t.var(par_tgl) = seed_inflation * var_v * select(has_disk, secant2, Wide(1.F)) / square(arc) +
                     kinks2 * secant2;
    t.var(par_qpt) = model.bend != 0 ? angle2 * qpt_per_angle2 : Wide(1.F);
    return {{t, frame}, noise2, arc, bend, var_u / chord2 * qpt_per_angle2};
  }

  [[nodiscard]] SAGITTA_INLINE Seed given(Lot const& lot) const {
    Framed<Wide> track;
    for (int l = 0; l < wide_lanes; ++l) {
      set_lane(track, l, lot.tracks[l]->first);
    }
    track.state.p[par_qpt] = model.bend != 0 ? track.state.p[par_qpt] : 0.F;
    align(track, model.bend);
    return {track};
  }

  struct Result {
    Travellers<Wide> end;  ///< At the last hit that was taken, without the material there.
    FilterHit<Wide> hit;   ///< That hit.
    Wide layer;
    Wide chi2;
    WideMask lost;
    WideMask diverged;  ///< Among the lost.
  };

  /// Notes what tracks expect at their hits, on the inner side of the material there.
  SAGITTA_FUNCTION void predict(Lot const& lot, int step, Travellers<Wide> at,
                                FilterHit<Wide> const& hit, WideMask has_material,
                                WideMask active) const {
    if (!outwards) {
      cross_own(at, hit, false, has_material, model);
    }
    for (unsigned left = lane_bits(active && Lanes<Wide>::index() < lot.size); left != 0;) {
      int const l = pop_lane<Wide>(left);
      predictions[first_rows[lot.numbers[l]] + place_of(lot.paths[l], step, outwards)] =
          lane(at.track, l);
    }
  }

  /// `blur2` is added to the variances of the hits.
  [[nodiscard]] SAGITTA_INLINE Result filter(Lot const& lot, Seed const& seed, bool goes_out,
                                             Wide blur2, bool is_last_fit) const {
    PerLane<Wide> counts;
    Array<int, wide_lanes> numbers;
    int most = 0;
    for (int l = 0; l < wide_lanes; ++l) {
      int const count =
          lot.paths[l].count >= (from_state ? 1 : fewest_hits) ? lot.paths[l].count : 0;
      counts[l] = to_float(count);
      most = max(most, count);
    }
    WideMask diverged = has_diverged(seed.track.state);
    WideMask lost = counts.all() < Wide(1.F) || diverged;
    Wide chi2 = 0.F;
    Travellers<Wide> moving{seed.track, seed.noise2, Waypoint<Wide>(seed.track.state)};
    FilterHit<Wide> hit{};
    Wide from = -1.F;
    for (int step = 0; step < most; ++step) {
      Array<int, wide_lanes> before{};  // Along the flight.
      for (int l = 0; l < wide_lanes; ++l) {
        HitPath const& path = lot.paths[l];
        int const k = place_of(path, min(step, path.count - 1), goes_out);
        numbers[l] = counts[l] > 0 ? path.hits[k] : -1;
        before[l] = counts[l] > 0 && k > 0 ? hits.detail[path.hits[k - 1]].tag : -1;
      }
      hit = from_axis<Wide>(numbers, hits, model);
      Wide const layers = to_float(hits.layer_in_tag(hit.tag));
      // A layer's material lies at the first of its hits along the flight.
      WideMask const is_first_of_layer =
          !(from_lanes<WideInt>([&](int l) { return before[l]; }) == hit.tag);
      WideMask const active = Wide(to_float(step)) < counts.all() && !lost;
      if (step > 0 || from_state) {
        lost = lost || travel(moving, meeting_place(moving.track, hit, model), {from, layers},
                              active, model);
      }
      if (is_last_fit && is_given(predictions)) {
        predict(lot, step, moving, hit, is_first_of_layer, active && !lost);
      }
      chi2 += measure(moving.track, hit, blur2, active);
      diverged = diverged || has_diverged(moving.track.state);
      lost = lost || diverged;
      from = layers;
      if (step + 1 < most) {
        cross_own(moving, hit, goes_out,
                  Wide(to_float(step + 1)) < counts.all() && is_first_of_layer, model);
      }
    }
    align(moving.track, model.bend);
    return {moving, hit, from, chi2, lost, diverged};
  }

  /// Gives a seed no wider errors than `factor` times those of the fit that led to it.
  SAGITTA_INLINE static void narrow(Seed& seed, TrackState<Wide> const& fitted, float factor) {
    SAGITTA_UNROLL
    for (int k = 0; k < parameters; ++k) {
      seed.track.state.var(k) = min(factor * abs(fitted.var(k)), seed.track.state.var(k));
    }
  }

  /// The fit, after any rough ones. `seed` is left as the last began.
  [[nodiscard]] SAGITTA_INLINE Result fit(Lot const& lot, Seed& seed) const {
    bool const has_strips = is_given(hits.turned);
    int const rough_fits = from_state ? 0 : has_strips ? 2 : model.field.is_map() ? 1 : 0;
    auto const goes_out = [&](int left) { return outwards != (left % 2 == 1); };
    seed = from_state ? given(lot) : seed_of(lot, goes_out(rough_fits));
    if (rough_fits > 0) {
      allow_for_map(seed, 2);
    }
    for (int left = rough_fits;; --left) {
      Wide const blur2 =
          left > 0 ? square(rough_share * seed.arc) * seed.track.state.var(par_sin) : Wide(0.F);
      Result const result = filter(lot, seed, goes_out(left), blur2, left == 0);
      if (left == 0) {
        return result;
      }
      // A rough fit ends where the next starts, whose errors do not depend on the way.
      Seed const wide = seed_of(lot, goes_out(left - 1));
      seed = {result.end.track, wide.noise2, wide.arc, wide.bend, wide.least_noise2};
      seed.track.state.c = wide.track.state.c;
      allow_for_map(seed, 20 * rough_share);
      if (has_strips) {
        narrow(seed, result.end.track.state, left > 1 ? rough_inflation : strip_inflation);
      }
      for (unsigned again = lane_bits(result.diverged); again != 0;) {
        int const l = pop_lane<Wide>(again);
        set_lane(seed.track, l, lane(wide.track, l));
      }
    }
  }

  /// The curvature rests on the scattering in about half of the layers together. That is wider than
  /// the sum of their own cores, by the logarithm in Highland's formula.
  SAGITTA_INLINE static void allow_for_tails(TrackState<Wide>& t, Lot const& lot, Wide noise2) {
    constexpr float growth = 0.09F;  // Of the variance, with the logarithm of the thickness.
    PerLane<Wide> layers;
    for (int l = 0; l < wide_lanes; ++l) {
      layers[l] = max(0.5F * to_float(lot.paths[l].count), 1.F);
    }
    t.var(par_qpt) += growth * log_of(layers.all()) * max(t.var(par_qpt) - noise2, Wide(0.F));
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

  SAGITTA_INLINE void fit_pack(Array<int, wide_lanes> const& numbers, int size) const {
    Lot lot;
    lot.numbers = numbers;
    lot.size = size;
    for (int l = 0; l < wide_lanes; ++l) {
      lot.paths[l] = paths[numbers[l]];
      lot.tracks[l] = &tracks[numbers[l]];
    }
    Seed seed;
    Result result = fit(lot, seed);
    Framed<Wide> const& fitted = result.end.track;
    if (!from_state && model.bend != 0) {
      allow_for_tails(result.end.track.state, lot, seed.least_noise2);
    }
    TrackState<Wide> const perigee =
        outwards ? fitted.state
                 : go_to_beam(result.end, result.hit, result.layer, result.lost, model);
    Wide sum = result.chi2 + fitted.state.x;
    SAGITTA_UNROLL
    for (int k = 0; k < parameters; ++k) {
      sum += fitted.state.p[k] + perigee.p[k] + perigee.var(k);
    }
    unsigned const good = lane_bits(!result.lost && abs(sum) < Wide(no_match));
    for (int l = 0; l < lot.size; ++l) {
      FittedTrack& track = *lot.tracks[l];
      track.rests_on_given = from_state;
      if ((good >> l & 1U) == 0) {
        fail(track, lane(seed.track, l));
        continue;
      }
      track.first = lane(fitted, l);
      track.perigee = lane(perigee, l);
      track.chi2 = lane(result.chi2, l);
      track.hits_fitted = lot.paths[l].count;
      track.holes = truncate(lane(result.end.holes, l));
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for_each_pack_of_alike<wide_lanes>(
        todo, [this](int i) { return paths[i].count; },
        [this](Array<int, wide_lanes> const& numbers, int size) { fit_pack(numbers, size); });
  }
};

}  // namespace

void fit_tracks(Stream& stream, Paths& paths, Hits const& hits, Refit const& options,
                Model const& model) {
  auto const fit = [&](Buffer<FittedTrack>& tracks, bool outwards) {
    launch(stream, tracks.count(),
           FinalFit{paths.paths, hits.view, model, outwards, options.from_state, tracks});
  };
  bool const outwards = options.direction == Refit::Direction::outwards;
  bool const radiates = model.radiates() && !options.from_state;
  if (!outwards && !radiates) {
    fit(paths.tracks, false);
    return;
  }
  auto other = copy_of(stream, paths.tracks);
  Buffer<FittedTrack>& at_first = outwards ? other : paths.tracks;
  Buffer<FittedTrack>& at_last = outwards ? paths.tracks : other;
  fit(at_first, false);
  fit(at_last, true);
  if (radiates) {
    fit_electrons(stream, paths, at_last, at_first, hits, model);
  }
  if (outwards) {
    take_perigees(stream, at_first, at_last);
  }
}

Buffer<FramedState> predict_at_hits(Stream& stream, Paths const& paths, Hits const& hits,
                                    bool outwards, Buffer<std::uint64_t> const& first_rows,
                                    std::size_t rows, Model const& model) {
  auto predictions = stream.filled<FramedState>(rows, 0xFF);
  auto const tracks = copy_of(stream, paths.tracks);
  launch(stream, tracks.count(),
         FinalFit{paths.paths, hits.view, model, outwards, false, tracks, first_rows, predictions});
  return predictions;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
