#pragma once

#include "algorithms/matching/stations.hpp"
#include "algorithms/tpc/tracks.hpp"

// What is done with the first leg of each track, whether it was just found or was stored.
namespace sagitta::SAGITTA_BACKEND::tpc {

struct Legs {
  Points points;
  Segments segments{};
  Buffer<Link> links{};
  Buffer<Leg> of_track{};
  /// The columns that the points were made of, where kernels can read them.
  Columns<TpcClusters> clusters{};
  ConstView<float> point_charges{};
  bool needs_exact_points = false;
};

/// The columns of a batch's input that its legs go back to.
inline void refer_to(Legs& legs, Staged<TpcClusters> const& input) {
  legs.clusters = input.resident;
}
inline void refer_to(Legs& legs, Staged<SpacePoints> const& input) {
  legs.point_charges = input.resident.q_tot;
}

/// Makes a chain of each set of linked segments that has enough hits, and finds its direction.
Buffer<Chain> build_chains(Stream& stream, Legs const& legs, SegmentFits const& fits,
                           Model const& model);

/// Runs final fits, on points that are corrected for each fit's time where that is needed.
/// Returns those points.
Buffer<ExactPoint> run_final_fits(Stream& stream, Buffer<Fit>& fits, Legs const& legs,
                                  bool is_rough, Model const& model,
                                  Smoothing const* smoothing = nullptr);

/// Makes two chains of each whose first leg has a kink, and fits them.
void part_at_kinks(Stream& stream, Buffer<Chain>& chains, Buffer<Fit>& fits, Legs& legs,
                   Buffer<ExactPoint> const& exact, Model const& model);

/// Filters each track through its leg: inwards is against its flight. If `is_rough`, the states are
/// guesses that may be centimetres off.
void filter_legs(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs, matching::Way way,
                 bool is_rough, Model const& model, matching::Model const& around,
                 Smoothing const* smoothing = nullptr);

/// Gives a table, which has the tracks in their `order`, the residuals of the hits of first legs.
void write_residuals(Stream& stream, Buffer<FittedTrack> const& tracks, Buffer<Keyed> const& order,
                     Legs const& legs, TrackTable& table, Model const& model,
                     matching::Model const& around);

/// Gives stored tracks the helix through three hits of their legs, as a guess.
void guess_from_hits(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                     Model const& model);

/// The tracks of the chains' fits, at their first hits and with their times.
Buffer<FittedTrack> finish_tracks(Stream& stream, Buffer<Chain> const& chains,
                                  Buffer<Fit> const& fits, Legs const& legs, Model const& model);

/// Each track's row in the table. Tracks are near each other in the order of their chains,
/// so kernels that go to their points keep that order, and spare most misses of the cache.
Buffer<int> rows_of_tracks(Stream& stream, Buffer<Keyed> const& order);

/// Sorts tracks into columns, and leaves their `order`.
TrackTable write_tracks(Stream& stream, Buffer<FittedTrack> const& tracks,
                        Buffer<Chain> const& chains, Legs const& legs, Model const& model,
                        Buffer<Keyed>& order);

/// Fills in the dE/dx of a table whose hits are written. With `gains`, charges are divided by them.
void measure_dedx(Stream& stream, TrackTable& table, Buffer<FittedTrack> const& tracks,
                  Buffer<Keyed> const& order, Legs const& legs, std::span<float const> gains,
                  Model const& model);

/// The first legs of stored tracks. It tells the tracks which way they start, and on which side.
Legs legs_of(Stream& stream, Staged<TpcClusters> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, Model const& model);
Legs legs_of(Stream& stream, Staged<SpacePoints> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::tpc
