#include "algorithms/calibration/linear_track.hpp"

#include <algorithm>
#include <cmath>

namespace sagitta::calibration {
namespace {

/// What a change of a helix at one node does at a later one, for a unit of each parameter.
struct Propagated {
  std::array<double, 2> left;
  std::array<double, 2> heading;
  std::array<double, 2> tgl;
  std::array<double, 2> curvature;

  Propagated(Node const& from, Node const& to) {
    double const arc = to.arc - from.arc;
    double const turn = to.heading - from.heading;
    double const sin = std::sin(turn);
    double const cos = std::cos(turn);
    bool const is_straight = std::abs(turn) < 1e-3;
    double const sinc = is_straight ? 1 : sin / turn;
    double const rise = is_straight ? 0.5 : (1 - cos) / (turn * turn);
    double const lag = is_straight ? turn / 6 : (turn - sin) / (turn * turn);
    // What takes the track ahead leaves it lower where it is abreast of the node.
    left = {cos, -to.tgl * sin};
    heading = {arc * sinc, -to.tgl * arc * turn * rise};
    tgl = {0, arc};
    curvature = {arc * arc * rise, -to.tgl * arc * arc * lag};
  }
};

Effect effect_at(int key, int measurement, std::array<double, 2> const& seen, double size) {
  return {key, 2 * measurement, {size * seen[0], size * seen[1]}};
}

/// Appends its two kinks: to the side, and in the dip, which also changes the curvature.
void add_kinks(Scatterer const& scatterer, std::span<Measurement const> measurements, int key,
               std::vector<Effect>& noises) {
  auto const later = std::ranges::find_if(
      measurements, [&](Measurement const& one) { return one.at.arc > scatterer.at.arc; });
  if (later == measurements.end() || !(scatterer.variance > 0)) {
    return;
  }
  double const angle = std::sqrt(scatterer.variance);
  double const tgl = scatterer.at.tgl;
  double const secant2 = 1 + tgl * tgl;
  Effect sideways{key, 2 * static_cast<int>(later - measurements.begin()), {}};
  Effect dip = sideways;
  for (Measurement const& one : std::span(later, measurements.end())) {
    Propagated const by(scatterer.at, one.at);
    for (std::size_t axis = 0; axis < 2; ++axis) {
      sideways.values.push_back(angle * std::sqrt(secant2) * by.heading.at(axis));
      dip.values.push_back(
          angle * (secant2 * by.tgl.at(axis) + scatterer.curvature * tgl * by.curvature.at(axis)));
    }
  }
  noises.push_back(std::move(sideways));
  noises.push_back(std::move(dip));
}

std::vector<Effect> noises_of(Trajectory const& way, Layout const& layout, double coherent) {
  std::vector<Effect> noises;
  std::vector<Effect> in_gas;
  // The whole of a TPC's track may be off against the layers around it.
  std::array<Effect, 2> apart{Effect{fixed_variance, 0, Values(2 * way.measurements.size())}};
  apart[1] = apart[0];
  for (int i = 0; Measurement const& one : way.measurements) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      auto const seen = seen_from(one.at, one.hit.axes.at(axis));
      noises.push_back(
          effect_at(one.hit.fitted_as.at(axis), i, seen, std::sqrt(one.hit.variances.at(axis))));
      if (one.hit.is_in_gas()) {
        in_gas.push_back(effect_at(layout.coherent_variance(), i, seen, std::sqrt(coherent)));
        apart.at(axis).values[2 * static_cast<std::size_t>(i) + axis] =
            layout.geometry.resolution.alignment;
      }
    }
    ++i;
  }
  if (!in_gas.empty()) {
    noises.insert(noises.end(), in_gas.begin(), in_gas.end());
    noises.insert(noises.end(), apart.begin(), apart.end());
  }
  for (Scatterer const& scatterer : way.scatterers) {
    // Without a field the momenta are unknown, and so is what the material should do. A gas is so
    // thin that its scattering is mostly tail, and it tells the scale only where nothing else does.
    bool const tells = layout.field.bend != 0 && (!scatterer.is_gas || layout.layers.empty());
    add_kinks(scatterer, way.measurements, tells ? layout.material_variance() : fixed_variance,
              noises);
  }
  return noises;
}

/// The columns of H.
std::vector<Values> derivatives_of(Trajectory const& way, bool has_field) {
  std::vector<Values> columns(has_field ? parameters : parameters - 1);
  for (Measurement const& one : way.measurements) {
    Propagated const by(way.start, one.at);
    std::array const all{by.left, std::array{0., 1.}, by.heading, by.tgl, by.curvature};
    for (std::size_t k = 0; k < columns.size(); ++k) {
      columns[k].insert(columns[k].end(), all.at(k).begin(), all.at(k).end());
    }
  }
  return columns;
}

}  // namespace

LinearTrack::LinearTrack(Trajectory const& way, Layout const& layout, double coherent)
    : noises_(noises_of(way, layout, coherent)),
      weight_(2 * static_cast<int>(way.measurements.size())) {
  for (Effect const& noise : noises_) {
    weight_.add_outer(1, noise.values, noise.first);
  }
  auto const columns = derivatives_of(way, layout.field.bend != 0);
  if (weight_.size() <= std::ssize(columns) || !weight_.invert()) {
    return;
  }
  // One parameter after the other.
  for (Values const& column : columns) {
    Values const weighted = weight_.times(column);
    double const information = dot(column, weighted);
    if (!(information > 0)) {
      return;
    }
    weight_.add_outer(-1 / information, weighted);
  }
  Values offsets;
  for (Measurement const& one : way.measurements) {
    offsets.insert(offsets.end(), one.offset.begin(), one.offset.end());
  }
  weighted_ = weight_.times(offsets);
  chi2_ = dot(offsets, weighted_);
  ndf_ = std::isfinite(chi2_) ? weight_.size() - static_cast<int>(columns.size()) : 0;
}

Response LinearTrack::response_to(std::span<Effect const> effects) const {
  Response response{{}, Square(static_cast<int>(effects.size()))};
  for (int j = 0; j < std::ssize(effects); ++j) {
    Effect const& own = effects[j];
    response.seen.push_back(dot(own.values, std::span(weighted_).subspan(own.first)));
    Values const weighted = weight_.times(own.values, own.first);
    for (int l = 0; l <= j; ++l) {
      response.weights(j, l) = response.weights(l, j) =
          dot(effects[l].values, std::span(weighted).subspan(effects[l].first));
    }
  }
  return response;
}

std::vector<Effect> moves_of(Trajectory const& way, Layout const& layout) {
  std::vector<Effect> moves;
  for (int i = 0; Measurement const& one : way.measurements) {
    PlacedHit const& hit = one.hit;
    std::array<PartShift, Layout::moves_per_part> const units{
        PartShift{.x = 1}, PartShift{.y = 1}, PartShift{.z = 1}, PartShift{.turn = 1}};
    // A layer has no turn.
    for (int k = 0; k < Layout::moves_per_part - (hit.is_in_gas() ? 0 : 1); ++k) {
      PartShift const& unit = units.at(k);
      Offset const by =
          hit.is_in_gas()
              ? offset_on_plane(layout.chamber, hit.part - layout.layer_count(), unit,
                                static_cast<float>(hit.place.x), static_cast<float>(hit.place.y))
              : Offset{unit.x, unit.y, unit.z};
      moves.push_back(effect_at(Layout::moves_per_part * hit.part + k, i,
                                seen_from(one.at, {by.x, by.y, by.z}), 1));
    }
    ++i;
  }
  return moves;
}

}  // namespace sagitta::calibration
