#pragma once

#include "algorithms/tpc/tracks.hpp"

// The steps of `mend_segments`. A segment that becomes a part of another keeps its number, with no
// hits, and its points keep their claims.
namespace sagitta::SAGITTA_BACKEND::tpc {

/// What is known of a segment while they are mended.
struct Standing {
  int host = no_segment;   ///< The segment that it has become a part of.
  bool is_active = true;   ///< It looks for other pieces in the next round.
  bool needs_fit = false;  ///< The states at its ends are out of date.
  bool sees_free_points = false;
};

struct Mending {
  Segments& segments;
  SegmentFits& fits;
  Buffer<Link>& links;
  Buffer<Standing> standings;
  /// By end: the end that takes over its link in the next `relink`, or `no_end` if it is cut.
  Buffer<int> heirs;
};

/// Makes one segment of those that are linked within a leg and a side.
void weld_links(Stream& stream, Mending& mending, Model const& model);

/// Lets each active segment look for another on its way, and joins the pairs that fit as one track.
/// Returns whether there were any.
bool join_pieces(Stream& stream, Mending& mending, Points const& points, Model const& model);

/// Gives the segments the free points on their way.
void gather_free_points(Stream& stream, Mending& mending, Points const& points, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
