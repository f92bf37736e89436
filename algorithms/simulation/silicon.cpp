// Particles through silicon layers: helices of at most half a turn that scatter and lose energy in
// each layer. With a field map or further material they are stepped through.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "algorithms/simulation/parts.hpp"
#include "core/track/units.hpp"

namespace sagitta {
namespace {

/// How far behind a layer its overlapping modules lie, over its depth.
constexpr double overlap_depth = 0.85;

struct Helix {
  Plane place;
  double z;
  double phi;
  double tgl;
  double curvature;

  [[nodiscard]] Helix after(double arc) const {
    double const half_turn = 0.5 * curvature * arc;
    double const chord = half_turn != 0 ? arc * std::sin(half_turn) / half_turn : arc;
    return {place + chord * std::polar(1.0, phi + half_turn), z + arc * tgl, phi + 2 * half_turn,
            tgl, curvature};
  }

  /// The path to a layer that is moved outwards by `offset`, if the helix meets it on its way out.
  [[nodiscard]] std::optional<double> arc_to(Sensor const& layer, double offset = 0) const {
    double const position = layer.position + std::copysign(offset, layer.position);
    double arc = (position - z) / tgl;
    if (layer.is_cylinder()) {
      arc = 0;
      double step = 1;
      for (int newton = 0; newton < 12 && std::abs(step) > 1e-9; ++newton) {
        Helix const at = after(arc);
        step = (position - std::abs(at.place)) / std::max(at.outwards(), 0.2);
        arc += step;
      }
    }
    Helix const at = after(arc);
    double const along = layer.is_cylinder() ? at.z : std::abs(at.place);
    bool const on_surface = !layer.is_cylinder() || std::abs(std::abs(at.place) - position) < 1e-6;
    bool const meets = arc > 1e-4 && std::abs(curvature * arc) < std::numbers::pi && on_surface &&
                       at.outwards() > 0 && along > layer.low && along < layer.high;
    return meets ? std::optional(arc) : std::nullopt;
  }

  /// The cosine between the heading and the radial direction.
  [[nodiscard]] double outwards() const {
    return std::abs(place) > 0.1 ? std::cos(phi - std::arg(place)) : 1;
  }
};

class Tracker {
 public:
  Tracker(HitSource const& source, Response const& response, Random& random, HitTable& hits,
          Truth& truth)
      : layers_(source.sensors),
        dead_areas_(source.dead_areas),
        response_(response),
        random_(random),
        hits_(hits),
        truth_(truth) {}

  void cross(Particle const& particle, int label, double bz) {
    Flight flight = flight_of(particle);
    double const bend = -bz * particle.charge * curvature_per_tesla;
    Helix helix{{particle.vx, particle.vy},
                particle.vz,
                particle.phi,
                std::sinh(particle.eta),
                bend / particle.pt};
    for (std::size_t left = layers_.size(); left > 0; --left) {
      auto next = layers_.end();
      std::optional<double> arc;
      for (auto layer = layers_.begin(); layer != layers_.end(); ++layer) {
        if (auto const own = helix.arc_to(*layer); own && (!arc || *own < *arc)) {
          arc = own;
          next = layer;
        }
      }
      if (!arc) {
        return;
      }
      helix = helix.after(*arc);
      flight = {helix.place, helix.z, helix.phi, helix.tgl, flight.pt, flight.charge, flight.mass};
      bool const goes_on = cross_wall(flight, *next, random_);
      helix = {helix.place, helix.z, flight.phi, flight.tgl, bend / flight.pt};
      if (!goes_on) {
        measure(helix, static_cast<std::uint16_t>(next - layers_.begin()), label);
        return;
      }
      measure_modules(helix, static_cast<std::uint16_t>(next - layers_.begin()), label);
    }
  }

  /// Measures a track that is on a layer, and maybe again in a module that overlaps.
  void measure_modules(Helix const& helix, std::uint16_t number, int label) {
    measure(helix, number, label);
    if (auto const behind = helix.arc_to(layers_[number], overlap_depth * layers_[number].depth);
        behind && chance() < response_.overlaps) {
      measure(helix.after(*behind), number, label);
    }
  }

  /// Noise follows the true hits along z or r, at any azimuth.
  void add_noise() {
    std::size_t const first = hits_.offsets.back();
    std::size_t const end = hits_.row.size();
    for (auto left = std::lround(response_.noise * static_cast<double>(end - first)); left > 0;
         --left) {
      std::size_t const like = std::uniform_int_distribution(first, end - 1)(random_);
      Plane const place = std::polar<double>(std::hypot(hits_.x[like], hits_.y[like]),
                                             2 * std::numbers::pi * chance());
      add(place, hits_.z[like], hits_.row[like], 0);
    }
  }

 private:
  double chance() { return std::uniform_real_distribution()(random_); }

  /// From a place to the middle of a strip that holds it, and that lies within its layer.
  double to_middle(Sensor const& layer, double along) {
    double const half = std::min(layer.strip_length, layer.high - layer.low) / 2;
    double const middle = along + half * (2 * chance() - 1);
    return std::min(std::max(middle, layer.low + half), layer.high - half) - along;
  }

  void measure(Helix const& at, std::uint16_t number, int label) {
    Sensor const& layer = layers_[number];
    double const r = std::abs(at.place);
    double const across = layer.sigma_u * normal_(random_);
    double const lengthwise = layer.strip_length > 0
                                  ? to_middle(layer, layer.is_cylinder() ? at.z : r)
                                  : layer.sigma_v * normal_(random_);
    Plane const error = Plane(across, lengthwise) * Plane(layer.stereo.cos, layer.stereo.sin);
    double const azimuth = std::arg(at.place);
    if (chance() < response_.missing ||
        layer.is_dead_at(dead_areas_, static_cast<float>(azimuth), static_cast<float>(r),
                         static_cast<float>(at.z))) {
      return;
    }
    if (layer.is_cylinder()) {
      add(std::polar(r, azimuth + error.real() / r), at.z + error.imag(), number, label);
    } else {
      // u and v are those of the hit, which for a strip lies far from the track.
      Plane const offset(error.imag(), error.real());
      double const turn = std::asin(std::clamp(error.real() / r, -1.0, 1.0));
      add(at.place + offset * std::polar(1.0, azimuth + turn), at.z, number, label);
    }
  }

  void add(Plane place, double z, std::uint16_t layer, int label) {
    push(hits_.x, place.real());
    push(hits_.y, place.imag());
    push(hits_.z, z);
    hits_.row.push_back(layer);
    truth_.hit_particle.push_back(label);
  }

  std::vector<Sensor> const& layers_;
  std::vector<DeadArea> const& dead_areas_;
  Response const& response_;
  Random& random_;
  HitTable& hits_;
  Truth& truth_;
  std::normal_distribution<> normal_;
};

}  // namespace

void add_silicon_hits(Geometry const& geometry, Conditions const& conditions,
                      std::vector<Particle> const& particles, Response const& response,
                      Random& random, HitTable& hits, Truth& truth) {
  Tracker tracker(geometry.silicon, response, random, hits, truth);
  Transport const transport(geometry, conditions);
  int label = 0;
  for (Particle const& particle : particles) {
    ++label;
    if (conditions.field.empty() && geometry.passive.empty()) {
      tracker.cross(particle, label, conditions.bz);
      continue;
    }
    for (auto const& [layer, at] : transport(particle, random).silicon) {
      tracker.measure_modules(
          {at.place, at.z, at.phi, at.tgl, advance(at, 1, conditions).phi - at.phi},
          static_cast<std::uint16_t>(layer), label);
    }
  }
  tracker.add_noise();
}

}  // namespace sagitta
