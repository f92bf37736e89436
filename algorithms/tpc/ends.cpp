// The ends of segments: their states, and how far their tracks may go on.
#include "algorithms/tpc/tracks.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// An end reaches only as far as its curvature keeps it within this many cm of its track.
constexpr float max_drift_off = 6;

struct StartOutwardFits {
  static constexpr char const* label = "sagitta::tpc::start_outward_fits";
  ConstView<Segment> segments;
  View<Fit> fits;

  SAGITTA_INLINE void operator()(int s) const {
    fits[s] = {.at = segments[s].inner,
               .entry = 2 * s,
               .pieces = segments[s].count >= min_fit_hits ? 1 : 0};
  }
};

struct StartInwardFits {
  static constexpr char const* label = "sagitta::tpc::start_inward_fits";
  ConstView<Segment> segments;
  ConstView<Fit> outer;
  Model model;
  View<Fit> inner;
  View<float> reach;

  /// Whether a track that does not curl ends with the rows.
  [[nodiscard]] SAGITTA_INLINE bool is_at_wall(int end) const {
    int const row = hit_at(segments, end).at.row;
    return (is_outer(end) ? model.row_count - 1 - row : row) < min_fit_hits;
  }

  SAGITTA_INLINE void operator()(int s) const {
    bool const fitted = outer[s].pieces > 0;
    bool const curling = curls(circle_of(framed(outer[s].at, model), model.bend), model);
    for (int end = 2 * s; end < 2 * s + 2; ++end) {
      reach[end] = fitted && (curling || !is_at_wall(end))
                       ? model.cuts.merge_gap * (model.outer_radius - model.inner_radius)
                       : 0;
    }
    // Where the track cannot go on, the state from following is good enough.
    bool const open = reach[2 * s] > 0;
    inner[s] = {
        .at = open ? outer[s].at : segments[s].inner, .entry = 2 * s + 1, .pieces = open ? 1 : 0};
  }
};

/// A track that curls is seen again beyond its turning point, as far after it as it was before.
struct ExtendReach {
  static constexpr char const* label = "sagitta::tpc::extend_reach";
  EndStates states;
  Model model;
  View<float> reach;

  SAGITTA_INLINE void operator()(int end) const {
    if (reach[end] == 0) {
      return;
    }
    Circle const circle = circle_of(leaving(states, end, model), model.bend);
    if (curls(circle, model)) {
      float const half_turn = pi / abs(circle.curvature);
      float const to_turning_point =
          arc_to(circle, bearing(circle, 0.F, 0.F)) + (is_outer(end) ? half_turn : 0);
      float const ahead = to_turning_point < 1.5F * half_turn ? max(to_turning_point, 0.F) : 0;
      reach[end] = min(reach[end] + 2 * ahead, 2 * half_turn);
    }
    // The error across the track grows as the square of the path, up to that of the radius.
    float const curvature_error = abs(model.bend) * sqrt(states[end].state.var(par_qpt));
    if (curvature_error > max_drift_off * square(circle.curvature) / 2) {
      reach[end] = min(reach[end], sqrt(2 * max_drift_off / curvature_error));
    }
  }
};

}  // namespace

SegmentFits fit_segments(Stream& stream, Segments const& segments, Points const& points,
                         Model const& model) {
  int const count = segments.heads.count();
  SegmentFits fits{stream.buffer<Fit>(count), stream.buffer<Fit>(count),
                   stream.buffer<float>(2 * segments.heads.size())};
  launch(stream, count, StartOutwardFits{segments.heads, fits.outer});
  run_fits(stream, fits.outer, segments, points, model);
  launch(stream, count, StartInwardFits{segments.heads, fits.outer, model, fits.inner, fits.reach});
  run_fits(stream, fits.inner, segments, points, model);
  launch(stream, 2 * count, ExtendReach{fits.states(), model, fits.reach});
  return fits;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
