#pragma once

#include "algorithms/fit/track_table.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/tpc/segments.hpp"

// From segments to tracks. Segment s has the *ends* 2s (inner) and 2s + 1 (outer). A track is a
// path that enters a segment by one end, leaves by the other and follows a link to the next.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// A segment that is left with fewer hits has no direction.
inline constexpr int min_fit_hits = 3;

inline constexpr int no_end = -1;
SAGITTA_INLINE int segment_of(int end) { return end >> 1; }
SAGITTA_INLINE int other_end(int end) { return end ^ 1; }
SAGITTA_INLINE bool is_outer(int end) { return (end & 1) != 0; }

/// The segment's hit at one of its ends.
SAGITTA_INLINE SegmentHit const& hit_at(ConstView<Segment> const& segments, int end) {
  Segment const& segment = segments[segment_of(end)];
  return segment.hits[is_outer(end) ? 0 : segment.count - 1];
}

/// A fit's starting guess comes from the same hits, so its covariance grows by this factor: enough
/// to count for nothing in the result, while a gross outlier among the first hits still shows.
inline constexpr float guess_inflation = 100;

/// One run of the filter over the hits of segments that all lead inwards, or all outwards.
struct alignas(16) Fit {
  FramedState at;    ///< Heading outwards. Before: a guess near the first hit. After: at the last.
  int entry;         ///< The end at which the run starts.
  int pieces;        ///< Segments to go through; 0 leaves the state as it is.
  int skipped = 0;   ///< Hits of the first segment that it leaves out.
  float flight = 0;  ///< 1 if the particle flies outwards, −1 if inwards, 0 if unknown.
  float shift = 0;   ///< Drift velocity · t0, where the fit is in true z.
  float chi2 = 0;
  int hits_used = 0;
  bool restarted = false;
  bool failed = false;
  bool is_put_off = false;   ///< Some hits seem to be off together, and must be looked at first.
  bool has_swerved = false;  ///< Many hits in a row were on one side of the track, as after a kink.
  int filler = 0;            ///< See `has_open_tail`.
};

struct Link {
  int end;
  float shift = 0;            ///< Across the electrode in continuous readout: drift velocity · t0.
  float shift_variance = -1;  ///< Negative for any other link.
};

/// The states at both ends of every segment.
struct EndStates {
  ConstView<Fit> inner;
  ConstView<Fit> outer;

  [[nodiscard]] SAGITTA_INLINE FramedState const& operator[](int end) const {
    return (is_outer(end) ? outer : inner)[segment_of(end)].at;
  }
};

struct SegmentFits {
  Buffer<Fit> inner;
  Buffer<Fit> outer;
  Buffer<float> reach;  ///< Per end: the path along which the track may go on; 0 if it cannot.

  [[nodiscard]] EndStates states() const { return {inner, outer}; }
};

/// Linked segments, in the order of flight.
struct Chain {
  int entry;  ///< The end at which the particle starts.
  int pieces = 0;
  int hits = 0;
  int flags = 0;
  float least_shift = 0;  ///< The range of drift velocity · t0 that keeps the hits in the chamber.
  float most_shift = 0;
  Link crossing{.end = no_end,
                .shift_variance = no_match};  ///< The best link across the electrode.
};

struct IsLongEnough {
  ConstView<Chain> chains;
  int min_hits;

  SAGITTA_INLINE bool operator()(int i) const { return chains[i].hits >= min_hits; }
};

/// The segments of a track up to where it first turns back. Scattering leaves later legs nothing to
/// say about the first hit.
struct Leg {
  int first;  ///< The end at which the particle starts.
  int last;
  int pieces;
};

/// The distance of a circle's centre from the axis, over its radius.
SAGITTA_INLINE float eccentricity(Circle const& circle) {
  float const k = circle.curvature;
  return sqrt(square(k * circle.x - circle.heading.sin) +
              square(k * circle.y + circle.heading.cos));
}

/// Whether the circle of a track turns back before it leaves the detector.
SAGITTA_INLINE bool curls(Circle const& circle, Model const& model) {
  if (!model.has_sectors()) {
    return 2 < abs(circle.curvature) * model.size;
  }
  return eccentricity(circle) + 1 < abs(circle.curvature) * model.turning_radius;
}

/// How far from `beam_z` a collision may be, in cm.
SAGITTA_INLINE float collision_region(Model const& model) { return 2 + 3 * model.beam_sigma_z; }

/// An end, heading away from its segment.
SAGITTA_INLINE FramedState leaving(EndStates const& states, int end) {
  FramedState track = states[end];
  if (!is_outer(end)) {
    reverse(track);
  }
  return track;
}

/// A track's `side`, from that of its first hit.
SAGITTA_INLINE float side_of(float first, int flags, Model const& model) {
  return model.is_continuous && (flags & track_flag::crosses_electrode) == 0 ? first : 0;
}

/// Moves a track on to the end of a final fit.
SAGITTA_INLINE void take_fit(Fit const& fit, Model const& model, FittedTrack& track) {
  track.first = fit.at;
  auto& t = track.first.state;
  if (model.bend == 0) {
    t.p[par_qpt] = 0;
  }
  if (track.starts_inwards) {
    reverse(track.first);
  }
  track.chi2 += fit.chi2;
  track.hits_fitted += fit.hits_used;
  track.flags |=
      (fit.restarted ? track_flag::fit_restarted : 0) | (fit.failed ? track_flag::fit_failed : 0);
  track.radius = sqrt(square(t.x) + square(t.p[par_y]));
  track.in_gas = {circle_of(track.first, model.bend), t.p[par_tgl]};
  track.knowledge = FittedTrack::Knowledge::chamber;
}

struct Smoothing;

/// What final fits have that those of single segments have not.
struct Final {
  ConstView<Link> links{};
  ConstView<ExactPoint> exact{};  ///< By point, in place of the segments' own.
  bool is_rough = false;          ///< The guesses may be centimetres off.
  Smoothing const* smoothing = nullptr;
};

/// Runs each fit in place. Final fits go through their links, in true z and in the whole field.
/// Without links, a fit covers one segment and allows for a heavier particle. Runs of hits that are
/// off together are marked in their segments, and lose weight. `which` may name some of the fits.
void run_fits(Stream& stream, Buffer<Fit>& fits, Segments const& segments, Points const& points,
              Model const& model, Final const& final = {}, Selection const* which = nullptr);

/// Fits each segment outwards and, if its track may go on at the inner end, inwards.
SegmentFits fit_segments(Stream& stream, Segments const& segments, Points const& points,
                         Model const& model);

/// Fits some segments anew, both ways.
void refit_segments(Stream& stream, Selection const& which, Segments const& segments,
                    Points const& points, Model const& model, SegmentFits& fits);

/// Pairs the ends that lie on one helix: over gaps, sector edges, the electrode, the turning
/// points of loopers and the inner bore. Returns a link for each end.
Buffer<Link> link_segments(Stream& stream, Segments const& segments, SegmentFits const& fits,
                           Points const& points, Model const& model);

/// Makes one segment of the pieces of each leg, whether they are linked, overlap, interleave or lie
/// in each other's gaps, and gives it the free points on its way.
void mend_segments(Stream& stream, Segments& segments, SegmentFits& fits, Buffer<Link>& links,
                   Points const& points, Model const& model);

/// The first leg of each chain, and the start of its fit against the flight.
Buffer<Fit> start_final_fits(Stream& stream, Buffer<Chain> const& chains, Segments const& segments,
                             SegmentFits const& fits, Buffer<Link> const& links, Model const& model,
                             Buffer<Leg>& legs);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
