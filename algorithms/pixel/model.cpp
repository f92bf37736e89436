// Layer pairs follow from the geometry: rays from the beam spot are traced through the layers.
#include "sagitta/algorithms/detail/pixel/model.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

constexpr float default_min_pt = 0.5F;
/// Scattering makes a track seem softer than it is, by up to this factor.
constexpr float curvature_margin = 1.05F;
constexpr float max_eta = 5;
constexpr float eta_step = 0.01F;
constexpr int z_steps = 16;

/// What the rays show of one pair.
struct Seen {
  float least_eta = max_eta;
  float most_eta = -max_eta;
  float least_gap = 1e30F;
};

/// By outer and inner layer.
using SeenPairs = std::map<std::pair<int, int>, Seen>;

/// The layers that a ray crosses, with the path to each, in order.
struct Traced {
  float eta;
  std::vector<std::pair<float, int>> crossed;
  int dead = 0;  ///< Further ones that give no hits.
};
using Rays = std::vector<Traced>;

Rays trace(std::vector<Layer> const& layers, Model const& model) {
  Rays rays;
  for (int eta_index = 0; to_float(eta_index) * eta_step < 2 * max_eta; ++eta_index) {
    float const eta = (to_float(eta_index) + 0.5F) * eta_step - max_eta;
    // Half of the rays are straight, and half bend as much as a track may.
    for (int step = 0; step < 2 * (z_steps + 1); ++step) {
      int const z_index = step / 2;
      Ray const ray{to_float(step % 2) * model.max_half_curvature, 0,
                    static_cast<float>(std::sinh(double{eta})),
                    model.cuts.max_z0 * (to_float(2 * z_index) / z_steps - 1)};
      Traced& traced = rays.emplace_back(Traced{eta, {}});
      for (int layer = 0; layer < model.layer_count; ++layer) {
        if (Crossing const at = cross(ray, layers[layer]); at.inside > 0 && layers[layer].dead) {
          ++traced.dead;
        } else if (at.inside > 0) {
          traced.crossed.emplace_back(at.path * sqrt(1 + square(ray.tgl)), layer);
        }
      }
      std::ranges::sort(traced.crossed);
    }
  }
  return rays;
}

/// The pairs with so many layers between, and room for `hits` up to the outer one.
SeenPairs pairs_on(Rays const& rays, int hits, int least_skip, int most_skip) {
  SeenPairs seen;
  for (auto const& [eta, crossed, dead] : rays) {
    for (int outer = 1; outer < std::ssize(crossed); ++outer) {
      for (int inner = outer - 1 - least_skip; inner >= std::max(hits - 2, outer - 1 - most_skip);
           --inner) {
        Seen& pair = seen[{crossed[outer].second, crossed[inner].second}];
        pair = {std::min(pair.least_eta, eta), std::max(pair.most_eta, eta),
                std::min(pair.least_gap, crossed[outer].first - crossed[inner].first)};
      }
    }
  }
  return seen;
}

PairTable upload_pairs(Stream& stream, SeenPairs const& seen, SiliconGeometry const& geometry,
                       Setup& setup) {
  std::vector<std::pair<std::pair<int, int>, Seen>> sorted(seen.begin(), seen.end());
  std::erase_if(sorted, [&](auto const& entry) {
    std::array const pair{entry.first.second, entry.first.first};
    return !geometry.pairs.empty() &&
           std::ranges::find(geometry.pairs, pair) == geometry.pairs.end();
  });
  std::ranges::stable_sort(sorted, {}, [](auto const& entry) {
    return std::pair(entry.first.first, entry.second.least_gap);
  });
  constexpr double eta_margin = 5 * eta_step;
  std::vector<LayerPair> pairs;
  std::vector<int> offsets(geometry.layers.size() + 1);
  for (auto const& [layers, pair] : sorted) {
    pairs.push_back({layers.second, static_cast<float>(std::sinh(pair.least_eta - eta_margin)),
                     static_cast<float>(std::sinh(pair.most_eta + eta_margin))});
    std::fill(offsets.begin() + layers.first + 1, offsets.end(), pairs.size());
  }
  return {setup.pairs.emplace_back(stream.upload<LayerPair>(pairs)).data(),
          setup.pair_offsets.emplace_back(stream.upload<int>(offsets)).data()};
}

}  // namespace

Setup make_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                 Settings const& settings, float bend) {
  SiliconGeometry const& geometry = detector.silicon;
  Setup setup{{}, {}, stream.upload<Layer>(geometry.layers), {}, {}};
  Model& m = setup.model;
  m.layers = setup.layers.data();
  m.layer_count = setup.layers.count();
  m.bend = bend;
  m.beam_x = conditions.beam_x;
  m.beam_y = conditions.beam_y;
  m.beam_offset = sqrt(square(m.beam_x) + square(m.beam_y));
  m.beam_sigma_z = std::max(conditions.beam_sigma_z.value_or(detector.beam_sigma_z), 0.05F);
  m.max_half_curvature = 0.5F * curvature_margin * std::abs(m.bend) /
                         (settings.min_pt > 0 ? settings.min_pt : default_min_pt);
  m.mass2 = square(settings.mass);
  m.cuts = settings.pixel;
  if (m.cuts.max_z0 == 0) {
    m.cuts.max_z0 = 0.3F + 3.5F * m.beam_sigma_z;
  }
  m.strict = settings.strict;

  // First the tracks that start on adjacent layers, then those that skip one there. Triplets are
  // so easily made by chance that they get only the hits that are left.
  int const skip = m.cuts.max_skipped_layers;
  int const long_hits = std::max(m.cuts.min_hits, 4);
  Rays rays = trace(geometry.layers, m);
  auto const add_pass = [&](SeenPairs const& starts, int min_hits) {
    Pass pass{upload_pairs(stream, starts, geometry, setup), {}, min_hits};
    for (int room = min_hits - 1; room >= 2; --room) {
      pass.next.push_back(upload_pairs(stream, pairs_on(rays, room, 0, skip), geometry, setup));
    }
    if (!starts.empty()) {
      setup.passes.push_back(pass);
    }
  };
  add_pass(pairs_on(rays, long_hits, 0, 0), long_hits);
  add_pass(pairs_on(rays, long_hits, 1, skip), long_hits);
  if (m.cuts.min_hits < long_hits) {
    add_pass(pairs_on(rays, m.cuts.min_hits, 0, skip), m.cuts.min_hits);
  }
  // A dead layer counts as a hit, in the directions where it is crossed.
  for (int dead = 1; m.cuts.min_hits - dead >= 3; ++dead) {
    std::erase_if(rays, [dead](Traced const& ray) { return ray.dead < dead; });
    if (!rays.empty()) {
      add_pass(pairs_on(rays, m.cuts.min_hits - dead, 0, skip), m.cuts.min_hits - dead);
    }
  }
  return setup;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
