#include "algorithms/tpc/model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/tables/invalid_hits.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

constexpr float default_min_pt = 0.01F;
/// Rows of a seeding window: enough for a chain with one hit to spare at each end.
constexpr int window_rows = 7;

Direction<float> direction(double angle) {
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

HitErrors hit_errors(Resolution const& r, float margin) {
  return {square(r.floor_y) + square(margin), square(r.floor_z) + square(margin),
          square(r.diffusion_y) / r.electrons_per_cm, square(r.diffusion_z) / r.electrons_per_cm,
          1 / (12 * r.electrons_per_cm)};
}

/// Which rows a pass seeds in, and how loosely.
struct PassPlan {
  std::vector<float> windows;  ///< From 0, innermost, to 1, outermost; none for all rows.
  int stride;
  float slope_y;
  float slope_z_factor;
  float radius;  ///< The smallest radius of curvature, over the chamber's.
  int min_chain;
  float length;  ///< The fewest hits of a segment, over the rows.
};

/// The first passes take the long tracks, each from a single seed, starting where it is least
/// crowded. The later ones look harder at what is left.
std::vector<PassPlan> pass_plans() {
  return {
      {{0.85F}, 1, 1.2F, 1, 0.2F, 3, 0.2F},
      {{0.55F}, 1, 1.5F, 1, 0.2F, 3, 0.2F},
      {{0.3F}, 1, 1.5F, 1, 0.1F, 3, 0.15F},
      {{0.08F}, 1, 1.5F, 1, 0.1F, 3, 0.12F},
      {{0.2F, 0.45F, 0.7F, 0.97F}, 1, 2, 1.3F, 0.05F, 3, 0.1F},
      {{}, 1, 3, 2, 0, 3, 0.05F},
      {{}, 2, 3, 2, 0, 3, 0.05F},
  };
}

std::vector<PassRow> rows_of(PassPlan const& plan, int row_count) {
  std::vector<PassRow> rows;
  auto const add = [&](int first, int last) {
    for (int row = first; row <= last; row += plan.stride) {
      rows.push_back({row, row > first && row + plan.stride <= last});
    }
  };
  if (plan.windows.empty()) {
    add(0, row_count - 1);
  }
  for (float const place : plan.windows) {
    int const first = truncate(place * to_float(row_count - window_rows));
    if (rows.empty() || first > rows.back().row) {
      add(first, first + window_rows - 1);
    }
  }
  return rows;
}

Pass make_pass(Stream& stream, PassPlan const& plan, TpcGeometry const& geometry,
               TpcModel const& model, float min_pt) {
  auto const rows = rows_of(plan, model.row_count);
  float widest = 0;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].is_middle || rows[i - 1].is_middle) {
      widest = std::max(widest, geometry.rows[rows[i].row].x - geometry.rows[rows[i - 1].row].x);
    }
  }
  // A circle must span several rows to be seen at all.
  float const pitch = (model.outer_radius - model.inner_radius) / to_float(model.row_count);
  float const radius = std::max(plan.radius * model.outer_radius, 6 * pitch);
  constexpr int fewest_hits = 5;
  PassCuts const cuts{plan.slope_y, plan.slope_z_factor * model.cuts.max_slope_z,
                      std::min(1 / radius, std::abs(model.bend) / min_pt), plan.min_chain,
                      std::max(fewest_hits, truncate(plan.length * to_float(model.row_count)))};
  return {cuts, stream.upload<PassRow>(rows), widest};
}

/// The dz/dx of the steepest track from the beam spot that crosses enough rows.
float steepest_slope(TpcGeometry const& geometry, TpcModel const& m) {
  // Particles that are made in the chamber are as steep as this in any detector: 72°.
  constexpr float least = 3;
  constexpr float most = 100;
  float const length = m.half_length + std::abs(m.beam_z) + 3 * m.beam_sigma_z;
  float const radius = geometry.rows[std::min(m.cuts.min_hits, m.row_count) - 1].x -
                       std::sqrt(square(m.beam_x) + square(m.beam_y));
  return std::clamp(length / std::max(radius, length / most), least, most);
}

/// Tracks are found in a uniform field, on points that are only roughly corrected. What that leaves
/// bends a track smoothly, and the searches allow for it as for more scattering.
void calibrate(Stream& stream, Calibration const& calibration, float field_variation,
               TpcSetup& setup) {
  TpcModel& m = setup.model;
  DistortionTable const table(calibration.distortion);
  setup.distortion = stream.upload<Shift>(table.nodes);
  setup.gains = stream.upload<float>(calibration.pad_gain);
  m.distortion = table.view;
  m.distortion.nodes = table.nodes.empty() ? nullptr : setup.distortion.data();
  m.time_offset = calibration.time_offset;

  // How much of each map's size the search must allow for, from simulation.
  constexpr float field_share = 0.5F;
  constexpr float radial_share = 2;
  constexpr float drift_share = 4;
  float const length = m.outer_radius - m.inner_radius;
  // The relative error of a curvature, and the path over which a filter feels it.
  float const bending = field_share * field_variation + radial_share * table.largest_dx / length;
  float const memory = 0.2F * length;
  m.search_medium.scattering += square(bending * m.bend) * memory;
  // Without the time, the drift is unknown, and even a straight track seems to bend.
  if (m.continuous()) {
    float const angle2 = square(drift_share * table.largest_change / square(length)) * memory;
    m.search_medium.least_qpt2 =
        std::max(m.search_medium.least_qpt2, angle2 / m.search_medium.scattering);
  }
}

}  // namespace

TpcSetup make_tpc_setup(Stream& stream, Detector const& detector, Conditions const& conditions,
                        Settings const& settings, Navigator const& around, float field_variation) {
  TpcGeometry const& geometry = detector.tpc;
  std::vector<RowModel> rows;
  rows.reserve(geometry.rows.size());
  std::vector<int> const first_pads = geometry.first_pads();
  for (PadRow const& row : geometry.rows) {
    rows.push_back({row.x, row.height, geometry.live_half_width(row), row.pad_width,
                    middle_pad(row.pads), first_pads[rows.size()],
                    1 / to_float(std::max(row.pads - 1, 1))});
  }
  std::vector<Direction<float>> frames(geometry.sectors);
  for (int sector = 0; sector < geometry.sectors; ++sector) {
    frames[sector] = direction(geometry.sector_azimuth(sector));
  }
  TpcSetup setup{{}, {}, stream.upload<RowModel>(rows), stream.upload<Direction<float>>(frames)};

  TpcModel& m = setup.model;
  double const half_angle = std::numbers::pi / geometry.sectors;
  m.rows = setup.rows.data();
  m.frames = setup.frames.data();
  m.row_count = static_cast<int>(rows.size());
  m.sectors = geometry.sectors;
  m.sides = conditions.readout == Readout::continuous ? 2 : 1;
  m.first_azimuth = static_cast<float>(geometry.sector_azimuth(0));
  m.wedge = static_cast<float>(std::tan(half_angle));
  m.next_sector = direction(2 * half_angle);
  m.half_length = geometry.half_length;
  m.drift_per_bin = geometry.drift_per_bin;
  m.inner_radius = rows.front().x;
  m.outer_radius = static_cast<float>(rows.back().x / std::cos(half_angle));
  m.turning_radius = std::max(1.1F * m.outer_radius, detector.extent().radius);
  m.walls = around.cylinders;
  m.wall_count = around.cylinder_count;

  m.field = around.field;
  m.bend = around.field.bend;
  m.beam_x = conditions.beam_x;
  m.beam_y = conditions.beam_y;
  m.beam_z = conditions.beam_z;
  m.beam_sigma_z = conditions.beam_sigma_z.value_or(detector.beam_sigma_z);
  m.errors = hit_errors(geometry.resolution, 0);
  m.search_errors = hit_errors(geometry.resolution, settings.tpc.search_margin);
  // 0.93 / β² is the Bethe formula, over its minimum, to 10% for βγ from 0.4 to 6.
  m.medium = {.scattering = square(highland) / geometry.gas.radiation_length,
              .loss = 0.93F * geometry.gas.mip_loss,
              .loss_memory = 10,
              .mass2 = square(settings.mass),
              .least_qpt2 = m.bend != 0 ? Medium{}.least_qpt2 : 1 / square(usual_pt)};
  m.search_medium = m.medium;
  m.search_medium.scattering *= settings.tpc.search_scattering;
  m.search_medium.loss_memory = m.outer_radius;
  calibrate(stream, conditions.calibration, field_variation, setup);
  if (!geometry.dead.empty()) {
    std::vector<std::uint8_t> dead(rows.size() * 2 * geometry.sectors);
    for (int line = 0; line < std::ssize(dead); ++line) {
      dead[line] = geometry.is_dead(line / m.row_count, line % m.row_count) ? 1 : 0;
    }
    setup.dead = stream.upload<std::uint8_t>(dead);
    m.dead = setup.dead.data();
  }
  m.pads_per_sector = first_pads.back();
  m.resolution = geometry.resolution;
  m.dedx = settings.dedx;
  m.cuts = settings.tpc;
  if (m.cuts.min_hits == 0) {
    m.cuts.min_hits = std::max(5, m.row_count / 10);
  }
  if (m.cuts.max_slope_z == 0) {
    m.cuts.max_slope_z = steepest_slope(geometry, m);
  }
  m.strict = settings.strict;

  for (PassPlan const& plan : pass_plans()) {
    setup.passes.push_back(make_pass(stream, plan, geometry, m,
                                     settings.min_pt > 0 ? settings.min_pt : default_min_pt));
  }
  if (settings.tpc.max_slope_z == 0) {
    // Few points are left for the last pass, which can afford any track that crosses enough rows.
    float const run = geometry.rows[std::min(m.cuts.min_hits, m.row_count - 1)].x - m.inner_radius;
    float& slope = setup.passes.back().cuts.max_slope_z;
    slope = std::max(slope, m.half_length / run);
  }
  return setup;
}

}  // namespace sagitta::SAGITTA_BACKEND
