#pragma once

#include <string>

#include "algorithms/calibration/gain.hpp"
#include "algorithms/calibration/linear_track.hpp"

namespace sagitta::calibration {

/// The global least-squares fit of all parts' shifts and turns, as changes to those that were
/// given.
class AlignmentFit {
 public:
  /// A part that fewer tracks cross stays as it was.
  static constexpr int fewest_tracks = 50;

  explicit AlignmentFit(Layout const& layout);

  void add(Trajectory const& way, LinearTrack const& track, Layout const& layout);

  /// Moves the parts by what was added since the last step, and returns the largest move over its
  /// uncertainty.
  double step();

  /// In cm, or in radians for a turn.
  [[nodiscard]] double change(int parameter) const { return changes_[parameter]; }
  /// 0 for one that stays as it was.
  [[nodiscard]] double uncertainty(int parameter) const { return uncertainties_[parameter]; }
  [[nodiscard]] std::vector<std::string> held_modes() const;

 private:
  /// A movement of many parts that may leave all tracks as good as they were.
  struct Mode {
    std::string name;
    Values moves;  ///< By parameter.
    bool is_held = false;
  };

  /// Decides which modes the tracks cannot see, and returns orthonormal vectors for them. These and
  /// the `weights` are by free parameter, and in cm.
  std::vector<Values> hold_modes(std::vector<int> const& free, Square const& weights);

  double prior_;   ///< What a part is taken to be off by at most, in cm.
  Values levers_;  ///< By parameter: the cm that a unit of it moves hits by; 0 if there is none.
  std::vector<Mode> modes_;
  std::vector<bool> is_free_;  ///< By part.
  Values changes_;
  Values uncertainties_;
  Values last_step_;         ///< Over the uncertainties.
  Gain gain_;                ///< One for all, which keeps the held modes still.
  std::vector<int> tracks_;  ///< By part.
  Values gradient_;
  Square weights_;
};

}  // namespace sagitta::calibration
