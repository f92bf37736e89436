// From the geometry and the settings to what the TPC's kernels read.
#include "algorithms/tpc/model.hpp"

#include <algorithm>
#include <cmath>

#include "core/geometry/alignment.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Without a setting, a track needs a hit in one row of so many, and no fewer than the next.
constexpr int rows_per_hit = 10;
constexpr int fewest_track_hits = 5;
/// The path over which a final fit takes the error of the energy loss to hold, in cm.
constexpr float fit_loss_memory = 10;
/// A looper is seen again if it turns back within this many outer radii, or within the detector.
constexpr float turning_margin = 1.1F;
/// Two clusters become one within about four of their widths, which moves each by half of that.
constexpr float widths_per_run = 2;
/// The share of the bore's radius within which the collisions are, wherever the beam is said to be.
constexpr float beam_share = 0.1F;

HitErrors hit_errors(Resolution const& r, float margin) {
  return {.floor_y2 = square(r.floor_y) + square(margin),
          .floor_z2 = square(r.floor_z) + square(margin),
          .diffusion_y2 = square(r.diffusion_y) / r.electrons_per_cm,
          .diffusion_z2 = square(r.diffusion_z) / r.electrons_per_cm,
          // Electrons lie evenly along the track, so each has a variance of 1/12 of its length².
          .slope2 = 1 / (12 * r.electrons_per_cm)};
}

/// The dz/dx of the steepest track from the beam spot that crosses enough rows.
float steepest_slope(Chamber const& on_host, Model const& m) {
  // Particles that are made in the chamber are as steep as this in any detector: 72°.
  constexpr float least = 3;
  constexpr float most = 100;
  if (!m.has_sectors()) {
    return least;
  }
  float const length = std::max(m.high_z - m.beam_z, m.beam_z - m.low_z) + 3 * m.beam_sigma_z;
  float const radius = on_host.rows[std::min(m.cuts.min_hits, m.row_count) - 1].x -
                       std::sqrt(square(m.beam_x) + square(m.beam_y));
  return std::clamp(length / std::max(radius, length / most), least, most);
}

/// Tracks are found in a uniform field, on points that are only roughly corrected. What that leaves
/// bends a track smoothly, and the searches allow for it as for more scattering.
void allow_for_maps(DistortionTable const& distortion, float field_variation, Model& m) {
  // How much of each map's size the search must allow for, from simulation.
  constexpr float field_share = 0.5F;
  constexpr float radial_share = 2;
  constexpr float drift_share = 4;
  float const length = m.depth;
  // The relative error of a curvature, and the path over which a filter feels it.
  float const bending =
      field_share * field_variation + radial_share * distortion.largest_dx / length;
  float const memory = 0.2F * length;
  m.search_medium.scattering += square(bending * m.bend) * memory;
  // Without the time, the drift is unknown, and even a straight track seems to bend.
  if (m.is_continuous) {
    float const angle2 = square(drift_share * distortion.largest_change / square(length)) * memory;
    m.search_medium.least_qpt2 =
        std::max(m.search_medium.least_qpt2, angle2 / m.search_medium.scattering);
  }
}

}  // namespace

Setup::Setup(Stream& stream, Geometry const& geometry, Calibration const& calibration,
             Settings const& settings, Navigator const& around, float field_variation)
    : tables(stream), gains(tables(calibration.pad_gain)) {
  Model& m = model;
  static_cast<Chamber&>(m) = geometry.chamber.view(tables);
  m.sides = m.is_continuous ? m.plane_count / m.sectors : 1;
  m.turning_radius = std::max(turning_margin * m.size, geometry.extent.radius);
  m.walls = around.cylinders;
  m.field = around.field;
  m.bend = around.field.bend;
  m.beam_x = geometry.beam.x;
  m.beam_y = geometry.beam.y;
  m.beam_z = geometry.beam.z;
  m.beam_sigma_z = geometry.beam.sigma_z;
  m.resolution = geometry.resolution;
  m.errors = hit_errors(geometry.resolution, 0);
  m.search_errors = hit_errors(geometry.resolution, settings.tpc.search_margin);

  m.medium = medium_of(geometry.gas, around.mass2, around.least_qpt2);
  m.medium.loss_memory = fit_loss_memory;
  m.search_medium = m.medium;
  m.search_medium.scattering *= settings.tpc.search_scattering;
  m.search_medium.loss_memory = m.size;
  DistortionTable const distortion(AlignedDistortion(geometry, calibration.distortion).map());
  m.distortion = distortion.view(tables);
  allow_for_maps(distortion, field_variation, m);

  Chamber const on_host = geometry.chamber.view();
  std::vector<float> row_fours;
  for (PlaneRow const& row : on_host.rows) {
    row_fours.insert(row_fours.end(), {row.x, row.height, row.live, row.pad_width});
  }
  m.row_fours = tables(row_fours);
  m.dedx = settings.dedx;
  m.mip_dedx = geometry.mip_dedx;
  m.strict = settings.strict;
  m.cuts = settings.tpc;
  if (m.cuts.min_hits == 0) {
    m.cuts.min_hits = std::max(fewest_track_hits, m.row_count / rows_per_hit);
  }
  if (m.cuts.run_error == 0) {
    Resolution const& r = geometry.resolution;
    m.cuts.run_error =
        widths_per_run * std::sqrt(square(r.response_y) + square(r.diffusion_y) * m.usual_drift());
  }
  bool const has_edges = !m.has_sectors() || on_host.rows[0].live < on_host.rows[0].half_width;
  m.edge_width = has_edges ? m.cuts.edge_width * m.cuts.run_error : 0;
  m.beam_margin = beam_share * (m.has_sectors() ? m.inner_radius : 0.5F * m.depth);
  if (m.cuts.max_slope_z == 0) {
    m.cuts.max_slope_z = steepest_slope(on_host, m);
  }
  passes = plan_passes(tables, on_host, m, settings);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
