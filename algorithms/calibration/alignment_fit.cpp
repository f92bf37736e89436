#include "algorithms/calibration/alignment_fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sagitta::calibration {
namespace {

constexpr int moves = Layout::moves_per_part;
/// The widest prior of a shift, over the detector's radius. The uncertainties are those under it.
constexpr double prior_share = 1e-3;
/// A mode is held if the tracks know it so many times worse than they know a usual part among fixed
/// neighbours.
constexpr double unseen_ratio = 2;

/// Where a part is, as a whole. A layer goes all the way round, and has no place in x and y.
struct Middle {
  Vector place;
  double r;
  Direction<float> frame{1, 0};
};

Middle middle_of(int part, Layout const& layout) {
  if (part < layout.layer_count()) {
    Sensor const& layer = layout.layers[part];
    double const along = 0.5 * (layer.low + layer.high);
    return layer.is_cylinder() ? Middle{{0, 0, along}, layer.position}
                               : Middle{{0, 0, layer.position}, along};
  }
  Chamber const& chamber = layout.chamber;
  PadPlane const& plane = chamber.planes[part - layout.layer_count()];
  auto const [x, y] =
      turned<float>({plane.origin_x + pivot_of(chamber), plane.origin_y}, plane.frame);
  return {{x, y, chamber.cathode_z + 0.5 * plane.side * chamber.half_length},
          std::hypot(x, y),
          plane.frame};
}

/// `size(middle)` along a global axis, or for `axis` 3 as a turn about z.
template <class Size>
Values mode_of(Layout const& layout, int axis, Size const& size) {
  Values all;
  for (int part = 0; part < layout.part_count(); ++part) {
    Middle const middle = middle_of(part, layout);
    std::array<double, moves> move{};
    move.at(axis) = size(middle);
    double const x = move[0] - move[3] * middle.place.y;
    double const y = move[1] + move[3] * middle.place.x;
    auto const [cos, sin] = middle.frame;
    all.insert(all.end(), {x * cos + y * sin, y * cos - x * sin, move[2], move[3]});
  }
  return all;
}

struct Solution {
  Values changes;
  Square covariance;
  double evidence =
      -HUGE_VAL;  ///< The logarithm of the data's likelihood, but for the prior's own.
};

Solution solve_with(Square weights, Values const& moments, Values const& prior_variances) {
  for (int i = 0; i < weights.size(); ++i) {
    weights(i, i) += 1 / prior_variances[i];
  }
  auto const logarithm = weights.invert();
  if (!logarithm) {
    return {};
  }
  Values const best = weights.times(moments);
  return {best, weights, 0.5 * (dot(best, moments) - *logarithm)};
}

/// Takes the parts to be off by about as much as the tracks show of those that they measure well.
/// So what they hardly see gets no noise that is larger than that. A part that stands out widens
/// its own prior, and keeps its whole shift. `dimensions` are those that are not held.
Values likeliest_changes(Square const& weights, Values const& moments, int dimensions,
                         double widest) {
  constexpr double ratio = 1.5;
  constexpr int choices = 16;
  Solution best;
  double spread = widest;
  for (int choice = 0; choice < choices; ++choice) {
    double const tried = widest / std::pow(ratio, choice);
    Solution other = solve_with(weights, moments, Values(moments.size(), tried * tried));
    other.evidence -= dimensions * std::log(tried);
    if (other.evidence > best.evidence) {
      best = std::move(other);
      spread = tried;
    }
  }
  for (int iteration = 0; iteration < 3 && !best.changes.empty(); ++iteration) {
    Values variances;
    for (double const change : best.changes) {
      variances.push_back(spread * spread + change * change / 2);
    }
    best = solve_with(weights, moments, variances);
  }
  return best.changes;
}

/// A track that fits badly may have a wrong hit or a kink, and counts for less.
double trust_in(LinearTrack const& track) {
  double const excess = track.chi2() / (3 * track.ndf() + 6);
  return 1 / (1 + excess * excess);
}

}  // namespace

AlignmentFit::AlignmentFit(Layout const& layout)
    : prior_(prior_share * layout.geometry.extent.radius),
      is_free_(layout.part_count()),
      changes_(static_cast<std::size_t>(moves) * layout.part_count()),
      uncertainties_(changes_.size()),
      last_step_(changes_.size()),
      tracks_(layout.part_count()),
      gradient_(changes_.size()),
      weights_(moves * layout.part_count()) {
  // The hits of a sector lie evenly along its rows, about their middle.
  double const turn_lever = layout.chamber.depth / std::sqrt(12.);
  for (int part = 0; part < layout.part_count(); ++part) {
    levers_.insert(levers_.end(), {1, 1, 1, part < layout.layer_count() ? 0 : turn_lever});
  }
  auto const add = [&](std::string const& growth, int axes, auto const& size) {
    std::array const names{"a shift along x", "a shift along y", "a shift along z",
                           "a turn about z"};
    for (int axis = 0; axis < axes; ++axis) {
      modes_.push_back({names.at(axis) + growth, mode_of(layout, axis, size)});
    }
  };
  add(" of the whole detector", 4, [](Middle const& /*middle*/) { return 1.; });
  add(" that grows with the radius", 3, [](Middle const& middle) { return middle.r; });
  add(" that grows with z", 4, [](Middle const& middle) { return middle.place.z; });
  add(" that grows with the square of the radius, as a curvature does", 2,
      [](Middle const& middle) { return middle.r * middle.r; });
}

void AlignmentFit::add(Trajectory const& way, LinearTrack const& track, Layout const& layout) {
  for (int last = no_layer; Measurement const& one : way.measurements) {
    tracks_[one.hit.part] += one.hit.part != std::exchange(last, one.hit.part) ? 1 : 0;
  }
  std::vector<Effect> const effects = moves_of(way, layout);
  Response const response = track.response_to(effects);
  double const trust = trust_in(track);
  for (int j = 0; j < std::ssize(effects); ++j) {
    gradient_[effects[j].key] += trust * response.seen[j];
    for (int l = 0; l < std::ssize(effects); ++l) {
      weights_(effects[j].key, effects[l].key) += trust * response.weights(j, l);
    }
  }
}

std::vector<Values> AlignmentFit::hold_modes(std::vector<int> const& free, Square const& weights) {
  Values alone;
  int parts = 0;
  for (int i = 0; i < weights.size(); ++i) {
    alone.push_back(weights(i, i));
    parts += free[i] % moves == 0 ? 1 : 0;
  }
  double const least_weight = quantile(alone, 0.5) / (unseen_ratio * unseen_ratio);
  std::vector<Values> held;
  for (Mode& mode : modes_) {
    Values unit;
    for (int const parameter : free) {
      unit.push_back(mode.moves[parameter] * levers_[parameter]);
    }
    double const whole = dot(unit, unit);
    for (Values const& other : held) {
      std::ranges::transform(
          unit, other, unit.begin(),
          [shared = dot(unit, other)](double a, double b) { return a - shared * b; });
    }
    double const rest = dot(unit, unit);
    if (!(rest > 1e-6 * whole)) {
      continue;
    }
    std::ranges::transform(unit, unit.begin(), [rest](double a) { return a / std::sqrt(rest); });
    // For a move of 1 cm a part. What is held once stays so, or the rounds might never agree.
    mode.is_held = mode.is_held || parts * dot(unit, weights.times(unit)) < least_weight;
    if (mode.is_held) {
      held.push_back(unit);
    }
  }
  return held;
}

double AlignmentFit::step() {
  std::vector<int> free;
  for (int parameter = 0; parameter < weights_.size(); ++parameter) {
    int const part = parameter / moves;
    is_free_[part] = is_free_[part] || tracks_[part] >= fewest_tracks;
    if (is_free_[part] && levers_[parameter] > 0) {
      free.push_back(parameter);
    }
  }
  auto const count = static_cast<int>(free.size());
  Square weights(count);
  Values moments(count);
  for (int i = 0; i < count; ++i) {
    moments[i] = (dot(changes_, weights_.row(free[i])) - gradient_[free[i]]) / levers_[free[i]];
    for (int j = 0; j < count; ++j) {
      weights(i, j) = weights_(free[i], free[j]) / (levers_[free[i]] * levers_[free[j]]);
    }
  }
  tracks_.assign(tracks_.size(), 0);
  gradient_.assign(gradient_.size(), 0);
  weights_ = Square(weights_.size());
  if (free.empty()) {
    return 0;
  }

  std::vector<Values> const held = hold_modes(free, weights);
  double stiffest = 0;
  for (int i = 0; i < count; ++i) {
    stiffest = std::max(stiffest, weights(i, i));
  }
  for (Values const& unit : held) {
    weights.add_outer(1e4 * stiffest, unit);
  }
  Solution const wide = solve_with(weights, moments, Values(count, prior_ * prior_));
  Values const best =
      likeliest_changes(weights, moments, count - static_cast<int>(held.size()), prior_);
  if (wide.changes.empty() || best.empty()) {
    return HUGE_VAL;
  }
  Values whole(changes_.size());
  for (int i = 0; i < count; ++i) {
    int const parameter = free[i];
    uncertainties_[parameter] = std::sqrt(wide.covariance(i, i)) / levers_[parameter];
    whole[parameter] =
        (best[i] / levers_[parameter] - changes_[parameter]) / uncertainties_[parameter];
  }
  double const share = gain_.after(dot(whole, last_step_));
  last_step_ = whole;
  double largest = 0;
  for (int const parameter : free) {
    changes_[parameter] += share * whole[parameter] * uncertainties_[parameter];
    largest = std::max(largest, share * std::abs(whole[parameter]));
  }
  return largest;
}

std::vector<std::string> AlignmentFit::held_modes() const {
  std::vector<std::string> names;
  for (Mode const& mode : modes_) {
    if (mode.is_held) {
      names.push_back(mode.name);
    }
  }
  return names;
}

}  // namespace sagitta::calibration
