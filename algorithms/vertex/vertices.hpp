#pragma once

#include "algorithms/fit/track_table.hpp"
#include "core/track/navigator.hpp"
#include "sagitta/core/settings.hpp"

// Where fitted tracks come from: collisions, and the decays of neutral particles.
namespace sagitta::SAGITTA_BACKEND::vertex {

struct Model {
  BeamSpot beam;
  Navigator navigator;  ///< With all material, a TPC's gas included.
  PixelSettings cuts;
  V0Settings v0;
  bool wants_v0s;
};

/// Owns what a Model points to, but for the field.
struct Setup {
  Setup(Stream& stream, Geometry const& geometry, Field const& field, Settings const& settings);

  RunTables tables;
  Model model;
};

/// Fits leave perigees at the line along z through the beam spot. This takes them to the beam line,
/// if that is tilted.
void follow_beam_line(Stream& stream, Buffer<FittedTrack>& tracks, Model const& model);

/// Finds the primary vertices, and sets each track's `vertex`.
VertexTable find_vertices(Stream& stream, Buffer<FittedTrack>& tracks, int events,
                          Model const& model);

/// Gives a table its V0s, if they are wanted. It has the tracks in their `order`, and the vertices.
void find_v0s(Stream& stream, Buffer<FittedTrack> const& tracks, Buffer<Keyed> const& order,
              TrackTable& table, Model const& model);

/// A table with no more than the vertices, the V0s and the column `vertex` of stored tracks.
TrackTable find_anew(Stream& stream, StoredTracks const& stored, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::vertex
