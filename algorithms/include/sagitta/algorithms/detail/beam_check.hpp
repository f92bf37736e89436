#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/geometry/geometry.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

namespace sagitta {

/// Tells from a silicon detector's tracks whether they come from the beam spot that was given. The
/// tracker looks only there, and loses most tracks if it is a few millimetres off.
class BeamCheck {
 public:
  BeamCheck(Detector const& detector, Conditions const& conditions, Settings const& settings);

  /// Keeps the first some thousand tracks.
  void add(Tracks const& tracks);

  /// What is wrong, with the place that the tracks show. `hits` is the number that they were found
  /// among; 0 if that is unknown.
  [[nodiscard]] std::optional<std::string> warning(std::uint64_t hits) const;

  /// A track's distance from the beam line, and the direction in which that is measured.
  struct Approach {
    double d0;
    double variance;
    double normal_x;
    double normal_y;
    double z0;
  };

 private:
  bool applies_;
  BeamSpot beam_;
  double d0_sigma_;
  bool takes_soft_;
  std::vector<Approach> tracks_;
  std::uint64_t hits_on_tracks_ = 0;
};

}  // namespace sagitta
