// The rounds of seeding, following and selecting that turn points into segments.
#include <algorithm>
#include <cmath>

#include "algorithms/tpc/segments.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// GeV. It is so low that the size of the rows sets the limit instead.
constexpr float default_min_pt = 0.01F;
/// Rows of a seeding window: enough for a chain with one hit to spare at each end.
constexpr int window_rows = 7;
/// Linked middle hits that make a seed. With their two outer neighbours, that is five points.
constexpr int seed_chain = 3;
/// A segment with fewer hits is too often chance.
constexpr int fewest_segment_hits = 5;
/// A circle is seen only if its radius spans so many rows.
constexpr float least_radius_rows = 6;

/// Which rows a pass seeds in, and how loosely.
struct PassPlan {
  std::vector<float> windows{};  ///< From 0, innermost, to 1, outermost; none for all rows.
  int stride = 1;                ///< From a row to its neighbours.
  float slope_y = 0;             ///< The largest |dy/dx| of a seed.
  float slope_z_factor = 1;      ///< Times the setting `max_slope_z`.
  float radius = 0;              ///< The smallest radius of curvature, over the chamber's.
  float length = 0;              ///< The fewest hits of a segment, over the rows.
};

/// The first passes take the long tracks, each from a single seed, starting where it is least
/// crowded. The later ones look harder at what is left.
std::vector<PassPlan> pass_plans() {
  PassPlan const outer{.windows = {0.85F}, .slope_y = 1.2F, .radius = 0.2F, .length = 0.2F};
  PassPlan const middle{.windows = {0.55F}, .slope_y = 1.5F, .radius = 0.2F, .length = 0.2F};
  PassPlan const inner{.windows = {0.3F}, .slope_y = 1.5F, .radius = 0.1F, .length = 0.15F};
  PassPlan const innermost{.windows = {0.08F}, .slope_y = 1.5F, .radius = 0.1F, .length = 0.12F};
  PassPlan const between{.windows = {0.2F, 0.45F, 0.7F, 0.97F},
                         .slope_y = 2,
                         .slope_z_factor = 1.3F,
                         .radius = 0.05F,
                         .length = 0.1F};
  PassPlan const every_row{.slope_y = 3, .slope_z_factor = 2, .length = 0.05F};
  PassPlan const over_gaps{.stride = 2, .slope_y = 3, .slope_z_factor = 2, .length = 0.05F};
  return {outer, middle, inner, innermost, between, every_row, over_gaps};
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

float widest_step(std::vector<PassRow> const& rows, Chamber const& chamber) {
  float widest = 0;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].is_middle || rows[i - 1].is_middle) {
      widest = std::max(widest, chamber.rows[rows[i].row].x - chamber.rows[rows[i - 1].row].x);
    }
  }
  return widest;
}

PassCuts cuts_of(PassPlan const& plan, Model const& model, float min_pt) {
  float const pitch = model.depth / to_float(model.row_count);
  float const radius = std::max(plan.radius * model.size, least_radius_rows * pitch);
  return {
      .max_slope_y = plan.slope_y,
      .max_slope_z = plan.slope_z_factor * model.cuts.max_slope_z,
      .max_curvature = std::min(1 / radius, std::abs(model.bend) / min_pt),
      .min_chain = seed_chain,
      .min_hits = std::max(fewest_segment_hits, truncate(plan.length * to_float(model.row_count)))};
}

}  // namespace

std::vector<Pass> plan_passes(RunTables& tables, Chamber const& on_host, Model const& model,
                              Settings const& settings) {
  std::vector<Pass> passes;
  for (PassPlan const& plan : pass_plans()) {
    auto const rows = rows_of(plan, model.row_count);
    passes.push_back({cuts_of(plan, model, settings.min_pt > 0 ? settings.min_pt : default_min_pt),
                      tables(rows), widest_step(rows, on_host)});
  }
  if (settings.tpc.max_slope_z == 0) {
    // Few points are left for the last pass, which can afford any track that crosses enough rows.
    float const run =
        on_host.rows[std::min(model.cuts.min_hits, model.row_count - 1)].x - on_host.rows[0].x;
    float& slope = passes.back().cuts.max_slope_z;
    slope = std::max(slope, model.half_length / run);
  }
  return passes;
}

Segments find_segments(Stream& stream, Points& points, Setup const& setup) {
  Model const& model = setup.model;
  points.occupancy = map_occupancy(stream, points, model);
  Selected selected{.claims = {stream, static_cast<std::size_t>(points.count)}};
  for (Pass const& pass : setup.passes) {
    auto const seeds = find_seeds(stream, points, pass, model);
    auto candidates = follow(stream, seeds, points, points.occupancy.view, pass.cuts, model);
    select_segments(stream, candidates, pass.cuts, model, points, selected);
  }
  return settle_shared_hits(stream, std::move(selected));
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
