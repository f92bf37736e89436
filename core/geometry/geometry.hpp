#pragma once

#include "core/geometry/chamber.hpp"
#include "core/tables/sources.hpp"

namespace sagitta {

/// What is added to the hits of a layer or a pad plane, in cm. A plane's x and y are its own, and
/// it also has a turn about z, in radians.
struct PartShift {
  float x = 0;
  float y = 0;
  float z = 0;
  float turn = 0;
};

/// The sensors whose hits come in one table, by their layer numbers.
struct HitSource {
  std::vector<Sensor> sensors;
  /// If there are any, only hits on these pairs of an inner and an outer layer are connected.
  std::vector<std::array<int, 2>> pairs{};
  Ring ring{};            ///< That of all its sensors.
  float sigma_slope = 0;  ///< Of a hit's dy/dx in its sector's frame, where the ring has sectors.
  float time_error = 0;   ///< Of a hit in continuous readout, in a TPC's time bins.
  std::vector<DeadArea> dead_areas{};
  std::vector<PartShift> shifts{};  ///< By layer; empty if all are 0.
};

/// Where collisions happen, in cm.
struct BeamSpot {
  float x;
  float y;
  float z;
  float sigma_z;
  float slope_x = 0;
  float slope_y = 0;

  [[nodiscard]] SAGITTA_INLINE bool is_tilted() const { return slope_x != 0 || slope_y != 0; }
  /// The x and y of the beam line at some z.
  [[nodiscard]] SAGITTA_INLINE Direction<float> at(float at_z) const {
    return {x + slope_x * (at_z - z), y + slope_y * (at_z - z)};
  }
};

/// A detector under the conditions of a run: all that kernels, the simulation, import and display
/// know of its shape. The maps of the field and of distortions are large, and have tables of their
/// own.
struct Geometry {
  bool has_chamber = false;
  ChamberTable chamber;
  Resolution resolution;  ///< Of the chamber.
  Gas gas;
  float mip_dedx = 0;
  HitSource silicon;             ///< Those of a detector without a chamber.
  PerSource<HitSource> matched;  ///< Those around a chamber.
  std::vector<Surface> passive;  ///< What gives no hits.
  Extent extent;
  BeamSpot beam{};
  std::vector<PartShift> plane_shifts;  ///< Empty if all are 0.

  /// Calls `visit(sensor, source, layer)` for each sensor. The source is null for `silicon`.
  template <class Visit>
  void for_each_sensor(Visit const& visit) const {
    auto const each = [&](HitSource const& from, Source const* source) {
      for (int layer = 0; layer < std::ssize(from.sensors); ++layer) {
        visit(from.sensors[layer], source, layer);
      }
    };
    each(silicon, nullptr);
    for (Source const& source : sources) {
      each(matched[source], &source);
    }
  }
};

/// That of the conditions or, where they state none, that of the detector.
BeamSpot beam_of(Detector const& detector, Conditions const& conditions);
/// Has the conditions state a beam line.
void state_beam(BeamSpot const& beam, Conditions& conditions);

Geometry compile(Detector const& detector, Conditions const& conditions = {});

/// Multiplies every loss of energy by a factor.
void scale_losses(Geometry& geometry, float factor);

}  // namespace sagitta
