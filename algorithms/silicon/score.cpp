// From paths in the cell graph to scored candidates. The paths of a level have the same
// number of hits, so a launch solves a batch of systems of one size.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/helix_fit.hpp"
#include "algorithms/silicon/overlaps.hpp"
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
      bool has_hit = false;
      for (int i = 0; i < track.layers; ++i) {
        has_hit |= hits.layer_of(track.hits[i]) == layer;
      }
      if (has_hit) {
        continue;
      }
      Crossing const at = cross(ray, hits.layer_in(event, layer));
      if (!at.is_possible()) {
        continue;
      }
      float const phi = wrapped(hits.phi[track.hits[0]] + ray.half_curvature * (at.path - first));
      if (model.layers[layer].is_dead_at(model.dead_areas, phi, at.radius,
                                         ray.z0 + ray.tgl * at.path, layer_edge)) {
        ++found.dead;
      } else if (at.is_certain()) {
        found.holes += at.path < last ? 1 : 0;
        beyond = beyond || at.path >= last;
      }
    }
    found.holes += beyond ? 1 : 0;
    return found;
  }

  /// What the χ² and the distance from the beam line add to a path's log odds, which so far allow
  /// `d0_sigma`.
  [[nodiscard]] SAGITTA_INLINE Wide fit_log_odds(HelixFit const& fit, float freedom) const {
    Wide const prompt = fit.d0_variance + square(model.beam_width);
    Wide const displaced = prompt + square(model.cuts.d0_sigma);
    Wide const pointing =
        max(0.5F * (log_of(square(prompt_share) * displaced / prompt) - square(fit.d0) / prompt),
            log(1 - prompt_share) - 0.5F * square(fit.d0) / displaced);
    Wide const misfit =
        0.5F * (tail_freedom + freedom) * log_of(1.F + max(fit.chi2, Wide(0.F)) / tail_freedom);
    return select(fit.chi2 < Wide(model.cuts.max_chi2 * (freedom + 3)), pointing - misfit,
                  Wide(-no_match));
  }

  /// The layers that each lane's track may cross. With a hit in as many, it has no holes.
  [[nodiscard]] SAGITTA_INLINE Wide layers_crossed(RayOf<Wide> const& ray) const {
    Wide count = 0.F;
    for (int layer = 0; layer < model.layer_count; ++layer) {
      count +=
          select(cross(ray, model.layers[layer]).inside > Wide(-layer_edge), Wide(1.F), Wide(0.F));
    }
    return count;
  }

  /// Takes its holes off the score of lane l's candidate, and tells whether it stays one.
  [[nodiscard]] SAGITTA_INLINE bool survives_holes(Candidate& track, HelixFit const& fit, int l,
                                                   bool may_have_holes) const {
    Ray const ray{.half_curvature = lane(fit.ray.half_curvature, l),
                  .phi0 = 0,
                  .tgl = lane(fit.ray.tgl, l),
                  .z0 = lane(fit.ray.z0, l)};
    Missed const missed = may_have_holes ? missed_layers(track, ray) : Missed{};
    track.score -= model.cuts.hole_penalty * to_float(missed.holes);
    return track.score > model.cuts.min_score && track.layers + missed.dead >= least_with_dead;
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

  /// Gives some of a pack of candidates the hits of overlapping modules.
  SAGITTA_INLINE void add_overlaps(int first, unsigned some,
                                   Array<int const*, wide_lanes> const& paths,
                                   HelixFit const& fit) const {
    for (int k = 0; k < layers && some != 0; ++k) {
      Array<int, wide_lanes> own;
      Array<int, wide_lanes> added{};
      for (int l = 0; l < wide_lanes; ++l) {
        own[l] = paths[l][k];
      }
      Overlaps(scoring.hits, own, fit.ray, to_float(layers) * fit.first_angle2,
               scoring.model.cuts.search_chi2)
          .for_each(some, [&](int l, int hit) {
            if (Candidate& track = candidates[first + l]; ++added[l] < hits_per_layer) {
              track.hits[track.count++] = hit;
            }
          });
    }
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += wide_lanes) {
      int const count = min(wide_lanes, todo.end - first);
      Array<int const*, wide_lanes> paths;
      for (int l = 0; l < wide_lanes; ++l) {
        if (l < count) {
          walk(first + l);
        }
        paths[l] = candidates[first + min(l, count - 1)].hits;
      }
      Array<FitHit, N> hits;
      for (int k = 0; k < N; ++k) {
        int const place = layers == N ? k : k * (layers - 1) / (N - 1);
        auto const hit_of = [&](int l) { return paths[l][place]; };
        auto const hit = scoring.hits.in_lanes<Wide>(hit_of);
        WideInt const layer = scoring.hits.layer_in_tag(hit.tag);
        hits[k] = {hit, from_lanes<Wide>([&](int l) {
                     return scoring.model.layers[lane(layer, l)].radiation_lengths;
                   })};
      }
      HelixFit const fit = fit_helix(hits, to_float(layers) / N, scoring.model);
      Wide const log_odds = scoring.fit_log_odds(fit, 2 * N - parameters);
      Wide const crossed = scoring.layers_crossed(fit.ray);
      unsigned open = 0;
      for (int l = 0; l < count; ++l) {
        Candidate& track = candidates[first + l];
        track.score += lane(log_odds, l);
        if (track.score > scoring.model.cuts.min_score &&
            scoring.survives_holes(track, fit, l, lane(crossed, l) > to_float(layers))) {
          open |= 1U << static_cast<unsigned>(l);
        }
      }
      add_overlaps(first, open, paths, fit);
      while (open != 0) {
        Candidate& track = candidates[first + pop_lane<Wide>(open)];
        track.score += overlap_log_odds * to_float(track.count - track.layers);
        track.state = Candidate::State::open;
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
