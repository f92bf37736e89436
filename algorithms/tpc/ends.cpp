// The ends of segments: their states, and how far their tracks may go on.
#include "algorithms/tpc/tracks.hpp"
#include "policies/launch.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// An end reaches only as far as its curvature keeps it within this many cm of its track.
constexpr float max_drift_off = 6;
/// Where a track leaves through the last rows, its state there is only the guess of the fits
/// inwards. That from following is then carried to the last hits, of which so many will do.
constexpr int guess_hits = 24;
/// That is for tracks that would not curl even in a field that is this much stronger.
constexpr float stiffness_margin = 1.3F;

/// Some segments, or all.
struct Chosen {
  ConstView<int> which;

  SAGITTA_INLINE int operator[](int item) const { return is_given(which) ? which[item] : item; }
};

/// Whether a track that does not curl may go on beyond its inner end, through the bore or past it,
/// as a cosmic ray does. One that comes from a collision does not.
SAGITTA_INLINE bool may_pass_axis(FramedState const& inner, Model const& model) {
  Circle const circle = circle_of(inner, model.bend);
  auto const beam = bearing(circle, model.beam_x, model.beam_y);
  float const z = inner.state.p[par_z] + inner.state.p[par_tgl] * arc_to(circle, beam);
  return abs(miss_distance(circle, beam)) > model.beam_margin ||
         (!model.is_continuous && abs(z - model.beam_z) > collision_region(model));
}

/// Whether a track that does not curl ends with the rows. A rectangle may have others behind it.
SAGITTA_INLINE bool is_at_wall(ConstView<Segment> const& segments, int end, Model const& model) {
  int const row = hit_at(segments, end).at.row;
  return (is_outer(end) ? model.row_count - 1 - row : row) < min_fit_hits && model.has_sectors();
}

struct StartOutwardFits {
  static constexpr char const* label = "sagitta::tpc::start_outward_fits";
  Chosen chosen;
  ConstView<Segment> segments;
  Model model;
  View<Fit> fits;

  SAGITTA_INLINE void operator()(int item) const {
    int const s = chosen[item];
    Segment const& segment = segments[s];
    bool const has_fit = segment.count >= min_fit_hits;
    bool const is_guess = has_fit && !is_given(chosen.which) &&
                          is_at_wall(segments, 2 * s + 1, model) &&
                          !curls(circle_of(segment.inner, stiffness_margin * model.bend), model);
    fits[s] = {.at = segment.inner,
               .entry = 2 * s,
               .pieces = has_fit ? 1 : 0,
               .skipped = is_guess ? max(segment.count - guess_hits, 0) : 0};
  }
};

struct StartInwardFits {
  static constexpr char const* label = "sagitta::tpc::start_inward_fits";
  Chosen chosen;
  ConstView<Segment> segments;
  ConstView<Fit> outer;
  Model model;
  View<Fit> inner;
  View<float> reach;

  SAGITTA_INLINE void operator()(int item) const {
    int const s = chosen[item];
    bool const fitted = outer[s].pieces > 0;
    bool const curling = curls(circle_of(outer[s].at, model.bend), model);
    // From one rectangle to the next, a gap may be as long as the chamber.
    float const gap = model.cuts.merge_gap * model.depth +
                      (model.has_sectors() || model.sectors == 1 ? 0 : model.size - model.depth);
    for (int end = 2 * s; end < 2 * s + 2; ++end) {
      reach[end] = fitted && (curling || !is_at_wall(segments, end, model)) ? gap : 0;
    }
    // Where the track cannot go on, the state from following is good enough, unless the segment has
    // changed since. It also is at the wall of the bore, where no link comes from nearby.
    bool const is_needed = reach[2 * s] > 0 || (fitted && is_given(chosen.which));
    inner[s] = {.at = is_needed ? outer[s].at : segments[s].inner,
                .entry = 2 * s + 1,
                .pieces = is_needed ? 1 : 0};
    if (fitted && reach[2 * s] == 0 && may_pass_axis(segments[s].inner, model)) {
      reach[2 * s] = gap;
    }
  }
};

/// A track that curls is seen again beyond its turning point, as far after it as it was before. So
/// is one that passes the axis.
struct ExtendReach {
  static constexpr char const* label = "sagitta::tpc::extend_reach";
  Chosen chosen;
  EndStates states;
  Model model;
  View<float> reach;

  SAGITTA_INLINE void operator()(int item) const {
    int const end = 2 * chosen[segment_of(item)] + (is_outer(item) ? 1 : 0);
    if (reach[end] == 0) {
      return;
    }
    Circle const circle = circle_of(leaving(states, end), model.bend);
    float const to_axis = arc_to(circle, bearing(circle, 0.F, 0.F));
    if (curls(circle, model)) {
      float const half_turn = pi / abs(circle.curvature);
      // In a rectangle, the turning point is taken to be a quarter of a turn away.
      float const to_turning_point =
          model.has_sectors() ? to_axis + (is_outer(end) ? half_turn : 0) : 0.5F * half_turn;
      float const ahead = to_turning_point < 1.5F * half_turn ? max(to_turning_point, 0.F) : 0;
      reach[end] = min(reach[end] + 2 * ahead, 2 * half_turn);
    } else if (model.has_sectors() && !is_outer(end) && may_pass_axis(states[end], model)) {
      reach[end] += 2 * max(to_axis, 0.F);
    }
    // The error across the track grows as the square of the path, up to that of the radius.
    float const curvature_error = abs(model.bend) * sqrt(states[end].state.var(par_qpt));
    if (curvature_error > max_drift_off * square(circle.curvature) / 2) {
      reach[end] = min(reach[end], sqrt(2 * max_drift_off / curvature_error));
    }
  }
};

void fit_ends(Stream& stream, Selection const* which, Segments const& segments,
              Points const& points, Model const& model, SegmentFits& fits) {
  int const count = which != nullptr ? which->count : segments.heads.count();
  Chosen const chosen{which != nullptr ? which->indices.from(0) : View<int>()};
  launch(stream, count, StartOutwardFits{chosen, segments.heads, model, fits.outer});
  run_fits(stream, fits.outer, segments, points, model, {}, which);
  launch(stream, count,
         StartInwardFits{chosen, segments.heads, fits.outer, model, fits.inner, fits.reach});
  run_fits(stream, fits.inner, segments, points, model, {}, which);
  launch(stream, 2 * count, ExtendReach{chosen, fits.states(), model, fits.reach});
}

}  // namespace

SegmentFits fit_segments(Stream& stream, Segments const& segments, Points const& points,
                         Model const& model) {
  std::size_t const count = segments.heads.size();
  SegmentFits fits{stream.buffer<Fit>(count), stream.buffer<Fit>(count),
                   stream.buffer<float>(2 * count)};
  fit_ends(stream, nullptr, segments, points, model, fits);
  return fits;
}

void refit_segments(Stream& stream, Selection const& which, Segments const& segments,
                    Points const& points, Model const& model, SegmentFits& fits) {
  if (which.count > 0) {
    fit_ends(stream, &which, segments, points, model, fits);
  }
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
