// From paths in the cell graph to scored candidates. The paths of a level have the same
// number of hits, so a launch solves a batch of systems of one size.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/helix_fit.hpp"
#include "algorithms/silicon/tracks.hpp"
#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// Longer paths are scored on this many of their hits, evenly spread.
constexpr int most_fitted = 8;
/// The hits that a track keeps in one layer: its own, and those of overlapping modules.
constexpr int hits_per_layer = 3;
/// The share of tracks that come from within the beam.
constexpr float prompt_share = 0.9F;
/// What a hit on an overlapping module adds to a score.
constexpr float overlap_log_odds = 2;

struct EndsPath {
  ConstView<Cell> cells;

  SAGITTA_INLINE bool operator()(int i) const { return !cells[i].goes_on; }
};

/// What does not depend on the number of hits.
struct Scoring {
  HitsView hits;
  Model model;
  int least_with_dead;  ///< The fewest layers of a track, with the dead parts that it crosses.

  struct Missed {
    int holes = 0;
    int dead = 0;
  };

  /// The layers that a track crosses well inside their edges without a hit. All those beyond the
  /// last hit count as one: the particle may have interacted.
  [[nodiscard]] SAGITTA_INLINE Missed missed_layers(Candidate const& track, Ray const& ray) const {
    float const first = ray.path_to(hits.r[track.hits[0]]);
    float const last = ray.path_to(hits.r[track.hits[track.layers - 1]]);
    int const event = hits.event_of(track.hits[0]);
    Missed found;
    bool beyond = false;
    for (int layer = 0; layer < model.layer_count; ++layer) {
      if (!model.layers[layer].is_cylinder() &&
          (model.layers[layer].position - ray.z0) * ray.tgl < 0) {
        continue;
      }
      Crossing const at = cross(ray, hits.layer_in(event, layer));
      bool missed = at.is_possible();
      for (int i = 0; i < track.layers && missed; ++i) {
        missed = hits.layer_of(track.hits[i]) != layer;
      }
      float const phi = wrapped(hits.phi[track.hits[0]] + ray.half_curvature * (at.path - first));
      if (missed && model.layers[layer].is_dead_at(model.dead_areas, phi, at.radius,
                                                   ray.z0 + ray.tgl * at.path, layer_edge)) {
        ++found.dead;
      } else if (missed && at.is_certain()) {
        found.holes += at.path < last ? 1 : 0;
        beyond = beyond || at.path >= last;
      }
    }
    found.holes += beyond ? 1 : 0;
    return found;
  }

  /// What the χ² and the distance from the beam line add to a path's log odds, which so far allow
  /// `d0_sigma`.
  [[nodiscard]] SAGITTA_INLINE Real fit_log_odds(HelixFit const& fit, float freedom) const {
    Real const prompt = fit.d0_variance + square(model.beam_width);
    Real const displaced = prompt + square(model.cuts.d0_sigma);
    Real const pointing =
        max(0.5F * (log_of(square(prompt_share) * displaced / prompt) - square(fit.d0) / prompt),
            log(1 - prompt_share) - 0.5F * square(fit.d0) / displaced);
    Real const misfit =
        0.5F * (tail_freedom + freedom) * log_of(1.F + max(fit.chi2, Real(0.F)) / tail_freedom);
    return select(fit.chi2 < Real(model.cuts.max_chi2 * (freedom + 3)), pointing - misfit,
                  Real(-no_match));
  }

  /// The layers that each lane's track may cross. With a hit in as many, it has no holes.
  [[nodiscard]] SAGITTA_INLINE Real layers_crossed(RayOf<Real> const& ray) const {
    Real count = 0.F;
    for (int layer = 0; layer < model.layer_count; ++layer) {
      count +=
          select(cross(ray, model.layers[layer]).inside > Real(-layer_edge), Real(1.F), Real(0.F));
    }
    return count;
  }

  /// Adds the hits that the particle left on other modules of a hit's layer.
  SAGITTA_INLINE void add_overlaps(Candidate& track, int own, Ray const& ray, float angle2) const {
    HitDetail const& detail = hits.detail[own];
    Sensor const& layer = hits.seen[hits.line_of(own)];
    if (2 * layer.depth <= least_overlap_gap) {
      return;
    }
    float const phi = hits.phi[own];
    float const r = hits.r[own];
    float const z = hits.z[own];
    float const path_per_r = ray.path_per_r(r);
    float const depth = 2 * layer.depth / (layer.is_cylinder() ? 1 : max(abs(ray.tgl), 0.1F));
    // Both hits' errors, and as much again for the direction between them. That is also off by the
    // scattering in a few layers, since the ray is the track's start.
    float const secant2 = 1 + square(ray.tgl);
    float const var_phi = 4 * detail.var_u / square(r);
    float const var_z = 4 * detail.var_v * (layer.is_cylinder() ? 1 : square(ray.tgl));
    float const kink2 = to_float(track.layers) * angle2 * secant2;
    float const kink_phi2 = kink2 / square(r);
    auto const test = [&](HitPack const& hit) {
      Real const further = (hit.r - r) * path_per_r;
      Real const wide_phi = var_phi + kink_phi2 * square(further);
      Real const wide_z = var_z + kink2 * secant2 * square(further);
      return abs(layer.is_cylinder() ? hit.r - r : hit.z - z) > Real(least_overlap_gap) &&
             square(hit.turn - ray.half_curvature * further) * wide_z +
                     square(hit.z - z - ray.tgl * further) * wide_phi <
                 model.cuts.search_chi2 * wide_phi * wide_z;
    };
    float const reach = sqrt(model.cuts.search_chi2 * (var_phi + kink_phi2 * square(depth))) +
                        abs(ray.half_curvature) * depth;
    // The window mostly lies among the hit's neighbours, which can be tested without the bins.
    constexpr int neighbours = groups_for(16) * group_size;
    if (int const first = max(own - neighbours / 2, 0);
        lanes > 1 && hits.phi[first] < phi - reach &&
        hits.phi[min(first + neighbours, size_of(hits.detail)) - 1] > phi + reach) {
      Mask has_any = !all_lanes<Real>();
      SAGITTA_UNROLL
      for (int at = first; at < first + neighbours; at += lanes) {
        has_any = has_any || test({load(hits.phi, at) - phi, load(hits.r, at), load(hits.z, at)});
      }
      if (!any(has_any) && abs(phi) + reach < pi) {
        return;
      }
    }
    int const end = track.count + hits_per_layer - 1;
    hits.search<8>(hits.line_of(own), phi, reach, test, [&](int hit) {
      if (track.count < end) {
        track.hits[track.count++] = hit;
      }
    });
  }

  /// Completes the candidate of lane l, whose score has the fit in it.
  SAGITTA_INLINE void finish(Candidate& track, HelixFit const& fit, int l,
                             bool may_have_holes) const {
    Ray const ray{.half_curvature = lane(fit.ray.half_curvature, l),
                  .phi0 = 0,
                  .tgl = lane(fit.ray.tgl, l),
                  .z0 = lane(fit.ray.z0, l)};
    Missed const missed = may_have_holes ? missed_layers(track, ray) : Missed{};
    track.score -= model.cuts.hole_penalty * to_float(missed.holes);
    if (!(track.score > model.cuts.min_score) || track.layers + missed.dead < least_with_dead) {
      return;
    }
    for (int i = 0; i < track.layers; ++i) {
      add_overlaps(track, track.hits[i], ray, lane(fit.first_angle2, l));
    }
    track.score += overlap_log_odds * to_float(track.count - track.layers);
    track.state = Candidate::State::open;
  }
};

template <int N>
struct FitPaths {
  static constexpr char const* label = "sagitta::pixel::fit";
  ConstView<Cell> cells;
  ConstView<int> ends;
  int layers;
  Scoring scoring;
  View<Candidate> candidates;
  View<int> hit_lists;

  /// Walks path i, and starts its candidate.
  SAGITTA_INLINE void walk(int i) const {
    Candidate& track = candidates[i];
    Cell const* cell = &cells[ends[i]];
    track.state = Candidate::State::dropped;
    track.score = cell->log_odds;
    track.tie = 0;
    track.hits = checked(hit_lists, static_cast<std::size_t>(i) * layers * hits_per_layer,
                         layers * hits_per_layer);
    track.layers = track.count = layers;
    for (int k = 0; k < layers - 3; ++k, cell = cell->parent) {
      track.hits[k] = cell->hit;
    }
    track.hits[layers - 3] = cell->hit;
    track.hits[layers - 2] = cell->before.inner;
    track.hits[layers - 1] = cell->before.outer;
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      int const count = min(lanes, todo.end - first);
      Array<int const*, lanes> paths;
      for (int l = 0; l < lanes; ++l) {
        if (l < count) {
          walk(first + l);
        }
        paths[l] = candidates[first + min(l, count - 1)].hits;
      }
      Array<FitHit, N> hits;
      for (int k = 0; k < N; ++k) {
        int const place = layers == N ? k : k * (layers - 1) / (N - 1);
        auto const hit_of = [&](int l) { return paths[l][place]; };
        hits[k] = {scoring.hits.in_lanes(hit_of), from_lanes<Real>([&](int l) {
                     int const layer = scoring.hits.layer_of(hit_of(l));
                     return scoring.model.layers[layer].radiation_lengths;
                   })};
      }
      HelixFit const fit = fit_helix(hits, to_float(layers) / N, scoring.model);
      Real const log_odds = scoring.fit_log_odds(fit, 2 * N - parameters);
      Real const crossed = scoring.layers_crossed(fit.ray);
      for (int l = 0; l < count; ++l) {
        Candidate& track = candidates[first + l];
        track.score += lane(log_odds, l);
        if (track.score > scoring.model.cuts.min_score) {
          scoring.finish(track, fit, l, lane(crossed, l) > to_float(layers));
        }
      }
    }
  }
};

template <int N = 3>
void launch_fits(Stream& stream, int count, int layers, auto const&... rest) {
  if constexpr (N < most_fitted) {
    if (layers > N) {
      launch_fits<N + 1>(stream, count, layers, rest...);
      return;
    }
  }
  launch(stream, count, FitPaths<N>{rest...});
}

}  // namespace

Candidates fit_paths(Stream& stream, CellGraph const& graph, Hits const& hits, Pass const& pass) {
  std::vector<Selection> ends;
  std::uint64_t total = 0;
  for (int level = pass.min_hits - 3; level < std::ssize(graph); ++level) {
    total +=
        ends.emplace_back(compact(stream, graph[level].count, EndsPath{graph[level].items})).count;
  }
  Candidates candidates{stream.buffer<Candidate>(countable(total)), {}};
  int first = 0;
  int layers = pass.min_hits;
  for (Selection const& of_level : ends) {
    auto const& lists = candidates.hits.emplace_back(
        stream.buffer<int>(static_cast<std::size_t>(of_level.count) * layers * hits_per_layer));
    launch_fits(
        stream, of_level.count, layers, graph[layers - 3].items, of_level.indices, layers,
        Scoring{hits.view, pass.model, pass.dead_hits > 0 ? pass.min_hits + pass.dead_hits : 0},
        candidates.heads.from(first), lists);
    first += of_level.count;
    ++layers;
  }
  return candidates;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
