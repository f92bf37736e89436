#pragma once

#include "algorithms/fit/track_table.hpp"
#include "algorithms/following/trail.hpp"
#include "core/track/kalman.hpp"
#include "core/track/navigator.hpp"
#include "sagitta/core/settings.hpp"

// A *station* is a barrel of sensors inside or outside a TPC, whose hits a track takes one at a
// time.
namespace sagitta::SAGITTA_BACKEND::matching {

using following::Way;

/// One source's stations, as kernels read them.
struct Stations {
  following::Terrain terrain;  ///< Positions count from the axis.
  following::Course course;
  Ring ring;
  std::span<Direction<float> const> frames;  ///< Of the ring's sectors.
  float slope_variance;
  float time_variance;
  int min_hits;  ///< That a track must find here to keep any.
};

struct Model {
  Navigator navigator;
  float beam_x;
  float beam_y;
  float drift_per_bin;  ///< 0 in triggered readout.
  float alignment2;     ///< The variance of a TPC track's place against the stations.
  MatchingSettings cuts;
  FollowSettings branching;
  bool strict;

  /// Allows for what is unknown between a TPC and the stations: its alignment, and the track's
  /// time.
  SAGITTA_INLINE void loosen(TrackState<float>& t, float side, float time_variance) const {
    t.var(par_y) += alignment2;
    t.var(par_z) += alignment2 + square(side * drift_per_bin) * time_variance;
  }
};

/// Owns what a Model points to.
struct Setup {
  Setup(Stream& stream, Geometry const& geometry, Conditions const& conditions,
        Settings const& settings);

  RunTables tables;
  Model model{};
  PerSource<Stations> stations;
  float field_variation = 0;
};

/// In the frame of its sector, or in the one that points at it.
struct Hit {
  Direction<float> frame;
  float x;
  float y = 0;
  float z = 0;
  float var_u = 0;
  float var_v = 0;
  float slope = no_match;  ///< That value if there is none.
  float time = 0;
  int layer = no_layer;  ///< That value if it is invalid.

  [[nodiscard]] SAGITTA_INLINE Direction<float> place() const {
    return turned<float>({x, y}, frame);
  }
};

/// The hits of a batch, by input row.
struct Hits {
  Stations stations;
  Buffer<Hit> all;
  Buffer<int> event_offsets;
  Buffer<std::uint32_t> rejected;  ///< Per event.
  int events;
};

/// `name` and `first_event` only serve messages.
Hits locate_hits(Stream& stream, Staged<SpacePoints> const& input, Stations const& stations,
                 Model const& model, char const* name, std::size_t first_event);

/// Extends tracks that leave a TPC through the stations, and gives each hit to one track at most.
/// In continuous readout a track takes the time of its hits.
HitLists match(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits, Way way,
               Model const& model);

/// Filters each track through its listed hits, if it has `least` of them.
void filter_through(Stream& stream, Buffer<FittedTrack>& tracks, Hits const& hits,
                    HitLists const& lists, Way way, Model const& model, int least = 1);

/// Starts a fit anew, with each track's state as a guess. With `lists`, only for the tracks that
/// have `least` hits there, which get `flag`.
void start_anew(Stream& stream, Buffer<FittedTrack>& tracks, HitLists const* lists = nullptr,
                int least = 0, int flag = 0);

/// Takes each track from its first hit to the beam line, for its perigee.
void go_to_beam(Stream& stream, Buffer<FittedTrack>& tracks, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::matching
