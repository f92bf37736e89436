#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta {

/// What a Calibrator does.
struct CalibratorOptions {
  bool align = false;          ///< Also shift silicon layers, and shift and turn a TPC's sectors.
  std::size_t tracks = 20000;  ///< A round takes no further event once it has so many.
  int max_rounds = 40;         ///< After these it gives up.
};

/// One number of a detector file.
struct CalibratedValue {
  std::string key;  ///< Such as "beam.x" or "layers[2].sigma_u".
  double before = 0;
  double after = 0;
  double uncertainty = 0;
  bool measured = false;  ///< If not, it is as it was.
};

/// Some of the unbiased residuals in a layer, or in a TPC's sector, along u and v.
struct PartResiduals {
  std::string part;
  std::array<std::vector<float>, 2> residuals{};  ///< cm
  std::array<std::vector<float>, 2> pulls{};      ///< Over their uncertainties.
};

/// What a Calibrator has found.
struct Calibrated {
  Detector detector;  ///< `to_toml` of sagitta/io/config.hpp gives its file.
  std::vector<CalibratedValue> values;
  std::vector<std::string> held_modes;  ///< The movements that the tracks cannot see.
  std::vector<std::string> notes;       ///< What was left as it was, and why.
  std::vector<PartResiduals> before;    ///< With the errors and the alignment that were given.
  std::vector<PartResiduals> after;
  int rounds = 0;
  std::size_t events = 0;  ///< Of the last round, as is the next.
  std::size_t tracks = 0;
};

/// Finds a detector's beam line, hit errors, material, alignment and dE/dx scale from its tracks.
/// It works in rounds over the same events, and holds none of them:
///
///     Calibrator calibrator(detector, conditions);
///     do {
///       for (SpacePoints const& some : batches) {
///         if (!calibrator.add(some)) break;
///       }
///     } while (calibrator.end_round());
///     Detector better = calibrator.result().detector;
///
/// The result does not depend on the threads, or on how the events are cut into batches.
class Calibrator {
 public:
  /// It starts from the values of `detector`, and from the beam line of `conditions`.
  Calibrator(Detector const& detector, Conditions const& conditions,
             CalibratorOptions const& options = {}, Settings const& settings = {},
             Execution const& execution = {});
  Calibrator(Calibrator&& other) noexcept;
  Calibrator& operator=(Calibrator&& other) noexcept;
  ~Calibrator();

  /// Takes the next events of a round, in host memory, and tells whether the round wants more.
  bool add(SpacePoints const& points, MatchingHits const& matching = {});
  /// The same for clusters.
  bool add(TpcClusters const& clusters, MatchingHits const& matching = {});

  /// Updates the values, and tells whether they need another round, from the first event again.
  /// Throws InputError if the events have too few tracks, or the values do not settle.
  bool end_round();

  /// Throws ConfigError before the last round has ended.
  [[nodiscard]] Calibrated const& result() const;

  /// How many hits are worth passing in one call.
  [[nodiscard]] std::size_t batch_hits() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sagitta
