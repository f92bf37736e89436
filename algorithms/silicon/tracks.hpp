#pragma once

#include <vector>

#include "algorithms/fit/track_table.hpp"
#include "algorithms/primitives/append.hpp"
#include "algorithms/silicon/hits.hpp"
#include "sagitta/core/refit.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

struct Doublet {
  int outer;
  int inner;
};

/// A doublet that connects to one further out. The cells of a level end paths of equal length.
struct Cell {
  Cell const* parent;  ///< Null on the first level.
  int hit;             ///< The innermost so far.
  Doublet before;
  /// ln of how much likelier a track is to give the path than chance is, were its χ² zero.
  float log_odds;
  bool goes_on;
};

/// Level 0 ends the paths of three hits, level 1 those of four, and so on.
using CellGraph = std::vector<Appended<Cell>>;

struct Candidate {
  enum class State : std::uint8_t { dropped, open, accepted };

  float score;  ///< Log odds, with the χ² and the layers that were missed.
  int* hits;    ///< One for each layer from the inside out, then those of overlapping modules.
  int layers;
  int count;
  int shared;
  std::uint64_t rank;
  State state;
};

struct Candidates {
  Buffer<Candidate> heads;
  std::vector<Buffer<int>> hits;
};

/// The free doublets on the pairs of a pass that point at the beam spot.
Appended<Doublet> find_doublets(Stream& stream, Hits const& hits, Pass const& pass,
                                Model const& model);

/// Grows the doublets inwards, level by level. A cell on an inner pair is made only when one
/// further out connects to it, which spares the nine in ten that never would.
CellGraph connect_cells(Stream& stream, Appended<Doublet> doublets, Hits const& hits,
                        Pass const& pass, Model const& model);

/// Walks each path that is long enough and goes no further, and scores it by a quick fit.
Candidates fit_paths(Stream& stream, CellGraph const& graph, Hits const& hits, Pass const& pass,
                     Model const& model);

/// Keeps the best candidates that do not live on better ones' hits, and marks their hits taken.
Candidates select_tracks(Stream& stream, Candidates candidates, Hits& hits, Model const& model);

/// All of the above, for each pass.
std::vector<Candidates> find_tracks(Stream& stream, Hits& hits, Setup const& setup);

/// A track's hits, in the order of flight.
struct HitPath {
  int const* hits;
  int count;
};

/// The tracks of a batch with their hits.
struct Paths {
  Buffer<FittedTrack> tracks;
  Buffer<HitPath> paths;
  Buffer<int> hits{};  ///< What `paths` point to, unless candidates own that.
};

/// The accepted candidates of all passes, which must outlive the result. They are not fitted yet.
Paths collect_paths(Stream& stream, std::vector<Candidates> const& found, Hits const& hits);

/// Stored tracks, with those of their hits that are valid.
Paths collect_paths(Stream& stream, StoredTracks const& stored, Hits const& hits,
                    std::span<std::uint64_t const> event_offsets);

/// The one final fit: a Kalman filter through all of a track's hits, the material and the field
/// itself, and on to the beam line.
void fit_tracks(Stream& stream, Paths& paths, Hits const& hits, Refit const& options,
                Model const& model);

/// Sorts tracks into columns.
TrackTable write_tracks(Stream& stream, Paths const& paths, Hits& hits, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
