// The passes and their layer pairs follow from the geometry: rays from the beam spot are traced
// through the layers.
#include <algorithm>
#include <cmath>
#include <map>

#include "algorithms/silicon/tracks.hpp"
#include "core/support/text.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// The rays' spacing in η, and their number over the range of z0.
constexpr float eta_step = 0.01F;
constexpr int z_steps = 16;
/// Fewer hits than this are so easily lined up by chance that they get a pass of their own.
constexpr int usual_min_hits = 4;
/// Without a setting, three hits will do if over this share of the acceptance in η has no more
/// layers. Below it, that is only the rim of a larger detector.
constexpr double short_share = 0.25;

struct EtaRange {
  float least = 1e30F;
  float most = -1e30F;

  void add(EtaRange const& other) {
    *this = {std::min(least, other.least), std::max(most, other.most)};
  }
};

struct Crossed {
  int layer;
  bool is_certain;                                   ///< At whatever depth its module lies.
  auto operator<=>(Crossed const&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The live layers that a ray may cross, in its order.
struct Route {
  std::vector<Crossed> crossed;
  int live = 0;                                    ///< Those whose middle it crosses.
  int dead = 0;                                    ///< The same among the layers that give no hits.
  auto operator<=>(Route const&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Bundle {
  EtaRange etas;
  int rays = 0;
};
using Routes = std::map<Route, Bundle>;

/// By outer and inner layer.
using SeenPairs = std::map<std::pair<int, int>, EtaRange>;

/// No ray beyond this meets a layer. On a disk that reaches the axis, the errors of hits set it.
float largest_eta(std::vector<Sensor> const& layers, Model const& model) {
  float tgl = 0;
  for (Sensor const& layer : layers) {
    float const z = layer.is_cylinder() ? std::max(std::abs(layer.low - model.beam_z),
                                                   std::abs(layer.high - model.beam_z))
                                        : std::abs(layer.position - model.beam_z) + layer.depth;
    float const r = layer.is_cylinder() ? layer.position - layer.depth : layer.low;
    tgl = std::max(tgl, (z + model.cuts.max_z0) / std::max(r - model.beam_offset, layer.sigma_v));
  }
  return asinh(tgl);
}

Routes trace(std::vector<Sensor> layers, Model const& model) {
  int const eta_steps = 1 + truncate(largest_eta(layers, model) / eta_step);
  for (Sensor& layer : layers) {
    // Seen from the beam line, a barrel is deeper, and the edges of a disk are further apart.
    float const wider = layer.is_cylinder() ? 0 : model.beam_offset;
    layer.depth += model.beam_offset - wider;
    layer.low -= wider;
    layer.high += wider;
  }
  Routes routes;
  std::vector<std::pair<float, Crossed>> by_path;
  Route route;
  for (int eta_index = -eta_steps; eta_index < eta_steps; ++eta_index) {
    float const eta = (to_float(eta_index) + 0.5F) * eta_step;
    auto const tgl = static_cast<float>(std::sinh(double{eta}));
    // Half of the rays are straight, and half bend as much as a track may.
    for (int step = 0; step < 2 * (z_steps + 1); ++step) {
      int const z_index = step / 2;
      Ray const ray{.half_curvature = to_float(step % 2) * model.max_half_curvature,
                    .phi0 = 0,
                    .tgl = tgl,
                    .z0 = model.beam_z + model.cuts.max_z0 * (to_float(2 * z_index) / z_steps - 1)};
      by_path.clear();
      route.live = route.dead = 0;
      for (int layer = 0; layer < model.layer_count; ++layer) {
        Crossing const at = cross(ray, layers[layer]);
        (layers[layer].dead ? route.dead : route.live) += at.inside > 0 ? 1 : 0;
        if (at.inside > -at.blur && !layers[layer].dead) {
          by_path.emplace_back(at.path, Crossed{layer, at.inside > at.blur});
        }
      }
      std::ranges::sort(by_path);
      route.crossed.resize(by_path.size());
      std::ranges::transform(by_path, route.crossed.begin(),
                             [](auto const& entry) { return entry.second; });
      Bundle& bundle = routes[route];
      bundle.etas.add({eta, eta});
      bundle.rays += step == z_steps ? 1 : 0;  // The straight one from the middle.
    }
  }
  return routes;
}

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

bool are_many_short(Routes const& routes) {
  int with_three = 0;
  int with_more = 0;
  for (auto const& [route, bundle] : routes) {
    with_three += route.live + route.dead == fewest_hits ? bundle.rays : 0;
    with_more += route.live + route.dead > fewest_hits ? bundle.rays : 0;
  }
  return with_three >= short_share * (with_three + with_more);
}

struct PassPlan {
  int min_hits;
  int least_skip = 0;  ///< Layers between a track's two outermost hits.
  int most_skip = 0;
};

class Planner {
 public:
  Planner(RunTables& tables, HitSource const& source, int max_skipped)
      : tables_(tables), source_(source), max_skipped_(max_skipped) {}

  std::vector<Pass> passes;

  void add(Routes const& routes, PassPlan const& plan) {
    SeenPairs const starts =
        allowed(pairs_on(routes, plan.min_hits, plan.least_skip, plan.most_skip));
    if (starts.empty()) {
      return;
    }
    Pass pass{upload(starts), {}, plan.min_hits};
    for (int room = plan.min_hits - 1; room >= 2; --room) {
      pass.next.push_back(upload(allowed(pairs_on(routes, room, 0, max_skipped_))));
    }
    passes.push_back(pass);
  }

 private:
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
  int max_skipped_;
};

}  // namespace

std::vector<Pass> plan_passes(RunTables& tables, HitSource const& source, Model const& model) {
  PixelSettings const& cuts = model.cuts;
  Routes const routes = trace(source.sensors, model);
  auto const only = [&](auto const& keep) {
    Routes kept = routes;
    std::erase_if(kept, [&](auto const& entry) { return !keep(entry.first); });
    return kept;
  };
  int const skip = cuts.max_skipped_layers;
  int const min_hits = cuts.min_hits > 0 ? cuts.min_hits : usual_min_hits;
  int const long_hits = std::max(min_hits, usual_min_hits);

  // First the tracks that start on adjacent layers, then those that skip one there. Shorter tracks
  // get only the hits that are left.
  Planner planner(tables, source, skip);
  planner.add(routes, {.min_hits = long_hits});
  planner.add(routes, {.min_hits = long_hits, .least_skip = 1, .most_skip = skip});
  if (min_hits < long_hits) {
    planner.add(routes, {.min_hits = min_hits, .most_skip = skip});
  }
  if (cuts.min_hits == 0 && are_many_short(routes)) {
    planner.add(only([](Route const& route) { return route.live <= fewest_hits; }),
                {.min_hits = fewest_hits, .most_skip = skip});
  }
  // A dead layer counts as a hit, in the directions where it is crossed.
  for (int dead = 1; min_hits - dead >= fewest_hits; ++dead) {
    planner.add(only([dead](Route const& route) { return route.dead >= dead; }),
                {.min_hits = min_hits - dead, .most_skip = skip});
  }
  if (planner.passes.empty()) {
    throw ConfigError(text("no track from the beam spot at z = ", model.beam_z, " cm crosses ",
                           cuts.min_hits > 0 ? min_hits : fewest_hits,
                           " live layers of the detector",
                           source.pairs.empty() ? "" : " by its pairs",
                           cuts.min_hits > fewest_hits ? ", as pixel.min_hits asks" : ""));
  }
  return std::move(planner.passes);
}

std::vector<Candidates> find_tracks(Stream& stream, Hits& hits, Setup const& setup) {
  Model const& model = setup.model;
  std::vector<Candidates> found;
  for (Pass const& pass : setup.passes) {
    auto doublets = find_doublets(stream, hits, pass, model);
    auto const cells = connect_cells(stream, std::move(doublets), hits, pass, model);
    auto candidates = fit_paths(stream, cells, hits, pass, model);
    found.push_back(select_tracks(stream, std::move(candidates), hits, model));
  }
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
