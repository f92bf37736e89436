// A particle's true parameters, and how far its track is from them.
#include <cmath>
#include <numbers>

#include "core/geometry/geometry.hpp"
#include "core/track/units.hpp"
#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta {
namespace {

struct TruePerigee {
  double d0;
  double z0;
  double phi;
};

Direction<float> beam_line_at(Conditions const& run, float z) {
  return BeamSpot{run.beam_x, run.beam_y, run.beam_z, 0, run.beam_slope_x, run.beam_slope_y}.at(z);
}

/// Where the helix on which a particle starts is closest to the beam line.
TruePerigee true_perigee(TrueParticle const& particle, Truth const& truth,
                         TruthContext const& context) {
  if (!context.has_vertices) {
    return {NAN, NAN, particle.phi};
  }
  std::size_t const row = particle.row;
  auto const [beam_x, beam_y] = beam_line_at(context.run, truth.vz[row]);
  double const x = truth.vx[row] - beam_x;
  double const y = truth.vy[row] - beam_y;
  double const ahead = x * std::cos(particle.phi) + y * std::sin(particle.phi);
  double const left = y * std::cos(particle.phi) - x * std::sin(particle.phi);
  double const curvature = double{bend_of(context.run.bz)} * truth.charge[row] / particle.pt;
  double const turn = std::atan2(curvature * ahead, 1 + curvature * left);
  double const arc = curvature != 0 ? turn / curvature : ahead;
  // The distance to the circle's centre less its radius, in a form that holds for a line too.
  double const d0 = (curvature * (x * x + y * y) + 2 * left) /
                    (1 + std::hypot(curvature * ahead, 1 + curvature * left));
  return {d0, truth.vz[row] - arc * std::sinh(particle.eta), particle.phi - turn};
}

}  // namespace

TrueParticle::TrueParticle(HitTable const& hits, Truth const& truth, std::size_t in_truth,
                           ParticleMatch const& match, TruthContext const& context)
    : row(in_truth), rows(match.rows), primary(truth.primary[row] != 0) {
  if (context.has_momenta) {
    pt = std::hypot(truth.px[row], truth.py[row]);
    eta = std::asinh(truth.pz[row] / pt);
    phi = std::atan2(double{truth.py[row]}, double{truth.px[row]});
    if (context.has_vertices) {
      auto const [x, y] = beam_line_at(context.run, truth.vz[row]);
      radius = std::hypot(truth.vx[row] - x, truth.vy[row] - y);
    }
  } else if (auto const hit = match.innermost) {
    auto const [x, y] = beam_line_at(context.run, hits.z[*hit]);
    radius = std::hypot(hits.x[*hit] - x, hits.y[*hit] - y);
    eta = std::asinh((hits.z[*hit] - context.run.beam_z) / radius);
    phi = std::atan2(double{hits.y[*hit] - y}, double{hits.x[*hit] - x});
  }
}

Entry TrueParticle::entry(double value) const {
  return {static_cast<float>(pt), static_cast<float>(eta), static_cast<float>(phi),
          static_cast<float>(value)};
}

void TrueParticle::add_track(Truth const& truth, ParticleMatch const& match, Tracks const& found,
                             TruthContext const& context, Entries& entries) const {
  std::size_t const track = match.best;
  entries.completeness.push_back(entry(static_cast<double>(match.best_hits) / match.hits));
  entries.holes.push_back(entry(found.holes[track]));
  entries.clones.push_back(entry(match.tracks - 1));
  if (!context.has_momenta) {
    return;
  }
  TruePerigee const known = true_perigee(*this, truth, context);
  if (found.charge[track] != 0) {
    entries.pt_error.push_back(entry(found.pt[track] / pt - 1));
    entries.phi_error.push_back(
        entry(std::remainder(found.phi[track] - known.phi, 2 * std::numbers::pi)));
  }
  // A track has a pT, if only an infinite one, once it is fitted.
  if (context.has_vertices && found.pt[track] > 0) {
    entries.d0_error.push_back(entry(found.d0[track] - known.d0));
    if (measures_z0(found, track)) {
      entries.z0_error.push_back(entry(found.z0[track] - known.z0));
    }
  }
}

}  // namespace sagitta
