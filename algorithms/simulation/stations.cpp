// What the silicon inside a TPC and the TRD outside it make of the particles that cross them.
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"

namespace sagitta {
namespace {

/// A TRD chamber is blind this far from its sector's edge, in cm, and beyond this slope.
constexpr double trd_dead_edge = 0.5;
constexpr double trd_max_slope = 1.5;

class Stations {
 public:
  Stations(PointTable& table, double time_error, Readout readout, Response const& response,
           Random& random)
      : table_(table),
        time_error_(time_error),
        timed_(readout == Readout::continuous),
        response_(response),
        random_(random) {
    table_.offsets.resize(std::max<std::size_t>(table_.offsets.size(), 1), 0);
  }

  void measure_silicon(Passage const& passage, Layer const& layer, double t0, int label) {
    Plane const place = passage.at.place * std::polar(1.0, error(layer.sigma_u) / layer.position);
    if (chance() >= response_.missing) {
      add(place, passage.at.z + error(layer.sigma_v), passage.layer, t0, label);
    }
  }

  void measure_tracklet(Passage const& passage, TrdGeometry const& trd, double t0, int label) {
    Layer const& layer = trd.layers[passage.layer];
    double const azimuth = trd_azimuth(trd, passage.at.place);
    double const y = std::imag(passage.at.place * std::polar(1.0, -azimuth)) + error(layer.sigma_u);
    double const slope = std::tan(passage.at.phi - azimuth) + error(trd.sigma_slope);
    if (chance() >= response_.missing && std::abs(slope) < trd_max_slope &&
        std::abs(y) < layer.position * std::tan(std::numbers::pi / trd.sectors) - trd_dead_edge) {
      add(Plane(layer.position, y) * std::polar(1.0, azimuth), passage.at.z + error(layer.sigma_v),
          passage.layer, t0, label);
      push(table_.slope, slope);
    }
  }

  /// A noise hit is a true one that is turned by some of `sectors`, with a z of its own.
  void end_event(int sectors) {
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
      push(table_.time, t0 + error(time_error_));
    }
  }

  PointTable& table_;
  double time_error_;
  bool timed_;
  Response const& response_;
  Random& random_;
  std::normal_distribution<> normal_;
};

}  // namespace

void add_matching_hits(Detector const& detector, Readout readout,
                       std::vector<Particle> const& particles, std::vector<Path> const& paths,
                       Response const& response, Random& random, MatchingTables& tables) {
  if (!detector.its.layers.empty()) {
    constexpr int any_azimuth = 1 << 16;
    Stations its(tables.its, detector.its.time_error, readout, response, random);
    for (int i = 0; i < std::ssize(paths); ++i) {
      for (Passage const& passage : paths[i].silicon) {
        its.measure_silicon(passage, detector.its.layers[passage.layer], particles[i].t0, i + 1);
      }
    }
    its.end_event(any_azimuth);
  }
  if (!detector.trd.layers.empty()) {
    Stations trd(tables.trd, detector.trd.time_error, readout, response, random);
    for (int i = 0; i < std::ssize(paths); ++i) {
      for (Passage const& passage : paths[i].trd) {
        trd.measure_tracklet(passage, detector.trd, particles[i].t0, i + 1);
      }
    }
    trd.end_event(detector.trd.sectors);
  }
}

}  // namespace sagitta
