// Layer pairs follow from the geometry: rays from the beam spot are traced through the layers.
#include "sagitta/algorithms/detail/pixel/model.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

constexpr float default_min_pt = 0.5F;
/// Scattering makes a track seem softer than it is, by up to this factor.
constexpr float curvature_margin = 1.08F;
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

struct Wanted {
  int min_hits;   ///< Rays must have room for this many, up to the outer layer.
  int most_skip;  ///< Layers between the two.
};

void note_pairs(std::vector<std::pair<float, int>> const& crossed, float eta, Wanted const& wanted,
                SeenPairs& seen) {
  for (int outer = 1; outer < std::ssize(crossed); ++outer) {
    for (int inner = outer - 1;
         inner >= std::max(wanted.min_hits - 2, outer - 1 - wanted.most_skip); --inner) {
      Seen& pair = seen[{crossed[outer].second, crossed[inner].second}];
      pair = {
          std::min(pair.least_eta, eta), std::max(pair.most_eta, eta),
          std::min(pair.least_gap, (crossed[outer].first - crossed[inner].first) * std::cosh(eta))};
    }
  }
}

std::vector<SeenPairs> trace(std::vector<Layer> const& layers, Model const& model,
                             std::vector<Wanted> const& wanted) {
  std::vector<SeenPairs> seen(wanted.size());
  std::vector<std::pair<float, int>> crossed;
  for (int eta_index = 0; to_float(eta_index) * eta_step < 2 * max_eta; ++eta_index) {
    float const eta = (to_float(eta_index) + 0.5F) * eta_step - max_eta;
    // Half of the rays are straight, and half bend as much as a track may.
    for (int step = 0; step < 2 * (z_steps + 1); ++step) {
      int const z_index = step / 2;
      Ray const ray{to_float(step % 2) * model.max_half_curvature, 0,
                    static_cast<float>(std::sinh(double{eta})),
                    model.cuts.max_z0 * (to_float(2 * z_index) / z_steps - 1)};
      crossed.clear();
      for (int layer = 0; layer < model.layer_count; ++layer) {
        if (Crossing const at = cross(ray, layers[layer]); at.inside > 0) {
          crossed.emplace_back(at.path, layer);
        }
      }
      std::ranges::sort(crossed);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        note_pairs(crossed, eta, wanted[i], seen[i]);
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
                 Settings const& settings) {
  SiliconGeometry const& geometry = detector.silicon;
  Setup setup{{}, {}, stream.upload<Layer>(geometry.layers), {}, {}};
  Model& m = setup.model;
  m.layers = setup.layers.data();
  m.layer_count = setup.layers.count();
  m.bend = bend_of(conditions.bz);
  m.beam_x = conditions.beam_x;
  m.beam_y = conditions.beam_y;
  m.beam_offset = sqrt(square(m.beam_x) + square(m.beam_y));
  m.beam_sigma_z = std::max(conditions.beam_sigma_z.value_or(detector.beam_sigma_z), 0.05F);
  m.max_half_curvature = 0.5F * curvature_margin * std::abs(m.bend) /
                         (settings.min_pt > 0 ? settings.min_pt : default_min_pt);
  m.mass2 = square(settings.mass);
  m.cuts = settings.pixel;
  if (m.cuts.max_z0 == 0) {
    m.cuts.max_z0 = 0.5F + 3.8F * m.beam_sigma_z;
  }
  m.strict = settings.strict;

  // First the tracks that start on adjacent layers, then those that skip one there. Triplets are
  // so easily made by chance that they get only the hits that are left.
  int const skip = m.cuts.max_skipped_layers;
  int const long_hits = std::max(m.cuts.min_hits, 4);
  std::vector<Wanted> wanted{{2, skip}, {long_hits, 0}, {long_hits, skip}};
  if (m.cuts.min_hits < long_hits) {
    wanted.push_back({m.cuts.min_hits, skip});
  }
  std::vector<SeenPairs> const seen = trace(geometry.layers, m, wanted);
  m.neighbours = upload_pairs(stream, seen.front(), geometry, setup);
  for (std::size_t i = 1; i < wanted.size(); ++i) {
    SeenPairs starts = seen[i];
    if (i == 2) {
      std::erase_if(starts, [&](auto const& entry) {
        auto const done = seen[1].find(entry.first);
        return done != seen[1].end() && done->second.least_eta == entry.second.least_eta &&
               done->second.most_eta == entry.second.most_eta;
      });
    }
    if (!starts.empty()) {
      setup.passes.push_back({upload_pairs(stream, starts, geometry, setup), wanted[i].min_hits});
    }
  }
  return setup;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
