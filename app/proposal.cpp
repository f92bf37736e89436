// import --propose-detector
#include "proposal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/geometry/geometry.hpp"
#include "io/csv/layer_finding.hpp"
#include "io/csv/point_files.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

/// Whole events, at least `rows_at_a_time` hits if the files have so many.
Imported sample_of_hits(std::vector<std::string> const& files, ImportOptions const& options) {
  std::optional<Imported> all;
  auto const add = [](auto& to, auto const& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  PointFiles reader(nullptr, options);
  for (std::string const& path : files) {
    reader.read(path, "", [&](Imported& part) {
      if (!all) {
        all = std::move(part);
        return false;
      }
      if (part.columns != all->columns) {
        throw InputError(fmt::format("{}: has {}, but {} has {}", path, part.columns, files.front(),
                                     all->columns));
      }
      for (std::uint64_t const end : std::span(part.hits.offsets).subspan(1)) {
        all->hits.offsets.push_back(all->hits.x.size() + end);
      }
      for_each_column([&](ColumnInfo, auto& to, auto const& from) { add(to, from); }, all->hits,
                      part.hits);
      add(all->layer_key, part.layer_key);
      return false;
    });
    if (all && all->hits.x.size() >= rows_at_a_time) {
      break;
    }
  }
  return std::move(all).value_or(Imported());
}

/// Rounded outwards, so that no hit of the sample falls off its layer.
std::string toml_of(std::vector<Layer> const& layers, std::string const& remarks) {
  auto const up = [](float cm) { return std::ceil(100 * cm) / 100; };
  std::string text = remarks + "kind = \"silicon\"\nlayers = [\n";
  for (Layer const& layer : layers) {
    text += layer.is_barrel
                ? fmt::format("  {{ radius = {:.3f}, half_length = {:.2f}", layer.position,
                              up(std::max(-layer.low, layer.high)))
                : fmt::format("  {{ z = {:.3f}, inner_radius = {:.2f}, outer_radius = {:.2f}",
                              layer.position, std::floor(100 * layer.low) / 100, up(layer.high));
    text += fmt::format(", depth = {:.2f}, sigma_u = {:.4f}, sigma_v = {:.4f} }},\n",
                        up(layer.depth + 1e-3F), std::max(layer.sigma_u, 1e-4F),
                        std::max(layer.sigma_v, 1e-4F));
  }
  return text + "]\n";
}

Detector detector_with(std::vector<Layer> const& layers) {
  return parse_detector(toml_of(layers, ""), "the proposed detector");
}

float mean_radius(Layer const& layer) {
  return layer.is_barrel ? layer.position : (layer.low + layer.high) / 2;
}

float quantile_of(std::vector<float>& values, double share) {
  auto const at =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, at);
  return *at;
}

/// For each layer, along u and v, the size of each residual over its uncertainty.
using LayerPulls = std::vector<std::array<std::vector<float>, 2>>;

LayerPulls pulls_of(PointTable const& hits, std::vector<Layer> const& layers,
                    Conditions const& conditions) {
  // Softer tracks show little but their scattering.
  Settings const settings{.min_pt = 0.7F, .residuals = true};
  Tracks const tracks =
      Reconstructor(detector_with(layers), conditions, settings).reconstruct(hits.view());
  TrackHits const& fitted = tracks.track_hits;
  LayerPulls pulls(layers.size());
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    for (std::uint64_t i = tracks.hit_offsets[tracks.offsets[event]];
         i < tracks.hit_offsets[tracks.offsets[event + 1]]; ++i) {
      for (std::size_t axis = 0; axis < 2 && fitted.sigma[2 * i + axis] > 0; ++axis) {
        pulls[hits.layer[hits.offsets[event] + tracks.hit_index[i]]][axis].push_back(
            std::abs(fitted.residual[2 * i + axis]) / fitted.sigma[2 * i + axis]);
      }
    }
  }
  return pulls;
}

/// Gives the layers that are not `measured` the errors of the one that is nearest in radius, or the
/// usual ones if there is none.
void fill_in_errors(std::vector<Layer>& layers, std::vector<Layer> const& measured,
                    std::vector<std::size_t> const& others) {
  for (std::size_t const other : others) {
    Layer& layer = layers[other];
    Layer const like = measured.empty() ? Layer() : std::ranges::min(measured, {}, [&](auto& one) {
      return std::abs(mean_radius(one) - mean_radius(layer));
    });
    layer.sigma_u = like.sigma_u;
    layer.sigma_v = like.sigma_v;
  }
}

/// Finds tracks with errors that are too wide for most detectors, and narrows those until the pulls
/// have a width of 1. An error under the usual one is lost in the scattering, and is left at that.
/// Returns the number of layers that had enough tracks.
std::size_t measure_errors(PointTable const& hits, Conditions const& conditions,
                           std::vector<Layer>& layers) {
  constexpr int rounds = 6;
  constexpr std::size_t least_pulls = 20;
  // In cm. Wider residuals along u are those of a field that is not uniform, and not a sensor's.
  constexpr float widest_u = 0.01F;
  constexpr float widest_v = 0.9F;  // On a short layer; more is taken for a wrong unit.
  Layer const usual;
  for (Layer& layer : layers) {
    layer.sigma_u = std::clamp(2e-4F * mean_radius(layer), usual.sigma_u, widest_u);
    layer.sigma_v = std::clamp(3e-3F * mean_radius(layer), usual.sigma_v, widest_v);
  }
  std::vector<Layer> measured;
  for (int round = 0; round < rounds; ++round) {
    LayerPulls pulls = pulls_of(hits, layers, conditions);
    measured.clear();
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (pulls[i][1].size() < least_pulls) {
        others.push_back(i);
        continue;
      }
      // A residual has the track's error too, so it moves less than the hit's does.
      auto const step = [&](int axis) {
        return std::clamp(std::pow(quantile_of(pulls[i][axis], 0.683), 1.5F), 0.25F, 4.F);
      };
      Layer& layer = layers[i];
      layer.sigma_u = std::clamp(layer.sigma_u * step(0), usual.sigma_u, widest_u);
      layer.sigma_v = std::clamp(layer.sigma_v * step(1), usual.sigma_v,
                                 std::max(widest_v, (layer.high - layer.low) / 4));
      measured.push_back(layer);
    }
    fill_in_errors(layers, measured, others);
  }
  return measured.size();
}

/// Sets one error of each layer to the median of its hits' own.
void take_own_errors(PointTable const& hits, Column<float> const& errors, float Layer::*error,
                     std::vector<Layer>& layers) {
  std::vector<std::vector<float>> own(layers.size());
  for (std::size_t hit = 0; hit < errors.size(); ++hit) {
    if (errors[hit] > 0) {
      own[hits.layer[hit]].push_back(errors[hit]);
    }
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i].*error = own[i].empty() ? layers[i].*error : quantile_of(own[i], 0.5);
  }
}

std::size_t count_outside(PointTable const& hits, std::vector<Layer> const& layers) {
  std::size_t outside = 0;
  for (std::size_t hit = 0; hit < hits.x.size(); ++hit) {
    Sensor const layer = Sensor::of(layers[hits.layer[hit]]);
    outside += layer.holds(std::hypot(hits.x[hit], hits.y[hit]), hits.z[hit]) ? 0 : 1;
  }
  return outside;
}

void warn_of_doubts(Imported const& sample, FoundLayers const& found, std::size_t outside) {
  auto const warn = [](std::string const& text) {
    fmt::print(stderr, "sagitta: warning: {}\n", text);
  };
  if (!sample.layer_key.empty() && !found.are_by_keys) {
    warn("hits with one layer number lie on several surfaces, so the numbers were not used");
  }
  if (100 * outside > sample.hits.x.size()) {
    warn(
        fmt::format("{} of the {} hits are on none of the layers; give more events, or a column "
                    "layer",
                    outside, sample.hits.x.size()));
  }
  constexpr float widest_first_layer = 15;  // cm
  if (float const first = mean_radius(std::ranges::min(found.layers, {}, mean_radius));
      !sample.is_unit_known && first > widest_first_layer) {
    warn(fmt::format("the innermost layer is at {:.1f} cm; if that is in mm, give --units mm",
                     first));
  }
}

}  // namespace

Proposal propose_detector(std::vector<std::string> const& files, ImportOptions const& options) {
  Imported sample = sample_of_hits(files, options);
  PointTable& hits = sample.hits;
  FoundLayers found = find_layers(hits.view(), sample.layer_key);
  std::vector<Layer>& layers = found.layers;
  auto const refuse = [&](std::string const& problem) {
    throw InputError(fmt::format(
        "{}: {}; give more events, or a column layer. No file can be proposed for a TPC",
        files.front(), problem));
  };
  if (layers.size() < 3) {
    refuse(fmt::format("{} hits show {} barrels or disks around the z axis, and a detector needs 3",
                       hits.x.size(), layers.size()));
  }
  hits.layer = nearest_layers(hits.view(), detector_with(layers));
  std::size_t const outside = count_outside(hits, layers);
  if (10 * outside > hits.x.size()) {
    refuse(fmt::format("{} of {} hits are on no thin barrel or disk around the z axis", outside,
                       hits.x.size()));
  }
  warn_of_doubts(sample, found, outside);
  std::string errors = "the medians of the hits' own";
  if (hits.sigma_u.empty() || hits.sigma_v.empty()) {
    errors = fmt::format("measured with tracks in {} of the {} layers",
                         measure_errors(hits, options.conditions, layers), layers.size());
  }
  take_own_errors(hits, hits.sigma_u, &Layer::sigma_u, layers);
  take_own_errors(hits, hits.sigma_v, &Layer::sigma_v, layers);
  auto const barrels = std::ranges::count(layers, true, &Layer::is_barrel);
  std::string const summary = fmt::format("{} barrels and {} disks, from {} hits", barrels,
                                          std::ssize(layers) - barrels, hits.x.size());
  fmt::print(stderr, "{}; the errors are {}\n", summary, errors);
  return {
      toml_of(layers, fmt::format("# Proposed by sagitta import: {}.\n"
                                  "# The errors are {}.\n"
                                  "# Hits do not show the thickness of the layers, in radiation "
                                  "lengths: set it below.\nthickness = {}\n",
                                  summary, errors, Layer().thickness)),
      !sample.layer_key.empty() && !sample.has_volumes && !found.keeps_numbers};
}

}  // namespace sagitta::app
