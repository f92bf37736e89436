// The passes and their layer pairs follow from the geometry, the field and the settings.
#include <algorithm>
#include <climits>
#include <cmath>

#include "algorithms/silicon/routes.hpp"
#include "algorithms/silicon/setup.hpp"
#include "core/support/text.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// Fewer hits than this are so easily lined up by chance that they get a pass of their own.
constexpr int usual_min_hits = 4;
/// A detector counts as having few layers, or many, if it has in over this share of its acceptance
/// in η. Less is only a rim.
constexpr double telling_share = 0.25;
/// The cell automaton pays for every pair of layers, and knows only a mean field. It finds whole
/// tracks if they cross no more layers than this, in a field that varies by less.
constexpr int most_for_automaton = 7;
constexpr float even_field = 0.02F;

/// By outer and inner layer.
using SeenPairs = std::map<std::pair<int, int>, EtaRange>;

/// The pairs with so many layers certainly between, and room for `hits` up to the outer one.
SeenPairs pairs_on(Routes const& routes, int hits, int least_skip, int most_skip) {
  SeenPairs seen;
  for (auto const& [route, bundle] : routes) {
    auto const& crossed = route.crossed;
    for (int outer = 1; outer < std::ssize(crossed); ++outer) {
      int skipped = 0;
      for (int inner = outer - 1; inner >= hits - 2 && skipped <= most_skip; --inner) {
        if (skipped >= least_skip) {
          seen[{crossed[outer].layer, crossed[inner].layer}].add(bundle.etas);
        }
        skipped += crossed[inner].is_certain ? 1 : 0;
      }
    }
  }
  return seen;
}

/// Whether the routes whose number of layers passes a test are a telling share of those that can
/// make a track.
template <class Test>
bool are_many(Routes const& routes, Test const& test) {
  int passing = 0;
  int all = 0;
  for (auto const& [route, bundle] : routes) {
    if (route.live + route.dead >= fewest_hits) {
      passing += test(route.live + route.dead) ? bundle.rays : 0;
      all += bundle.rays;
    }
  }
  return all > 0 && passing >= telling_share * all;
}

bool are_many_short(Routes const& routes) {
  return are_many(routes, [](int layers) { return layers == fewest_hits; });
}

/// The usual number of layers on a track.
int usual_layers(Routes const& routes) {
  int layers = fewest_hits;
  while (are_many(routes, [layers](int crossed) { return crossed > layers; })) {
    ++layers;
  }
  return layers;
}

/// A momentum, its half and so on, as long as they are above `least`.
std::vector<float> halvings(float pt, float least) {
  std::vector<float> all;
  while (pt > least) {
    all.push_back(pt);
    pt /= 2;
  }
  return all;
}

struct PassPlan {
  int min_hits;
  int least_skip = 0;  ///< Layers between a track's two outermost hits.
  int most_skip = 0;
  int dead_hits = 0;
};

class Planner {
 public:
  Planner(RunTables& tables, HitSource const& source) : tables_(tables), source_(source) {}

  std::vector<Pass> passes;

  /// A pass of the cell automaton alone.
  void add(Routes const& routes, Model const& model, PassPlan const& plan) {
    SeenPairs const starts =
        allowed(pairs_on(routes, plan.min_hits, plan.least_skip, plan.most_skip));
    if (starts.empty()) {
      return;
    }
    Pass pass{.model = model,
              .starts = upload(starts),
              .next = {},
              .min_hits = plan.min_hits,
              .dead_hits = plan.dead_hits,
              .skipped_layers = model.cuts.max_skipped_layers};
    for (int room = plan.min_hits - 1; room >= 2; --room) {
      pass.next.push_back(
          upload(allowed(pairs_on(routes, room, 0, model.cuts.max_skipped_layers))));
    }
    passes.push_back(pass);
  }

  /// A pass of seeds that are followed.
  void add(PassSettings const& given, Model model, Settings const& settings, int min_hits) {
    model.cuts.search_chi2 = settings.follow.seed_chi2;
    model.cuts.search_mass = settings.mass;
    model.reach_down_to(given.min_pt > 0 ? given.min_pt : model.min_pt);
    model.cuts.d0_sigma = given.d0_sigma > 0 ? given.d0_sigma : model.cuts.d0_sigma;
    model.cuts.max_z0 = given.max_z0 > 0 ? given.max_z0 : model.cuts.max_z0;
    model.cuts.min_score = given.min_score;
    SeenPairs starts;
    SeenPairs next;
    for (auto const& [route, bundle] : trace(source_.sensors, model, given.min_radius)) {
      add_triples(fine_layers(route), bundle.etas, given, starts, next);
    }
    if (starts = allowed(starts); !starts.empty()) {
      passes.push_back({.model = model,
                        .starts = upload(starts),
                        .next = {upload(allowed(next))},
                        .min_hits = min_hits,
                        .max_event_hits = given.max_event_hits > 0 ? given.max_event_hits : INT_MAX,
                        .skipped_layers = given.skipped_layers,
                        .makes_seeds = true,
                        .seeding = given});
    }
  }

 private:
  /// Those that make good seeds, or all if they are too few.
  [[nodiscard]] std::vector<Crossed> fine_layers(Route const& route) const {
    std::vector<Crossed> fine = route.crossed;
    std::erase_if(fine, [&](Crossed const& crossed) {
      Sensor const& layer = source_.sensors[crossed.layer];
      return std::hypot(layer.sigma_u, layer.sigma_v) >
             coarse_share * (layer.is_cylinder() ? layer.position : layer.high);
    });
    return fine.size() >= fewest_hits ? fine : route.crossed;
  }

  static void add_triples(std::vector<Crossed> const& layers, EtaRange const& etas,
                          PassSettings const& pass, SeenPairs& starts, SeenPairs& next) {
    auto const size = static_cast<int>(layers.size());
    auto const certain_between = [&](int a, int b) {
      return std::ranges::count(layers.begin() + a + 1, layers.begin() + b, true,
                                &Crossed::is_certain);
    };
    // A short route has its last three layers for every pass.
    int const first = std::max(std::min(pass.first_layer, size - fewest_hits), 0);
    for (int inner = first; inner <= std::max(pass.last_layer, first); ++inner) {
      for (int middle = inner + 1; middle < size; ++middle) {
        for (int outer = middle + 1;
             outer < size &&
             certain_between(inner, middle) + certain_between(middle, outer) <= pass.skipped_layers;
             ++outer) {
          starts[{layers[outer].layer, layers[middle].layer}].add(etas);
          next[{layers[middle].layer, layers[inner].layer}].add(etas);
        }
      }
    }
  }

  [[nodiscard]] SeenPairs allowed(SeenPairs seen) const {
    std::erase_if(seen, [&](auto const& entry) {
      std::array const pair{entry.first.second, entry.first.first};
      return !source_.pairs.empty() &&
             std::ranges::find(source_.pairs, pair) == source_.pairs.end();
    });
    return seen;
  }

  PairTable upload(SeenPairs const& seen) {
    constexpr double eta_margin = 5 * eta_step;
    std::vector<LayerPair> pairs;
    std::vector<int> offsets(source_.sensors.size() + 1);
    for (auto const& [layers, etas] : seen) {
      pairs.push_back({layers.second, static_cast<float>(std::sinh(etas.least - eta_margin)),
                       static_cast<float>(std::sinh(etas.most + eta_margin))});
      std::fill(offsets.begin() + layers.first + 1, offsets.end(), pairs.size());
    }
    return {tables_(pairs), tables_(offsets)};
  }

  RunTables& tables_;
  HitSource const& source_;
};

/// First the tracks that start on adjacent layers, then those that skip one there. Shorter tracks
/// get only the hits that are left.
void plan_automaton(Planner& planner, Routes const& routes, Model const& model) {
  PixelSettings const& cuts = model.cuts;
  auto const only = [&](auto const& keep) {
    Routes kept = routes;
    std::erase_if(kept, [&](auto const& entry) { return !keep(entry.first); });
    return kept;
  };
  int const skip = cuts.max_skipped_layers;
  int const min_hits = cuts.min_hits > 0 ? cuts.min_hits : usual_min_hits;
  int const long_hits = std::max(min_hits, usual_min_hits);

  planner.add(routes, model, {.min_hits = long_hits});
  planner.add(routes, model, {.min_hits = long_hits, .least_skip = 1, .most_skip = skip});
  if (min_hits < long_hits) {
    planner.add(routes, model, {.min_hits = min_hits, .most_skip = skip});
  }
  if (cuts.min_hits == 0 && are_many_short(routes)) {
    planner.add(only([](Route const& route) { return route.live <= fewest_hits; }), model,
                {.min_hits = fewest_hits, .most_skip = skip});
  }
  // A dead layer, or a dead part of one, counts as a hit for the tracks that cross it.
  for (int dead = 1; min_hits - dead >= fewest_hits; ++dead) {
    planner.add(only([dead](Route const& route) { return route.dead + route.partly_dead >= dead; }),
                model,
                {.min_hits = min_hits - dead,
                 .most_skip = skip,
                 .dead_hits = model.dead_areas.empty() ? 0 : dead});
  }
}

/// The easy tracks come first, in tight windows, and take their hits out of the way of the rest.
/// Soft and displaced tracks have lower odds against chance, and so their passes ask for less.
std::vector<PassSettings> usual_passes(Routes const& routes, Model const& model, float radius,
                                       bool displaced) {
  /// In GeV. Half of a collision's tracks are stiffer than the second, and a fifth than the first.
  float const stiff = std::max(0.9F, model.min_pt);
  float const usual = std::max(0.35F, model.min_pt);
  /// Wide windows are for tracks above this.
  float const wide = std::max(0.5F, model.min_pt);
  /// The cost of a pass grows as the third power of the hits in a layer. So the dearest, which find
  /// the fewest tracks, are left out from so many on.
  int const sparse = 2000 * usual_layers(routes);
  int const crowded = 8 * sparse;
  /// Displaced tracks start on a scale that goes with the detector's.
  PassSettings const near{.min_pt = wide,
                          .d0_sigma = 0.0015F * radius,
                          .max_z0 = model.cuts.max_z0 + 0.06F * radius,
                          .first_layer = 2,
                          .min_seed_score = -6.5F,
                          .displaced = true};
  PassSettings const far{.min_pt = wide,
                         .d0_sigma = 0.02F * radius,
                         .max_z0 = model.cuts.max_z0 + 0.5F * radius,
                         .min_radius = 0.19F * radius,
                         .min_seed_score = -9.5F,
                         .min_score = 4,
                         .displaced = true};

  std::vector<PassSettings> passes;
  if (stiff > usual) {
    passes.push_back(
        {.min_pt = stiff, .min_seed_score = -5, .min_score = 10, .best_seeds_only = true});
  }
  passes.push_back({.min_pt = usual, .min_score = 7, .best_seeds_only = true});
  // Tracks that lack one of their first three hits.
  passes.push_back({.min_pt = usual, .first_layer = 1, .min_seed_score = -5});
  if (displaced) {
    passes.push_back(near);
    passes.push_back(far);
  } else {
    passes.push_back({.min_pt = usual, .first_layer = 3, .min_seed_score = -5});
  }
  // Each further pass halves the momentum at most, and the last takes all that is left.
  for (float const pt : halvings(0.4F * usual, 1.2F * model.min_pt)) {
    passes.push_back({.min_pt = pt, .min_seed_score = -7, .min_score = 3});
  }
  passes.push_back({.min_seed_score = -7, .min_score = 1});
  passes.push_back({.d0_sigma = displaced ? near.d0_sigma : 0,
                    .first_layer = 2,
                    .min_score = 2,
                    .displaced = displaced,
                    .max_event_hits = crowded});
  if (displaced && model.min_pt < wide) {
    // Soft tracks from further out. A third of the far pass's region costs a tenth as much.
    passes.push_back({.d0_sigma = far.d0_sigma / 3,
                      .max_z0 = model.cuts.max_z0 + 0.15F * radius,
                      .min_radius = far.min_radius,
                      .min_seed_score = -7.5F,
                      .min_score = 3,
                      .displaced = true,
                      .max_event_hits = 2 * crowded});
  }
  passes.push_back(
      {.last_layer = 1, .skipped_layers = 1, .min_score = 2, .max_event_hits = sparse});
  if (displaced) {
    for (PassSettings pass : {near, far}) {
      pass.min_pt = 0;
      pass.first_layer = 0;
      pass.last_layer = pass.min_radius > 0 ? 1 : 2;
      pass.max_event_hits = sparse;
      passes.push_back(pass);
    }
  } else {
    // About one prompt hadron in 200 bounces off a nucleus in the first layers, and then misses the
    // beam line.
    passes.push_back({.min_pt = stiff,
                      .d0_sigma = near.d0_sigma,
                      .first_layer = 3,
                      .min_seed_score = near.min_seed_score,
                      .max_event_hits = crowded});
  }
  return passes;
}

}  // namespace

std::vector<Pass> plan_passes(RunTables& tables, Geometry const& geometry, Settings const& settings,
                              Model const& model) {
  HitSource const& source = geometry.silicon;
  PixelSettings const& cuts = model.cuts;
  Routes const routes = trace(source.sensors, model);
  Planner planner(tables, source);
  if (settings.displaced || !settings.passes.empty() || model.has_stereo ||
      model.field_variation > even_field ||
      are_many(routes, [](int layers) { return layers > most_for_automaton; })) {
    int const unset = are_many_short(routes) ? fewest_hits : usual_min_hits;
    for (PassSettings const& pass :
         settings.passes.empty()
             ? usual_passes(routes, model, geometry.extent.radius, settings.displaced)
             : settings.passes) {
      planner.add(pass, model, settings, cuts.min_hits > 0 ? cuts.min_hits : unset);
    }
  } else {
    plan_automaton(planner, routes, model);
  }
  if (planner.passes.empty()) {
    throw ConfigError(text("no track from the beam spot at z = ", model.beam_z, " cm crosses ",
                           std::max(cuts.min_hits, fewest_hits), " live layers of the detector",
                           source.pairs.empty() ? "" : " by its pairs",
                           cuts.min_hits > fewest_hits ? ", as pixel.min_hits asks" : ""));
  }
  return std::move(planner.passes);
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
