#pragma once

#include <algorithm>

#include "algorithms/simulation/flight.hpp"

namespace sagitta {

double mass_of(int species);

inline void push(Column<float>& column, double value) {
  column.push_back(static_cast<float>(value));
}

/// The cell of an axis that holds a place, or is nearest to it, and the place in it from 0 to 1.
inline std::pair<int, double> cell_of(Axis const& axis, double place) {
  double const cells =
      std::clamp((place - axis.first) / (axis.last - axis.first), 0.0, 1.0) * (axis.nodes - 1);
  int const cell = std::min(static_cast<int>(cells), axis.nodes - 2);
  return {cell, cells - cell};
}

/// Where a particle goes through a row. y is along the row, and slopes are against its normal.
struct Crossing {
  int sector;
  int row;
  double y;
  double z;
  double slope_y;
  double slope_z;
  double ionisation;  ///< Over that of a minimum-ionising particle.
  double curvature;   ///< Of its path, taken towards +x.
};

/// The global place of a point that lies `y` along a row.
Plane place_on_row(Chamber const& chamber, int plane, PlaneRow const& row, double y);

/// Appends where a short step of transverse path `arc` crosses a row, if it does.
void add_row_crossing(Chamber const& chamber, Flight const& from, Flight const& to, double arc,
                      std::vector<Crossing>& crossings);

/// Where it goes outwards through a sensor.
struct Passage {
  int layer;
  Flight at;
};

struct Path {
  std::vector<Crossing> rows;
  std::vector<Passage> silicon;
  PerSource<std::vector<Passage>> matched;
};

/// Steps a particle through the field, the gas and the material until it leaves or stops.
class Transport {
 public:
  Transport(Geometry const& geometry, Conditions const& conditions);
  Path operator()(Particle const& particle, Random& random) const;

 private:
  struct Wall {
    Surface surface;
    Source const* source = nullptr;  ///< Null in a detector without a chamber.
    int layer = no_layer;            ///< That value if it gives no hits.
  };
  struct Step {
    Flight to;
    double arc;
    Wall const* wall;  ///< On which it ends, if any.
  };

  [[nodiscard]] double height_over(Wall const& wall, Flight const& at) const;
  [[nodiscard]] Step step_from(Flight const& from) const;
  /// Whether a place is in a TPC's gas, if its z is.
  [[nodiscard]] bool is_in_gas(Plane place) const;
  static void add_crossing(Wall const& wall, Flight const& at, Path& path);

  Geometry const& geometry_;
  Chamber chamber_;
  Conditions const& conditions_;
  std::vector<Wall> walls_;
  double step_ = 1;
  double gas_begins_ = 0;  ///< Radii, around sectors.
  double gas_ends_ = 0;
  Bounds box_{};  ///< That of rectangular planes.
};

/// Where a crossing seems to be, before the map corrects it: in one sector or, near an edge, in
/// none or in two.
std::vector<Crossing> distorted(Crossing const& crossing, Chamber const& chamber,
                                DistortionMap const& map);

/// Each appends the hits of an event and their labels. The first leaves each particle's `paths`.
void add_tpc_hits(Geometry const& geometry, Conditions const& conditions,
                  std::vector<Particle> const& particles, Response const& response, Random& random,
                  HitTable& hits, Truth& truth, std::vector<Path>& paths);
void add_silicon_hits(Geometry const& geometry, Conditions const& conditions,
                      std::vector<Particle> const& particles, Response const& response,
                      Random& random, HitTable& hits, Truth& truth);
void add_matching_hits(Geometry const& geometry, Readout readout,
                       std::vector<Particle> const& particles, std::vector<Path> const& paths,
                       Response const& response, Random& random, MatchingTables& tables);

}  // namespace sagitta
