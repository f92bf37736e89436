#pragma once

#include "sagitta/algorithms/detail/tpc/segments.hpp"

// From segments to tracks. Segment s has the *ends* 2s (inner) and 2s + 1 (outer). A track is a
// path that enters a segment by one end, leaves by the other and follows a link to the next.
namespace sagitta::SAGITTA_BACKEND {

inline constexpr int no_end = -1;
SAGITTA_INLINE int segment_of(int end) { return end >> 1; }
SAGITTA_INLINE int other_end(int end) { return end ^ 1; }
SAGITTA_INLINE bool is_outer(int end) { return (end & 1) != 0; }

/// The segment's hit at one of its ends.
SAGITTA_INLINE SegmentHit const& hit_at(Segment const* segments, int end) {
  Segment const& segment = segments[segment_of(end)];
  return segment.hits[is_outer(end) ? 0 : segment.count - 1];
}

/// One run of the filter over the hits of segments that all lead inwards, or all outwards.
struct Fit {
  SectorState at;  ///< Before: a guess near the first hit. After: the state at the last.
  int entry;       ///< The end at which the run starts.
  int pieces;      ///< Segments to go through; 0 leaves the state as it is.
  float flight;    ///< 1 if the particle flies outwards, −1 if inwards, 0 if unknown.
  float shift;     ///< Drift velocity · t0, where the fit is in true z.
  float chi2;
  int hits_used;
  bool restarted;
};

struct Link {
  int end;
  float shift;  ///< Across the electrode in continuous readout: drift velocity · t0.
  float shift_variance;
};

/// The states at both ends of every segment.
struct EndStates {
  Fit const* inner;
  Fit const* outer;

  [[nodiscard]] SAGITTA_INLINE SectorState const& operator[](int end) const {
    return (is_outer(end) ? outer : inner)[segment_of(end)].at;
  }
};

struct SegmentFits {
  Buffer<Fit> inner;
  Buffer<Fit> outer;
  Buffer<float> reach;  ///< Per end: the path along which the track may go on; 0 if it cannot.

  [[nodiscard]] EndStates states() const { return {inner.data(), outer.data()}; }
};

/// Linked segments, in the order of flight.
struct Chain {
  int entry;  ///< The end at which the particle starts.
  int pieces;
  int hits;
  int flags;
  float least_shift;  ///< The range of drift velocity · t0 that keeps the hits in the chamber.
  float most_shift;
  Link crossing;  ///< The best link across the electrode; its end is `no_end` without one.
};

/// Whether the circle of a track turns back before the outer wall.
SAGITTA_INLINE bool curls(Circle const& circle, TpcModel const& model) {
  constexpr float tolerance = 1.1F;
  float const k = circle.curvature;
  float const centre =
      sqrt(square(k * circle.x - circle.heading.sin) + square(k * circle.y + circle.heading.cos));
  return centre + 1 < abs(k) * tolerance * model.outer_radius;
}

SAGITTA_INLINE FramedState framed(SectorState const& at, TpcModel const& model) {
  return {at.state, model.frames[at.sector]};
}

/// An end, heading away from its segment.
SAGITTA_INLINE FramedState leaving(EndStates const& states, int end, TpcModel const& model) {
  FramedState track = framed(states[end], model);
  if (!is_outer(end)) {
    reverse(track);
  }
  return track;
}

/// Runs each fit in place. Final fits go through `links` and work in true z; without links, a
/// fit covers one segment and allows for a heavier particle.
void run_fits(Stream& stream, Buffer<Fit>& fits, Segments const& segments, Link const* links,
              Points const& points, TpcModel const& model);

/// Fits each segment outwards and, if its track may go on at the inner end, inwards.
SegmentFits fit_segments(Stream& stream, Segments const& segments, Points const& points,
                         TpcModel const& model);

/// Pairs the ends that lie on one helix: over gaps, sector edges, the electrode, the turning
/// points of loopers and the inner bore. Returns a link for each end.
Buffer<Link> link_segments(Stream& stream, Segments const& segments, SegmentFits const& fits,
                           int events, TpcModel const& model);

/// Makes a chain of each set of linked segments that has enough hits, and finds its direction.
Buffer<Chain> build_chains(Stream& stream, Segments const& segments, SegmentFits const& fits,
                           Buffer<Link> const& links, TpcModel const& model);

/// Fits the first leg of each chain against its flight.
Buffer<Fit> fit_chains(Stream& stream, Buffer<Chain> const& chains, Segments const& segments,
                       SegmentFits const& fits, Buffer<Link> const& links, Points const& points,
                       TpcModel const& model);

/// Takes the tracks to the beam line, and sorts them into columns.
TrackTable write_tracks(Stream& stream, Buffer<Chain> const& chains, Buffer<Fit> const& fits,
                        Segments const& segments, Buffer<Link> const& links, Points& points,
                        TpcModel const& model);

}  // namespace sagitta::SAGITTA_BACKEND
