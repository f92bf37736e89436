#pragma once

#include <variant>

#include "algorithms/calibration/parts.hpp"

// The hits of a track, in space and with their errors.
namespace sagitta::calibration {

struct Vector {
  double x = 0;
  double y = 0;
  double z = 0;
};

/// Stands for a variance that is not fitted.
inline constexpr int fixed_variance = -1;

struct PlacedHit {
  Vector place;                ///< With the alignment.
  std::array<Vector, 2> axes;  ///< Along which it has its errors: u and v.
  std::array<double, 2> variances;
  std::array<int, 2> fitted_as{fixed_variance, fixed_variance};  ///< As a Layout numbers them.
  int part;

  // The rest is for a hit in a TPC's gas, from the tracker's own fit.
  int row = no_layer;
  std::array<double, 2> residuals{};  ///< Unbiased. `variances` are theirs.
  bool in_fit = true;

  [[nodiscard]] bool is_in_gas() const { return row != no_layer; }
};

/// Some events, with their tracks and the residuals of those.
struct Sample {
  std::variant<SpacePoints, TpcClusters> hits;
  MatchingHits matching;
  Tracks const* tracks;
};

/// In the order of flight. In a TPC these are the hits of the first leg.
std::vector<PlacedHit> hits_of(Sample const& sample, std::size_t event, std::size_t track,
                               Layout const& layout);

}  // namespace sagitta::calibration
