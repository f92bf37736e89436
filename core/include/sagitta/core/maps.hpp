#pragma once

#include <optional>
#include <vector>

// What has been measured of a detector and its magnet. Whatever is empty is ideal.
namespace sagitta {

struct Detector;

/// Evenly spaced nodes, in cm.
struct Axis {
  float first = 0;
  float last = 0;
  int nodes = 0;
  bool operator==(Axis const&) const = default;
};

/// A field on a grid, linear between its nodes. One that is the same at every azimuth has `r`, `z`,
/// `br` and `bz`. One in three dimensions has `x`, `y`, `z`, `bx`, `by` and `bz`.
struct FieldMap {
  Axis r{};
  Axis z{};
  std::vector<float> br{};  ///< Tesla, by r and z.
  std::vector<float> bz{};  ///< By r and z, or by x, y and z.
  Axis x{};
  Axis y{};
  std::vector<float> bx{};  ///< By x, y and z.
  std::vector<float> by{};

  [[nodiscard]] bool is_spatial() const { return !bx.empty() || !by.empty(); }
  [[nodiscard]] bool empty() const { return br.empty() && bz.empty() && !is_spatial(); }
  /// Throws ConfigError, naming the place, unless it is finite and covers the detector.
  void validate(Detector const& detector) const;
  bool operator==(FieldMap const&) const = default;
};

/// What takes a TPC cluster from where it seems to be to where it was made. Each row of each sector
/// has a grid, with a cubic spline between its nodes.
struct DistortionMap {
  int pad_nodes = 0;  ///< Evenly spaced from a row's first pad to its last.
  Axis drift{};       ///< Of the drift length that a cluster seems to have.
  /// In cm, by sector, row, pad node and drift node: along the sector's x and y, and along z.
  std::vector<float> dx{};
  std::vector<float> dy{};
  std::vector<float> dz{};

  [[nodiscard]] bool empty() const { return dx.empty() && dy.empty() && dz.empty(); }
  bool operator==(DistortionMap const&) const = default;
};

/// What has been measured of a TPC: gains, drift and distortions. Whatever is empty is ideal.
struct Calibration {
  /// The relative gain of each pad, by sector, row and pad. Charges are divided by it, and a pad
  /// with 0 is dead.
  std::vector<float> pad_gain{};
  std::optional<float> drift_per_bin{};  ///< cm, in place of the detector's.
  float time_offset = 0;                 ///< The time bin of a cluster that has not drifted.
  DistortionMap distortion{};

  /// Throws ConfigError, naming the place, if a value is impossible or does not suit the detector.
  void validate(Detector const& detector) const;
  bool operator==(Calibration const&) const = default;
};

}  // namespace sagitta
