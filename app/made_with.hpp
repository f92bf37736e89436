#pragma once

#include "io/tracks/track_file.hpp"
#include "options.hpp"

namespace sagitta::app {

/// What made a file of tracks. Each flag replaces its own part, and what the file does not state
/// is the events'.
class MadeWith {
 public:
  /// All three must outlive it.
  MadeWith(TrackFile const& tracks, EventFile const& events, ComputeOptions const& flags)
      : tracks_(tracks.file()), events_(events), flags_(flags) {}

  [[nodiscard]] Detector detector() const;
  [[nodiscard]] Settings settings() const;
  /// The readout and the beam line are the events'. Throws InputError if a map is in neither file.
  /// `held` gets the maps that are not the events'.
  [[nodiscard]] Conditions conditions(Detector const& detector, HeldMaps& held) const;
  /// The same without the field and the maps: what puts clusters in their places.
  [[nodiscard]] Conditions drift() const;

 private:
  /// Each tells whether the map is another file's than the events'.
  bool use_field(Detector const& detector, Conditions& conditions) const;
  bool use_calibration(Detector const& detector, Calibration& calibration) const;
  void check_unrecorded_field(float bz, Conditions const& conditions) const;
  [[nodiscard]] Calibration calibration_in(hdf5::Reader const& file,
                                           Detector const& detector) const;
  [[nodiscard]] bool states_conditions() const { return tracks_.number("bz").has_value(); }

  hdf5::Reader const& tracks_;
  EventFile const& events_;
  ComputeOptions const& flags_;
};

}  // namespace sagitta::app
