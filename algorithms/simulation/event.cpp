// One event, in any detector.
#include <cmath>
#include <map>

#include "algorithms/simulation/parts.hpp"
#include "core/geometry/alignment.hpp"

namespace sagitta {
namespace {

void append_particle(Particle const& p, Truth& truth) {
  push(truth.px, p.pt * std::cos(p.phi));
  push(truth.py, p.pt * std::sin(p.phi));
  push(truth.pz, p.pt * std::sinh(p.eta));
  push(truth.vx, p.vx);
  push(truth.vy, p.vy);
  push(truth.vz, p.vz);
  push(truth.t0, p.t0);
  truth.charge.push_back(static_cast<std::int8_t>(p.charge));
  truth.pdg.push_back((p.species == 11 ? -p.species : p.species) * p.charge);
  truth.primary.push_back(p.primary ? 1 : 0);
  truth.origin.push_back(p.primary      ? origin::prompt
                         : p.parent > 0 ? origin::strange_decay
                                        : origin::other);
  truth.parent.push_back(p.parent);
  truth.parent_pdg.push_back(p.parent_pdg);
}

/// A collision is where its first primary starts. One without any has no row.
void append_collisions(std::vector<Particle> const& particles, Truth& truth) {
  TrueVertices& vertices = truth.vertices;
  std::map<int, int> rows;
  for (Particle const& p : particles) {
    if (p.primary && rows.try_emplace(p.collision, static_cast<int>(rows.size())).second) {
      push(vertices.x, p.vx);
      push(vertices.y, p.vy);
      push(vertices.z, p.vz);
    }
  }
  for (Particle const& p : particles) {
    truth.collision.push_back(rows.contains(p.collision) ? rows.at(p.collision) : -1);
  }
  vertices.offsets.push_back(vertices.z.size());
}

/// Moves the points of a table's last event to where a misaligned detector sees them.
template <class Table>
void misalign(Alignment const& alignment, SpacePoints const& points, Table& table) {
  if (alignment.shifts.empty() || points.x.empty()) {
    return;
  }
  for (std::size_t i = points.offsets[points.offsets.size() - 2]; i < points.x.size(); ++i) {
    Offset const by = alignment.at(points, i);
    table.x[i] -= by.x;
    table.y[i] -= by.y;
    table.z[i] -= by.z;
  }
}

}  // namespace

double mass_of(int species) {
  switch (species) {
    case 11:
      return 0.000511;
    case 321:
      return 0.49368;
    case 2212:
      return 0.93827;
    default:
      return 0.13957;
  }
}

float usual_field(Detector const& detector) {
  return detector.kind == DetectorKind::tpc ? 0.5F : 3.8F;
}

Response usual_response(Detector const& detector) {
  return detector.kind == DetectorKind::tpc ? Response{} : Response{.missing = 0.01, .noise = 0.3};
}

void simulate_event(Detector const& detector, Conditions const& conditions,
                    std::vector<Particle> const& particles, Response const& response,
                    Random& random, HitTable& hits, Truth& truth, MatchingTables* matching) {
  for (Particle const& particle : particles) {
    append_particle(particle, truth);
  }
  append_collisions(particles, truth);
  hits.is_clusters = detector.tpc.takes_clusters() && !response.as_points;
  Geometry const geometry = compile(detector, conditions);
  if (geometry.has_chamber) {
    std::vector<Path> paths;
    add_tpc_hits(geometry, conditions, particles, response, random, hits, truth, paths);
    if (matching != nullptr) {
      add_matching_hits(geometry, conditions.readout, particles, paths, response, random,
                        *matching);
      for (Source const& source : sources) {
        PointTable& table = (*matching)[source];
        misalign(alignment_of(geometry.matched[source]), table.view(), table);
      }
    }
  } else {
    add_silicon_hits(geometry, conditions, particles, response, random, hits, truth);
  }
  hits.offsets.push_back(hits.row.size());
  misalign(alignment_of(geometry), hits.points(), hits);
  truth.offsets.push_back(truth.px.size());
}

}  // namespace sagitta
