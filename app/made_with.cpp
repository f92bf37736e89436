#include "made_with.hpp"

#include <fmt/format.h>

#include <cmath>

#include "sagitta/io/config.hpp"

namespace sagitta::app {

Detector MadeWith::detector() const {
  bool const is_stated = tracks_.text("detector") || tracks_.text("detector_toml");
  return flags_.detector.empty() && is_stated ? read_detector(tracks_)
                                              : flags_.detector_of(events_);
}

Settings MadeWith::settings() const {
  return flags_.settings(
      parse_settings(tracks_.text("configuration").value_or(""),
                     fmt::format("{}: the attribute configuration", tracks_.path().string())));
}

Conditions MadeWith::conditions(Detector const& detector, HeldMaps& held) const {
  if (!states_conditions()) {
    held = flags_.given_maps();
    return flags_.conditions_of(events_, detector);
  }
  Conditions conditions = events_.conditions(flags_.bz.value_or(0));
  held = {use_field(detector, conditions), use_calibration(detector, conditions.calibration)};
  return conditions;
}

Conditions MadeWith::drift() const {
  hdf5::Reader const& file = states_conditions() ? tracks_ : events_.file();
  Conditions conditions = events_.conditions(0);
  conditions.calibration.drift_per_bin = file.number("drift_per_bin");
  conditions.calibration.time_offset = static_cast<float>(file.number("time_offset").value_or(0));
  return conditions;
}

bool MadeWith::use_field(Detector const& detector, Conditions& conditions) const {
  if (flags_.bz) {
    return false;
  }
  if (!flags_.field_map.empty() || tracks_.has("/field/bz")) {
    use_field_map(flags_.field_map.empty() ? tracks_.path().string() : flags_.field_map, detector,
                  conditions);
    return true;
  }
  auto const bz = static_cast<float>(tracks_.number("bz").value_or(0));
  auto const recorded = tracks_.text(field_checksum);
  conditions.bz = bz;
  if (recorded != no_map && events_.file().has("/field/bz")) {
    use_field_map(events_.path(), detector, conditions);
  }
  if (recorded && recorded != checksum_of(conditions.field)) {
    tracks_.fail(
        fmt::format("its tracks were made with a field map that {} does not hold; name the field "
                    "with --field-map or --bz",
                    events_.path()));
  }
  if (!recorded) {
    check_unrecorded_field(bz, conditions);
  }
  return false;
}

/// Files of the first release state `bz`, but not whether that is the middle of a map.
void MadeWith::check_unrecorded_field(float bz, Conditions const& conditions) const {
  if (!conditions.field.empty()) {
    if (conditions.bz != bz) {
      tracks_.fail(
          fmt::format("its tracks were made in {} T and not with the field map of {}, and it does "
                      "not say with which; name the field with --field-map or --bz",
                      bz, events_.path()));
    }
  } else if (static_cast<float>(events_.file().number("bz").value_or(NAN)) != bz) {
    fmt::print(stderr,
               "sagitta: warning: {} does not say whether its {} T were those of a map, and they "
               "are taken as uniform; --field-map names a map\n",
               tracks_.path().string(), bz);
  }
}

Calibration MadeWith::calibration_in(hdf5::Reader const& file, Detector const& detector) const {
  Calibration calibration = load_calibration(file.path(), detector);
  if (has_gains_applied(tracks_) || has_gains_applied(events_.file())) {
    calibration.pad_gain.clear();
  }
  return calibration;
}

bool MadeWith::use_calibration(Detector const& detector, Calibration& calibration) const {
  if (!flags_.calibration.empty()) {
    calibration = calibration_in(hdf5::Reader(flags_.calibration), detector);
    return true;
  }
  if (!detector.tpc.takes_clusters()) {
    return false;
  }
  if (has_calibration(tracks_)) {
    calibration = calibration_in(tracks_, detector);
  }
  auto const recorded = tracks_.text(calibration_checksum);
  if (recorded == no_map || checksum_of(calibration) != no_map) {
    return true;
  }
  Calibration own =
      has_calibration(events_.file()) ? calibration_in(events_.file(), detector) : Calibration{};
  // Without a checksum, another calibration than the events' shows only in these two numbers.
  if (recorded ? recorded != checksum_of(own)
               : own.drift_per_bin != calibration.drift_per_bin ||
                     own.time_offset != calibration.time_offset) {
    tracks_.fail(
        fmt::format("its tracks were made with a calibration that {} does not hold; name one with "
                    "--calibration",
                    events_.path()));
  }
  calibration.pad_gain = std::move(own.pad_gain);
  calibration.distortion = std::move(own.distortion);
  return false;
}

}  // namespace sagitta::app
