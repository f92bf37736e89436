// V0s. The angular momenta of the two tracks about the beam line cancel, so tracks are sorted by
// that, and each looks for its partner in a window of its own error.
#include "algorithms/primitives/append.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/vertex/decay.hpp"

namespace sagitta::SAGITTA_BACKEND::vertex {
namespace {

// GeV, from the Review of Particle Physics.
constexpr float electron_mass = 0.000511F;
constexpr float pion_mass = 0.13957F;
constexpr float proton_mass = 0.938272F;
/// What the beam's width adds to a d0, in cm.
constexpr float beam_width = 0.003F;

struct IsDisplaced {
  ConstView<FittedTrack> tracks;
  ConstView<Keyed> order;
  float least_chi2;

  SAGITTA_INLINE bool operator()(int row) const {
    FittedTrack const& track = tracks[order[row].item];
    auto const& t = track.perigee;
    return (track.flags & (track_flag::fit_failed | track_flag::cosmic)) == 0 &&
           t.p[par_qpt] != 0 &&
           square(t.p[par_y]) > least_chi2 * (t.var(par_y) + square(beam_width));
  }
};

struct MakeDaughters {
  static constexpr char const* label = "sagitta::vertex::make_daughters";
  ConstView<FittedTrack> tracks;
  ConstView<Keyed> order;
  ConstView<int> rows;
  Model model;
  View<Daughter> daughters;
  View<Keyed> keys;

  /// For a track whose state is at its last hit.
  [[nodiscard]] SAGITTA_INLINE FramedState at_beam(TrackState<float> t) const {
    Direction<float> const heading = direction_of(t.p[par_sin]);
    Direction<float> const beam = turn_between(heading, model.beam.at(t.p[par_z]));
    t.x = beam.cos;
    t.p[par_y] += beam.sin;
    t.p[par_sin] = 0;
    return {t, heading};
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    FittedTrack const& track = tracks[order[rows[i]].item];
    auto const& t = track.perigee;
    Field const& field = model.navigator.field;
    bool const is_at_end = (track.flags & track_flag::at_last_hit) != 0;
    FramedState start = is_at_end ? at_beam(t) : track.first;
    align(start, field.bend);
    float const d0 = t.p[par_y];
    float const pt = 1 / abs(t.p[par_qpt]);
    float const charge = t.p[par_qpt] > 0 ? 1 : -1;
    float const bend = force_on(at_beam(t), field, {0, 0}).bend;
    float const per_d0 = -pt - charge * bend * d0;
    float const per_qpt = charge * d0 * square(pt);
    daughters[i] = {.start = start,
                    .circle = circle_of(start, force_on(start, field, {0, 0}).bend),
                    .earliest = is_at_end ? no_match : 0,
                    .var_d0 = t.var(par_y),
                    .var_z0 = t.var(par_z),
                    .moment = -d0 * (pt + 0.5F * charge * bend * d0),
                    .moment_variance =
                        square(per_d0) * (t.var(par_y) + square(beam_width)) +
                        per_qpt * (2 * per_d0 * t.cov(par_qpt, par_y) + per_qpt * t.var(par_qpt)),
                    .row = rows[i],
                    .event = track.event};
    keys[i] = {key_in_group(2 * track.event + (charge > 0 ? 1 : 0), daughters[i].moment), 0, i};
  }
};

struct Pair {
  int positive;
  int negative;
  Vector point;
};

struct FindPairs {
  static constexpr char const* label = "sagitta::vertex::find_pairs";
  ConstView<Daughter> daughters;
  ConstView<Keyed> sorted;
  ConstView<int> groups;
  Model model;
  Appender<Pair> append;

  /// Whether the polar angles of two tracks are too far apart for any decay.
  [[nodiscard]] SAGITTA_INLINE bool diverge(Daughter const& a, Daughter const& b) const {
    float const qpts = abs(a.start.state.p[par_qpt]) + abs(b.start.state.p[par_qpt]);
    return square(a.tgl() - b.tgl()) >
           square(model.v0.max_qt * qpts) * (1 + max(square(a.tgl()), square(b.tgl())));
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    Daughter const& own = daughters[sorted[i].item];
    auto const group = static_cast<int>(sorted[i].key >> 32U);
    bool const is_positive = group % 2 == 1;
    Range const others{groups[group ^ 1], groups[(group ^ 1) + 1]};
    // Of two tracks, the one with the larger error looks.
    float const reach = sqrt(2 * model.v0.max_chi2 * own.moment_variance);
    std::uint64_t const last = key_in_group(group ^ 1, reach - own.moment);
    std::uint64_t const first = key_in_group(group ^ 1, -reach - own.moment);
    for (int j = partition_point(others, [&](int k) { return sorted[k].key < first; });
         j < others.end && sorted[j].key < last; ++j) {
      Daughter const& other = daughters[sorted[j].item];
      float const excess = own.moment_variance - other.moment_variance;
      if (!(is_positive ? excess >= 0 : excess > 0) || diverge(own, other) ||
          square(own.moment + other.moment) >
              model.v0.max_chi2 * (own.moment_variance + other.moment_variance)) {
        continue;
      }
      int const positive = sorted[is_positive ? i : j].item;
      int const negative = sorted[is_positive ? j : i].item;
      if (Guess const guess = guess_decay(daughters[positive], daughters[negative], model.beam);
          guess.chi2 < model.v0.max_chi2) {
        append({positive, negative, guess.point});
      }
    }
  }
};

struct V0 {
  int positive;  ///< This and the next are rows in the table of tracks.
  int negative;
  int event;
  Vector point;
  Array<Vector, 2> momenta;
  float chi2;
};

SAGITTA_INLINE float dot(Vector const& a, Vector const& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
SAGITTA_INLINE Vector sum_of(Array<Vector, 2> const& both) {
  return {both[0][0] + both[1][0], both[0][1] + both[1][1], both[0][2] + both[1][2]};
}
/// The square of the cross product.
SAGITTA_INLINE float area2(Vector const& a, Vector const& b) {
  return square(a[1] * b[2] - a[2] * b[1]) + square(a[2] * b[0] - a[0] * b[2]) +
         square(a[0] * b[1] - a[1] * b[0]);
}

struct FitPairs {
  static constexpr char const* label = "sagitta::vertex::fit_pairs";
  ConstView<Pair> pairs;
  ConstView<Daughter> daughters;
  ConstView<int> vertex_offsets;
  ConstView<float> vertex_z;
  ConstView<float> vertex_error;
  Model model;
  Appender<V0> append;

  /// Of a line that meets the beam at `z`, against the nearest vertex or else the beam spot.
  [[nodiscard]] SAGITTA_INLINE float pointing_chi2(int event, float z, float variance) const {
    Range const all{vertex_offsets[event], vertex_offsets[event + 1]};
    if (all.size() == 0) {
      return square(z - model.beam.z) / (variance + square(model.beam.sigma_z));
    }
    int const above = partition_point(all, [&](int k) { return vertex_z[k] < z; });
    float least = no_match;
    for (int k = max(above - 1, all.begin); k < min(above + 1, all.end); ++k) {
      least = min(square(z - vertex_z[k]) / (variance + square(vertex_error[k])), least);
    }
    return least;
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    Daughter const& a = daughters[pairs[i].positive];
    Daughter const& b = daughters[pairs[i].negative];
    Decay const decay = fit_decay(a, b, pairs[i].point, model.navigator);
    V0 v0{a.row, b.row, a.event, decay.point, {}, decay.chi2};
    for (int k = 0; k < 2; ++k) {
      auto const& t = decay.tracks[k];
      float const pt = 1 / abs(t.p[par_qpt]);
      Direction<float> const heading = direction_of(t.p[par_sin]);
      v0.momenta[k] = {pt * heading.cos, pt * heading.sin, pt * t.p[par_tgl]};
    }
    Vector const p = sum_of(v0.momenta);
    float const pt = sqrt(square(p[0]) + square(p[1]));
    float const tgl = p[2] / pt;
    Direction<float> const beam = model.beam.at(decay.point[2]);
    float const flight =
        ((decay.point[0] - beam.cos) * p[0] + (decay.point[1] - beam.sin) * p[1]) / pt;
    float var_tgl = 0;
    for (auto const& t : decay.tracks.values) {
      float const share = 1 / (abs(t.p[par_qpt]) * pt);
      var_tgl += square(share) *
                 (t.var(par_tgl) + square((t.p[par_tgl] - tgl) / t.p[par_qpt]) * t.var(par_qpt));
    }
    // The errors of the place and of the direction go together, so they add as widths.
    float const var_z = square(sqrt(decay.var_z) + abs(flight) * sqrt(var_tgl));
    v0.chi2 += square(a.moment + b.moment) / (a.moment_variance + b.moment_variance) +
               pointing_chi2(a.event, decay.point[2] - tgl * flight, var_z);
    bool const starts_both = a.arc_to(decay.point) < a.earliest + early_hit ||
                             b.arc_to(decay.point) < b.earliest + early_hit;
    if (v0.chi2 < model.v0.max_chi2 && flight > 0 && starts_both &&
        area2(v0.momenta[0], v0.momenta[1]) < square(model.v0.max_qt) * dot(p, p)) {
      append(v0);
    }
  }
};

struct KeyV0s {
  static constexpr char const* label = "sagitta::vertex::key_v0s";
  ConstView<V0> v0s;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    V0 const& v0 = v0s[i];
    keys[i] = {static_cast<std::uint64_t>(v0.event) << 32U | static_cast<unsigned>(v0.positive),
               v0.negative, i};
  }
};

struct WriteV0s {
  static constexpr char const* label = "sagitta::vertex::write_v0s";
  ConstView<V0> v0s;
  ConstView<Keyed> order;
  ConstView<int> track_offsets;
  V0Columns<View> out;

  /// With the positive and the negative track's masses. E₁E₂ − p₁·p₂ is written so that it keeps
  /// its precision where they are fast and parallel.
  SAGITTA_INLINE static float mass_of(Array<Vector, 2> const& p, float first, float second) {
    float const first2 = dot(p[0], p[0]);
    float const second2 = dot(p[1], p[1]);
    float const energies = sqrt((first2 + square(first)) * (second2 + square(second)));
    float const along = dot(p[0], p[1]);
    float const product = along < 0 ? energies - along
                                    : (area2(p[0], p[1]) + first2 * square(second) +
                                       (second2 + square(second)) * square(first)) /
                                          (energies + along);
    return sqrt(square(first) + square(second) + 2 * product);
  }

  SAGITTA_INLINE void operator()(int row) const {
    V0 const& v0 = v0s[order[row].item];
    Vector const p = sum_of(v0.momenta);
    out.positive[row] = v0.positive - track_offsets[v0.event];
    out.negative[row] = v0.negative - track_offsets[v0.event];
    out.x[row] = v0.point[0];
    out.y[row] = v0.point[1];
    out.z[row] = v0.point[2];
    out.px[row] = p[0];
    out.py[row] = p[1];
    out.pz[row] = p[2];
    out.mass_k0s[row] = mass_of(v0.momenta, pion_mass, pion_mass);
    out.mass_lambda[row] = mass_of(v0.momenta, proton_mass, pion_mass);
    out.mass_antilambda[row] = mass_of(v0.momenta, pion_mass, proton_mass);
    out.mass_photon[row] = mass_of(v0.momenta, electron_mass, electron_mass);
    out.chi2[row] = v0.chi2;
  }
};

}  // namespace

void find_v0s(Stream& stream, Buffer<FittedTrack> const& tracks, Buffer<Keyed> const& order,
              TrackTable& table, Model const& model) {
  if (!model.wants_v0s) {
    return;
  }
  int const events = table.offsets.count() - 1;
  Selection const rows =
      compact(stream, order.count(), IsDisplaced{tracks, order, model.v0.min_d0_chi2});
  auto const daughters = stream.buffer<Daughter>(rows.count);
  auto sorted = stream.buffer<Keyed>(rows.count);
  launch(stream, rows.count, MakeDaughters{tracks, order, rows.indices, model, daughters, sorted});
  key_sort(stream, sorted);
  auto const groups = group_offsets(stream, sorted, 2 * events);
  auto const pairs =
      collect<Pair>(stream, std::uint64_t{8} * rows.count, [&](Appender<Pair> append) {
        launch(stream, rows.count, FindPairs{daughters, sorted, groups, model, append});
      });

  VertexTable const& vertices = table.vertices;
  auto const found = collect<V0>(stream, pairs.count, [&](Appender<V0> append) {
    launch(stream, pairs.count,
           FitPairs{pairs.items, daughters, vertices.offsets, vertices.z, vertices.z_error, model,
                    append});
  });
  auto keys = stream.buffer<Keyed>(found.count);
  launch(stream, found.count, KeyV0s{found.items, keys});
  key_sort(stream, keys);
  launch(stream, found.count,
         WriteV0s{found.items, keys, table.offsets, allocate(stream, table.v0s, found.count)});
  table.v0s.offsets = group_offsets(stream, keys, events);
}

}  // namespace sagitta::SAGITTA_BACKEND::vertex
