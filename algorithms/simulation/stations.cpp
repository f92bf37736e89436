// What the sensors inside and outside a TPC make of the particles that cross them.
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// A flat chamber is blind this far from its sector's edge, in cm, and beyond this slope.
constexpr double flat_dead_edge = 0.5;
constexpr double flat_max_slope = 1.5;

class Stations {
 public:
  Stations(PointTable& table, HitSource const& source, Readout readout, Response const& response,
           Random& random)
      : table_(table),
        source_(source),
        timed_(readout == Readout::continuous),
        response_(response),
        random_(random) {
    table_.offsets.resize(std::max<std::size_t>(table_.offsets.size(), 1), 0);
  }

  void measure_round(Passage const& passage, double t0, int label) {
    Sensor const& layer = source_.sensors[passage.layer];
    Plane const place = passage.at.place * std::polar(1.0, error(layer.sigma_u) / layer.position);
    if (chance() >= response_.missing) {
      add(place, passage.at.z + error(layer.sigma_v), passage.layer, t0, label);
    }
  }

  void measure_flat(Passage const& passage, double t0, int label) {
    Sensor const& layer = source_.sensors[passage.layer];
    Ring const& ring = source_.ring;
    double const azimuth = ring.azimuth(ring.sector_at(std::arg(passage.at.place)));
    double const y = std::imag(passage.at.place * std::polar(1.0, -azimuth)) + error(layer.sigma_u);
    double const slope = std::tan(passage.at.phi - azimuth) + error(source_.sigma_slope);
    if (chance() >= response_.missing && std::abs(slope) < flat_max_slope &&
        std::abs(y) < layer.position * std::tan(std::numbers::pi / ring.sectors) - flat_dead_edge) {
      add(Plane(layer.position, y) * std::polar(1.0, azimuth), passage.at.z + error(layer.sigma_v),
          passage.layer, t0, label);
      push(table_.slope, slope);
    }
  }

  /// A noise hit is a true one that is turned by some sectors, with a z of its own.
  void end_event() {
    constexpr int any_azimuth = 1 << 16;
    int const sectors = source_.ring.is_round() ? any_azimuth : source_.ring.sectors;
    std::size_t const first = table_.offsets.back();
    std::size_t const end = table_.x.size();
    for (auto left = std::lround(response_.noise * static_cast<double>(end - first)); left > 0;
         --left) {
      std::size_t const like = std::uniform_int_distribution(first, end - 1)(random_);
      double const turn =
          2 * std::numbers::pi * std::uniform_int_distribution(1, sectors - 1)(random_) / sectors;
      add(Plane(table_.x[like], table_.y[like]) * std::polar(1.0, turn),
          table_.z[like] * (2 * chance() - 1), table_.layer[like], timed_ ? table_.time[like] : 0,
          0);
      if (!table_.slope.empty()) {
        push(table_.slope, chance() - 0.5);
      }
    }
    table_.offsets.push_back(table_.x.size());
  }

 private:
  double chance() { return std::uniform_real_distribution()(random_); }
  double error(double sigma) { return sigma * normal_(random_); }

  void add(Plane place, double z, int layer, double t0, int label) {
    push(table_.x, place.real());
    push(table_.y, place.imag());
    push(table_.z, z);
    table_.layer.push_back(static_cast<std::uint16_t>(layer));
    table_.particle.push_back(label);
    if (timed_) {
      push(table_.time, t0 + error(source_.time_error));
    }
  }

  PointTable& table_;
  HitSource const& source_;
  bool timed_;
  Response const& response_;
  Random& random_;
  std::normal_distribution<> normal_;
};

}  // namespace

void add_matching_hits(Geometry const& geometry, Readout readout,
                       std::vector<Particle> const& particles, std::vector<Path> const& paths,
                       Response const& response, Random& random, MatchingTables& tables) {
  for (Source const& source : sources) {
    HitSource const& own = geometry.matched[source];
    if (own.sensors.empty()) {
      continue;
    }
    Stations stations(tables[source], own, readout, response, random);
    for (int i = 0; i < std::ssize(paths); ++i) {
      for (Passage const& passage : paths[i].matched[source]) {
        own.ring.is_round() ? stations.measure_round(passage, particles[i].t0, i + 1)
                            : stations.measure_flat(passage, particles[i].t0, i + 1);
      }
    }
    stations.end_event();
  }
}

}  // namespace sagitta
