#pragma once

#include "algorithms/primitives/key_sort.hpp"
#include "algorithms/tables/resident.hpp"
#include "core/track/helix.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// All that the output says of a track, from either tracker, but for its hits.
struct alignas(16) FittedTrack {
  /// What a state rests on, while a fit goes from detector to detector.
  enum class Knowledge : std::uint8_t { guess, given, chamber, stations };

  /// The track where it enters a TPC's gas.
  struct InGas {
    Circle circle;
    float tgl;
  };

  FramedState first{};  ///< At the hit that the fit took last, in the direction of flight.
  TrackState<float> perigee{};
  float chi2 = 0;
  int hits_fitted = 0;
  int hits = 0;
  int flags = 0;
  int holes = 0;
  float t0 = 0;
  float t0_error = 0;
  int vertex = -1;
  int event = 0;  ///< Within the batch.
  int slopes_fitted = 0;
  float radius = 0;  ///< As a Traveller's.
  float side = 0;    ///< The sign with which its z moves with its time, if it does.
  float mass = 0;    ///< If it was identified.
  InGas in_gas{};
  Knowledge knowledge = Knowledge::guess;
  bool starts_inwards = false;
  bool rests_on_given = false;  ///< The fit began with a caller's state, and needs only one hit.
  bool filler = false;          ///< See `has_open_tail`.
};

/// Writes the tracks into columns in the given order, and makes room for their hits.
TrackTable write_columns(Stream& stream, Buffer<FittedTrack> const& tracks,
                         Buffer<Keyed> const& order, bool has_field);

/// Writes lists in the given order.
HitLists reorder(Stream& stream, HitLists const& lists, Buffer<Keyed> const& order);

void add_counts(Stream& stream, Buffer<std::uint32_t> const& more, Buffer<std::uint32_t>& counts);

/// The tracks of some events, with their lists where kernels can read them.
struct StoredTracks {
  std::vector<FittedTrack> tracks;
  std::vector<int> offsets{0};
  HitLists hits;
  PerSource<HitLists> matched;
};

/// Without their lists. One whose state no filter can start from is flagged as failed.
StoredTracks stage_states(Tracks const& tracks, Range events);
/// For a refit. If it `needs_states`, such a one is an InputError.
StoredTracks stage_tracks(Stream& stream, Tracks const& tracks, Range events, bool needs_states);

/// The order that leaves so many tracks as they are.
Buffer<Keyed> as_they_are(Stream& stream, int count);

Buffer<FittedTrack> copy_of(Stream& stream, Buffer<FittedTrack> const& tracks);

/// Gives tracks whose state is at their last hit the perigees of the same tracks fitted inwards.
void take_perigees(Stream& stream, Buffer<FittedTrack> const& inwards,
                   Buffer<FittedTrack>& outwards);

/// Writes refitted tracks with their lists, in the `order` in which they were stored.
TrackTable write_refitted(Stream& stream, Buffer<FittedTrack> const& tracks,
                          StoredTracks const& stored, bool has_field, Buffer<Keyed>& order);

}  // namespace sagitta::SAGITTA_BACKEND
