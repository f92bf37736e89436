// The ends of segments: their states, and how far their tracks may go on.
#include "sagitta/algorithms/detail/tpc/tracks.hpp"
#include "sagitta/policies/detail/launch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// A segment that is left with fewer hits has no direction.
constexpr int min_fit_hits = 3;

struct StartOutwardFits {
  static constexpr char const* label = "sagitta::tpc::start_outward_fits";
  Segment const* segments;
  Fit* fits;

  SAGITTA_INLINE void operator()(int s) const {
    fits[s] = {
        segments[s].inner, 2 * s, segments[s].count >= min_fit_hits ? 1 : 0, 0, 0, 0, 0, false};
  }
};

struct StartInwardFits {
  static constexpr char const* label = "sagitta::tpc::start_inward_fits";
  Segment const* segments;
  Fit const* outer;
  TpcModel model;
  Fit* inner;
  float* reach;

  /// The path from an end along which another segment of its track may start.
  [[nodiscard]] SAGITTA_INLINE float reach_of(int end, Circle const& circle) const {
    float const gap = model.cuts.merge_gap * (model.outer_radius - model.inner_radius);
    if (curls(circle, model)) {
      return max(gap, 2 * pi / abs(circle.curvature));
    }
    int const row = hit_at(segments, end).at.row;
    int const rows_beyond = is_outer(end) ? model.row_count - 1 - row : row;
    return rows_beyond >= min_fit_hits ? gap : 0;
  }

  SAGITTA_INLINE void operator()(int s) const {
    Circle const circle = circle_of(framed(outer[s].at, model), model.bend);
    bool const fitted = outer[s].pieces > 0;
    reach[2 * s] = fitted ? reach_of(2 * s, circle) : 0;
    reach[2 * s + 1] = fitted ? reach_of(2 * s + 1, circle) : 0;
    // Where the track cannot go on, the state from following is good enough.
    bool const open = reach[2 * s] > 0;
    inner[s] = {open ? outer[s].at : segments[s].inner, 2 * s + 1, open ? 1 : 0, 0, 0, 0, 0, false};
  }
};

}  // namespace

SegmentFits fit_segments(Stream& stream, Segments const& segments, Points const& points,
                         TpcModel const& model) {
  int const count = segments.heads.count();
  SegmentFits fits{stream.buffer<Fit>(count), stream.buffer<Fit>(count),
                   stream.buffer<float>(2 * segments.heads.size())};
  launch(stream, count, StartOutwardFits{segments.heads.data(), fits.outer.data()});
  run_fits(stream, fits.outer, segments, nullptr, points, model);
  launch(stream, count,
         StartInwardFits{segments.heads.data(), fits.outer.data(), model, fits.inner.data(),
                         fits.reach.data()});
  run_fits(stream, fits.inner, segments, nullptr, points, model);
  return fits;
}

}  // namespace sagitta::SAGITTA_BACKEND
