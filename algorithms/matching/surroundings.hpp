#pragma once

#include <vector>

#include "algorithms/matching/stations.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

/// A batch's hits in all the stations around a TPC. Each call passes over the sources that have no
/// table of hits, and takes the others in the order in which a track meets them.
class Surroundings {
 public:
  /// `first_event` only serves messages.
  Surroundings(Stream& stream, PerSource<Staged<SpacePoints>> const& input, Setup const& setup,
               std::size_t first_event);

  [[nodiscard]] Model const& model() const { return model_; }
  /// For the fits that follow.
  void assume_mass2(float mass2) { model_.navigator.mass2 = mass2; }
  [[nodiscard]] bool has_hits(Placement placement) const;

  /// Finds the hits of tracks that leave the TPC.
  void match(Stream& stream, Buffer<FittedTrack>& tracks, Placement placement,
             PerSource<HitLists>& lists) const;
  void filter(Stream& stream, Buffer<FittedTrack>& tracks, Placement placement,
              PerSource<HitLists> const& lists, Way way) const;
  /// Fits anew the tracks that have enough hits inside the TPC, through those alone.
  void fit_inside_alone(Stream& stream, Buffer<FittedTrack>& tracks,
                        PerSource<HitLists> const& lists, Way way) const;

  /// Adds the lists, in the `order` of a table's tracks, and the counts of rejected hits.
  void write(Stream& stream, PerSource<HitLists> const& lists, Buffer<Keyed> const& order,
             TrackTable& table) const;

 private:
  struct Present {
    Source source;
    Hits hits;
  };

  [[nodiscard]] std::vector<Present const*> met(Placement placement, Way way) const;

  Model model_;
  std::vector<Present> present_;  ///< From the inside out.
};

}  // namespace sagitta::SAGITTA_BACKEND::matching
